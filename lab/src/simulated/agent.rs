//! One simulated agent's life.

use std::{
    collections::HashMap,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    net::SocketAddr,
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use prost::Message;
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until, timeout},
};
use vitals_common::limits::CHUNK_BYTES;
use vitals_proto::v1::{
    Feedback, Heartbeat, ProbeReport, ProbeSet, report_request::Body as Said,
    report_response::Body as Answer,
};

use super::{Member, State, Stream, hello, report};

/// The real agent's backoff, and its patience with a hub that has not answered yet.
const BACKOFF: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(10));
const FIRST_ANSWER_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Order {
    pub workload: String,
    pub state: State,
}

/// The Deployments that have changed, with their generations.
#[derive(Default)]
struct World(HashMap<String, (State, i64)>);

/// Starts with the hub at `turn`, and takes the next after each failure.
pub async fn run(
    member: Member,
    hubs: Arc<[SocketAddr]>,
    turn: usize,
    mut orders: mpsc::Receiver<Order>,
) {
    let (mut world, mut ceiling) = (World::default(), BACKOFF.0);
    for turn in turn.. {
        let opening = async {
            let mut stream = member
                .open(hubs[turn % hubs.len()], hello(&member.credentials.cluster))
                .await?;
            anyhow::Ok((stream.probe_set().await?, stream))
        };
        if let Ok(Ok((probes, stream))) = timeout(FIRST_ANSWER_TIMEOUT, Box::pin(opening)).await {
            ceiling = BACKOFF.0;
            let _ = world.serve(stream, probes, &mut orders).await;
        }
        sleep(ceiling.mul_f64(fastrand::f64())).await;
        ceiling = BACKOFF.1.min(ceiling * 2);
    }
}

impl World {
    async fn serve(
        &mut self,
        mut stream: Stream,
        mut probes: ProbeSet,
        orders: &mut mpsc::Receiver<Order>,
    ) -> Result<()> {
        while let Ok(order) = orders.try_recv() {
            self.obey(&order);
        }
        self.snapshot(&stream, &probes, 0).await?;
        let mut names = hashed_names(&probes);
        let (mut beat_at, mut last_answer) = (Instant::now(), Instant::now());
        loop {
            let interval = Duration::from_millis(probes.heartbeat_interval_ms.into());
            tokio::select! {
                biased;
                answer = stream.answer() => {
                    last_answer = Instant::now();
                    match answer? {
                        Answer::ProbeSet(set) => {
                            (names, probes) = (hashed_names(&set), set);
                            self.snapshot(&stream, &probes, 0).await?;
                        }
                        Answer::Refresh(refresh) => self.snapshot(&stream, &probes, refresh.counter).await?,
                        Answer::HeartbeatAck(_) | Answer::RenewalDue(_) => {}
                    }
                }
                () = sleep_until(beat_at) => {
                    anyhow::ensure!(last_answer.elapsed() < interval * 5 / 2, "the hub is silent");
                    beat_at = Instant::now() + interval;
                    stream.send(Said::Heartbeat(Heartbeat::default())).await?;
                }
                Some(order) = orders.recv() => {
                    self.obey(&order);
                    let wanted = hash(&order.workload);
                    let reports = self.reports(&probes, |index| names[index] == wanted).collect();
                    stream.send(Said::Feedback(Feedback { revision: probes.revision, reports, ..Feedback::default() })).await?;
                }
            }
        }
    }

    fn obey(&mut self, order: &Order) {
        let (state, generation) = self
            .0
            .entry(order.workload.clone())
            .or_insert((order.state, 1));
        (*state, *generation) = (order.state, *generation + 1);
    }

    async fn snapshot(&self, stream: &Stream, probes: &ProbeSet, refreshed: u64) -> Result<()> {
        let revision = probes.revision;
        let (mut chunk, mut bytes) = (
            Feedback {
                revision,
                snapshot: true,
                ..Feedback::default()
            },
            0,
        );
        for report in self.reports(probes, |_| true) {
            if bytes + report.encoded_len() > CHUNK_BYTES {
                let full = std::mem::replace(
                    &mut chunk,
                    Feedback {
                        revision,
                        ..Feedback::default()
                    },
                );
                stream
                    .send(Said::Feedback(Feedback { more: true, ..full }))
                    .await?;
                bytes = 0;
            }
            bytes += report.encoded_len();
            chunk.reports.push(report);
        }
        stream
            .send(Said::Feedback(Feedback { refreshed, ..chunk }))
            .await
    }

    fn reports(
        &self,
        probes: &ProbeSet,
        wanted: impl Fn(usize) -> bool,
    ) -> impl Iterator<Item = ProbeReport> {
        probes
            .probes
            .iter()
            .enumerate()
            .filter(move |(index, _)| wanted(*index))
            .filter_map(|(index, probe)| {
                let id = probe.identifier.as_ref()?;
                let (state, generation) =
                    self.0.get(&id.name).copied().unwrap_or((State::Healthy, 1));
                Some(report(index, &id.namespace, &id.name, state, generation))
            })
    }
}

/// In a large fleet, comparing the names themselves misses the CPU's cache at every probe.
fn hashed_names(probes: &ProbeSet) -> Vec<u64> {
    let names = probes
        .probes
        .iter()
        .map(|probe| probe.identifier.as_ref().map_or("", |id| &id.name));
    names.map(hash).collect()
}

fn hash(name: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(name)
}
