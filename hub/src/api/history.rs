//! Looking back.

use std::{ops::Range, sync::Arc, time::Duration};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::Deserialize;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    task::spawn_blocking,
    time::{sleep, timeout},
};
use utoipa::IntoParams;
use vitals_common::{
    Millis,
    api::{Connection, FleetHistory, History, Transition},
    definition::check_name,
    history,
    incident::notices_about,
    timestamp,
};

use super::{
    error::{ApiError, Result},
    query,
    services::{Hub, Services},
};
use crate::store::{Conn, history::Window};

/// Those that are not being read wait for a connection of the store's slow readers.
const REQUESTS_AT_ONCE: usize = 64;
/// How long an answer waits for the latest transitions to be gathered into incidents.
const GATHERED_WITHIN: Duration = Duration::from_secs(6);

#[derive(Clone)]
pub struct Readers(Arc<Semaphore>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct LookingBack {
    /// Only this cluster.
    cluster: Option<String>,
    /// How far back, such as `36h`. The default is `7d`.
    since: Option<String>,
    /// The most items in each list: 500 unless set, and 10,000 at most.
    limit: Option<usize>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OneAddon {
    /// Only the incidents that this addon is part of.
    addon: Option<String>,
}

/// One request's turn at the store. It is held until the rows are summed up, which bounds how
/// many are in memory.
struct Reading {
    conn: Conn,
    /// As it was asked for, and as far as history is whole.
    asked_from: Millis,
    range: Range<Millis>,
    limit: usize,
    _place: OwnedSemaphorePermit,
}

/// An addon's transitions, incidents and share of time Available. It outlives the addon.
#[utoipa::path(get, path = "/api/v1/addons/{addon}/history", params(LookingBack), responses((status = OK, body = History)))]
pub async fn get_history(
    State(hub): Hub,
    Extension(readers): Extension<Readers>,
    Path(addon): Path<String>,
    asked: Query<LookingBack>,
) -> Result<Json<History>> {
    let mut reading = Reading::begin(&hub, readers.place()?, &asked).await?;
    let window = reading
        .window(&hub, Some(&addon), query::given(&asked.cluster))
        .await?;
    let summarising = spawn_blocking(move || {
        let transitions = window.transitions()?;
        let range = reading.range_with(&transitions);
        Ok(Json(History {
            cut: range.start > reading.asked_from,
            ..history::of_addon(
                &addon,
                transitions,
                &window.unobserved,
                range,
                reading.limit,
            )
        }))
    });
    summarising.await.map_err(ApiError::internal)?
}

/// The fleet's incidents, each with its root, spread, alerts and silences. With `cluster`, those
/// that it was part of, and the history of each of its addons. It outlives the cluster.
#[utoipa::path(get, path = "/api/v1/history", params(LookingBack, OneAddon), responses((status = OK, body = FleetHistory)))]
pub async fn get_fleet_history(
    State(hub): Hub,
    Extension(readers): Extension<Readers>,
    asked: Query<LookingBack>,
    one: Query<OneAddon>,
) -> Result<Json<FleetHistory>> {
    let (addon, cluster) = (query::given(&one.addon), query::given(&asked.cluster));
    for name in addon.iter().chain(&cluster) {
        check_name(name).map_err(ApiError::bad_request)?;
    }
    let place = readers.place()?;
    let _ = timeout(GATHERED_WITHIN, gathered(&hub)).await;
    let mut reading = Reading::begin(&hub, place, &asked).await?;
    let window = match cluster {
        Some(_) => Some(reading.window(&hub, addon, cluster).await?),
        None => None,
    };
    let (from, limit) = (reading.range.start, reading.limit);
    let mut incidents = reading
        .conn
        .incidents(addon, cluster, from, limit + 1)
        .await?;
    let mut truncated = keep_last(&mut incidents, limit);
    incidents.sort_by_key(|incident| (incident.start, incident.id));
    let earliest = incidents
        .first()
        .map_or(Millis::MAX, |first| first.start.as_millisecond());
    let mut notices = reading.conn.notices_since(earliest).await?;
    notices.retain(|past| past.notice.addon.is_some());
    let cluster = cluster.map(String::from);
    let summarising = spawn_blocking(move || {
        for incident in &mut incidents {
            incident.alerts = notices_about(incident, &notices);
        }
        let transitions = window.as_ref().map(Window::transitions).transpose()?;
        let mut transitions = transitions.unwrap_or_default();
        let range = reading.range_with(&transitions);
        let unobserved = window.map(|window| window.unobserved).unwrap_or_default();
        let addons = history::of_cluster(&transitions, &unobserved, range.clone(), limit);
        transitions.retain(|transition| transition.at.as_millisecond() >= from);
        truncated |= keep_last(&mut transitions, limit);
        Ok(Json(FleetHistory {
            cluster,
            from: timestamp(range.start),
            to: timestamp(range.end),
            incidents,
            addons,
            transitions,
            truncated,
            cut: from > reading.asked_from,
        }))
    });
    summarising.await.map_err(ApiError::internal)?
}

async fn gathered(hub: &Services) {
    let wanted = hub.mirror.read().moment.head.last_event;
    while hub.mirror.read().moment.head.gathered_event < wanted {
        sleep(Duration::from_millis(50)).await;
    }
}

/// Whether any were left out.
fn keep_last<T>(items: &mut Vec<T>, limit: usize) -> bool {
    items.drain(..items.len().saturating_sub(limit)).count() > 0
}

impl Default for Readers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(REQUESTS_AT_ONCE)))
    }
}

