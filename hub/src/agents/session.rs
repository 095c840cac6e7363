//! One cluster's stream, from its Hello to its end.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::{FutureExt, StreamExt};
use tokio::{
    sync::{SemaphorePermit, mpsc},
    time::{Instant, sleep, sleep_until, timeout},
};
use tonic::{Code, Status, Streaming};
use vitals_common::{
    Millis,
    limits::MESSAGE_CHARS,
    staleness::{heartbeat_interval, millis, silence_limit},
    text::plain,
};
use vitals_proto::{
    feature,
    v1::{
        Feedback, Heartbeat, HeartbeatAck, Hello, Refresh, RenewalDue, ReportRequest,
        ReportResponse, report_request::Body as Said, report_response::Body as Answer,
    },
};

use super::ledger::{Breach, Ledger};
use crate::{
    Context,
    mirror::Plan,
    rate::{Bucket, Rate},
    store::{
        batch::{Change, Op, Outcome},
        enrolment::not_enrolled,
    },
    trust::Holder,
    writer::Term,
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a slow snapshot keeps other agents from beginning theirs.
const TURN: Millis = 1000;
/// Resources, or messages without any, that one agent gets read. Beyond it the agent waits.
const RATE: Rate = Rate {
    per_second: 2_000,
    burst: 50_000,
};
/// Messages that are read in one go, to be written together.
const READ_AHEAD: usize = 64;
const VERSION_CHARS: usize = 100;

/// Boxed, since a channel sets room aside for 32 messages.
pub type Outbox = mpsc::Sender<Box<Result<ReportResponse, Status>>>;

struct Session<'a> {
    hub: &'a Context,
    outbox: &'a Outbox,
    cluster: Arc<str>,
    key_hash: String,
    features: Vec<&'static str>,
    epoch: i64,
    grace: Duration,
    plan: Arc<Plan>,
    revision: u64,
    ledger: Ledger<'a>,
    turn: Option<(SemaphorePermit<'a>, Millis)>,
    /// Changes can be taken, since a snapshot of this revision has begun.
    snapshot_begun: bool,
    /// A snapshot or a set of changes waits for more chunks.
    unfinished: bool,
    /// The agent's last request to its API server failed.
    api_failing: bool,
    /// The store says that the cluster is live.
    live: bool,
    /// Since when a snapshot, or more chunks, have been due.
    waiting_since: Option<Millis>,
    last_message: Millis,
    /// When the agent last showed that it hears its API server.
    last_heard: Millis,
    refresh_asked: i64,
    refreshed: i64,
    certificate_expires_at: Millis,
    renewal_at: Millis,
    allowance: Bucket,
}

/// Runs a stream, and gives the status that it ends with.
pub async fn run(
    hub: &Context,
    holder: Holder,
    mut inbox: Box<Streaming<ReportRequest>>,
    outbox: &Outbox,
) -> Status {
    let (cluster, term) = (Arc::<str>::from(holder.name.as_str()), hub.writer.term());
    let bell = hub.sessions.bell(&cluster);
    let opening = Box::pin(Session::open(hub, holder, &mut inbox, outbox, &term));
    let mut session = match hub
        .stop
        .run_until_cancelled(opening)
        .await
        .unwrap_or_else(|| Err(stopping()))
    {
        Ok(session) => session,
        Err(status) => {
            tracing::warn!(%cluster, cause = status.message(), "a stream was not opened");
            return status;
        }
    };
    tracing::debug!(%cluster, "an agent connected");
    let Err(status) = tokio::select! {
        biased;
        // The lease tells readers of both of these, so there is nothing to write.
        () = hub.stop.cancelled() => return stopping(),
        () = term.over.cancelled() => return Status::unavailable("the hub cannot write to its database"),
        ending = session.serve(&mut inbox, &bell.rings) => ending,
    };
    Box::pin(session.close(&status)).await;
    status
}

impl<'a> Session<'a> {
    async fn open(
        hub: &'a Context,
        holder: Holder,
        inbox: &mut Streaming<ReportRequest>,
        outbox: &'a Outbox,
        term: &Term,
    ) -> Result<Box<Self>, Status> {
        let first = timeout(HELLO_TIMEOUT, inbox.message())
            .await
            .unwrap_or(Ok(None))?;
        let Some(Said::Hello(hello)) = first.and_then(|message| message.body) else {
            return Err(Status::invalid_argument("a stream must begin with a Hello"));
        };
        let turn = hub
            .sessions
            .opening
            .acquire()
            .await
            .map_err(|_| stopping())?;
        if outbox.is_closed() {
            return Err(Status::cancelled("the agent gave up waiting"));
        }
        let cluster = Arc::<str>::from(holder.name);
        let greeting = Box::new(Hello {
            agent_version: plain(&hello.agent_version, VERSION_CHARS),
            kubernetes_version: plain(&hello.kubernetes_version, VERSION_CHARS),
            cluster_uid: plain(&hello.cluster_uid, VERSION_CHARS),
            ..Hello::default()
        });
        let op = Op::Open {
            key_hash: holder.key_hash.clone(),
            hello: greeting,
            lease: term.lease,
        };
        let epoch = write(hub, &cluster, 0, op).await?;
        // From here on, a failure leaves the cluster stale, which is the truth.
        if !hello.api_error.is_empty() || hello.cluster_uid.is_empty() {
            let why = api_failure(&hello.api_error);
            let op = Op::Unheard {
                since: hub.writer.now(),
                why: why.clone(),
                closed: true,
            };
            write(hub, &cluster, epoch, op).await?;
            return Err(Status::unavailable(why));
        }
        let reading = async {
            hub.mirror.sync().await?;
            hub.store.read().await?.resource_clocks(&cluster).await
        };
        let stored = reading
            .await
            .map_err(|_| Status::unavailable("the hub cannot read its database"))?;
        let features: Vec<_> = feature::ALL
            .into_iter()
            .filter(|f| hello.features.iter().any(|has| has == f))
            .collect();
        let plan = {
            let fleet = hub.mirror.read();
            let known = fleet
                .cluster(&cluster)
                .ok_or_else(|| Status::permission_denied(not_enrolled(&cluster)))?;
            fleet.catalog.plan(known.labels, &features)
        };
        let now = hub.writer.now();
        Ok(Box::new(Self {
            hub,
            outbox,
            cluster,
            key_hash: holder.key_hash,
            features,
            epoch,
            grace: Duration::ZERO,
            ledger: Ledger::new(&hub.sessions, plan.clone(), stored),
            plan,
            revision: 0,
            turn: Some((turn, now + TURN)),
            snapshot_begun: false,
            unfinished: false,
            api_failing: false,
            live: false,
            waiting_since: None,
            last_message: now,
            last_heard: now,
            refresh_asked: 0,
            refreshed: 0,
            certificate_expires_at: holder.expires_at,
            renewal_at: Millis::MAX,
            allowance: Bucket::full(std::time::Instant::now()),
        }))
    }

    async fn serve(
        &mut self,
        inbox: &mut Streaming<ReportRequest>,
        bell: &tokio::sync::Notify,
    ) -> Result<Infallible, Status> {
        self.follow_the_store()?;
        let mut alarm = pin!(sleep_until(Instant::now()));
        loop {
            let wait = self.next_due().saturating_sub(self.hub.writer.now()).max(1);
            let due = Instant::now() + Duration::from_millis(wait.unsigned_abs());
            // An alarm that is early costs a wake-up; moving it costs a lock for every message.
            if alarm.is_elapsed() || due < alarm.deadline() {
                alarm.as_mut().reset(due);
            }
            tokio::select! {
                biased;
                () = bell.notified() => self.follow_the_store()?,
                message = inbox.next() => {
                    self.hear(message).await?;
                    for _ in 0..READ_AHEAD {
                        let Some(message) = inbox.next().now_or_never() else { break };
                        self.hear(message).await?;
                    }
                }
                () = &mut alarm => {}
            }
            self.mind_the_time()?;
            self.write_verdicts().await?;
        }
    }

    async fn hear(&mut self, message: Option<Result<ReportRequest, Status>>) -> Result<(), Status> {
        let message = match message {
            Some(Ok(message)) => message,
            Some(Err(status)) if status.code() == Code::OutOfRange => {
                return Err(Status::resource_exhausted(status.message()));
            }
            Some(Err(_)) | None => return Err(Status::cancelled("its agent disconnected")),
        };
        self.hub.load.messages.fetch_add(1, Relaxed);
        self.last_message = self.hub.writer.now();
        let cost = match message.body {
            Some(Said::Feedback(feedback)) => self.take_feedback(feedback)?,
            Some(Said::Heartbeat(heartbeat)) => {
                Box::pin(self.take_heartbeat(heartbeat)).await.map(|()| 1)?
            }
            Some(Said::Hello(_)) => return Err(Status::invalid_argument("a stream has one Hello")),
            None => 1,
        };
        let wait = self.allowance.take(cost, RATE, std::time::Instant::now());
        if !wait.is_zero() {
            Box::pin(sleep(wait)).await;
            self.last_message = self.hub.writer.now();
        }
        Ok(())
    }

    /// Gives what the chunk costs against the agent's rate.
    fn take_feedback(&mut self, chunk: Feedback) -> Result<usize, Status> {
        let sizes = chunk
            .reports
            .iter()
            .map(|report| (report.changed.len() + report.removed.len()).max(1));
        let cost = sizes.sum::<usize>().max(1);
        if chunk.revision != self.revision || !(chunk.snapshot || self.snapshot_begun) {
            return Ok(cost);
        }
        let now = self.last_message;
        if chunk.snapshot {
            self.ledger.begin_snapshot(self.plan.clone());
            (self.snapshot_begun, self.api_failing) = (true, false);
        }
        for report in chunk.reports {
            self.ledger
                .take(report, now)
                .map_err(|breach| match breach {
                    Breach::UnknownProbe => Status::invalid_argument(breach.to_string()),
                    Breach::TooManyResources | Breach::TooManyBytes => {
                        Status::resource_exhausted(breach.to_string())
                    }
                })?;
        }
        self.unfinished = chunk.more;
        if chunk.more {
            self.waiting_since.get_or_insert(now);
        } else {
            (self.waiting_since, self.last_heard) = (None, now);
            self.refreshed = self
                .refreshed
                .max(chunk.refreshed.try_into().unwrap_or(0))
                .min(self.refresh_asked);
        }
        Ok(cost
            + if chunk.snapshot {
                self.plan.fields.len()
            } else {
                0
            })
    }

    async fn take_heartbeat(&mut self, heartbeat: Heartbeat) -> Result<(), Status> {
        // An agent that is behind on its reading has acknowledgements enough.
        if self.outbox.capacity() > self.outbox.max_capacity() / 2 {
            self.send(Answer::HeartbeatAck(HeartbeatAck {}))?;
        }
        if heartbeat.api_error.is_empty() {
            self.last_heard = self.last_message;
        } else if !std::mem::replace(&mut self.api_failing, true) {
            (self.live, self.snapshot_begun, self.waiting_since) = (false, false, None);
            let why = api_failure(&heartbeat.api_error);
            tracing::info!(cluster = %self.cluster, cause = why, "a cluster is stale");
            let op = Op::Unheard {
                since: self.last_heard,
                why,
                closed: false,
            };
            write(self.hub, &self.cluster, self.epoch, op).await?;
        }
        Ok(())
    }

    async fn write_verdicts(&mut self) -> Result<(), Status> {
        if self.unfinished || !self.snapshot_begun {
            return Ok(());
        }
        let now = self.hub.writer.now();
        if self.ledger.wake_at().is_some_and(|at| at <= now) {
            self.ledger.wake(now);
        }
        let mut report = self.ledger.settle(now);
        report.refreshed = std::mem::take(&mut self.refreshed);
        if report.whole
            || report.refreshed > 0
            || !report.states.is_empty()
            || !report.resources.is_empty()
        {
            write(self.hub, &self.cluster, self.epoch, Op::Report(report)).await?;
            (self.live, self.turn) = (true, None);
        }
        Ok(())
    }

    /// Acts on what the mirror now says of the cluster and the definitions.
    fn follow_the_store(&mut self) -> Result<(), Status> {
        let hub = self.hub;
        let fleet = hub.mirror.read();
        let cluster = fleet.cluster(&self.cluster);
        let enrolled =
            cluster.and_then(|cluster| Some((cluster, cluster.record.identity.as_ref()?)));
        let Some((cluster, identity)) =
            enrolled.filter(|(_, identity)| identity.key_hash == self.key_hash)
        else {
            return Err(Status::permission_denied(not_enrolled(&self.cluster)));
        };
        if cluster.record.epoch != self.epoch {
            return Err(superseded());
        }
        let (first, now) = (self.revision == 0, hub.writer.now());
        let plan = fleet.catalog.plan(cluster.labels, &self.features);
        if first || plan.digest != self.plan.digest || cluster.grace != self.grace {
            (self.plan, self.grace, self.snapshot_begun) = (plan, cluster.grace, false);
            self.revision += 1;
            let interval = heartbeat_interval(self.grace).as_millis() as u32;
            self.send(Answer::ProbeSet(
                self.plan.probe_set(self.revision, interval),
            ))?;
            // The agent may still be sleeping out a longer interval.
            self.last_message = now;
            if self.live {
                self.waiting_since.get_or_insert(now);
            }
        }
        let wanted = cluster.record.refresh_wanted;
        if wanted > self.refresh_asked.max(cluster.record.refresh_answered) {
            self.refresh_asked = wanted;
            self.send(Answer::Refresh(Refresh {
                counter: wanted.unsigned_abs(),
            }))?;
        }
        let half_life = identity.expires_at - millis(hub.config.certificate_lifetime) / 2;
        // A first certificate that is not the latest means that a renewal's reply was lost.
        let reply_lost = first && self.certificate_expires_at != identity.expires_at;
        if reply_lost || identity.issuer_hash != hub.trust.keyring().signing().hash {
            self.renewal_at = self.renewal_at.min(now);
        } else if first || self.certificate_expires_at != identity.expires_at {
            self.renewal_at = half_life.max(now + TURN);
        }
        self.certificate_expires_at = identity.expires_at;
        Ok(())
    }

    /// When the stream ends, if the snapshot or the chunks that it waits for have not come.
    fn owed_by(&self) -> Option<Millis> {
        Some(self.waiting_since? + millis(self.grace.min(silence_limit(self.grace) * 2)))
    }

    fn silent_at(&self) -> Millis {
        self.last_message + millis(silence_limit(self.grace))
    }

    fn next_due(&self) -> Millis {
        let judging = self
            .ledger
            .wake_at()
            .filter(|_| self.snapshot_begun && !self.unfinished);
        let turn = self.turn.as_ref().map(|(_, until)| *until);
        [judging, turn, self.owed_by()]
            .into_iter()
            .flatten()
            .fold(self.silent_at().min(self.renewal_at), Millis::min)
    }

    fn mind_the_time(&mut self) -> Result<(), Status> {
        let now = self.hub.writer.now();
        self.turn.take_if(|(_, until)| *until <= now);
        if self.silent_at() <= now {
            return Err(Status::deadline_exceeded("its agent fell silent"));
        }
        if self.owed_by().is_some_and(|by| by <= now) {
            return Err(Status::deadline_exceeded(
                "its agent did not finish a snapshot in time",
            ));
        }
        if self.renewal_at <= now {
            self.renewal_at = now + millis(heartbeat_interval(self.grace));
            self.send(Answer::RenewalDue(RenewalDue {}))?;
        }
        Ok(())
    }

    fn send(&self, answer: Answer) -> Result<(), Status> {
        match self
            .outbox
            .try_send(Box::new(Ok(ReportResponse { body: Some(answer) })))
        {
            Ok(()) => Ok(()),
            Err(mpsc::error::TrySendError::Full(_)) => Err(Status::deadline_exceeded(
                "its agent does not read its stream",
            )),
            Err(mpsc::error::TrySendError::Closed(_)) => {
                Err(Status::cancelled("its agent disconnected"))
            }
        }
    }

    async fn close(&mut self, status: &Status) {
        self.turn = None;
        tracing::info!(cluster = %self.cluster, cause = status.message(), "a stream ended");
        let why = plain(status.message(), MESSAGE_CHARS);
        let op = if matches!(
            status.code(),
            Code::ResourceExhausted | Code::InvalidArgument
        ) {
            self.hub.load.over_limit.fetch_add(1, Relaxed);
            Op::CutOff { why }
        } else {
            // A stream that is closed was heard until now; one that fell silent was not.
            let heard = if status.code() == Code::Cancelled {
                self.hub.writer.now()
            } else {
                self.last_heard
            };
            Op::Unheard {
                since: self.waiting_since.unwrap_or(heard),
                why,
                closed: true,
            }
        };
        // If this fails the writer gives up its lease, which tells readers as much.
        let _ = write(self.hub, &self.cluster, self.epoch, op).await;
    }
}

/// Gives the cluster's epoch.
async fn write(hub: &Context, cluster: &Arc<str>, epoch: i64, op: Op) -> Result<i64, Status> {
    match Box::pin(hub.writer.write(Change {
        cluster: cluster.clone(),
        epoch,
        op,
    }))
    .await
    {
        Ok(Outcome::Done { epoch }) => Ok(epoch),
        Ok(Outcome::Superseded) => Err(superseded()),
        Ok(Outcome::Refused(why)) => Err(Status::permission_denied(why)),
        Err(error) => Err(Status::unavailable(error.to_string())),
    }
}

fn api_failure(error: &str) -> String {
    plain(
        &format!("its agent cannot reach the API server: {error}"),
        MESSAGE_CHARS,
    )
}

fn superseded() -> Status {
    Status::aborted("the cluster has been taken from this stream")
}

fn stopping() -> Status {
    Status::unavailable("the hub is stopping")
}
