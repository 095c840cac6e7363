//! A hub's copy of the fleet's small state: definitions, clusters and verdicts without their
//! resources. It catches up with the store before each answer, by reading only what later commits
//! changed, so any hub answers for any cluster and a fleet-wide count needs no query.

mod catalog;
mod fleet;

use std::{
    collections::HashSet,
    sync::{
        Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use tokio::sync::{Mutex, watch};

pub use self::{
    catalog::{Addon, Catalog, Defined, Plan},
    fleet::{Cell, ClusterNow, Fleet, Tally},
};
use vitals_common::judge::Notes;

use crate::{
    agents::Sessions,
    intern::Interner,
    store::{Conn, Store, StoreError, leases::Moment, states::ChangedState},
};

const STATES_PER_READ: i64 = 2_000;

pub struct Mirror {
    store: Store,
    sessions: Arc<Sessions>,
    fleet: RwLock<Fleet>,
    looks_begun: AtomicU64,
    /// Held through a look at the store: the number of the last one, and whether it worked.
    last_look: Mutex<(u64, bool)>,
    last_event: watch::Sender<i64>,
    texts: Interner<str>,
    images: Interner<Vec<String>>,
    notes: Interner<Notes>,
}

impl Mirror {
    pub fn new(store: Store, sessions: Arc<Sessions>, default_grace: Duration) -> Self {
        Self {
            store,
            sessions,
            fleet: RwLock::new(Fleet {
                default_grace,
                ..Fleet::default()
            }),
            looks_begun: AtomicU64::new(0),
            last_look: Mutex::new((0, false)),
            last_event: watch::Sender::new(0),
            texts: Interner::default(),
            images: Interner::default(),
            notes: Interner::default(),
        }
    }

    /// The fleet as of the last `sync`.
    pub fn read(&self) -> RwLockReadGuard<'_, Fleet> {
        self.fleet.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Follows the id of the fleet's last event.
    pub fn events(&self) -> watch::Receiver<i64> {
        self.last_event.subscribe()
    }

    /// Takes in all that was committed before this call. Callers that wait together share a look.
    pub async fn sync(&self) -> Result<(), StoreError> {
        let begun_before = self.looks_begun.load(Ordering::SeqCst);
        let mut last_look = self.last_look.lock().await;
        if let (number, worked) = *last_look
            && number > begun_before
        {
            return if worked {
                Ok(())
            } else {
                Err(StoreError::Timeout)
            };
        }
        let number = self.looks_begun.fetch_add(1, Ordering::SeqCst) + 1;
        let outcome = self.look().await;
        *last_look = (number, outcome.is_ok());
        outcome
    }

    async fn look(&self) -> Result<(), StoreError> {
        let mut conn = self.store.read().await?;
        let moment = conn.moment().await?;
        let (known_seq, known) = {
            let fleet = self.read();
            (fleet.moment.seq, fleet.moment.head.clone())
        };
        // A store that went back in time was restored, and nothing known of it holds.
        let restored = moment.seq < known_seq;
        if restored {
            self.write().clusters.clear();
        }
        let head = &moment.head;
        if restored || head.definitions_seq != known.definitions_seq {
            self.set_catalog(Catalog::new(conn.definitions().await?)?);
        }
        if restored || head.trust_seq != known.trust_seq {
            let tokens = conn.tokens().await?;
            self.write().tokens = tokens;
        }
        if moment.seq != known_seq {
            let removals = head.removals_seq != known.removals_seq;
            self.catch_up(&mut conn, if restored { 0 } else { known_seq }, removals)
                .await?;
        }
        self.set_moment(moment);
        Ok(())
    }

    /// Clusters are read before states and shown after them, so that no reader sees a cluster as
    /// live, or a refresh as answered, beside the verdicts from before.
    async fn catch_up(
        &self,
        conn: &mut Conn,
        after: i64,
        removals: bool,
    ) -> Result<(), StoreError> {
        if removals {
            let names: HashSet<_> = conn.cluster_names().await?.into_iter().collect();
            let gone: Vec<_> = self
                .write()
                .clusters
                .extract_if(.., |name, _| !names.contains(name))
                .collect();
            gone.iter().for_each(|(name, _)| self.sessions.wake(name));
        }
        let records = conn.clusters_after(after).await?;
        {
            let fleet = &mut *self.write();
            for record in &records {
                let known = fleet.clusters.get(&record.name);
                if known.is_none_or(|known| known.record.created_seq != record.created_seq) {
                    let cluster = fleet::Cluster::new(record.clone(), &fleet.catalog);
                    fleet.clusters.insert(record.name.clone(), cluster);
                }
            }
        }
        let mut next = Some(after);
        while let Some(after) = next {
            let states;
            (states, next) = conn.states_after(after, STATES_PER_READ).await?;
            self.set_states(states);
        }
        let fleet = &mut *self.write();
        for record in records {
            self.sessions.wake(&record.name);
            if let Some(cluster) = fleet.clusters.get_mut(&record.name) {
                cluster.update(record, &fleet.catalog);
            }
        }
        Ok(())
    }

    fn set_catalog(&self, catalog: Catalog) {
        let fleet = &mut *self.write();
        fleet
            .clusters
            .values_mut()
            .for_each(|cluster| cluster.realign(&fleet.catalog, &catalog));
        fleet.catalog = Arc::new(catalog);
        self.sessions.wake_all();
    }

    fn set_states(&self, states: Vec<ChangedState>) {
        let fleet = &mut *self.write();
        for ChangedState {
            cluster,
            addon,
            mut state,
        } in states
        {
            if let Some(state) = &mut state {
                for text in [&mut state.reason, &mut state.message, &mut state.subject] {
                    *text = self.texts.share(text.clone());
                }
                state.images = self.images.share(state.images.clone());
                state.notes = state.notes.take().map(|notes| self.notes.share(notes));
            }
            if let Some(cluster) = fleet.clusters.get_mut(&cluster) {
                cluster.set_state(&addon, state, &fleet.catalog);
            }
        }
    }

    fn set_moment(&self, moment: Moment) {
        let last_event = moment.head.last_event;
        self.write().moment = moment;
        self.last_event
            .send_if_modified(|known| std::mem::replace(known, last_event) != last_event);
    }

    fn write(&self) -> RwLockWriteGuard<'_, Fleet> {
        self.fleet.write().unwrap_or_else(PoisonError::into_inner)
    }
}
