//! Listing alerts, and trying their receivers.

use axum::{
    Extension, Json,
    extract::{Query, State},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::api::{AlertState, Caller, Notice, Page, Trial};

use super::{
    error::Result,
    query::{self, Paging},
    services::Hub,
};
use crate::audit;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Ended {
    /// Also those that ended within this time, such as `7d`.
    since: Option<String>,
}

/// The alerts that fire, as they stand now, in the order in which they began.
#[utoipa::path(get, path = "/api/v1/alerts", params(Ended, Paging), responses((status = OK, body = Page<Notice>)))]
pub async fn list_alerts(
    State(hub): Hub,
    ended: Query<Ended>,
    paging: Query<Paging>,
) -> Result<Json<Page<Notice>>> {
    let firing = hub
        .firing
        .read(&hub.store, &hub.mirror, &hub.receivers)
        .await?;
    let mut past = Vec::new();
    if let Some(since) = &ended.since {
        let from = query::time_ago(since, hub.mirror.read().moment.now)?;
        past = hub.store.read_slowly().await?.notices_since(from).await?;
    }
    let ends = (past.iter().map(|past| &past.notice))
        .filter(|notice| notice.status == AlertState::Resolved && hub.receivers.lists(notice));
    let mut all: Vec<_> = ends.chain(firing.iter()).collect();
    all.sort_by_key(|notice| &notice.id);
    // One that ended between the two reads is in both.
    all.dedup_by_key(|notice| &notice.id);
    Ok(Json(paging.page(
        all.into_iter(),
        |notice| &notice.id,
        Notice::clone,
    )))
}

/// Sends a trial alert, and then its end, to each receiver of this hub.
#[utoipa::path(post, path = "/api/v1/alerts/test", responses((status = OK, body = Page<Trial>)))]
pub async fn try_receivers(State(hub): Hub, Extension(by): Extension<Caller>) -> Json<Page<Trial>> {
    audit::record(&by.name, "test", "the receivers of alerts");
    Json(query::whole(hub.receivers.try_all(hub.writer.now()).await))
}
