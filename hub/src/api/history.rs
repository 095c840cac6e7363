//! Looking back.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{api::History, history::summarise, staleness::millis};

use super::{
    Hub,
    error::{ApiError, Result},
    query,
};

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
    Path(addon): Path<String>,
    asked: Query<LookingBack>,
) -> Result<Json<History>> {
    let since = humantime::parse_duration(asked.since.as_deref().unwrap_or("7d"));
    let since = since.map_err(|error| ApiError::bad_request(format!("since: {error}")))?;
    let cluster = asked.cluster.as_deref().filter(|name| !name.is_empty());
    let moment = hub.mirror.read().moment.clone();
    let from = moment.now.saturating_sub(millis(since)).max(0);
    let mut window = hub
        .store
        .read()
        .await?
        .window(&addon, cluster, from)
        .await?;
    if window.transitions.is_empty() {
        let fleet = hub.mirror.read();
        query::addon(&fleet, &addon)?;
        cluster
            .map(|name| query::cluster(&fleet, name))
            .transpose()?;
    }
    if !moment.leases.values().any(|lease| lease.holds(moment.now)) {
        window.gaps.push((moment.head.renewed_at, moment.now));
    }
    let to = window
        .transitions
        .iter()
        .map(|row| row.at.as_millisecond())
        .fold(moment.now, i64::max);
    let limit = query::limit(asked.limit);
    let summarising = move || {
        summarise(
            &addon,
            window.transitions,
            &window.gaps,
            window.from,
            to,
            limit,
        )
    };
    Ok(Json(
        tokio::task::spawn_blocking(summarising)
            .await
            .map_err(ApiError::internal)?,
    ))
}
