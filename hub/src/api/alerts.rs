//! Listing alerts, and trying their receivers.

use axum::{
    Json,
    extract::{Query, State},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{
    api::{AlertState, Notice, Page, Trial},
    period,
};

use super::{
    access::Access,
    error::{ApiError, Result},
    query::{self, Paging},
    services::Hub,
};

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
    access: Access,
    ended: Query<Ended>,
    paging: Query<Paging>,
) -> Result<Json<Page<Notice>>> {
    let (firing, mut ends) = (access.firing().await?, Vec::new());
    if let Some(since) = &ended.since {
        let from = period::time(since, access.fleet().moment.now);
        let from = from.map_err(|why| ApiError::bad_request(format!("since: {why}")))?;
        let mut conn = hub.store.read_slowly().await?;
        let roster = access
            .roster_since(&mut conn, from, &Default::default())
            .await?;
        let past = conn.notices_since(from).await?;
        let ended = (past.iter().map(|past| &past.notice))
            .filter(|notice| notice.status == AlertState::Resolved && hub.receivers.lists(notice));
        ends.extend(ended.filter_map(|notice| roster.past_notice(notice)));
    }
    let mut all: Vec<_> = ends.iter().chain(firing.iter()).collect();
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
pub async fn try_receivers(State(hub): Hub, access: Access) -> Result<Json<Page<Trial>>> {
    hub.store
        .audit(&access.caller.name, "test", "the receivers of alerts")
        .await?;
    Ok(Json(query::whole(
        hub.receivers.try_all(hub.writer.now()).await,
    )))
}
