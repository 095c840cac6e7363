//! What `vitals wait` asks.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use vitals_common::{
    api::{Connection, Gate, GateCluster, GateQuery, RefreshAsked},
    gate, timestamp,
    verdict::{ResourceVerdict, Status},
};

use super::{
    Hub,
    error::{ApiError, Result},
    query::{self, Selecting},
    verdicts::present,
};
use crate::{
    mirror::{Cell, ClusterNow},
    store::Durability,
};

/// Verdicts that are held in memory at once, where the query needs their feedback.
const READ_AT_ONCE: usize = 256;
/// Each is tried on every cluster.
const MAX_EXPECTED: usize = 100;

/// Asks the agents of an addon's clusters to read their API servers anew.
#[utoipa::path(post, path = "/api/v1/addons/{addon}/refresh", params(Selecting), responses((status = OK, body = RefreshAsked)))]
pub async fn ask_refresh(
    State(hub): Hub,
    Path(addon): Path<String>,
    selecting: Query<Selecting>,
) -> Result<Json<RefreshAsked>> {
    let names: Vec<_> = {
        let (selector, fleet) = (selecting.parse()?, hub.mirror.read());
        fleet
            .column(query::addon(&fleet, &addon)?, &selector)
            .map(|(cluster, _)| cluster.record.name.clone())
            .collect()
    };
    let mut tx = hub.store.write(Durability::Soft).await?;
    let refresh = tx.seq;
    tx.ask_refresh(&names).await?;
    tx.commit().await?;
    hub.writer.committed.notify_one();
    Ok(Json(RefreshAsked { refresh }))
}

/// Says of each of an addon's clusters whether it passes, and if not, why.
#[utoipa::path(post, path = "/api/v1/addons/{addon}/gate", responses((status = OK, body = Gate)))]
pub async fn query_gate(
    State(hub): Hub,
    Path(addon): Path<String>,
    Json(asked): Json<GateQuery>,
) -> Result<Json<Gate>> {
    if asked.images.len().max(asked.expect.len()) > MAX_EXPECTED {
        return Err(ApiError::bad_request(format!(
            "a gate expects at most {MAX_EXPECTED} images, and as many values"
        )));
    }
    let (mut unasked, mut gate) = (
        Vec::new(),
        Gate {
            now: Default::default(),
            clusters: Vec::new(),
        },
    );
    {
        let (selector, fleet) = (query::selector(&asked.selector)?, hub.mirror.read());
        gate.now = timestamp(fleet.moment.now);
        for (cluster, cell) in fleet.column(query::addon(&fleet, &addon)?, &selector) {
            if cluster.record.refresh_wanted < asked.refresh {
                unasked.push(cluster.record.name.clone());
            }
            gate.clusters.push(judge(&asked, cluster, cell, &[]));
        }
    }
    if !unasked.is_empty() {
        // They came to match after the refresh was asked for.
        let mut tx = hub.store.write(Durability::Soft).await?;
        tx.ask_refresh(&unasked).await?;
        tx.commit().await?;
    }
    let needs_feedback = |cluster: &&mut GateCluster| match asked.expect.is_empty() {
        true => cluster.passes && !asked.images.is_empty(),
        false => cluster.fresh,
    };
    let mut undecided: Vec<_> = gate.clusters.iter_mut().filter(needs_feedback).collect();
    for clusters in undecided.chunks_mut(READ_AT_ONCE) {
        let pairs: Vec<_> = clusters
            .iter()
            .map(|cluster| (cluster.cluster.as_str(), addon.as_str()))
            .collect();
        let stored = hub.verdicts(&pairs).await?;
        let fleet = hub.mirror.read();
        for ((name, _), stored) in stored {
            // The state is the one that was read with the feedback, so the two are of one moment.
            let (state, cluster) = (stored.state.clone(), fleet.cluster(&name));
            let cell = cluster.and_then(|cluster| {
                cluster.cell_with(fleet.catalog.position(&addon)?, state.as_ref())
            });
            let entry = clusters.iter_mut().find(|entry| entry.cluster == name);
            if let (Some(cluster), Some(cell), Some(entry)) = (cluster, cell, entry) {
                let resources = present(&fleet, &name, &addon, stored)?.resources;
                **entry = judge(&asked, cluster, cell, &resources);
            }
        }
    }
    Ok(Json(gate))
}

fn judge(
    asked: &GateQuery,
    cluster: ClusterNow<'_>,
    cell: Cell<'_>,
    resources: &[ResourceVerdict],
) -> GateCluster {
    let unfresh = if cluster.connection != Connection::Connected {
        Some(cluster.message())
    } else if cell.stale {
        Some("its agent has not yet reported on the latest definition".to_owned())
    } else if cluster.record.refresh_answered < asked.refresh {
        Some("its agent has not yet answered the refresh".to_owned())
    } else {
        None
    };
    let unexpected = gate::unexpected(
        asked,
        cell.images,
        resources.iter().map(|resource| &resource.feedback),
    );
    let rung = asked.r#for as usize;
    let unmet = (cell.statuses[rung] != Status::True)
        .then(|| format!("not {}: {}: {}", asked.r#for, cell.reason, cell.message()));
    let (fresh, expected) = (unfresh.is_none(), unexpected.is_none());
    let why = unfresh
        .or(unexpected)
        .or(unmet)
        .or_else(|| gate::unconfirmed(asked, cell.notes()))
        .or_else(|| gate::not_running(asked, resources));
    GateCluster {
        cluster: cluster.record.name.clone(),
        fresh,
        expected,
        passes: why.is_none(),
        health: cell.health,
        superseded: gate::is_superseded(cell.subject, cell.images),
        since: timestamp(cell.since),
        condition_since: timestamp(cell.statuses_since[rung]),
        why: why.unwrap_or_default(),
    }
}
