//! Transitions as server-sent events. A reader holds only its place in history, so a slow one
//! costs no memory and delays nobody.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::{Query, State},
    http::{HeaderMap, StatusCode},
    response::sse::{Event, Sse},
};
use futures::{Stream, StreamExt, stream};
use serde::Deserialize;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore, watch},
    time::{Instant, timeout_at},
};
use utoipa::IntoParams;
use vitals_common::{api::Transition, selector::Selector};

use super::{
    Hub,
    error::{ApiError, Result},
    guard::{bearer, catch_up, holder},
    query::Selecting,
};
use crate::Context;

const READERS_AT_ONCE: usize = 500;
const EVENTS_PER_READ: i64 = 256;
const PING_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Places(Arc<Semaphore>);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// Only this addon's.
    addon: Option<String>,
    /// Only this cluster's.
    cluster: Option<String>,
}

struct Reader {
    hub: Arc<Context>,
    filter: Filter,
    selector: Selector,
    token: String,
    after: i64,
    last_event: watch::Receiver<i64>,
    ping_at: Instant,
    _place: OwnedSemaphorePermit,
}

impl Default for Places {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(READERS_AT_ONCE)))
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
    Extension(places): Extension<Places>,
    Query(filter): Query<Filter>,
    selecting: Query<Selecting>,
    headers: HeaderMap,
) -> Result<Sse<impl Stream<Item = std::result::Result<Event, Infallible>>>> {
    let full = || {
        ApiError(
            StatusCode::TOO_MANY_REQUESTS,
            format!("a hub serves {READERS_AT_ONCE} event streams at most"),
        )
    };
    let place = places.0.try_acquire_owned().map_err(|_| full())?;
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
        filter,
        selector: selecting.parse()?,
        token,
        after,
        last_event,
        ping_at: Instant::now(),
        _place: place,
    };
    let batches = stream::unfold(reader, async |mut reader| {
        Some((stream::iter(reader.next().await?), reader))
    });
    Ok(Sse::new(batches.flatten().map(Ok).take_until(stopping)))
}

impl Reader {
    /// `None` ends the stream, which a client resumes: the store failed, or the token is revoked.
    async fn next(&mut self) -> Option<Vec<Event>> {
        let after = self.after;
        let news = timeout_at(self.ping_at, self.last_event.wait_for(|last| *last > after))
            .await
            .is_ok();
        holder(&self.hub, &self.token).await.ok()?;
        if !news || self.ping_at + PING_EVERY <= Instant::now() {
            catch_up(&self.hub).await.ok()?;
            self.ping_at = Instant::now() + PING_EVERY;
            return Some(vec![Event::default().event("ping").data("{}")]);
        }
        let mut conn = self.hub.store.read().await.ok()?;
        let transitions = conn.events_after(after, EVENTS_PER_READ).await.ok()?;
        // Ids have no holes but those that pruning makes.
        let unbroken = transitions
            .iter()
            .zip(after.saturating_add(1)..i64::MAX)
            .all(|(row, id)| row.id == id);
        match transitions.last() {
            Some(last) if unbroken => self.after = last.id,
            _ => {
                drop(conn);
                catch_up(&self.hub).await.ok()?;
                self.after = *self.last_event.borrow();
                let reset = Event::default()
                    .event("reset")
                    .id(self.after.to_string())
                    .data("{}");
                return Some(vec![reset]);
            }
        }
        let event = |row: &Transition| {
            Event::default()
                .event("transition")
                .id(row.id.to_string())
                .json_data(row)
                .ok()
        };
        let fleet = self.hub.mirror.read();
        // A cluster that is gone has no labels to rule it out.
        let selected = |row: &Transition| {
            let cluster = fleet.cluster(&row.cluster);
            cluster.is_none_or(|cluster| self.selector.matches(cluster.labels))
        };
        transitions
            .iter()
            .filter(|row| self.filter.keeps(row) && selected(row))
            .map(event)
            .collect()
    }
}

impl Filter {
    fn keeps(&self, transition: &Transition) -> bool {
        let is = |wanted: &Option<String>, name: &str| {
            wanted.as_deref().is_none_or(|w| w.is_empty() || w == name)
        };
        is(&self.addon, &transition.addon) && is(&self.cluster, &transition.cluster)
    }
}
