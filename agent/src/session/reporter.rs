//! Decides what feedback is due: a snapshot, changes, or the answer to a refresh.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;
use vitals_proto::v1::{Feedback, Refresh};

use super::{chunks, sent::Sent};
use crate::observer::{Observer, Refreshing};

#[derive(Default)]
pub struct Reporter {
    /// `None` until the first probe set.
    revision: Option<u64>,
    /// A snapshot is owed. From this time on, it waits for no more probes.
    snapshot_by: Option<Instant>,
    /// How long the latest snapshot was allowed to wait.
    patience: Duration,
    sent: Sent,
    /// One batch. Until it has gone, changes collapse in the observer.
    outbox: VecDeque<Feedback>,
    refreshing: Option<Refreshing>,
    /// A later one waits, since starting over for each could answer none.
    next_refresh: Option<Refresh>,
    /// The refresh whose answer is in the outbox.
    answering: Option<Refreshing>,
}

impl Reporter {
    pub fn answer(&mut self, revision: u64, within: Duration) {
        self.revision = Some(revision);
        self.owe_snapshot(within);
        // The new set numbers its addons anew, so what is under way must cover them all.
        if let Some(Refreshing { counter, .. }) = self.refreshing.take() {
            self.refresh(Refresh {
                counter,
                addons: Vec::new(),
            });
        } else if let Some(next) = &mut self.next_refresh {
            next.addons.clear();
        }
    }

    pub fn owe_snapshot(&mut self, within: Duration) {
        (self.snapshot_by, self.patience) = (Some(Instant::now() + within), within);
        if let Some(unsent) = self.answering.take().filter(|_| !self.outbox.is_empty()) {
            self.refreshing.get_or_insert(unsent);
        }
        self.outbox.clear();
    }

    pub fn refresh(&mut self, mut asked: Refresh) {
        // A hub asks for one at a time, so two that meet are rare enough to read everything for.
        if let Some(earlier) = self.next_refresh.take() {
            asked.counter = asked.counter.max(earlier.counter);
            asked.addons.clear();
        }
        self.next_refresh = Some(asked);
    }

    /// Sees whether there is room by now for probes that were over the limits.
    pub fn retry_refused(&self, observer: &mut Observer) {
        if self.snapshot_by.is_none() {
            observer.reconsider(self.sent.refused());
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
        if observer.take_renumbered() {
            (self.snapshot_by).get_or_insert(Instant::now() + self.patience);
        }
        if let Some(asked) = self.next_refresh.take_if(|_| self.refreshing.is_none()) {
            self.refreshing = Some(observer.begin_refresh(asked));
        }
        let snapshot = match self.snapshot_by {
            Some(deadline) if !observer.is_synced() && Instant::now() < deadline => return,
            owed => owed.is_some(),
        };
        if snapshot {
            self.snapshot_by = None;
            self.sent.start_over(observer);
        }
        let refreshed = self
            .refreshing
            .take_if(|refresh| observer.finish_refresh(refresh));
        let reports = self.sent.reports(observer);
        if snapshot || refreshed.is_some() || !reports.is_empty() {
            let counter = refreshed.as_ref().map_or(0, |refresh| refresh.counter);
            let parts = snapshot.then(|| observer.parts());
            self.outbox = chunks::cut(revision, parts, counter, reports).into();
            self.answering = refreshed;
        }
    }
}
