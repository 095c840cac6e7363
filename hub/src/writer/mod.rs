//! The one queue from a hub's sessions to the store. The hub's lease is renewed by the same
//! transactions, so a hub that cannot write its verdicts cannot keep them fresh either.

mod queue;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use tokio::{
    sync::{mpsc, oneshot},
    time::{Instant, sleep, sleep_until},
};
use tokio_util::sync::CancellationToken;
use vitals_common::{
    Millis,
    staleness::{millis, silence_limit},
};

pub use self::queue::Queue;
use self::queue::{Gathered, Job, QUEUE_LENGTH};
use crate::{
    cluster::{Batch, Change, LogEntry, Outcome},
    counters::Counters,
    mirror::Mirror,
    store::{Durability, Store, StoreError},
    sync::lock,
};

/// Under load, the least time from one batch to the next. A quiet hub writes at once.
const BUSY_PERIOD: Duration = Duration::from_millis(40);
/// The hub is busy once this many batches in a row came that close together.
const BUSY_AFTER: u32 = 16;
/// So many changes are worth a batch without waiting for more.
const ENOUGH_CHANGES: usize = QUEUE_LENGTH / 4;
/// A mirror that is older catches up before the write lock is taken, for which other hubs wait.
const LONGEST_CATCH_UP: Millis = 1000;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

/// The lease that a hub holds. A hub that fails to write gives it up, with every session under it.
#[derive(Clone)]
pub struct HeldLease {
    pub id: i64,
    pub given_up: CancellationToken,
}

#[derive(Debug, thiserror::Error)]
#[error("the hub cannot write to its database")]
pub struct CannotWrite;

/// A change that is in the queue. Nobody is woken for it unless it is awaited.
pub struct Pending(oneshot::Receiver<Outcome>);

/// The time up to which one thread has read what its agents sent.
pub type ReadProgress = Arc<Mutex<Instant>>;

pub struct Writer {
    store: Store,
    mirror: Arc<Mirror>,
    counters: Arc<Counters>,
    queue: mpsc::Sender<Job>,
    lease: Mutex<HeldLease>,
    lease_lifetime: Duration,
    /// After this long without a renewal, agents have given the hub up.
    give_up_after: Duration,
    readers: Mutex<Vec<ReadProgress>>,
    started: Instant,
    /// The store's clock at `started`, as last measured.
    clock_at_start: AtomicI64,
    reloads_seen: AtomicU64,
}

impl Pending {
    pub async fn outcome(self) -> Result<Outcome, CannotWrite> {
        self.0.await.map_err(|_| CannotWrite)
    }
}

impl Writer {
    pub async fn start(
        store: Store,
        mirror: Arc<Mirror>,
        counters: Arc<Counters>,
        grace: Duration,
    ) -> Result<(Self, Queue), StoreError> {
        let lease_lifetime = (grace / 2).clamp(Duration::from_millis(500), Duration::from_secs(10));
        let mut tx = store.write(Durability::Soft).await?;
        let (started, now) = (Instant::now(), tx.now);
        let lease = tx.start_hub(millis(lease_lifetime)).await?;
        tx.commit().await?;
        let (sender, queue) = Queue::new();
        let writer = Self {
            store,
            mirror,
            counters,
            queue: sender,
            lease: Mutex::new(HeldLease {
                id: lease,
                given_up: CancellationToken::new(),
            }),
            lease_lifetime,
            give_up_after: silence_limit(grace).max(lease_lifetime),
            readers: Mutex::default(),
            started,
            clock_at_start: AtomicI64::new(now),
            reloads_seen: AtomicU64::new(0),
        };
        Ok((writer, queue))
    }

    /// The store's clock.
    pub fn now(&self) -> Millis {
        self.clock_at_start.load(Relaxed) + millis(self.started.elapsed())
    }

    pub fn lease(&self) -> HeldLease {
        lock(&self.lease).clone()
    }

    pub fn renews_every(&self) -> Duration {
        (self.lease_lifetime / 5).min(Duration::from_secs(1))
    }

    /// From now on, the lease vouches for nothing later than the time in the result.
    pub fn add_reader(&self) -> ReadProgress {
        let progress = Arc::new(Mutex::new(Instant::now()));
        lock(&self.readers).push(progress.clone());
        progress
    }

