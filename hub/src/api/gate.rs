//! What `vitals wait` asks.

use axum::{
    Extension, Json,
    extract::{Path, State},
};
use vitals_common::{
    Millis,
    api::{Connection, Gate, GateCluster, GateQuery},
    gate,
    image::Reference,
    timestamp,
    verdict::{ResourceVerdict, Status},
};

use super::{
    access::Access,
    error::{ApiError, Result},
    query,
    refresh::{Refreshes, next_refresh},
    services::{Hub, Services},
    verdicts::present,
};
use crate::mirror::{Cell, ClusterNow};

/// Each is tried on every cluster.
const MAX_EXPECTED: usize = 100;

/// Says of each of an addon's clusters whether it passes, and if not, why.
#[utoipa::path(post, path = "/api/v1/addons/{addon}/gate", responses((status = OK, body = Gate)))]
pub async fn query_gate(
    State(hub): Hub,
    access: Access,
    Extension(refreshes): Extension<Refreshes>,
    Path(addon): Path<String>,
    Json(asked): Json<GateQuery>,
) -> Result<Json<Gate>> {
    check(&asked)?;
    if asked.refresh > next_refresh(&hub) {
        return Err(ApiError::bad_request(format!(
            "refresh: {} was never asked for: take the number from the addon's refresh route",
            asked.refresh
        )));
    }
    Ok(Json(look(&hub, &access, &refreshes, addon, asked).await?))
}

pub fn check(asked: &GateQuery) -> Result<()> {
    let limit = format!("a gate expects at most {MAX_EXPECTED} images, and as many values");
    match asked.images.len().max(asked.expect.len()) > MAX_EXPECTED {
        true => Err(ApiError::bad_request(limit)),
        false => query::selector(&asked.selector).map(drop),
    }
}

/// Also asks those clusters for the query's refresh that have not been asked yet.
pub async fn look(
    hub: &Services,
    access: &Access,
    refreshes: &Refreshes,
    addon: String,
    asked: GateQuery,
) -> Result<Gate> {
    let (selector, fleet) = (query::selector(&asked.selector)?, access.fleet());
    let position = query::addon(&fleet, &addon)?;
    if (fleet.column(position, &selector)).any(|(_, cell)| cell.refresh().wanted < asked.refresh) {
        (refreshes.ask(hub, access, &addon, &selector, asked.refresh)).await?;
    }
    // Reading the feedback of a whole fleet takes long enough to hold up other requests.
    let judging = tokio::task::spawn_blocking(move || {
        let clusters = fleet.column(position, &selector).map(|(cluster, cell)| {
            let by_state = judge(&asked, cluster, cell, &[]);
            let needs_feedback = match asked.expect.is_empty() {
                true => by_state.passes && !asked.images.is_empty(),
                false => by_state.fresh,
            };
            match needs_feedback {
                true => judge(
                    &asked,
                    cluster,
                    cell,
                    &present(&addon, cluster, cell).resources,
                ),
                false => by_state,
            }
        });
        Gate {
            now: timestamp(fleet.moment.now),
            clusters: clusters.collect(),
        }
    });
    judging.await.map_err(ApiError::internal)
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
    } else if cell.refresh().answered < asked.refresh {
        // A gate may pass before this cluster answers, and must not hide what it excused.
        let unanswered = "its agent has not yet answered the refresh";
        Some(match cell.health.is_failing() {
            true => format!("{unanswered}, and it was {}: {}", cell.health, cell.reason),
            false => unanswered.to_owned(),
        })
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
        unheard: cluster.connection != Connection::Connected,
        expected,
        passes: why.is_none(),
        health: cell.health,
        superseded: gate::is_superseded(cell.subject, cell.images),
        since: timestamp(cell.since),
        condition_since: timestamp(cell.statuses_since[rung]),
        steady_since: why
            .is_none()
            .then(|| timestamp(steady_since(asked, cluster, cell))),
        why: why.unwrap_or_default(),
    }
}

fn steady_since(asked: &GateQuery, cluster: ClusterNow<'_>, cell: Cell<'_>) -> Millis {
    let is_expected = |image: &str| {
        let mut expected = asked.images.iter().map(|wanted| Reference::new(wanted));
        expected.any(|wanted| wanted.is_met_by(&Reference::new(image)))
    };
    let images = cell
        .running()
        .running()
        .filter(|(one, ..)| is_expected(&one.image));
    let status_since = cell.statuses_since[asked.r#for as usize];
    images
        .map(|(.., since)| since)
        .fold(status_since.max(cluster.since), Millis::max)
}
