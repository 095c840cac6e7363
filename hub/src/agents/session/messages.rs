//! What a session does with each message of its agent.

use std::sync::atomic::Ordering::Relaxed;

use tokio::time::sleep;
use tonic::{Code, Status};
use vitals_common::limits::PARTS_PER_CLUSTER;
use vitals_proto::v1::{
    Feedback, Heartbeat, HeartbeatAck, Part, ReportRequest, report_request::Body as Said,
    report_response::Body as Answer,
};

use super::{Session, api_failure};
use crate::{
    agents::judge::Breach,
    cluster::{Op, Refreshed},
    rate::Rate,
};

/// Resources, or messages without any, that one agent gets read. Beyond it the agent waits.
const RATE: Rate = Rate {
    per_second: 2_000,
    burst: 50_000,
};

impl Session<'_> {
    /// Gives what the message costs against the agent's rate.
    pub(super) async fn receive(
        &mut self,
        message: Option<Result<ReportRequest, Status>>,
    ) -> Result<usize, Status> {
        let message = match message {
            Some(Ok(message)) => message,
            Some(Err(status)) if status.code() == Code::OutOfRange => {
                return Err(Status::resource_exhausted(status.message()));
            }
            Some(Err(_)) | None => return Err(Status::cancelled("its agent disconnected")),
        };
        self.hub.counters.messages.fetch_add(1, Relaxed);
        self.last_message = self.hub.writer.now();
        let cost = match message.body {
            Some(Said::Feedback(feedback)) => self.take_feedback(feedback)?,
            Some(Said::Heartbeat(heartbeat)) => self.take_heartbeat(heartbeat).await.map(|()| 1)?,
            Some(Said::Hello(_)) => return Err(Status::invalid_argument("a stream has one Hello")),
            None => 1,
        };
        let wait = self.allowance.take(cost, RATE, std::time::Instant::now());
        if !wait.is_zero() {
            Box::pin(sleep(wait)).await;
            self.last_message = self.hub.writer.now();
        }
        Ok(cost)
    }

    fn take_feedback(&mut self, chunk: Feedback) -> Result<usize, Status> {
        let sizes = chunk
            .reports
            .iter()
            .map(|report| (report.changed.len() + report.removed.len()).max(1));
        let cost = (sizes.sum::<usize>() + chunk.parts.len()).max(1);
        if chunk.revision != self.revision || !(chunk.snapshot || self.snapshot_begun) {
            return Ok(cost);
        }
        let now = self.last_message;
        if chunk.snapshot {
            self.judge.begin_snapshot(self.plan.clone());
            (self.snapshot_begun, self.api_failing) = (true, false);
            self.parts = Some(Vec::new());
        }
        self.take_parts(chunk.parts, chunk.more && chunk.reports.is_empty())?;
        for report in chunk.reports {
            self.judge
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
            let answered = |asked: &mut Refreshed| asked.counter.unsigned_abs() <= chunk.refreshed;
            if let Some(refreshed) = self.refreshing.take_if(answered) {
                self.last_refresh = Some(refreshed.clone());
                self.refreshed = Some(refreshed);
            }
        }
        Ok(cost
            + if chunk.snapshot {
                self.plan.fields.len()
            } else {
                0
            })
    }

    fn take_parts(&mut self, named: Vec<Part>, more_may_come: bool) -> Result<(), Status> {
        let Some(parts) = &mut self.parts else {
            let late = "the agent named parts other than at the start of a snapshot";
            return (named.is_empty().then_some(())).ok_or_else(|| Status::invalid_argument(late));
        };
        if parts.len() + named.len() > PARTS_PER_CLUSTER {
            let why = format!("the agent named more than {PARTS_PER_CLUSTER} parts");
            return Err(Status::resource_exhausted(why));
        }
        if !named.iter().all(|part| self.plan.admits(part)) {
            let why = "the agent named a part that is malformed, or that no probe asked for";
            return Err(Status::invalid_argument(why));
        }
        parts.extend(named);
        let whole = self.parts.take_if(|_| !more_may_come);
        if let Some(parts) = whole.filter(|parts| !parts.is_empty()) {
            self.judge.begin_snapshot(self.plan.with_parts(parts));
        }
        Ok(())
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
            self.submit(op).await?;
        }
        Ok(())
    }
}