    /// Whether this hub does `task` for all hubs. It takes the task on if no live hub has it.
    pub async fn leads(&self, task: &str) -> Result<bool, StoreError> {
        let mut tx = self.store.write(Durability::Soft).await?;
        let leads = tx.lead(task, self.lease().id).await?;
        tx.commit().await?;
        Ok(leads)
    }

    /// As [`Self::leads`], and it tells the other hubs that this one can take `task` over.
    pub async fn stands_for(&self, task: &str) -> Result<bool, StoreError> {
        let mut tx = self.store.write(Durability::Soft).await?;
        tx.stand_for(task, self.lease().id).await?;
        let leads = tx.lead(task, self.lease().id).await?;
        tx.commit().await?;
        Ok(leads)
    }

    /// Leaves `task` to the hubs that stand for it. With none, this hub is to end it, and is told so.
    pub async fn stands_down(&self, task: &str) -> Result<bool, StoreError> {
        let mut tx = self.store.write(Durability::Soft).await?;
        let is_last = tx.stand_down(task, self.lease().id).await?;
        tx.commit().await?;
        Ok(is_last)
    }

    /// Changes that wait to be written.
    pub fn backlog(&self) -> usize {
        QUEUE_LENGTH - self.queue.capacity()
    }

    pub async fn submit(&self, change: Change) -> Result<Pending, CannotWrite> {
        let (reply, outcome) = oneshot::channel();
        let job = Job {
            change,
            reply,
            heard_at: Instant::now(),
        };
        self.queue.send(job).await.map_err(|_| CannotWrite)?;
        Ok(Pending(outcome))
    }

    /// Once this returns, the mirror has the change.
    pub async fn write(&self, change: Change) -> Result<Outcome, CannotWrite> {
        self.submit(change).await?.outcome().await
    }

    /// Writes until `stop`. Then it writes what is left in the queue, and ends the lease.
    pub async fn run(&self, mut queue: Queue, stop: &CancellationToken) {
        let (mut renewed, mut last_batch, mut streak) = (self.started, self.started, 0_u32);
        while !stop.is_cancelled() || queue.len() > 0 {
            tokio::select! {
                () = queue.ready() => {}
                () = sleep_until(renewed + self.renews_every()) => {}
                () = stop.cancelled() => queue.incoming.close(),
            }
            if renewed.elapsed() > self.give_up_after {
                tracing::warn!("this hub's lease ran out: its agents must connect anew");
                renewed = self.replace_lease(&mut queue, stop).await;
                continue;
            }
            let is_close = last_batch.elapsed() < BUSY_PERIOD * 2;
            streak = if is_close {
                streak.saturating_add(1)
            } else {
                0
            };
            if streak > BUSY_AFTER && is_worth_waiting(queue.len(), last_batch.elapsed()) {
                sleep_until(last_batch + BUSY_PERIOD).await;
            }
            last_batch = Instant::now();
            let read_to = self.read_to();
            let Gathered { jobs, complete_to } = queue.gather();
            let is_due = renewed.elapsed() >= self.renews_every();
            let renew = is_due.then(|| complete_to.min(read_to));
            if jobs.is_empty() && renew.is_none() {
                continue;
            }
            match self.commit_with_retry(&jobs, renew).await {
                Ok(outcomes) => {
                    renewed = renew.map_or(renewed, |_| last_batch);
                    for (job, outcome) in jobs.into_iter().zip(outcomes) {
                        let _ = job.reply.send(outcome);
                    }
                }
                Err(error) => {
                    tracing::error!(%error, "cannot write: every cluster of this hub is stale until it can");
                    self.counters.write_failures.fetch_add(1, Relaxed);
                    drop(jobs);
                    renewed = self.replace_lease(&mut queue, stop).await;
                }
            }
        }
        if let Err(error) = self.end_lease().await {
            tracing::warn!(%error, "this hub's lease is left to run out");
        }
    }

    /// What agents sent before this time has been read.
    fn read_to(&self) -> Instant {
        let readers = lock(&self.readers);
        let times = readers.iter().map(|progress| *lock(progress));
        times.min().unwrap_or_else(Instant::now)
    }

    /// A batch may be tried twice: against what it has already written, it changes nothing.
    async fn commit_with_retry(
        &self,
        jobs: &[Job],
        renew: Option<Instant>,
    ) -> Result<Vec<Outcome>, StoreError> {
        match self.commit(jobs, renew).await {
            Err(StoreError::Database(error)) => {
                tracing::warn!(%error, "trying a write again");
                sleep(RETRY_PAUSE).await;
                self.commit(jobs, renew).await
            }
            outcome => outcome,
        }
    }

