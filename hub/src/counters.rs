//! What a hub has done since it started.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

#[derive(Default)]
pub struct Counters {
    /// Messages from agents.
    pub messages: AtomicU64,
    /// Resources that were written to the log, or removed.
    pub changes: AtomicU64,
    pub transitions: AtomicU64,
    pub batches: AtomicU64,
    /// The time that batches took, waiting for the lock included.
    pub write_micros: AtomicU64,
    pub write_failures: AtomicU64,
    pub requests: AtomicU64,
    /// Requests, enrolments and streams that were refused for being past a limit.
    pub over_limit: AtomicU64,
    /// Failures to follow the inventory, or to publish a verdict.
    pub management_failures: AtomicU64,
}

impl Counters {
    pub fn count_batch(&self, changes: usize, transitions: usize, took: Duration) {
        self.changes.fetch_add(changes as u64, Relaxed);
        self.transitions.fetch_add(transitions as u64, Relaxed);
        self.batches.fetch_add(1, Relaxed);
        self.write_micros
            .fetch_add(took.as_micros() as u64, Relaxed);
    }
}
