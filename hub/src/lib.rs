//! The hub: enrolment, agents' sessions, the store, the API, the web page and alerts.

mod admin;
mod agents;
mod alerts;
mod api;
mod config;
mod digest;
mod files;
mod intern;
mod kubernetes;
mod load;
mod metrics;
mod mirror;
mod rate;
mod start;
mod store;
mod trust;
mod upkeep;
mod web;
mod writer;

use std::{
    collections::BTreeMap,
    io::BufRead,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::mpsc,
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use vitals_common::api::{Action, Applied, ClientConfig};

use crate::{
    agents::Sessions,
    load::Load,
    mirror::Mirror,
    store::{Store, StoreError, states::StoredVerdict},
    trust::Trust,
    writer::Writer,
};
pub use crate::{
    alerts::AlertConfig, config::Config, kubernetes::custom_resource_definitions,
    start::StartError, store::backup::BackupError,
};

/// How long a stopping hub waits for requests, and then again for its last write.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(4);

/// A hub that listens, and serves once it is run.
pub struct Hub {
    context: Arc<Context>,
    agents: (TcpListener, SocketAddr),
    api: (api::Listener, SocketAddr),
    jobs: mpsc::Receiver<writer::Job>,
    admin: ClientConfig,
    _data_dir_lock: std::fs::File,
}

/// What all parts of a running hub share.
struct Context {
    config: Config,
    /// Where agents reach the hub, as `HOST:PORT`.
    advertised: String,
    store: Store,
    mirror: Mirror,
    writer: Writer,
    trust: Trust,
    kubernetes: kubernetes::Management,
    sessions: Arc<Sessions>,
    load: Load,
    alerting: alerts::Alerting,
    stop: CancellationToken,
    /// Connections and sessions, which a stopping hub waits for.
    tasks: TaskTracker,
}

/// A task that the hub cannot do without has ended.
#[derive(Debug, thiserror::Error)]
#[error("the hub stopped, since a part of it failed: {0}")]
pub struct Crashed(String);

impl Hub {
    pub fn api_address(&self) -> SocketAddr {
        self.api.1
    }

    pub fn agent_address(&self) -> SocketAddr {
        self.agents.1
    }

    /// What `admin.yaml` holds.
    pub fn admin(&self) -> &ClientConfig {
        &self.admin
    }

    /// Serves until `stop`, and then drains.
    pub async fn run(self, stop: CancellationToken) -> Result<(), Crashed> {
        let Self {
            context,
            agents: (agents, _),
            api: (api, _),
            jobs,
            ..
        } = self;
        let mut parts = Parts {
            context: context.clone(),
            running: JoinSet::new(),
        };
        parts.start("following the store", |hub| async move {
            upkeep::follow(&hub).await
        });
        parts.start("sweeping", |hub| async move { upkeep::sweep(&hub).await });
        parts.start("checkpointing", |hub| async move {
            upkeep::checkpoint(&hub).await
        });
        parts.start("pruning", |hub| async move { upkeep::prune(&hub).await });
        parts.start("following custom resources", |hub| async move {
            kubernetes::follow(&hub).await
        });
        parts.start("alerting", |hub| async move { alerts::run(&hub).await });
        parts.start("serving the API", |hub| async move {
            api::serve(&hub, api).await
        });
        let agent_threads = agents::Threads::start().map_err(|error| Crashed(error.to_string()))?;
        agent_threads.host(|| {
            parts.start("serving agents", |hub| async move {
                if let Err(error) = agents::serve(&hub, agents).await {
                    tracing::error!(%error, "cannot serve agents");
                }
            });
        });
        let (hub, last_write) = (context.clone(), CancellationToken::new());
        let stop_writing = last_write.clone().drop_guard();
        let mut writing =
            tokio::spawn(async move { hub.writer.run(jobs, &hub.load, &last_write).await });

        let outcome = tokio::select! {
            () = stop.cancelled() => Ok(()),
            Some(ended) = parts.running.join_next() => Err(ended.map_or_else(|e| e.to_string(), str::to_owned)),
            _ = &mut writing => Err("writing".to_owned()),
        };
        parts.running.shutdown().await;
        context.stop.cancel();
        context.tasks.close();
        let _ = timeout(DRAIN_TIMEOUT, context.tasks.wait()).await;
        drop(stop_writing);
        let closing = async {
            if !writing.is_finished() {
                let _ = writing.await;
            }
            context.store.close().await;
        };
        let _ = timeout(DRAIN_TIMEOUT, closing).await;
        outcome.map_err(Crashed)
    }
}

impl Context {
    /// The stored verdicts of `pairs` of cluster and addon, with their latest feedback.
    async fn verdicts(
        &self,
        pairs: &[(&str, &str)],
    ) -> Result<BTreeMap<(String, String), StoredVerdict>, StoreError> {
        let clusters = pairs.chunk_by(|a, b| a.0 == b.0).map(|alike| alike[0].0);
        self.writer.flush(clusters).await;
        self.store.read().await?.verdicts(pairs).await
    }

    /// Records changes of definitions in the audit log, and has the mirror look for them.
    fn took_effect(&self, actor: &str, applied: &[Applied]) {
        for Applied { kind, name, action } in applied {
            let verb = match action {
                Action::Created => "create",
                Action::Updated => "update",
                Action::Deleted => "delete",
                Action::Unchanged => continue,
            };
            audit(actor, verb, &format!("{} {name}", kind.as_str()));
        }
        self.writer.committed.notify_one();
    }
}

/// The tasks that run for as long as the hub does. If one ends, the hub stops.
struct Parts {
    context: Arc<Context>,
    running: JoinSet<&'static str>,
}

impl Parts {
    fn start<F>(&mut self, name: &'static str, part: impl FnOnce(Arc<Context>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let running = part(self.context.clone());
        self.running.spawn(async move {
            running.await;
            name
        });
    }
}

/// Fills the empty database of `config` from a backup, and gives the number of rows.
pub async fn restore(config: &Config, backup: impl BufRead) -> Result<u64, BackupError> {
    let url = match &config.database_url {
        Some(url) => url.clone(),
        None => files::make_private_dir(&config.data_dir)
            .and_then(|()| store::sqlite_url(&config.data_dir))?,
    };
    Store::restore(&url, backup).await
}

/// The audit log: one line for each change.
fn audit(actor: &str, action: &str, object: &str) {
    tracing::info!(target: "audit", actor, action, object, "changed");
}

/// Every critical section here leaves its data whole, so a panic elsewhere spoils nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The next connection. It waits out errors, such as running out of descriptors.
async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok((tcp, address)) if tcp.set_nodelay(true).is_ok() => return (tcp, address),
            Ok(_) => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(500)).await;
            }
        }
    }
}
