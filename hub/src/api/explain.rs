//! Why addons fail: one of them, or the whole fleet.

use std::borrow::Cow;

use axum::{
    Json,
    extract::{Path, Query},
};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use utoipa::IntoParams;
use vitals_common::{
    api::{Connection, Explanation, FleetExplanation, Notice},
    definition::CLUSTER_LABEL,
    explain::{Column, Condition, Sample, Site, explain, problems},
    silence::Holding,
    timestamp,
    verdict::{CONTROLLERS_STOPPED, Health, Muting},
};

use super::{
    access::Access,
    error::{ApiError, Result},
    query::{self, Healths, Selecting},
    rows::{Filter, Narrowing, Row},
};
use crate::mirror::{Cell, ClusterNow, Fleet};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OneCluster {
    /// Only this cluster.
    cluster: Option<String>,
}

/// A verdict, with what a [`Sample`] borrows.
struct Seen<'a> {
    cluster: ClusterNow<'a>,
    cell: Cell<'a>,
    message: Cow<'a, str>,
    muting: Muting,
}

/// An addon's failing clusters, grouped by cause.
#[utoipa::path(get, path = "/api/v1/addons/{addon}/explain", params(Selecting), responses((status = OK, body = Explanation)))]
pub async fn explain_addon(
    access: Access,
    Path(addon): Path<String>,
    selecting: Query<Selecting>,
) -> Result<Json<Explanation>> {
    let firing = access.firing().await?;
    let (selector, fleet) = (selecting.parse()?, access.fleet());
    let (position, silences) = (query::addon(&fleet, &addon)?, fleet.silences());
    let seen: Vec<_> = (fleet.column(position, &selector))
        .map(|(cluster, cell)| Seen::new(cluster, position, cell, &silences))
        .collect();
    let samples: Vec<_> = seen.iter().map(Seen::sample).collect();
    Ok(Json(Explanation {
        lingering_alerts: lingering(&firing, &addon, &samples),
        ..explain(&addon, &fleet.catalog.addons[position].spec, &samples)
    }))
}

/// What is wrong on the clusters that `/fleet` lists for the same parameters, roots first.
#[utoipa::path(
    get, path = "/api/v1/explain", params(Selecting, OneCluster, Healths, Narrowing),
    responses((status = OK, body = FleetExplanation))
)]
pub async fn explain_fleet(
    access: Access,
    selecting: Query<Selecting>,
    one: Query<OneCluster>,
    healths: Query<Healths>,
    narrowing: Query<Narrowing>,
) -> Result<Json<FleetExplanation>> {
    let firing = access.firing().await?;
    let fleet = access.fleet();
    let mut filter = Filter::new(&fleet, &selecting, &healths, &narrowing)?;
    if let Some(name) = query::given(&one.cluster) {
        query::cluster(&fleet, name)?;
        (filter.selector.match_labels).insert(CLUSTER_LABEL.into(), name.into());
    }
    // In a fleet-wide outage this takes long enough to hold up other requests.
    let explaining = spawn_blocking(move || Json(explain_rows(&fleet, &filter, &firing)));
    explaining.await.map_err(ApiError::internal)
}

fn explain_rows(fleet: &Fleet, filter: &Filter, firing: &[Notice]) -> FleetExplanation {
    let mut is_amiss = vec![false; filter.columns.len()];
    let rows = filter.rows(fleet, |at, cell| {
        is_amiss[at] |= cell.health != Health::Healthy
    });
    let (addons, silences) = (&fleet.catalog.addons, fleet.silences());
    let fires = |at: usize| {
        firing
            .iter()
            .any(|alert| alert.addon.as_deref() == Some(&addons[at].name))
    };
    let wanted =
        (filter.columns.clone().zip(is_amiss)).filter(|(at, is_amiss)| *is_amiss || fires(*at));
    let seen: Vec<_> = wanted
        .map(|(at, _)| (&addons[at], column(&rows, at, &silences)))
        .collect();
    let columns = seen.iter().map(|(addon, seen)| Column {
        addon: &addon.name,
        spec: &addon.spec,
        samples: seen.iter().map(Seen::sample).collect(),
    });
    let columns: Vec<_> = columns.collect();
    let sites: Vec<_> = rows.iter().filter_map(|row| site(row, &silences)).collect();
    let listed = || rows.iter().filter(|row| row.is_listed);
    let lingering =
        (columns.iter()).flat_map(|column| lingering(firing, column.addon, &column.samples));
    FleetExplanation {
        counts: listed().map(|row| row.health).collect(),
        stale_counts: (listed().filter(|row| row.is_stale).map(|row| row.health)).collect(),
        items: problems(&columns, &sites),
        lingering_alerts: lingering.collect(),
        now: timestamp(fleet.moment.now),
    }
}

