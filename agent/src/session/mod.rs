//! One stream to a hub, from its Hello to its end.

mod chunks;
mod heartbeat;
mod reporter;
mod sent;

use std::error::Error as _;

use futures::{StreamExt, stream::BoxStream};
use tokio::{
    sync::{Notify, mpsc},
    task::JoinError,
    time::{Instant, sleep_until, timeout},
};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, Streaming, transport::Channel};
use vitals_common::limits;
use vitals_proto::v1::{
    Heartbeat, Hello, ProbeSet, ReportRequest, ReportResponse,
    feedback_service_client::FeedbackServiceClient, report_request::Body as Up,
    report_response::Body as Down,
};

pub use self::heartbeat::hello;
use self::{heartbeat::Pulse, reporter::Reporter};
use crate::{
    cluster::Api,
    health::Readiness,
    link::{self, STEP_TIMEOUT},
    observer::{ApiLost, Observer},
};

/// Why there is no stream.
#[derive(Debug, thiserror::Error)]
pub enum End {
    #[error(transparent)]
    Link(link::Error),
    #[error("the hub did not take the stream: {}", link::describe(.0))]
    NotOpened(Status),
    #[error("the stream ended: {}", link::describe(.0))]
    Ended(Status),
    #[error("the hub closed the stream")]
    Closed,
    #[error("the hub has gone silent")]
    Silent,
    #[error("cannot read the cluster: {0}")]
    NoApiServer(String),
    #[error("the cluster's version or UID has changed")]
    Outdated,
}

impl End {
    pub fn doubts_the_certificate(&self) -> bool {
        match self {
            // In TLS 1.3 a client learns of a rejection only as a connection that breaks at once.
            Self::NotOpened(status) if status.source().is_some() => true,
            Self::NotOpened(status) | Self::Ended(status) => {
                matches!(
                    status.code(),
                    Code::Unauthenticated | Code::PermissionDenied
                )
            }
            Self::Link(link::Error::Credentials(_) | link::Error::Untrusted(..)) => true,
            _ => false,
        }
    }

    /// The hub read the certificate, and will not have this cluster under its name.
    pub fn is_denial(&self) -> bool {
        matches!(self, Self::NotOpened(status) | Self::Ended(status) if status.code() == Code::PermissionDenied)
    }

    /// The hub is expected to end a stream whose Hello has an error, and that error is the cause.
    fn after(self, hello: &Hello) -> Self {
        match hello.api_error.is_empty() || self.doubts_the_certificate() {
            true => self,
            false => Self::NoApiServer(hello.api_error.clone()),
        }
    }
}

pub struct Session {
    api: Api,
    hello: Hello,
    outbound: mpsc::Sender<ReportRequest>,
    inbound: Streaming<ReportResponse>,
    reporter: Reporter,
    pulses: BoxStream<'static, Pulse>,
    /// It goes before any feedback that is waiting.
    heartbeat: Option<Heartbeat>,
    /// `None` until the first probe set.
    interval_ms: Option<u32>,
}

impl Session {
    pub async fn open(channel: Channel, hello: Hello, api: Api) -> Result<Self, End> {
        let (outbound, queue) = mpsc::channel(1);
        let body = Some(Up::Hello(hello.clone()));
        let requests = tokio_stream::once(ReportRequest { body });
        let requests = requests.chain(ReceiverStream::new(queue));
        let mut client = FeedbackServiceClient::new(channel)
            .max_decoding_message_size(limits::HUB_MESSAGE_BYTES);
        let response = timeout(STEP_TIMEOUT, client.report(requests)).await;
        let response = response.map_err(|_| End::Silent)?;
        let response = response.map_err(|status| End::NotOpened(status).after(&hello))?;
        Ok(Self {
            api,
            hello,
            outbound,
            inbound: response.into_inner(),
            reporter: Reporter::default(),
            pulses: futures::stream::pending().boxed(),
            heartbeat: None,
            interval_ms: None,
        })
    }

    pub async fn run(
        mut self,
        observer: &mut Observer,
        renewal_due: &Notify,
        readiness: &Readiness,
    ) -> Result<End, JoinError> {
        let mut silent_at = Instant::now() + STEP_TIMEOUT * 3;
        // The permit borrows this clone, which leaves `self` free.
        let outbound = self.outbound.clone();
        let mut is_open = true;
        let end = loop {
            self.reporter.prepare(observer);
            let has_mail = self.heartbeat.is_some() || self.reporter.has_chunk();
            let wake_at = self.reporter.wake_at(observer);
            tokio::select! {
                biased;
                message = self.inbound.message() => {
                    match message.map(|message| message.map(|message| message.body)) {
                        Err(status) => break End::Ended(status),
                        Ok(None) => break End::Closed,
                        Ok(Some(Some(Down::ProbeSet(set)))) => {
                            self.follow(set, observer);
                            readiness.set(true);
                        }
                        Ok(Some(Some(Down::Refresh(asked)))) => self.reporter.refresh(asked),
                        Ok(Some(Some(Down::RenewalDue(_)))) => renewal_due.notify_one(),
                        Ok(Some(Some(Down::HeartbeatAck(_)) | None)) => {}
                    }
                    if self.interval_ms.is_some() {
                        silent_at = Instant::now() + self.api.interval().mul_f32(2.5);
                    }
                }
                () = sleep_until(silent_at) => break End::Silent,
                Some(pulse) = self.pulses.next() => match pulse {
                    Pulse::Beat(heartbeat) => self.beat(heartbeat, observer),
                    Pulse::Outdated => {
                        observer.suspend();
                        break End::Outdated;
                    }
                },
                permit = outbound.reserve(), if has_mail && is_open => match permit {
                    Ok(permit) => permit.send(self.next_message()),
                    // The inbound half is about to say why.
                    Err(_) => is_open = false,
                },
                () = sleep_until(wake_at.unwrap_or(silent_at)), if wake_at.is_some() => {}
                lost = observer.step() => if let Some(ApiLost(cause)) = lost? {
                    self.beat(heartbeat::failed(&cause), observer);
                },
            }
        };
        Ok(end.after(&self.hello))
    }

    fn follow(&mut self, set: ProbeSet, observer: &mut Observer) {
        let before = self.interval_ms.replace(set.heartbeat_interval_ms);
        if before.is_none() {
            tracing::info!(probes = set.probes.len(), "reporting to the hub");
        }
        if before != self.interval_ms {
            self.api.set_interval(set.heartbeat_interval_ms);
            self.pulses = heartbeat::pulses(self.api.clone(), self.hello.clone());
        }
        self.reporter.answer(set.revision, self.api.interval());
        observer.follow(set);
    }

    fn beat(&mut self, heartbeat: Heartbeat, observer: &mut Observer) {
        if !heartbeat.api_error.is_empty() {
            tracing::warn!("cannot read the cluster: {}", heartbeat.api_error);
            observer.suspend();
            self.reporter.owe_snapshot(self.api.interval());
        } else if observer.is_suspended() {
            tracing::info!("the API server answers again");
            observer.read_anew();
            self.reporter.owe_snapshot(self.api.interval());
        } else {
            self.reporter.retry_refused(observer);
        }
        // A failure that has not been sent yet must not be lost.
        if (self.heartbeat.as_ref()).is_none_or(|unsent| unsent.api_error.is_empty()) {
            self.heartbeat = Some(heartbeat);
        }
    }

    fn next_message(&mut self) -> ReportRequest {
        let body = (self.heartbeat.take().map(Up::Heartbeat))
            .or_else(|| self.reporter.next_chunk().map(Up::Feedback));
        ReportRequest { body }
    }
}
