//! The side of a hub that agents talk to.

mod enrolment;
mod ledger;
mod server;
mod session;
mod threads;
mod unseen;

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
};

pub use server::serve;
pub use threads::Threads;
use tokio::sync::{Notify, Semaphore};
use vitals_common::{Millis, verdict::ResourceId};

use crate::{intern::Interner, lock};

/// Snapshots that a hub takes in at once, which bounds its memory while a fleet reconnects.
const OPENING_AT_ONCE: usize = 128;

/// This hub's sessions, by cluster.
pub struct Sessions {
    bells: Mutex<HashMap<Arc<str>, Vec<Arc<Notify>>>>,
    opening: Semaphore,
    crowded_at: AtomicI64,
    ids: Interner<ResourceId>,
    images: Interner<Vec<String>>,
}

/// Rings when a cluster's record or the definitions change.
struct Bell<'a> {
    sessions: &'a Sessions,
    cluster: Arc<str>,
    rings: Arc<Notify>,
}

impl Default for Sessions {
    fn default() -> Self {
        Self {
            bells: Mutex::default(),
            opening: Semaphore::new(OPENING_AT_ONCE),
            crowded_at: AtomicI64::new(0),
            ids: Interner::default(),
            images: Interner::default(),
        }
    }
}

impl Sessions {
    /// Clusters with a stream to this hub.
    pub fn count(&self) -> usize {
        lock(&self.bells).len()
    }

    /// When an agent last took the only free turn to send its snapshot.
    pub fn crowded_at(&self) -> Millis {
        self.crowded_at.load(Relaxed)
    }

    pub fn wake(&self, cluster: &str) {
        lock(&self.bells)
            .get(cluster)
            .into_iter()
            .flatten()
            .for_each(|bell| bell.notify_one());
    }

    pub fn wake_all(&self) {
        lock(&self.bells)
            .values()
            .flatten()
            .for_each(|bell| bell.notify_one());
    }

    fn bell(&self, cluster: &Arc<str>) -> Bell<'_> {
        let rings = Arc::new(Notify::new());
        lock(&self.bells)
            .entry(cluster.clone())
            .or_default()
            .push(rings.clone());
        Bell {
            sessions: self,
            cluster: cluster.clone(),
            rings,
        }
    }
}

impl Drop for Bell<'_> {
    fn drop(&mut self) {
        let mut all = lock(&self.sessions.bells);
        if let Some(bells) = all.get_mut(&self.cluster) {
            bells.retain(|bell| !Arc::ptr_eq(bell, &self.rings));
            if bells.is_empty() {
                all.remove(&self.cluster);
            }
        }
    }
}