impl Readers {
    fn place(self) -> Result<OwnedSemaphorePermit> {
        self.0.try_acquire_owned().map_err(|_| {
            let limit = format!("a hub takes {REQUESTS_AT_ONCE} requests for history at once");
            ApiError(StatusCode::TOO_MANY_REQUESTS, limit)
        })
    }
}

impl Reading {
    async fn begin(
        hub: &Services,
        place: OwnedSemaphorePermit,
        asked: &LookingBack,
    ) -> Result<Self> {
        let moment = hub.mirror.read().moment.clone();
        let from = query::time_ago(asked.since.as_deref().unwrap_or("7d"), moment.now)?;
        Ok(Self {
            conn: hub.store.read_slowly().await?,
            asked_from: from,
            range: from.max(moment.head.cut_at)..moment.now,
            limit: query::limit(asked.limit),
            _place: place,
        })
    }

    /// With the times that are unobserved and have not ended, which the store does not have yet.
    async fn window(
        &mut self,
        hub: &Services,
        addon: Option<&str>,
        cluster: Option<&str>,
    ) -> Result<Window> {
        // Taken first: a time that ends meanwhile is then in both, and not in neither.
        let (no_hub_since, unheard) = {
            let fleet = hub.mirror.read();
            let unheard = (fleet.clusters())
                .filter(|one| {
                    matches!(one.connection, Connection::Stale | Connection::Disconnected)
                })
                .map(|one| (one.record.name.clone(), one.since));
            let has_no_hub = fleet.moment.held_leases().is_empty();
            (
                has_no_hub.then_some(fleet.moment.head.renewed_at),
                Vec::from_iter(unheard),
            )
        };
        let mut window = self.conn.window(addon, cluster, self.range.start).await?;
        if window.is_empty() {
            let fleet = hub.mirror.read();
            addon.map(|name| query::addon(&fleet, name)).transpose()?;
            cluster
                .map(|name| query::cluster(&fleet, name))
                .transpose()?;
        }
        let (unobserved, now) = (&mut window.unobserved, self.range.end);
        unobserved
            .everywhere
            .extend(no_hub_since.map(|since| (since, now)));
        for (cluster, since) in unheard {
            unobserved
                .by_cluster
                .entry(cluster)
                .or_default()
                .push((since, now));
        }
        self.range.start = window.from;
        Ok(window)
    }

    /// It reaches the last of `transitions`, which may have come since the request.
    fn range_with(&self, transitions: &[Transition]) -> Range<Millis> {
        let times = transitions.iter().map(|row| row.at.as_millisecond());
        self.range.start..times.fold(self.range.end, i64::max)
    }
}
