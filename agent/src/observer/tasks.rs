//! The tasks that read the API server or run checks, and the one queue through which they report.

use std::convert::Infallible;

use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinError, JoinSet},
};

use tracing::Instrument;

use super::digest::Kept;
use crate::{
    checks::Seen,
    cluster::{Api, discovery::Finding, watch::Update},
};

const QUEUED_EVENTS: usize = 64;

pub type CacheId = u64;

pub enum Event {
    Cache(CacheId, Update<Kept>),
    Group(String, Finding),
    /// A run of a check, and the latest refresh when it began.
    Check(Seen, u64),
}

/// Tells what one task sent from what its predecessor left in the queue.
pub type Run = u64;

/// It ends when it is dropped.
pub struct Task {
    pub run: Run,
    handle: AbortHandle,
}

#[derive(Clone)]
pub struct Outlet {
    run: Run,
    sender: mpsc::Sender<(Run, Event)>,
}

pub struct Tasks {
    api: Api,
    running: JoinSet<Infallible>,
    sender: mpsc::Sender<(Run, Event)>,
    receiver: mpsc::Receiver<(Run, Event)>,
    last_run: Run,
}

impl Tasks {
    pub fn new(api: Api) -> Self {
        let (sender, receiver) = mpsc::channel(QUEUED_EVENTS);
        Self {
            api,
            running: JoinSet::new(),
            sender,
            receiver,
            last_run: 0,
        }
    }

    pub fn spawn<Work>(&mut self, work: impl FnOnce(Api, Outlet) -> Work) -> Task
    where
        Work: Future<Output = Infallible> + Send + 'static,
    {
        self.last_run += 1;
        let (run, sender) = (self.last_run, self.sender.clone());
        let work = work(self.api.clone(), Outlet { run, sender });
        let handle = self.running.spawn(work.in_current_span());
        Task { run, handle }
    }

    /// Waits for one event or more. It fails if a task has panicked.
    pub async fn events(&mut self) -> Result<Vec<(Run, Event)>, JoinError> {
        let mut events = Vec::new();
        loop {
            tokio::select! {
                _ = self.receiver.recv_many(&mut events, QUEUED_EVENTS) => return Ok(events),
                Some(Err(ended)) = self.running.join_next() => if ended.is_panic() {
                    return Err(ended);
                },
            }
        }
    }
}

impl Outlet {
    pub async fn send(&self, event: Event) {
        // The queue closes only as its tasks are ended.
        let _ = self.sender.send((self.run, event)).await;
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.handle.abort();
    }
}