    async fn commit(
        &self,
        jobs: &[Job],
        renew: Option<Instant>,
    ) -> Result<Vec<Outcome>, StoreError> {
        let began = Instant::now();
        if self.now() - self.mirror.read().moment.now > LONGEST_CATCH_UP {
            self.mirror.sync().await?;
        }
        let (mut tx, mut moment) = loop {
            let mut tx = self.store.write(Durability::Soft).await?;
            match self.mirror.sync_for(&mut tx).await? {
                Ok(moment) => break (tx, moment),
                // A full load takes too long to keep the lock for.
                Err(_) => drop(tx),
            }
            self.mirror.sync().await?;
        };
        // Agents send only what changed since their last report, so they must all begin again.
        let reloads = self.mirror.read().reloads;
        if self.reloads_seen.swap(reloads, Relaxed) != reloads {
            return Err(StoreError::Reloaded);
        }
        (moment.seq, moment.now) = (tx.seq, tx.now);
        if let Some(as_of) = renew {
            self.clock_at_start
                .store(tx.now - millis(self.started.elapsed()), Relaxed);
            let (id, lifetime) = (self.lease().id, millis(self.lease_lifetime));
            let lease = tx.renew_lease(id, lifetime, millis(as_of.elapsed()));
            moment.leases.insert(id, lease.await?);
        }

        let mut batch = Batch::new(tx.seq, tx.now, tx.head.resumed_at, tx.head.last_event);
        let fleet = self.mirror.read();
        let step =
            |Job { change, .. }: &Job| batch.step(fleet.stored(&change.cluster, &moment), change);
        let outcomes = jobs.iter().map(step).collect();
        // While this is held, the mirror would have to copy what it changes.
        drop(fleet);

        let transitions = tx.save_batch(batch).await?;
        let commit = tx.commit().await?;
        let resources = (commit.row.as_ref()).map_or(0, |row| resources_in(&row.entry));
        self.mirror.apply(commit, moment);
        (self.counters).count_batch(resources, transitions, began.elapsed());
        Ok(outcomes)
    }

    /// Ends every session, and takes a new lease once the store allows. What those sessions
    /// failed to write stays under the old lease, and so reads as stale.
    async fn replace_lease(&self, queue: &mut Queue, stop: &CancellationToken) -> Instant {
        let old = self.lease();
        old.given_up.cancel();
        let take_lease = async || {
            let mut tx = self.store.write(Durability::Soft).await?;
            let id = tx.seq;
            tx.end_lease(old.id).await?;
            tx.renew_lease(id, millis(self.lease_lifetime), 0).await?;
            tx.commit().await.map(|_| id)
        };
        let until_leased = async {
            loop {
                if let Ok(id) = take_lease().await {
                    let given_up = CancellationToken::new();
                    break *lock(&self.lease) = HeldLease { id, given_up };
                }
                sleep(RETRY_PAUSE).await;
            }
            tracing::info!("this hub can write again");
        };
        tokio::select! {
            biased;
            () = queue.refuse_all() => {}
            () = stop.cancelled() => {}
            () = until_leased => {}
        }
        Instant::now()
    }

    async fn end_lease(&self) -> Result<(), StoreError> {
        let lease = self.lease();
        let mut tx = self.store.write(Durability::Soft).await?;
        if !lease.given_up.is_cancelled() {
            let behind = millis(self.read_to().elapsed());
            tx.renew_lease(lease.id, millis(self.lease_lifetime), behind)
                .await?;
        }
        tx.end_lease(lease.id).await?;
        tx.commit().await.map(drop)
    }
}

/// Waiting gathers nothing where changes trickle in, and only delays where many wait already.
fn is_worth_waiting(waiting: usize, since_last_batch: Duration) -> bool {
    match waiting {
        0 | ENOUGH_CHANGES.. => false,
        1 => since_last_batch <= Duration::from_millis(3),
        _ => true,
    }
}

fn resources_in(entry: &LogEntry) -> usize {
    let addons = entry.deltas.iter().flat_map(|delta| &delta.addons);
    addons
        .map(|addon| addon.put.len() + addon.removed.len())
        .sum()
}