/// What is Healthy on a cluster that is not listed is kept, for the rest to be compared with.
fn column<'a>(rows: &[Row<'a>], addon: usize, silences: &[Holding]) -> Vec<Seen<'a>> {
    let seen = rows.iter().filter_map(
        |Row {
             cluster, is_listed, ..
         }| {
            let cell = cluster.cell(addon)?;
            let is_heard = matches!(
                cluster.connection,
                Connection::Connected | Connection::Stale
            );
            let is_own = is_heard && cell.reason != CONTROLLERS_STOPPED;
            (is_own && (*is_listed || cell.health == Health::Healthy))
                .then(|| Seen::new(*cluster, addon, cell, silences))
        },
    );
    seen.collect()
}

fn site<'a>(row: &Row<'a>, silences: &[Holding]) -> Option<Site<'a>> {
    let cluster = row.cluster;
    let condition = match cluster.connection {
        Connection::Disconnected if cluster.is_awaited() => Some(Condition::Awaited),
        Connection::Disconnected => Some(Condition::Lost),
        Connection::Stale => Some(Condition::Stale),
        Connection::NeverConnected => Some(Condition::NeverConnected),
        Connection::Connected => (row.amiss > 0 && cluster.controllers_stopped())
            .then_some(Condition::ControllersStopped),
    };
    (row.is_listed || condition.is_none()).then(|| Site {
        name: &cluster.record.name,
        labels: cluster.labels,
        kubernetes_version: &cluster.record.kubernetes_version,
        condition,
        message: cluster.message(),
        since: match condition {
            Some(Condition::ControllersStopped) => {
                let frozen = cluster
                    .cells()
                    .filter(|(_, cell)| cell.notes().controllers_stopped);
                frozen
                    .map(|(_, cell)| cell.since)
                    .max()
                    .unwrap_or(cluster.since)
            }
            _ => cluster.since,
        },
        muting: Muting {
            silenced_by: cluster.silenced_by(None, silences),
            ..Muting::default()
        },
    })
}

/// The addon's alerts that name one of `samples`, and whose cause none of those has now.
fn lingering(firing: &[Notice], addon: &str, samples: &[Sample]) -> Vec<Notice> {
    let lingers = |alert: &&Notice| {
        let has_cause = |one: &Sample| {
            (one.health, one.reason, one.subject) == (alert.health, &alert.reason, &alert.subject)
        };
        let is_named = |one: &Sample| alert.clusters.iter().any(|name| name == one.cluster);
        alert.addon.as_deref() == Some(addon)
            && !samples.iter().any(has_cause)
            && samples.iter().any(is_named)
    };
    firing.iter().filter(lingers).cloned().collect()
}

impl<'a> Seen<'a> {
    fn new(cluster: ClusterNow<'a>, addon: usize, cell: Cell<'a>, silences: &[Holding]) -> Self {
        Self {
            cluster,
            cell,
            message: (cell.judged_message()).map_or_else(|| cell.message().into(), Cow::from),
            muting: cluster.muting(addon, cell.health, silences),
        }
    }

    fn sample(&self) -> Sample<'_> {
        let Self { cluster, cell, .. } = self;
        Sample {
            cluster: &cluster.record.name,
            labels: cluster.labels,
            kubernetes_version: &cluster.record.kubernetes_version,
            health: cell.health,
            reason: cell.reason,
            subject: cell.subject,
            message: &self.message,
            since: cell.since,
            stale: cell.stands_stale(),
            images: cell.images,
            running: cell.running(),
            muting: &self.muting,
        }
    }
}
