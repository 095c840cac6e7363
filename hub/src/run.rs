//! Runs and supervises the parts of a hub, and stops them in order.

use std::{fs::File, net::SocketAddr, sync::Arc, time::Duration};

use tokio::{net::TcpListener, task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;
use vitals_common::api::ClientConfig;

use crate::{agents, alerts, api, config::Config, kubernetes, report, upkeep, writer};

/// How long a stopping hub waits for requests, and then again for its last write.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(4);

/// A hub that listens, and serves once it is run.
pub struct Hub {
    pub(crate) config: Config,
    pub(crate) services: Arc<api::Services>,
    pub(crate) agents: (TcpListener, SocketAddr),
    pub(crate) api: (api::Listener, SocketAddr),
    pub(crate) queue: writer::Queue,
    pub(crate) admin: ClientConfig,
    pub(crate) _data_dir_lock: File,
}

/// A task that the hub cannot do without has ended.
#[derive(Debug, thiserror::Error)]
#[error("the hub stopped, since a part of it failed: {0}")]
pub struct Crashed(String);

/// The tasks that run for as long as the hub does. If one ends, the hub stops.
struct Parts {
    services: Arc<api::Services>,
    running: JoinSet<&'static str>,
}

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
        let (hub, api) = (self.services, self.api.0);
        let threads =
            agents::Threads::start(&hub.writer, &hub.mirror).map_err(|e| Crashed(e.to_string()))?;
        let mut parts = Parts {
            services: hub.clone(),
            running: JoinSet::new(),
        };
        parts.start_upkeep(&self.config);
        parts.start_agents(&self.config, &threads, self.agents.0);
        parts.start("serving the API", |hub| async move {
            api::serve(&hub, api).await
        });
        let (writer, last_write) = (hub.writer.clone(), CancellationToken::new());
        let stop_writing = last_write.clone().drop_guard();
        let mut writing = tokio::spawn(async move { writer.run(self.queue, &last_write).await });

        // It returns once the hub is told to stop and has said so where it publishes.
        let publishing =
            kubernetes::publish(&hub.kubernetes, &hub.definitions, &hub.counters, &stop);
        let outcome = tokio::select! {
            () = Box::pin(publishing) => Ok(()),
            Some(ended) = parts.running.join_next() => Err(ended.map_or_else(|e| e.to_string(), str::to_owned)),
            _ = &mut writing => Err("writing".to_owned()),
        };
        parts.running.shutdown().await;
        hub.stop.cancel();
        hub.tasks.close();
        let _ = timeout(DRAIN_TIMEOUT, hub.tasks.wait()).await;
        drop(stop_writing);
        let closing = async {
            if !writing.is_finished() {
                let _ = writing.await;
            }
            let _ = hub.recorder.flush(&hub.store).await;
            hub.store.close().await;
        };
        let _ = timeout(DRAIN_TIMEOUT, closing).await;
        outcome.map_err(Crashed)
    }
}

impl Parts {
    fn start_upkeep(&mut self, config: &Config) {
        self.start("following the store", |hub| async move {
            upkeep::follow(&hub.mirror, &hub.trust).await
        });
        self.start("compacting the log", |hub| async move {
            upkeep::compact(&hub.store, &hub.mirror, &hub.writer).await
        });
        self.start("copying the write-ahead log", |hub| async move {
            upkeep::copy_wal(&hub.store).await
        });
        let (retention, rows) = (config.history_retention, config.history_rows);
        self.start("pruning", |hub| async move {
            upkeep::prune(&hub.store, retention, rows).await
        });
        self.start("summing up days", |hub| async move {
            report::sum_up_days(&hub.store, &hub.mirror, &hub.writer, (retention, rows)).await
        });
        self.start("recording refusals and uses of tokens", |hub| async move {
            hub.recorder
                .keep_flushing(&hub.store, || hub.writer.now())
                .await
        });
        self.start("gathering incidents", |hub| async move {
            upkeep::gather_incidents(&hub.store, &hub.mirror, &hub.writer).await
        });
        self.start("forgetting old silences", |hub| async move {
            upkeep::forget_silences(&hub.definitions).await
        });
        self.start("following custom resources", |hub| async move {
            kubernetes::follow(&hub.kubernetes, &hub.definitions).await
        });
        self.start("following the inventory", |hub| async move {
            kubernetes::follow_inventory(&hub.kubernetes, &hub.definitions, &hub.counters).await
        });
        self.start("alerting", |hub| async move {
            let services = alerts::Services {
                store: &hub.store,
                mirror: &hub.mirror,
                writer: &hub.writer,
                receivers: &hub.receivers,
            };
            alerts::run(&services).await
        });
    }

    fn start_agents(&mut self, config: &Config, threads: &agents::Threads, listener: TcpListener) {
        let hub = &self.services;
        let services = Arc::new(agents::Services {
            mirror: hub.mirror.clone(),
            writer: hub.writer.clone(),
            trust: hub.trust.clone(),
            counters: hub.counters.clone(),
            admission: Arc::default(),
            certificate_lifetime: config.certificate_lifetime,
            stop: hub.stop.clone(),
            tasks: hub.tasks.clone(),
        });
        let (admission, threads) = (services.admission.clone(), threads.handles());
        self.start("recording lost clusters", |hub| async move {
            upkeep::expire(&hub.mirror, &hub.writer, &admission).await
        });
        self.start("serving agents", |hub| async move {
            if let Err(error) = agents::serve(services, hub.store.clone(), threads, listener).await
            {
                tracing::error!(%error, "cannot serve agents");
            }
        });
    }

    fn start<F>(&mut self, name: &'static str, part: impl FnOnce(Arc<api::Services>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let running = part(self.services.clone());
        self.running.spawn(async move {
            running.await;
            name
        });
    }
}
