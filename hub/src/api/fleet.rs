//! Views across the fleet, all from the mirror.

use std::cmp::Reverse;

use axum::{
    Json,
    extract::{Path, Query},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{
    api::{Connection, Counts, Fleet, FleetAddon, FleetCell, FleetCluster, Page, VerdictSummary},
    timestamp,
    verdict::{Health, Muting},
};

use super::{
    access::Access,
    error::Result,
    query::{self, Healths, Paging, Selecting},
    rows::{Filter, Narrowing, Row},
};
use crate::mirror::{Cell, ClusterNow};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Window {
    /// How many clusters to pass over.
    offset: Option<usize>,
    /// The most clusters to give: 500 unless set, and 10,000 at most.
    limit: Option<usize>,
}

/// Clusters by addons, worst first. `health` keeps the clusters whose worst is one of those.
#[utoipa::path(get, path = "/api/v1/fleet", params(Selecting, Healths, Narrowing, Window), responses((status = OK, body = Fleet)))]
pub async fn get_fleet(
    access: Access,
    selecting: Query<Selecting>,
    healths: Query<Healths>,
    narrowing: Query<Narrowing>,
    window: Query<Window>,
) -> Result<Json<Fleet>> {
    let fleet = access.fleet();
    let (filter, silences) = (
        Filter::new(&fleet, &selecting, &healths, &narrowing)?,
        fleet.silences(),
    );
    let column = |addon: usize| FleetAddon {
        name: fleet.catalog.addons[addon].name.to_string(),
        counts: Counts::default(),
        stale_counts: Counts::default(),
        warnings: Vec::new(),
    };
    let mut addons: Vec<_> = filter.columns.clone().map(column).collect();
    let rows = filter.rows(&fleet, |column, cell| {
        addons[column].add(cell.health, &cell.notes().warnings);
        if cell.stands_stale() {
            addons[column].stale_counts.add(cell.health);
        }
    });
    let stale_counts: Counts =
        (rows.iter().filter(|row| row.is_stale).map(|row| row.health)).collect();
    let mut listed: Vec<_> = rows.iter().filter(|row| row.is_listed).collect();
    listed.sort_by_key(|row| rank(row));

    let cell = |cluster: ClusterNow, addon| {
        let cell = cluster.cell(addon)?;
        let warnings = cell.notes().warnings.iter();
        Some(FleetCell {
            health: cell.health,
            reason: cell.reason.to_owned(),
            stale: cell.stale,
            warning_reasons: warnings.map(|warning| warning.reason.clone()).collect(),
            muting: cluster.muting(addon, cell.health, &silences),
        })
    };
    let shown = listed.iter().skip(window.offset.unwrap_or(0));
    let clusters = shown
        .take(query::limit(window.limit))
        .map(|row| FleetCluster {
            name: row.cluster.record.name.clone(),
            labels: row.cluster.labels.clone(),
            connection: row.cluster.connection,
            awaited: row.cluster.is_awaited(),
            health: row.health,
            cells: (filter.columns.clone().map(|addon| cell(row.cluster, addon))).collect(),
        });
    Ok(Json(Fleet {
        addons,
        counts: rows.iter().map(|row| row.health).collect(),
        stale: stale_counts.total() as usize,
        stale_counts,
        awaited: rows.iter().filter(|row| row.cluster.is_awaited()).count(),
        total: listed.len(),
        clusters: clusters.collect(),
        last_event_id: fleet.moment.head.last_event,
        now: timestamp(fleet.moment.now),
    }))
}

/// What is stale may be anything by now, so it ranks with what is Unknown.
fn rank(row: &Row) -> impl Ord + use<> {
    let health = match row.is_stale {
        true => row.health.min(Health::Unknown),
        false => row.health,
    };
    let is_heard = row.cluster.connection == Connection::Connected;
    (health, Reverse(row.amiss), is_heard)
}

/// An addon's verdict on each of its clusters, without resources.
#[utoipa::path(
    get, path = "/api/v1/addons/{addon}/clusters", params(Selecting, Healths, Paging),
    responses((status = OK, body = Page<VerdictSummary>))
)]
pub async fn list_addon_clusters(
    access: Access,
    Path(addon): Path<String>,
    selecting: Query<Selecting>,
    healths: Query<Healths>,
    paging: Query<Paging>,
) -> Result<Json<Page<VerdictSummary>>> {
    let (selector, healths, fleet) = (selecting.parse()?, healths.parse()?, access.fleet());
    let (addon, silences) = (query::addon(&fleet, &addon)?, fleet.silences());
    let cells = (fleet.column(addon, &selector)).filter(|(_, cell)| healths.contains(&cell.health));
    Ok(Json(paging.page(
        cells,
        |(cluster, _)| &cluster.record.name,
        |(cluster, cell)| summary(cluster, cell, cluster.muting(addon, cell.health, &silences)),
    )))
}

fn summary(cluster: ClusterNow<'_>, cell: Cell<'_>, muting: Muting) -> VerdictSummary {
    let [available, ready, deployed] = cell.statuses;
    VerdictSummary {
        cluster: cluster.record.name.clone(),
        health: cell.health,
        reason: cell.reason.to_owned(),
        message: cell.message(),
        since: timestamp(cell.since),
        stale: cell.stale,
        last_known: cell.last_known(),
        muting,
        available,
        ready,
        deployed,
        images: cell.images.to_vec(),
        warnings: cell.notes().warnings.clone(),
    }
}
