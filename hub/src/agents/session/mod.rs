//! One cluster's stream, from its Hello to its end.

mod deadlines;
mod messages;
mod opening;
mod updates;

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
use vitals_proto::v1::{
    Part, ReportRequest, ReportResponse, report_request::Body as Said,
    report_response::Body as Answer,
};

use super::{judge::Judge, services::Services};
use crate::{
    cluster::{Change, Op, Outcome, Refreshed},
    mirror::Plan,
    rate::Bucket,
    trust::Holder,
    writer::{CannotWrite, Pending},
};

/// How long a slow snapshot keeps other agents from beginning theirs.
const PERMIT_TIME: Millis = 1000;
/// Resources that are read in one go, to be written together. Then other sessions have their turn.
const READ_AHEAD: usize = 128;

/// Boxed, since a channel sets room aside for 32 messages.
pub type Outbox = mpsc::Sender<Box<Result<ReportResponse, Status>>>;

struct Session<'a> {
    hub: &'a Services,
    outbox: &'a Outbox,
    cluster: Arc<str>,
    key_hash: String,
    features: Vec<&'static str>,
    epoch: i64,
    grace: Duration,
    plan: Arc<Plan>,
    revision: u64,
    judge: Judge,
    /// The last change, until it is known to be written.
    unwritten: Option<Pending>,
    /// Lets it send its first snapshot, until that time.
    permit: Option<(SemaphorePermit<'a>, Millis)>,
    /// Changes can be taken, since a snapshot of this revision has begun.
    snapshot_begun: bool,
    /// The parts that a snapshot has named so far, until its first report.
    parts: Option<Vec<Part>>,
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
    /// The refresh that the agent was sent, and has not answered.
    refreshing: Option<Refreshed>,
    /// Its answer, until that is reported.
    refreshed: Option<Refreshed>,
    /// The last refresh that the agent answered, which the mirror may not show yet.
    last_refresh: Option<Refreshed>,
    certificate_expires_at: Millis,
    renewal_at: Millis,
    allowance: Bucket,
}

