//! One cluster's stream, from its Hello to its end.

mod deadlines;
mod following;
mod hearing;
mod opening;

use std::{
    convert::Infallible,
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::{FutureExt, StreamExt};
use tokio::{
    sync::{SemaphorePermit, mpsc},
    time::{Instant, sleep_until},
};
use tonic::{Code, Status, Streaming};
use vitals_common::{Millis, limits::MESSAGE_CHARS, text::plain};
use vitals_proto::v1::{ReportRequest, ReportResponse, report_response::Body as Answer};

use super::ledger::Ledger;
use crate::{
    Context,
    mirror::Plan,
    rate::Bucket,
    store::batch::{Change, Op, Outcome},
    trust::Holder,
};

/// How long a slow snapshot keeps other agents from beginning theirs.
const TURN: Millis = 1000;
/// Messages that are read in one go, to be written together.
const READ_AHEAD: usize = 64;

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
        // Unless the end is written, the cluster would stay live with nobody listening.
        ending = AssertUnwindSafe(session.serve(&mut inbox, &bell.rings)).catch_unwind() => {
            ending.unwrap_or_else(|_| Err(Status::internal("the hub failed on its feedback")))
        }
    };
    Box::pin(session.close(&status)).await;
    status
}

impl Session<'_> {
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
    let Some(change) = hub.writer.defer(Change {
        cluster: cluster.clone(),
        epoch,
        op,
    }) else {
        return Ok(epoch);
    };
    match Box::pin(hub.writer.write(change)).await {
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
