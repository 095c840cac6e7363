//! The route that Prometheus scrapes.

use axum::{Extension, extract::State, http::header, response::IntoResponse};

use super::{
    access::Access,
    error::{ApiError, Result},
    guard::StoreAnswers,
    services::Hub,
};
use crate::{
    metrics::{self, Sources},
    store::StoreError,
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The fleet and this hub's load, for Prometheus. While the store fails, the load alone. Within a scope, the fleet alone.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = str, content_type = "application/openmetrics-text")))]
pub async fn scrape(
    State(hub): Hub,
    access: Access,
    Extension(StoreAnswers(synced)): Extension<StoreAnswers>,
) -> Result<impl IntoResponse> {
    let sources = Sources {
        store: &hub.store,
        mirror: &hub.mirror,
        writer: &hub.writer,
        trust: &hub.trust,
        receivers: &hub.receivers,
        firing: &hub.firing,
        counters: &hub.counters,
    };
    let text = match access.caller.scope.is_whole() {
        true => metrics::scrape(&sources, synced).await,
        false if !synced => return Err(StoreError::Timeout.into()),
        false => metrics::scrape_within(&access.fleet(), access.firing().await?.len()),
    };
    let text = text.map_err(ApiError::internal)?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}