/// Runs a stream, and gives the status that it ends with.
pub async fn run(
    hub: &Services,
    holder: Holder,
    mut inbox: Box<Streaming<ReportRequest>>,
    outbox: &Outbox,
) -> Status {
    let (cluster, lease) = (Arc::<str>::from(holder.name.as_str()), hub.writer.lease());
    let subscription = hub.mirror.subscriptions.subscribe(&cluster);
    let opening = Box::pin(Session::open(hub, holder, &mut inbox, outbox, lease.id));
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
    // Polling the tokens themselves would take locks that all sessions share.
    let (stop, given_up) = (hub.stop.child_token(), lease.given_up.child_token());
    let Err(status) = tokio::select! {
        biased;
        // The lease tells readers of both of these, so there is nothing to write.
        () = stop.cancelled() => return stopping(),
        () = given_up.cancelled() => return Status::unavailable("the hub cannot write to its database"),
        // Unless the end is written, the cluster would stay live with nobody listening.
        ending = AssertUnwindSafe(session.serve(&mut inbox, &subscription.changed)).catch_unwind() => {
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
        changed: &tokio::sync::Notify,
    ) -> Result<Infallible, Status> {
        self.follow_mirror()?;
        let mut timer = pin!(sleep_until(Instant::now()));
        loop {
            let wait = self.next_due().saturating_sub(self.hub.writer.now()).max(1);
            let due = Instant::now() + Duration::from_millis(wait.unsigned_abs());
            // A timer that is early costs a wake-up; moving it costs a lock for every message.
            if timer.is_elapsed() || due < timer.deadline() {
                timer.as_mut().reset(due);
            }
            tokio::select! {
                biased;
                () = changed.notified() => self.follow_mirror()?,
                message = inbox.next() => self.receive_burst(message, inbox).await?,
                () = &mut timer => {}
            }
            self.check_deadlines()?;
            self.write_verdicts().await?;
        }
    }

    /// Takes `first`, and the messages that have arrived behind it.
    async fn receive_burst(
        &mut self,
        first: Option<Result<ReportRequest, Status>>,
        inbox: &mut Streaming<ReportRequest>,
    ) -> Result<(), Status> {
        let (mut read, mut next) = (0, Some(first));
        while let Some(message) = next.take() {
            if read > 0 && !stands_alone(message.as_ref()) {
                self.write_verdicts().await?;
            }
            read += self.receive(message).await?;
            if read >= READ_AHEAD {
                tokio::task::yield_now().await;
            } else {
                next = inbox.next().now_or_never();
            }
        }
        Ok(())
    }

    async fn write_verdicts(&mut self) -> Result<(), Status> {
        if self.unfinished || !self.snapshot_begun {
            return Ok(());
        }
        let mut report = self.judge.report(self.hub.writer.now());
        report.refreshed = self.refreshed.take();
        let is_snapshot = report.is_snapshot;
        if !report.is_empty() {
            self.submit(Op::Report(report)).await?;
        }
        if is_snapshot {
            self.await_written().await?;
            (self.live, self.permit) = (true, None);
        }
        Ok(())
    }

    /// Queues `op`, once the change before is written. So a session that outruns the store is
    /// slowed, and one that does not is never woken for an answer.
    async fn submit(&mut self, op: Op) -> Result<(), Status> {
        self.await_written().await?;
        let pending = Box::pin(self.hub.writer.submit(self.change(op))).await;
        self.unwritten = Some(pending.map_err(cannot_write)?);
        Ok(())
    }

    async fn await_written(&mut self) -> Result<(), Status> {
        match self.unwritten.take() {
            Some(pending) => epoch_after(pending.outcome().await).map(drop),
            None => Ok(()),
        }
    }

    fn change(&self, op: Op) -> Change {
        Change {
            cluster: self.cluster.clone(),
            epoch: Some(self.epoch),
            op,
        }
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
        self.permit = None;
        tracing::info!(cluster = %self.cluster, cause = status.message(), "a stream ended");
        let why = plain(status.message(), MESSAGE_CHARS);
        let op = if matches!(
            status.code(),
            Code::ResourceExhausted | Code::InvalidArgument
        ) {
            self.hub.counters.over_limit.fetch_add(1, Relaxed);
            Op::CutOff { why }
        } else {
            // A stream that is closed was heard until now; one that fell silent was not.
            let heard = if status.code() == Code::Cancelled {
                self.hub.writer.now()
            } else {
                self.last_heard
            };
            Op::Unheard {
                since: self.waiting_since.map_or(heard, |since| since.min(heard)),
                why,
                closed: true,
            }
        };
        // If this fails the writer gives up its lease, which tells readers as much.
        let _ = self.hub.writer.write(self.change(op)).await;
    }
}

/// Whether what came before `message` can still be written after it. That is not so when the
/// stream ends, when the agent has lost its API server, or when more chunks are to follow.
fn stands_alone(message: Option<&Result<ReportRequest, Status>>) -> bool {
    match message.and_then(|message| message.as_ref().ok()?.body.as_ref()) {
        Some(Said::Feedback(chunk)) => !chunk.more,
        Some(Said::Heartbeat(heartbeat)) => heartbeat.api_error.is_empty(),
        Some(Said::Hello(_)) | None => false,
    }
}

fn epoch_after(outcome: Result<Outcome, CannotWrite>) -> Result<i64, Status> {
    match outcome.map_err(cannot_write)? {
        Outcome::Done { epoch } => Ok(epoch),
        Outcome::Superseded => Err(superseded()),
        Outcome::Refused(why) => Err(Status::permission_denied(why)),
    }
}

fn cannot_write(error: CannotWrite) -> Status {
    Status::unavailable(error.to_string())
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
