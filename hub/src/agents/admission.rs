//! Bounds the snapshots that a hub takes in at once, and so its memory while a fleet reconnects.

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use tokio::sync::{Semaphore, SemaphorePermit};
use vitals_common::Millis;

/// Each waits for the writer's next batch, so fewer would leave the cores idle.
const SNAPSHOTS_AT_ONCE: usize = 256;

pub struct Admission {
    permits: Semaphore,
    crowded_at: AtomicI64,
}

impl Default for Admission {
    fn default() -> Self {
        Self {
            permits: Semaphore::new(SNAPSHOTS_AT_ONCE),
            crowded_at: AtomicI64::new(0),
        }
    }
}

impl Admission {
    pub(super) async fn acquire(&self, now: impl Fn() -> Millis) -> Option<SemaphorePermit<'_>> {
        let permit = self.permits.acquire().await.ok()?;
        if self.permits.available_permits() == 0 {
            self.crowded_at.store(now(), Relaxed);
        }
        Some(permit)
    }

    /// When an agent last took the only free permit.
    pub fn crowded_at(&self) -> Millis {
        self.crowded_at.load(Relaxed)
    }
}
