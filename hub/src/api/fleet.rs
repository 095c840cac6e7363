//! Views across the fleet, all from the mirror.

use std::cmp::Reverse;

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{
    api::{
        Connection, Counts, Explanation, Fleet, FleetAddon, FleetCell, FleetCluster, Page,
        VerdictSummary,
    },
    explain::{Sample, explain},
    timestamp,
    verdict::Health,
};

use super::{
    error::Result,
    query::{self, Healths, Paging, Selecting},
    services::Hub,
};
use crate::mirror::{Cell, ClusterNow};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Grid {
    /// Only this column, and the clusters that have it.
    addon: Option<String>,
    /// Part of a cluster's name.
    search: Option<String>,
    /// How many clusters to pass over.
    offset: Option<usize>,
    /// The most clusters to give: 500 unless set, and 10,000 at most.
    limit: Option<usize>,
}

/// Clusters by addons, worst first. `health` keeps the clusters whose worst is one of those.
#[utoipa::path(get, path = "/api/v1/fleet", params(Selecting, Healths, Grid), responses((status = OK, body = Fleet)))]
pub async fn get_fleet(
    State(hub): Hub,
    selecting: Query<Selecting>,
    healths: Query<Healths>,
    grid: Query<Grid>,
) -> Result<Json<Fleet>> {
    let (selector, healths, fleet) = (selecting.parse()?, healths.parse()?, hub.mirror.read());
    let only = grid.addon.as_deref().filter(|name| !name.is_empty());
    let only = only.map(|name| query::addon(&fleet, name)).transpose()?;
    let columns = only.map_or(0..fleet.catalog.addons.len(), |addon| addon..addon + 1);
    let search = grid.search.as_deref().unwrap_or_default().to_lowercase();

    let column = |addon: usize| FleetAddon {
        name: fleet.catalog.addons[addon].name.to_string(),
        counts: Counts::default(),
        warnings: Vec::new(),
    };
    let (mut addons, mut counts, mut rows) = (
        columns.clone().map(column).collect::<Vec<_>>(),
        Counts::default(),
        Vec::new(),
    );
    let mut stale = 0;
    for cluster in fleet.selected(&selector) {
        let (mut own, mut is_stale) = (Counts::default(), cluster.connection == Connection::Stale);
        for (column, addon) in addons.iter_mut().zip(columns.clone()) {
            if let Some(cell) = cluster.cell(addon) {
                column.add(cell.health, &cell.notes().warnings);
                own.add(cell.health);
                is_stale |= cell.stands_stale();
            }
        }
        if only.is_some() && own.total() == 0 {
            continue;
        }
        let health = cluster.health(own);
        counts.add(health);
        stale += usize::from(is_stale);
        if healths.contains(&health) && cluster.record.name.to_lowercase().contains(&search) {
            let amiss = own.total() - own.get(Health::Healthy);
            rows.push((
                (
                    health,
                    Reverse(amiss),
                    cluster.connection == Connection::Connected,
                ),
                cluster,
            ));
        }
    }
    rows.sort_by_key(|(rank, _)| *rank);

    let shown = rows
        .iter()
        .skip(grid.offset.unwrap_or(0))
        .take(query::limit(grid.limit));
    let cell = |cell: Cell<'_>| FleetCell {
        health: cell.health,
        reason: cell.reason.to_owned(),
        stale: cell.stale,
        warning_reasons: (cell.notes().warnings.iter())
            .map(|warning| warning.reason.clone())
            .collect(),
    };
    let clusters = shown.map(|((health, ..), cluster)| FleetCluster {
        name: cluster.record.name.clone(),
        labels: cluster.labels.clone(),
        connection: cluster.connection,
        health: *health,
        cells: columns
            .clone()
            .map(|addon| cluster.cell(addon).map(cell))
            .collect(),
    });
    let last_event_id = fleet.moment.head.last_event;
    Ok(Json(Fleet {
        addons,
        counts,
        stale,
        total: rows.len(),
        clusters: clusters.collect(),
        last_event_id,
    }))
}

/// An addon's verdict on each of its clusters, without resources.
#[utoipa::path(
    get, path = "/api/v1/addons/{addon}/clusters", params(Selecting, Healths, Paging),
    responses((status = OK, body = Page<VerdictSummary>))
)]
pub async fn list_addon_clusters(
    State(hub): Hub,
    Path(addon): Path<String>,
    selecting: Query<Selecting>,
    healths: Query<Healths>,
    paging: Query<Paging>,
) -> Result<Json<Page<VerdictSummary>>> {
    let (selector, healths, fleet) = (selecting.parse()?, healths.parse()?, hub.mirror.read());
    let cells = fleet
        .column(query::addon(&fleet, &addon)?, &selector)
        .filter(|(_, cell)| healths.contains(&cell.health));
    Ok(Json(paging.page(
        cells,
        |(cluster, _)| &cluster.record.name,
        summary,
    )))
}

/// An addon's failing clusters, grouped by cause.
#[utoipa::path(get, path = "/api/v1/addons/{addon}/explain", params(Selecting), responses((status = OK, body = Explanation)))]
pub async fn explain_addon(
    State(hub): Hub,
    Path(addon): Path<String>,
    selecting: Query<Selecting>,
) -> Result<Json<Explanation>> {
    let (selector, fleet) = (selecting.parse()?, hub.mirror.read());
    let position = query::addon(&fleet, &addon)?;
    let cells: Vec<_> = fleet
        .column(position, &selector)
        .map(|(cluster, cell)| (cluster, cell, cell.message()))
        .collect();
    let samples: Vec<_> = cells
        .iter()
        .map(|(cluster, cell, message)| Sample {
            cluster: &cluster.record.name,
            labels: cluster.labels,
            kubernetes_version: &cluster.record.kubernetes_version,
            health: cell.health,
            reason: cell.reason,
            subject: cell.subject,
            message,
            since: cell.since,
            stale: cell.stands_stale(),
            images: cell.images,
        })
        .collect();
    Ok(Json(explain(
        &addon,
        &fleet.catalog.addons[position].spec,
        &samples,
    )))
}

fn summary((cluster, cell): (ClusterNow<'_>, Cell<'_>)) -> VerdictSummary {
    let [available, ready, deployed] = cell.statuses;
    VerdictSummary {
        cluster: cluster.record.name.clone(),
        health: cell.health,
        reason: cell.reason.to_owned(),
        message: cell.message(),
        since: timestamp(cell.since),
        stale: cell.stale,
        last_known: cell.last_known(),
        available,
        ready,
        deployed,
        images: cell.images.to_vec(),
        warnings: cell.notes().warnings.clone(),
    }
}
