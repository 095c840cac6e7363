//! The latest events. The first reader to want one fetches and frames it for all the others.

use std::{collections::VecDeque, sync::Arc};

use tokio::sync::Mutex;

use crate::store::{Store, StoreError};

const KEPT: usize = 8_192;
const EVENTS_PER_READ: usize = 1_024;

pub struct Event {
    pub id: i64,
    pub addon: String,
    pub cluster: String,
    /// As it is sent.
    pub frame: String,
}

/// Each is numbered by itself.
#[derive(Clone, Copy)]
pub enum EventType {
    Transition,
    Image,
}

pub struct EventCache(EventType, Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Their ids follow each other.
    events: VecDeque<Arc<Event>>,
    /// The fleet's last event, as last seen.
    latest: i64,
}

impl EventCache {
    pub fn new(of: EventType) -> Self {
        Self(of, Mutex::default())
    }

    /// The next events after `id`. `None` if the very next is gone from history.
    pub async fn after(
        &self,
        id: i64,
        store: &Store,
        latest: impl Fn() -> i64,
    ) -> Result<Option<Vec<Arc<Event>>>, StoreError> {
        let mut kept = self.1.lock().await;
        let latest = latest();
        // Only a restored database goes back, and its ids are then of other events.
        if latest < std::mem::replace(&mut kept.latest, latest) {
            kept.events.clear();
        }
        let events = &mut kept.events;
        let next = id.saturating_add(1);
        let first = events.front().map_or(next, |event| event.id);
        match usize::try_from(next.saturating_sub(first)) {
            Ok(at) if at < events.len() => {
                let found = events.range(at..).take(EVENTS_PER_READ);
                return Ok(Some(found.cloned().collect()));
            }
            Ok(at) if at == events.len() => {}
            Ok(_) => events.clear(),
            // One that is far behind reads for itself, and keeps nobody waiting.
            Err(_) => {
                drop(kept);
                return fetch(self.0, id, store).await;
            }
        }
        let fetched = fetch(self.0, id, store).await?;
        events.extend(fetched.iter().flatten().cloned());
        events.drain(..events.len().saturating_sub(KEPT));
        Ok(fetched)
    }
}

async fn fetch(
    of: EventType,
    id: i64,
    store: &Store,
) -> Result<Option<Vec<Arc<Event>>>, StoreError> {
    let mut conn = store.read().await?;
    let rows = match of {
        EventType::Transition => conn.events_after(id, EVENTS_PER_READ as i64).await?,
        EventType::Image => conn.image_changes_after(id, EVENTS_PER_READ as i64).await?,
    };
    // Ids have no holes but those that pruning makes.
    let mut ids = rows.iter().zip(id.saturating_add(1)..i64::MAX);
    if rows.is_empty() || !ids.all(|(row, id)| row.id == id) {
        return Ok(None);
    }
    let events = rows.into_iter().map(|row| Event {
        frame: match of {
            EventType::Transition => {
                format!("event: transition\nid: {}\ndata: {}\n\n", row.id, row.json)
            }
            // A reader resumes by the id of its last transition.
            EventType::Image => format!("event: image\ndata: {}\n\n", row.json),
        },
        id: row.id,
        addon: row.addon,
        cluster: row.cluster,
    });
    Ok(Some(events.map(Arc::new).collect()))
}
