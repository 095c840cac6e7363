//! One simulated agent's life, with the real agent's backoff, time limits and heartbeats.

use std::{
    convert::Infallible,
    future::pending,
    net::SocketAddr,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::{Result, ensure};
use tokio::time::{Instant, sleep_until, timeout};
use vitals_agent::{Backoff, STEADY_AFTER, link::STEP_TIMEOUT};
use vitals_proto::v1::{Heartbeat, report_request::Body as Said, report_response::Body as Answer};

use super::{
    Member,
    call::{self, CertificateInDoubt, Received, Receiver, Sender},
    cluster::Cluster,
    hello,
    probes::{Catalog, Probes},
};

/// What tonic's client gives a real agent.
const WINDOW_BYTES: u32 = 2 << 20;

/// What the agents of a fleet have in common.
pub struct Shared {
    pub catalog: Catalog,
    /// Each with the number of streams on which it has been sent a snapshot.
    pub hubs: Vec<(SocketAddr, AtomicUsize)>,
}

pub struct Agent {
    pub member: Member,
    pub cluster: Arc<Cluster>,
    pub shared: Arc<Shared>,
}

/// Counts a stream for as long as it lives.
struct Counted<'a>(&'a AtomicUsize);

impl Agent {
    /// Starts with the hub at `turn`, and takes the next after each failure.
    pub async fn run(mut self, turn: usize) {
        let (shared, mut backoff) = (self.shared.clone(), Backoff::for_hub());
        for (hub, streams) in shared.hubs.iter().cycle().skip(turn % shared.hubs.len()) {
            let Err(end) = self.connect(*hub, streams, &mut backoff).await;
            self.cluster.hold();
            if end.is::<CertificateInDoubt>() {
                let _ = Box::pin(self.member.renew(*hub)).await;
            }
            backoff.wait().await;
        }
    }

    async fn connect(
        &mut self,
        hub: SocketAddr,
        streams: &AtomicUsize,
        backoff: &mut Backoff,
    ) -> Result<Infallible> {
        let (uri, tls) = Box::pin(self.member.connect_tls(hub)).await?;
        let handshake = h2::client::Builder::new()
            .initial_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .handshake(Box::new(tls));
        let (client, connection) = timeout(STEP_TIMEOUT, handshake).await??;
        let reporting = async {
            let opening = call::open(client, &uri, hello(&self.member.credentials.cluster));
            let (sender, receiver) = timeout(STEP_TIMEOUT, opening).await??;
            let began = Instant::now();
            let end = self.report(hub, streams, sender, receiver).await;
            if began.elapsed() > STEADY_AFTER {
                backoff.reset();
            }
            end
        };
        // The stream hears of the connection's end, after what came before it.
        let driving = async {
            let _ = connection.await;
            pending().await
        };
        tokio::select! {
            biased;
            end = reporting => end,
            never = driving => never,
        }
    }

    async fn report(
        &mut self,
        hub: SocketAddr,
        streams: &AtomicUsize,
        mut sender: Sender,
        mut receiver: Receiver,
    ) -> Result<Infallible> {
        let (mut probes, mut counted): (Option<Arc<Probes>>, _) = (None, None);
        let (mut owes_snapshot, mut owed_refresh, mut is_blocked) = (false, None, false);
        let mut silent_at = Instant::now() + STEP_TIMEOUT * 3;
        let mut beat_at = silent_at;
        // One timer serves both times, and no message moves it.
        let mut timer = pin!(sleep_until(silent_at));
        loop {
            tokio::select! {
                biased;
                received = receiver.receive() => {
                    match received? {
                        Received::EncodedProbeSet(set) => {
                            let set = self.shared.catalog.probes(&set)?;
                            if probes.is_none_or(|old| old.heartbeat_interval != set.heartbeat_interval) {
                                beat_at = Instant::now();
                                timer.as_mut().reset(beat_at);
                            }
                            (probes, owes_snapshot) = (Some(set), true);
                        }
                        Received::Other(Some(Answer::Refresh(asked))) => owed_refresh = owed_refresh.max(Some(asked.counter)),
                        // The hub asks again until this has worked.
                        Received::Other(Some(Answer::RenewalDue(_))) => _ = Box::pin(self.member.renew(hub)).await,
                        Received::Other(_) => {}
                    }
                    if let Some(probes) = &probes {
                        silent_at = Instant::now() + probes.heartbeat_interval * 5 / 2;
                    }
                }
                () = &mut timer => {
                    let now = Instant::now();
                    ensure!(now < silent_at, "the hub is silent");
                    if let Some(probes) = probes.as_ref().filter(|_| beat_at <= now) {
                        beat_at = now + probes.heartbeat_interval;
                        sender.say(Said::Heartbeat(Heartbeat { api_latency_ms: fastrand::u32(1..8), ..Heartbeat::default() }))?;
                    }
                    timer.as_mut().reset(beat_at.min(silent_at));
                }
                update = sender.window_update(), if is_blocked => update?,
                () = self.cluster.changed.notified(), if !is_blocked => {}
            }
            let Some(probes) = &probes else { continue };
            is_blocked = !sender.has_room();
            if is_blocked {
                self.cluster.hold();
                continue;
            }
            let name = &self.member.credentials.cluster;
            if std::mem::take(&mut owes_snapshot) {
                sender.send_feedback(probes.snapshot(name, self.cluster.take_snapshot()))?;
                counted.get_or_insert_with(|| Counted::new(streams));
            }
            let (updates, together) = self.cluster.take_changes();
            for updates in updates.chunks(together) {
                sender.send_feedback(probes.changes(name, updates))?;
            }
            sender.send_feedback(owed_refresh.take().map(|counter| probes.refreshed(counter)))?;
        }
    }
}

impl<'a> Counted<'a> {
    fn new(streams: &'a AtomicUsize) -> Self {
        streams.fetch_add(1, Relaxed);
        Self(streams)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
