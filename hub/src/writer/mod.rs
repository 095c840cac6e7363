//! The one queue from a hub's sessions to the store. The hub's lease is renewed by the same
//! transactions, so a hub that cannot write its verdicts cannot keep them fresh either.

mod deferred;

use std::{
    sync::{
        Mutex,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::future::join_all;
use tokio::{
    sync::{Notify, mpsc, oneshot},
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;
use vitals_common::{
    Millis,
    staleness::{millis, silence_limit},
};

use self::deferred::Deferred;
use crate::{
    load::Load,
    lock,
    store::{
        Durability, Store, StoreError,
        batch::{Change, Op, Outcome},
    },
};

/// A session has one change in flight, and waits when the queue is full.
const QUEUE_LENGTH: usize = 4096;
const BATCH_ROWS: usize = 4096;
/// Under load, the least time from one batch to the next. A quiet hub writes at once.
const BUSY_PERIOD: Duration = Duration::from_millis(25);
/// The hub is busy once this many batches in a row came that close together.
const BUSY_AFTER: u32 = 16;
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// While values are deferred, the longest time between batches.
const DEFERRED_PERIOD: Duration = Duration::from_millis(50);

/// One lease of a hub. A hub that fails to write gives it up, with every session under it.
#[derive(Clone)]
pub struct Term {
    pub lease: i64,
    pub over: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
#[error("the hub cannot write to its database")]
pub struct CannotWrite;

pub struct Job {
    change: Change,
    reply: oneshot::Sender<Outcome>,
    heard_at: Instant,
}

struct Batch {
    changes: Vec<Change>,
    /// One for each change. Nobody waits for one that was deferred.
    replies: Vec<Option<oneshot::Sender<Outcome>>>,
    /// Whatever was heard before this is in the batch, or in an earlier one.
    complete_to: Instant,
}

pub struct Writer {
    store: Store,
    queue: mpsc::Sender<Job>,
    deferred: Mutex<Deferred>,
    term: Mutex<Term>,
    /// Rings after a commit that readers should hear of.
    pub committed: Notify,
    lease_lifetime: Duration,
    /// After this long without a renewal, agents have given the hub up.
    term_limit: Duration,
    started: Instant,
    /// The store's clock at `started`, as last measured.
    clock_at_start: AtomicI64,
}

impl Writer {
    pub async fn start(
        store: Store,
        grace: Duration,
    ) -> Result<(Self, mpsc::Receiver<Job>), StoreError> {
        let lease_lifetime = (grace / 2).clamp(Duration::from_millis(500), Duration::from_secs(10));
        let mut tx = store.write(Durability::Soft).await?;
        let (started, now) = (Instant::now(), tx.now);
        let lease = tx.start_hub(millis(lease_lifetime)).await?;
        tx.commit().await?;
        let (queue, jobs) = mpsc::channel(QUEUE_LENGTH);
        let writer = Self {
            store,
            queue,
            deferred: Mutex::new(Deferred::new(started.into_std())),
            term: Mutex::new(Term {
                lease,
                over: CancellationToken::new(),
            }),
            committed: Notify::new(),
            lease_lifetime,
            term_limit: silence_limit(grace).max(lease_lifetime),
            started,
            clock_at_start: AtomicI64::new(now),
        };
        Ok((writer, jobs))
    }

    /// The store's clock.
    pub fn now(&self) -> Millis {
        self.clock_at_start.load(Relaxed) + millis(self.started.elapsed())
    }

    pub fn term(&self) -> Term {
        lock(&self.term).clone()
    }

    /// Changes that wait to be written.
    pub fn backlog(&self) -> usize {
        QUEUE_LENGTH - self.queue.capacity()
    }

    pub fn deferred_bytes(&self) -> usize {
        lock(&self.deferred).bytes()
    }

    /// Writes what is deferred of these clusters, for a reader of their feedback.
    pub async fn flush(&self, clusters: impl Iterator<Item = &str>) {
        let flush = |cluster: &str| {
            let epoch = lock(&self.deferred).epoch_of(cluster)?;
            Some(self.write(Change {
                cluster: cluster.into(),
                epoch,
                op: Op::Flush,
            }))
        };
        let flushing = join_all(clusters.filter_map(flush));
        // If it fails or takes longer, the lease ends, which tells the reader as much.
        let _ = timeout(self.lease_lifetime, flushing).await;
    }

    /// Gives `change` back, unless it can be written later. Nothing can where other hubs read,
    /// since they could not ask for it.
    pub fn defer(&self, change: Change) -> Option<Change> {
        match self.store.is_shared() {
            true => Some(change),
            false => lock(&self.deferred).offer(change, std::time::Instant::now()),
        }
    }

    pub async fn write(&self, change: Change) -> Result<Outcome, CannotWrite> {
        let (reply, outcome) = oneshot::channel();
        self.queue
            .send(Job {
                change,
                reply,
                heard_at: Instant::now(),
            })
            .await
            .map_err(|_| CannotWrite)?;
        outcome.await.map_err(|_| CannotWrite)
    }

    /// Writes until `stop`, and then ends the lease.
    pub async fn run(&self, mut jobs: mpsc::Receiver<Job>, load: &Load, stop: &CancellationToken) {
        let renew_every = (self.lease_lifetime / 5).min(Duration::from_secs(1));
        let (mut renewed, mut last_batch, mut streak) = (self.started, self.started, 0_u32);
        loop {
            let mut due = renewed + renew_every;
            if !lock(&self.deferred).is_empty() {
                due = due.min(last_batch + DEFERRED_PERIOD);
            }
            let first = tokio::select! {
                biased;
                () = stop.cancelled() => break,
                job = jobs.recv() => job,
                () = sleep_until(due) => None,
            };
            if renewed.elapsed() > self.term_limit {
                tracing::warn!("this hub's lease ran out: its agents must connect anew");
                drop(first);
                renewed = self.new_term(&mut jobs, stop).await;
                continue;
            }
            streak = if last_batch.elapsed() < BUSY_PERIOD * 2 {
                streak.saturating_add(1)
            } else {
                0
            };
            if streak > BUSY_AFTER && first.is_some() && !self.is_trickle(&jobs, last_batch) {
                sleep_until(last_batch + BUSY_PERIOD).await;
            }
            last_batch = Instant::now();
            let Batch {
                changes,
                replies,
                complete_to,
            } = gather(first, &mut jobs, &self.deferred);
            let renew = (renewed.elapsed() >= renew_every).then_some(complete_to);
            if changes.is_empty() && renew.is_none() {
                continue;
            }
            match self.commit_patiently(&changes, renew, load).await {
                Ok(outcomes) => {
                    renewed = renew.map_or(renewed, |_| last_batch);
                    replies
                        .into_iter()
                        .zip(outcomes)
                        .for_each(|(reply, outcome)| drop(reply.map(|to| to.send(outcome))));
                }
                Err(error) => {
                    tracing::error!(%error, "cannot write: every cluster of this hub is stale until it can");
                    load.write_failures.fetch_add(1, Relaxed);
                    drop(replies);
                    renewed = self.new_term(&mut jobs, stop).await;
                }
            }
        }
        if let Err(error) = self.end_lease().await {
            tracing::warn!(%error, "this hub's lease is left to run out");
        }
    }

    /// Whether so little comes that waiting would gather nothing.
    fn is_trickle(&self, jobs: &mpsc::Receiver<Job>, last_batch: Instant) -> bool {
        jobs.is_empty() && last_batch.elapsed() > BUSY_PERIOD / 8
    }

    /// A batch may be tried twice: against what it has already written, it changes nothing.
    async fn commit_patiently(
        &self,
        changes: &[Change],
        renew: Option<Instant>,
        load: &Load,
    ) -> Result<Vec<Outcome>, StoreError> {
        match self.commit(changes, renew, load).await {
            Err(StoreError::Database(error)) => {
                tracing::warn!(%error, "trying a write again");
                sleep(RETRY_PAUSE).await;
                self.commit(changes, renew, load).await
            }
            outcome => outcome,
        }
    }

    async fn commit(
        &self,
        changes: &[Change],
        renew: Option<Instant>,
        load: &Load,
    ) -> Result<Vec<Outcome>, StoreError> {
        let began = Instant::now();
        let mut tx = self.store.write(Durability::Soft).await?;
        if let Some(as_of) = renew {
            self.clock_at_start
                .store(tx.now - millis(self.started.elapsed()), Relaxed);
            tx.renew_lease(
                self.term().lease,
                millis(self.lease_lifetime),
                millis(as_of.elapsed()),
            )
            .await?;
        }
        let written = tx.write_batch(changes).await?;
        tx.commit().await?;
        let resources = changes.iter().map(|change| match &change.op {
            Op::Report(report) => report.resources.len(),
            _ => 0,
        });
        load.count_batch(resources.sum(), written.transitions, began.elapsed());
        if written.transitions > 0 {
            self.committed.notify_one();
        }
        Ok(written.outcomes)
    }

    /// Ends every session, and takes a new lease once the store allows. What those sessions
    /// failed to write stays under the old lease, and so reads as stale.
    async fn new_term(&self, jobs: &mut mpsc::Receiver<Job>, stop: &CancellationToken) -> Instant {
        let old = self.term();
        old.over.cancel();
        let take_lease = async || {
            let mut tx = self.store.write(Durability::Soft).await?;
            let lease = tx.seq;
            tx.end_lease(old.lease).await?;
            tx.renew_lease(lease, millis(self.lease_lifetime), 0)
                .await?;
            tx.commit().await.map(|()| lease)
        };
        let refuse_jobs = async { while jobs.recv().await.is_some() {} };
        let until_leased = async {
            loop {
                match take_lease().await {
                    Ok(lease) => {
                        break *lock(&self.term) = Term {
                            lease,
                            over: CancellationToken::new(),
                        };
                    }
                    Err(_) => sleep(RETRY_PAUSE).await,
                }
            }
            tracing::info!("this hub can write again");
        };
        tokio::select! {
            () = refuse_jobs => {}
            () = until_leased => {}
            () = stop.cancelled() => {}
        }
        Instant::now()
    }

    async fn end_lease(&self) -> Result<(), StoreError> {
        let term = self.term();
        let mut tx = self.store.write(Durability::Soft).await?;
        if !term.over.is_cancelled() {
            tx.renew_lease(term.lease, millis(self.lease_lifetime), 0)
                .await?;
        }
        tx.end_lease(term.lease).await?;
        tx.commit().await
    }
}

fn gather(first: Option<Job>, jobs: &mut mpsc::Receiver<Job>, deferred: &Mutex<Deferred>) -> Batch {
    let mut batch = Batch {
        changes: Vec::new(),
        replies: Vec::new(),
        complete_to: Instant::now(),
    };
    let mut rows = 0;
    for job in first
        .into_iter()
        .chain(std::iter::from_fn(|| jobs.try_recv().ok()))
    {
        if let Some(earlier) = lock(deferred).make_way(&job.change) {
            rows += batch.add(earlier, None);
        }
        rows += batch.add(job.change, Some(job.reply));
        if rows >= BATCH_ROWS {
            batch.complete_to = job.heard_at;
            break;
        }
    }
    for due in lock(deferred).take_due(std::time::Instant::now()) {
        batch.add(due, None);
    }
    batch
}

impl Batch {
    /// Gives the change's weight.
    fn add(&mut self, change: Change, reply: Option<oneshot::Sender<Outcome>>) -> usize {
        self.replies.push(reply);
        self.changes.push_mut(change).weight()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_vouches_for_nothing_that_it_leaves_in_the_queue() {
        let (queue, mut jobs) = mpsc::channel(QUEUE_LENGTH);
        let long_ago = Instant::now();
        let change = || Change {
            cluster: "a".into(),
            epoch: 1,
            op: Op::CutOff { why: String::new() },
        };
        for _ in 0..=BATCH_ROWS.div_ceil(change().weight()) {
            let job = Job {
                change: change(),
                reply: oneshot::channel().0,
                heard_at: long_ago,
            };
            assert!(queue.try_send(job).is_ok());
        }
        let deferred = Mutex::new(Deferred::new(long_ago.into_std()));
        assert_eq!(gather(None, &mut jobs, &deferred).complete_to, long_ago);
        let before = Instant::now();
        let rest = gather(None, &mut jobs, &deferred);
        assert!(rest.changes.len() == 1 && rest.complete_to >= before);
    }
}
