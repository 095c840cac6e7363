//! `/metrics`, worked out at each scrape. No series is kept, so none outlives what it describes.

mod fleet;
mod load;
mod series;

use axum::{
    Extension,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
};

use self::series::Scrape;
use crate::{
    Context,
    api::{
        Hub,
        error::{ApiError, Result},
        guard::StoreAnswers,
    },
    store::StoreError,
};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// The fleet and this hub's load, for Prometheus. While the store fails, the load alone.
#[utoipa::path(get, path = "/metrics", responses((status = OK, body = str, content_type = "application/openmetrics-text")))]
pub async fn scrape(
    State(hub): Hub,
    Extension(StoreAnswers(synced)): Extension<StoreAnswers>,
) -> Result<impl IntoResponse> {
    let mut scrape = Scrape::default();
    let store_answers = synced && alerts(&hub, &mut scrape).await.is_ok();
    if store_answers {
        fleet::describe(&hub.mirror.read(), &mut scrape);
    }
    let store_up = store_answers && !hub.writer.term().over.is_cancelled();
    scrape
        .gauge(
            "hub_store_up",
            "Whether this hub can read and write its database",
        )
        .is(u8::from(store_up));
    load::describe(&hub, &mut scrape);
    let text = scrape
        .encode()
        .map_err(|error| ApiError(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], text))
}

async fn alerts(hub: &Context, scrape: &mut Scrape) -> std::result::Result<(), StoreError> {
    if hub.alerting.receivers.is_empty() {
        return Ok(());
    }
    let mut conn = hub.store.read().await?;
    let firing = conn.count_firing_alerts().await?;
    scrape
        .gauge("alerts_firing", "Alerts that fire")
        .is(firing as f64);
    let waiting = scrape.gauge(
        "alerts_waiting",
        "Notices that a receiver has still to take",
    );
    for receiver in &hub.alerting.receivers {
        let count = conn.count_outbox(&receiver.key).await?;
        waiting.add([("receiver", &receiver.name)], count as f64);
    }
    Ok(())
}
