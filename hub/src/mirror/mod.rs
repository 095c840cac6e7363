//! A hub's copy of the fleet: definitions, clusters and verdicts. This hub's writer feeds it
//! directly, and before each answer it reads what others added to the store's log.
//! So any hub answers for any cluster, and no verdict needs a query.

mod catalog;
mod clusters;
mod fleet;
mod load;
mod muting;
mod plan;
mod scope;
mod subscriptions;

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::sync::watch;

pub use self::{
    catalog::{Addon, Catalog, Defined, Silence},
    fleet::{Cell, ClusterNow, Fleet, Tally},
    plan::Plan,
    subscriptions::Subscriptions,
};
use crate::{
    store::{Commit, Conn, Head, Store, StoreError, Tx, leases::Moment, log::LogRow},
    sync::lock,
};

/// Syncs and the writer may update it at once: each update is made only if it moves the fleet on.
pub struct Mirror {
    store: Store,
    fleet: Mutex<Arc<Fleet>>,
    pub subscriptions: Subscriptions,
    syncs_begun: AtomicU64,
    /// Held through a sync: the number of the last one, and whether it worked.
    last_sync: tokio::sync::Mutex<(u64, bool)>,
    last_event: watch::Sender<LastEvents>,
}

/// The ids of the fleet's last transition, and of its last change of image.
#[derive(Clone, Copy, PartialEq)]
pub struct LastEvents {
    pub transition: i64,
    pub image_change: i64,
}

impl LastEvents {
    pub fn of(head: &Head) -> Self {
        Self {
            transition: head.last_event,
            image_change: head.last_image_change,
        }
    }
}

/// The log does not lead on from where the mirror stands, so only a full load helps.
pub struct LeftBehind;

/// The commits that a mirror has taken in: the last of all, and the last of each part.
#[derive(Clone, Copy, PartialEq)]
struct Position {
    seq: i64,
    parts: [i64; 3],
    log_stamp: i64,
}

impl Position {
    fn of_mirror(fleet: &Fleet) -> Self {
        Self {
            seq: fleet.moment.seq,
            parts: [fleet.log_seq, fleet.definitions_seq, fleet.trust_seq],
            log_stamp: fleet.log_stamp,
        }
    }

    fn of_store(seq: i64, head: &Head) -> Self {
        Self {
            seq,
            parts: [head.log_seq, head.definitions_seq, head.trust_seq],
            log_stamp: head.log_stamp,
        }
    }

    /// Whether the store, read later, lacks something: it was restored, or a failover lost commits.
    fn is_lost_in(self, store: Self) -> bool {
        let mut parts = self.parts.iter().zip(store.parts);
        self.seq > store.seq
            || parts.any(|(known, stored)| *known > stored)
            || (self.parts[0] == store.parts[0] && self.log_stamp != store.log_stamp)
    }
}

impl Mirror {
    pub async fn load(store: Store, default_grace: Duration) -> Result<Self, StoreError> {
        let fleet = load::load(&store, default_grace).await?;
        Ok(Self {
            store,
            last_event: watch::Sender::new(LastEvents::of(&fleet.moment.head)),
            fleet: Mutex::new(Arc::new(fleet)),
            subscriptions: Subscriptions::default(),
            syncs_begun: AtomicU64::new(0),
            last_sync: tokio::sync::Mutex::new((0, false)),
        })
    }

    /// The fleet as of the last update. It does not change, and holding it delays nobody.
    pub fn read(&self) -> Arc<Fleet> {
        lock(&self.fleet).clone()
    }

    pub fn events(&self) -> watch::Receiver<LastEvents> {
        self.last_event.subscribe()
    }

