//! Transitions as server-sent events. A reader holds only its place in history, so a slow one
//! costs no memory and delays nobody.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension,
    body::Body,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
};
use futures::{StreamExt, stream};
use serde::Deserialize;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::{Instant, timeout_at},
};
use utoipa::IntoParams;
use vitals_common::{api::Transition, selector::Selector};

use super::services::Services;
use super::{
    error::{ApiError, Result},
    event_cache::{Event, EventCache},
    guard::{bearer, catch_up, holder},
    query::Selecting,
    services::Hub,
};

const READERS_AT_ONCE: usize = 500;
const PING_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Streams {
    places: Arc<Semaphore>,
    cache: Arc<EventCache>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only this addon's.
    addon: Option<String>,
    /// Only this cluster's.
    cluster: Option<String>,
}

struct Reader {
    hub: Arc<Services>,
    cache: Arc<EventCache>,
    filter: Filter,
    selector: Selector,
    token: String,
    after: i64,
    last_event: watch::Receiver<i64>,
    ping_at: Instant,
    _place: OwnedSemaphorePermit,
}

impl Default for Streams {
    fn default() -> Self {
        Self {
            places: Arc::new(Semaphore::new(READERS_AT_ONCE)),
            cache: Arc::default(),
        }
    }
}

/// Streams a `transition` event for each change of health or of a condition, and a `ping` every
/// 5 s. An id that can no longer be resumed from gets a `reset`: read the fleet anew.
#[utoipa::path(
    get, path = "/api/v1/events",
    params(Filter, Selecting, ("Last-Event-ID" = Option<i64>, Header, description = "Resumes after this event")),
    responses((status = OK, content_type = "text/event-stream", body = Transition))
)]
pub async fn stream_events(
    State(hub): Hub,
    Extension(streams): Extension<Streams>,
    Query(filter): Query<Filter>,
    selecting: Query<Selecting>,
    headers: HeaderMap,
) -> Result<impl IntoResponse> {
    let full = || {
        ApiError(
            StatusCode::TOO_MANY_REQUESTS,
            format!("a hub serves {READERS_AT_ONCE} event streams at most"),
        )
    };
    let place = streams.places.try_acquire_owned().map_err(|_| full())?;
    let latest = hub.mirror.read().moment.head.last_event;
    let after = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        None => latest,
        Some(id) => (id.to_str().ok().and_then(|id| id.trim().parse().ok()))
            .ok_or_else(|| ApiError::bad_request("Last-Event-ID must be the id of an event"))?,
    };
    // An id from the future is of the time before a restore. No event follows -1, so it is reset.
    let after = if after > latest { -1 } else { after };
    let token = bearer(&headers).unwrap_or_default().to_owned();
    let (last_event, stopping) = (hub.mirror.events(), hub.stop.clone().cancelled_owned());
    let reader = Reader {
        hub,
        cache: streams.cache,
        filter,
        selector: selecting.parse()?,
        token,
        after,
        last_event,
        ping_at: Instant::now(),
        _place: place,
    };
    let frames = stream::unfold(reader, async |mut reader| {
        Some((reader.next().await?, reader))
    });
    let body = Body::from_stream(frames.map(Ok::<_, Infallible>).take_until(stopping));
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, body))
}

impl Reader {
    /// `None` ends the stream, which a client resumes: the store failed, or the token is revoked.
    async fn next(&mut self) -> Option<String> {
        let after = self.after;
        let news = timeout_at(self.ping_at, self.last_event.wait_for(|last| *last > after))
            .await
            .is_ok();
        holder(&self.hub, &self.token).await.ok()?;
        if !news || self.ping_at + PING_EVERY <= Instant::now() {
            catch_up(&self.hub).await.ok()?;
            self.ping_at = Instant::now() + PING_EVERY;
            return Some("event: ping\ndata: {}\n\n".to_owned());
        }
        let latest = || *self.last_event.borrow();
        let found = self.cache.after(after, &self.hub.store, latest).await;
        let Some(events) = found.ok()? else {
            catch_up(&self.hub).await.ok()?;
            self.after = *self.last_event.borrow();
            return Some(format!("event: reset\nid: {}\ndata: {{}}\n\n", self.after));
        };
        self.after = events.last()?.id;
        let fleet = self.hub.mirror.read();
        // A cluster that is gone has no labels to rule it out.
        let selected = |event: &Event| {
            self.selector == Selector::default()
                || (fleet.cluster(&event.cluster)).is_none_or(|c| self.selector.matches(c.labels))
        };
        let kept = (events.iter()).filter(|event| self.filter.keeps(event) && selected(event));
        Some(kept.map(|event| event.frame.as_str()).collect())
    }
}

impl Filter {
    fn keeps(&self, transition: &Event) -> bool {
        let is = |wanted: &Option<String>, name: &str| {
            wanted.as_deref().is_none_or(|w| w.is_empty() || w == name)
        };
        is(&self.addon, &transition.addon) && is(&self.cluster, &transition.cluster)
    }
}
