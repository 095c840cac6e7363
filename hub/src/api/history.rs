//! Looking back.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use serde::Deserialize;
use tokio::sync::Semaphore;
use utoipa::IntoParams;
use vitals_common::{api::History, history::summarise, staleness::millis};

use super::{
    error::{ApiError, Result},
    query,
    services::Hub,
};

/// Those that are not being read wait for a connection of the store's slow readers.
const REQUESTS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct Readers(Arc<Semaphore>);

impl Default for Readers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(REQUESTS_AT_ONCE)))
    }
}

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

/// An addon's transitions, incidents and share of time Available. It outlives the addon.
#[utoipa::path(get, path = "/api/v1/addons/{addon}/history", params(LookingBack), responses((status = OK, body = History)))]
pub async fn get_history(
    State(hub): Hub,
    Extension(readers): Extension<Readers>,
    Path(addon): Path<String>,
    asked: Query<LookingBack>,
) -> Result<Json<History>> {
    let since = humantime::parse_duration(asked.since.as_deref().unwrap_or("7d"));
    let since = since.map_err(|error| ApiError::bad_request(format!("since: {error}")))?;
    let cluster = asked.cluster.as_deref().filter(|name| !name.is_empty());
    let place = readers.0.try_acquire_owned().map_err(|_| {
        let limit = format!("a hub takes {REQUESTS_AT_ONCE} requests for history at once");
        ApiError(StatusCode::TOO_MANY_REQUESTS, limit)
    })?;
    let moment = hub.mirror.read().moment.clone();
    let from = moment.now.saturating_sub(millis(since)).max(0);
    // Held until the rows are summed up, which bounds how many are in memory.
    let mut conn = hub.store.read_slowly().await?;
    let whole_from = from.max(moment.head.cut_at);
    let mut window = conn.window(&addon, cluster, whole_from).await?;
    if window.is_empty() {
        let fleet = hub.mirror.read();
        query::addon(&fleet, &addon)?;
        cluster
            .map(|name| query::cluster(&fleet, name))
            .transpose()?;
    }
    if !moment.leases.values().any(|lease| lease.holds(moment.now)) {
        window.gaps.push((moment.head.renewed_at, moment.now));
    }
    let limit = query::limit(asked.limit);
    let summarising = tokio::task::spawn_blocking(move || {
        let _held = (place, conn);
        let transitions = window.transitions()?;
        let times = transitions.iter().map(|row| row.at.as_millisecond());
        let to = times.fold(moment.now, i64::max);
        Ok(Json(History {
            cut: window.from > from,
            ..summarise(&addon, transitions, &window.gaps, window.from, to, limit)
        }))
    });
    summarising.await.map_err(ApiError::internal)?
}
