//! Decides what feedback is due: a snapshot, changes, or the answer to a refresh.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;
use vitals_proto::v1::Feedback;

use super::{chunks, ledger::Ledger};
use crate::observer::Observer;

#[derive(Default)]
pub struct Reporter {
    /// `None` until the first probe set.
    revision: Option<u64>,
    /// A snapshot is owed. From this time on, it waits for no more probes.
    snapshot_by: Option<Instant>,
    ledger: Ledger,
    /// One batch. Until it has gone, changes collapse in the observer.
    outbox: VecDeque<Feedback>,
    /// The refresh for which everything is being read.
    refreshing: Option<u64>,
    /// A later one waits, since starting over for each could answer none.
    next_refresh: Option<u64>,
    /// The answer in the outbox.
    answering: u64,
}

impl Reporter {
    pub fn answer(&mut self, revision: u64, within: Duration) {
        self.revision = Some(revision);
        self.owe_snapshot(within);
    }

    pub fn owe_snapshot(&mut self, within: Duration) {
        self.snapshot_by = Some(Instant::now() + within);
        if !self.outbox.is_empty() && self.answering != 0 {
            self.refreshing.get_or_insert(self.answering);
        }
        self.outbox.clear();
    }

    pub fn refresh(&mut self, counter: u64) {
        self.next_refresh = self.next_refresh.max(Some(counter));
    }

    /// Sees whether there is room by now for probes that were over the limits.
    pub fn retry_refused(&self, observer: &mut Observer) {
        if self.snapshot_by.is_none() {
            observer.reconsider(self.ledger.refused());
        }
    }

    /// When `prepare` must be called even if nothing has happened.
    pub fn wake_at(&self, observer: &Observer) -> Option<Instant> {
        self.snapshot_by.filter(|_| !observer.is_suspended())
    }

    pub fn has_chunk(&self) -> bool {
        !self.outbox.is_empty()
    }

    pub fn next_chunk(&mut self) -> Option<Feedback> {
        self.outbox.pop_front()
    }

    /// Fills the outbox if it is empty and something is due.
    pub fn prepare(&mut self, observer: &mut Observer) {
        let Some(revision) = self.revision else {
            return;
        };
        if observer.is_suspended() || self.has_chunk() {
            return;
        }
        if let Some(counter) = self.next_refresh.take_if(|_| self.refreshing.is_none()) {
            self.refreshing = Some(counter);
            observer.begin_refresh(counter);
        }
        let snapshot = match self.snapshot_by {
            Some(deadline) if !observer.is_synced() && Instant::now() < deadline => return,
            owed => owed.is_some(),
        };
        if snapshot {
            self.snapshot_by = None;
            self.ledger.start_over(observer);
        }
        let refreshed = self.refreshing.take_if(|_| observer.is_synced());
        if let Some(counter) = refreshed {
            observer.answer_refresh(counter);
        }
        let reports = self.ledger.reports(observer);
        if snapshot || refreshed.is_some() || !reports.is_empty() {
            self.answering = refreshed.unwrap_or(0);
            self.outbox = chunks::cut(revision, snapshot, self.answering, reports).into();
        }
    }
}