    /// Takes in all that was committed before this call. Callers that wait together share a sync.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let begun_before = self.syncs_begun.load(Ordering::SeqCst);
        let mut last_sync = self.last_sync.lock().await;
        if let (number, worked) = *last_sync
            && number > begun_before
        {
            return worked.then_some(()).ok_or(StoreError::Timeout);
        }
        let number = self.syncs_begun.fetch_add(1, Ordering::SeqCst) + 1;
        let outcome = self.catch_up_or_load().await;
        *last_sync = (number, outcome.is_ok());
        outcome
    }

    /// Takes in every commit before `tx`, and gives the moment of the last.
    pub async fn sync_for(&self, tx: &mut Tx) -> Result<Result<Moment, LeftBehind>, StoreError> {
        let (known, moment) = {
            let fleet = self.read();
            (Position::of_mirror(&fleet), fleet.moment.clone())
        };
        if known == Position::of_store(tx.seq - 1, &tx.head) && moment.head == tx.head {
            return Ok(Ok(moment));
        }
        let mut moment = tx.moment().await?;
        moment.seq -= 1;
        let caught_up = self.catch_up(tx, known, moment.clone()).await?;
        Ok(caught_up.map(|()| moment))
    }

    /// Takes in a commit of this hub, for which it was synced.
    pub fn apply(&self, commit: Commit, moment: Moment) {
        // If a sync has read the row already, this changes nothing.
        let _ = commit.row.map(|row| self.apply_row(row));
        self.set_moment(Moment {
            head: commit.head,
            ..moment
        });
    }

    async fn catch_up_or_load(&self) -> Result<(), StoreError> {
        let (known, grace, reloads) = {
            let fleet = self.read();
            (
                Position::of_mirror(&fleet),
                fleet.default_grace,
                fleet.reloads,
            )
        };
        let mut conn = self.store.read().await?;
        let moment = conn.moment().await?;
        if self.catch_up(&mut conn, known, moment).await?.is_ok() {
            return Ok(());
        }
        drop(conn);
        tracing::warn!(
            "reading the whole fleet anew, since this hub fell behind or the database was restored"
        );
        let mut fleet = load::load(&self.store, grace).await?;
        fleet.reloads = reloads + 1;
        let last_event = LastEvents::of(&fleet.moment.head);
        let _old = std::mem::replace(&mut *lock(&self.fleet), Arc::new(fleet));
        self.last_event.send_replace(last_event);
        self.subscriptions.notify_all();
        Ok(())
    }

    /// `known` is where the mirror stood before `moment` was read.
    async fn catch_up(
        &self,
        conn: &mut Conn,
        known: Position,
        moment: Moment,
    ) -> Result<Result<(), LeftBehind>, StoreError> {
        let head = &moment.head;
        if known.is_lost_in(Position::of_store(moment.seq, head)) {
            return Ok(Err(LeftBehind));
        }
        if self.read().definitions_seq < head.definitions_seq {
            let catalog = Catalog::new(conn.definitions().await?)?;
            self.set_catalog(catalog, head.definitions_seq);
        }
        if self.read().trust_seq < head.trust_seq {
            let tokens = Arc::new(conn.tokens().await?);
            self.update(|fleet| {
                if fleet.trust_seq < head.trust_seq {
                    (fleet.tokens, fleet.trust_seq) = (tokens, head.trust_seq);
                }
            });
        }
        loop {
            let after = self.read().log_seq;
            if after >= head.log_seq {
                break;
            }
            let rows = conn.log(after, head.log_seq).await?;
            if rows.is_empty() || !rows.into_iter().all(|row| self.apply_row(row)) {
                return Ok(Err(LeftBehind));
            }
        }
        self.set_moment(moment);
        Ok(Ok(()))
    }

    /// Fails if rows before it are missing.
    fn apply_row(&self, row: LogRow) -> bool {
        self.update(|fleet| {
            if row.previous == fleet.log_stamp && row.seq > fleet.log_seq {
                if !row.entry.records.is_empty() {
                    fleet.records_seq = row.seq;
                }
                let notify = |cluster: &str| self.subscriptions.notify(cluster);
                (fleet.clusters).apply(row.seq, row.entry, &fleet.catalog, notify);
                (fleet.log_seq, fleet.log_stamp) = (row.seq, row.stamp);
            }
            row.seq <= fleet.log_seq
        })
    }

    fn set_catalog(&self, catalog: Catalog, seq: i64) {
        self.update(|fleet| {
            if fleet.definitions_seq < seq {
                fleet.clusters.follow_catalog(&catalog);
                (fleet.catalog, fleet.definitions_seq) = (Arc::new(catalog), seq);
            }
        });
        self.subscriptions.notify_all();
    }

    fn set_moment(&self, moment: Moment) {
        self.update(|fleet| {
            if fleet.moment.seq > moment.seq {
                fleet.moment.now = fleet.moment.now.max(moment.now);
                return;
            }
            let last_event = LastEvents::of(&moment.head);
            fleet.moment = moment;
            self.last_event
                .send_if_modified(|known| std::mem::replace(known, last_event) != last_event);
        });
    }

    fn update<T>(&self, change: impl FnOnce(&mut Fleet) -> T) -> T {
        change(Arc::make_mut(&mut lock(&self.fleet)))
    }
}
