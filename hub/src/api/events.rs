//! Transitions and changes of image as server-sent events. A reader holds only its place in history, so a slow one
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
use vitals_common::{api::Transition, selector::Selector, staleness::millis};

use super::{
    access::Access,
    authentication::holder,
    error::{ApiError, Result},
    event_cache::{Event, EventCache, EventType},
    guard::{bearer, catch_up},
    query::Selecting,
    services::{Hub, Services},
};
use crate::mirror::LastEvents;

const READERS_AT_ONCE: usize = 500;
const PING_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Streams {
    places: Arc<Semaphore>,
    transitions: Arc<EventCache>,
    images: Arc<EventCache>,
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
    streams: Streams,
    filter: Filter,
    selector: Selector,
    token: String,
    sent: LastEvents,
    /// What is sent before anything later is looked at: first its images, so that a reader
    /// who resumes after a transition has missed none from before that.
    goal: LastEvents,
    last_event: watch::Receiver<LastEvents>,
    ping_at: Instant,
    _place: OwnedSemaphorePermit,
}

impl Default for Streams {
    fn default() -> Self {
        Self {
            places: Arc::new(Semaphore::new(READERS_AT_ONCE)),
            transitions: Arc::new(EventCache::new(EventType::Transition)),
            images: Arc::new(EventCache::new(EventType::Image)),
        }
    }
}

/// Streams a `transition` event for each change of health or of a condition, an `image` event
/// for each change of image, and a `ping` every 5 s.
/// An id that can no longer be resumed from gets a `reset`: read the fleet anew.
#[utoipa::path(
    get, path = "/api/v1/events",
    params(Filter, Selecting, ("Last-Event-ID" = Option<i64>, Header, description = "Resumes after this event")),
    responses((status = OK, content_type = "text/event-stream", body = Transition, description = "An `image` event holds an ImageChange"))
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
    let place = streams
        .places
        .clone()
        .try_acquire_owned()
        .map_err(|_| full())?;
    let mut sent = *hub.mirror.events().borrow();
    if let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let id: i64 = (id.to_str().ok().and_then(|id| id.trim().parse().ok()))
            .ok_or_else(|| ApiError::bad_request("Last-Event-ID must be the id of an event"))?;
        sent.image_change = hub.store.read().await?.last_image_change_by(id).await?;
        // An id from the future is of the time before a restore. No event follows -1, so it is reset.
        sent.transition = if id > sent.transition { -1 } else { id };
    }
    let token = bearer(&headers).unwrap_or_default().to_owned();
    let (last_event, stopping) = (hub.mirror.events(), hub.stop.clone().cancelled_owned());
    let reader = Reader {
        hub,
        streams,
        filter,
        selector: selecting.parse()?,
        token,
        sent,
        goal: sent,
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
        let sent = self.sent;
        let is_ahead = move |last: &LastEvents| {
            last.transition > sent.transition || last.image_change > sent.image_change
        };
        if !is_ahead(&self.goal) {
            let waited = timeout_at(self.ping_at, self.last_event.wait_for(is_ahead)).await;
            self.goal = waited
                .ok()
                .and_then(|last| Some(*last.ok()?))
                .unwrap_or(sent);
        }
        let access = Access::new(self.hub.clone(), holder(&self.hub, &self.token).await.ok()?);
        if !is_ahead(&self.goal) || self.ping_at + PING_EVERY <= Instant::now() {
            catch_up(&self.hub).await.ok()?;
            self.ping_at = Instant::now() + PING_EVERY;
            return Some("event: ping\ndata: {}\n\n".to_owned());
        }
        let events = if self.goal.image_change > sent.image_change {
            self.next_images().await?
        } else if let Some(events) = self.next_transitions().await? {
            events
        } else {
            catch_up(&self.hub).await.ok()?;
            self.sent = *self.last_event.borrow();
            self.goal = self.sent;
            return Some(format!(
                "event: reset\nid: {}\ndata: {{}}\n\n",
                self.sent.transition
            ));
        };
        let mut roster = access.roster();
        if !roster.is_whole()
            && !events
                .iter()
                .all(|event| roster.are_present(&event.addon, &event.cluster))
        {
            let from = self
                .hub
                .writer
                .now()
                .saturating_sub(millis(self.hub.history_retention));
            let mut conn = self.hub.store.read_slowly().await.ok()?;
            roster = access
                .roster_since(&mut conn, from, &self.selector)
                .await
                .ok()?;
        }
        let is_kept = |event: &&Arc<Event>| {
            // No selector rules out a cluster that is gone.
            let is_gone = || {
                roster.has_cluster(&event.cluster)
                    && roster.fleet().cluster(&event.cluster).is_none()
            };
            self.filter.keeps(event)
                && roster.has_addon(&event.addon)
                && (roster.selects(&event.cluster, &self.selector) || is_gone())
        };
        Some(
            events
                .iter()
                .filter(is_kept)
                .map(|event| event.frame.as_str())
                .collect(),
        )
    }

    /// Those that have been pruned are passed over.
    async fn next_images(&mut self) -> Option<Vec<Arc<Event>>> {
        let latest = || self.last_event.borrow().image_change;
        let found = self
            .streams
            .images
            .after(self.sent.image_change, &self.hub.store, latest);
        let events = found.await.ok()?.unwrap_or_default();
        self.sent.image_change = events.last().map_or(self.goal.image_change, |last| last.id);
        Some(events)
    }

    /// The inner `None` says that the very next is gone from history.
    async fn next_transitions(&mut self) -> Option<Option<Vec<Arc<Event>>>> {
        let latest = || self.last_event.borrow().transition;
        let found = self
            .streams
            .transitions
            .after(self.sent.transition, &self.hub.store, latest);
        let Some(mut events) = found.await.ok()? else {
            return Some(None);
        };
        events.retain(|event| event.id <= self.goal.transition);
        self.sent.transition = events.last()?.id;
        Some(Some(events))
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
