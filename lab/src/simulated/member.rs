//! An enrolled key, and its stream message by message.

use std::{fmt, net::SocketAddr};

use anyhow::{Context, Result, bail};
use http::Uri;
use tokio::{net::TcpStream, sync::mpsc};
use tokio_rustls::client::TlsStream;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};
use vitals_agent::link::{self, Credentials, Key, Route};
use vitals_common::{join_token::JoinToken, limits};
use vitals_proto::{
    feature,
    v1::{
        Hello, ProbeSet, ReportRequest, ReportResponse,
        feedback_service_client::FeedbackServiceClient, report_request::Body as Said,
        report_response::Body as Answer,
    },
};

pub struct Member {
    route: Route,
    key: Key,
    pub credentials: Credentials,
}

pub struct Stream {
    outbox: mpsc::Sender<ReportRequest>,
    inbox: Streaming<ReportResponse>,
}

/// What an agent of this release says on the cluster `name`.
pub fn hello(name: &str) -> Hello {
    Hello {
        agent_version: "simulated".into(),
        features: feature::ALL.map(String::from).into(),
        kubernetes_version: "v1.34.0".into(),
        cluster_uid: format!("uid-of-{name}"),
        api_error: String::new(),
    }
}

impl Member {
    pub async fn enrol(token: &str, name: &str) -> Result<Self> {
        Self::enrol_with_uid(token, name, &hello(name).cluster_uid).await
    }

    pub async fn enrol_with_uid(token: &str, name: &str, uid: &str) -> Result<Self> {
        let token = token.parse()?;
        let mut member = Self::new(&token)?;
        member.join(&token, name, uid).await?;
        Ok(member)
    }

    /// A key that is not enrolled yet.
    pub(super) fn new(token: &JoinToken) -> Result<Self> {
        Ok(Self {
            route: Route::new(&token.hub),
            key: Key::generate()?,
            credentials: Credentials::default(),
        })
    }

    pub(super) async fn join(
        &mut self,
        token: &JoinToken,
        name: &str,
        uid: &str,
    ) -> Result<(), link::Error> {
        self.credentials = self.route.enrol(token, &self.key, name, uid).await?;
        Ok(())
    }

    pub(super) async fn renew(&mut self, address: SocketAddr) -> Result<()> {
        self.credentials = self
            .via(address)
            .renew(&self.key, &self.credentials)
            .await?;
        Ok(())
    }

    pub(super) async fn connect_tls(
        &self,
        address: SocketAddr,
    ) -> Result<(Uri, TlsStream<TcpStream>)> {
        Ok(self
            .via(address)
            .connect_tls(&self.key, &self.credentials)
            .await?)
    }

    fn via(&self, address: SocketAddr) -> Route {
        self.route.clone().via(Some(&address.to_string()))
    }

    /// Connects to the hub at `address`, and says `hello`.
    pub async fn open(&self, address: SocketAddr, hello: Hello) -> Result<Stream> {
        let channel = self
            .via(address)
            .connect(&self.key, &self.credentials)
            .await?;
        let (outbox, outgoing) = mpsc::channel(4);
        outbox
            .send(ReportRequest {
                body: Some(Said::Hello(hello)),
            })
            .await?;
        let mut client = FeedbackServiceClient::new(channel)
            .max_decoding_message_size(limits::HUB_MESSAGE_BYTES);
        let inbox = client
            .report(ReceiverStream::new(outgoing))
            .await?
            .into_inner();
        Ok(Stream { outbox, inbox })
    }
}

impl fmt::Debug for Member {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.credentials.cluster)
    }
}

impl Stream {
    pub async fn send(&self, said: Said) -> Result<()> {
        let sent = self.outbox.send(ReportRequest { body: Some(said) }).await;
        sent.ok().context("the stream has ended")
    }

    pub async fn answer(&mut self) -> Result<Answer> {
        self.inbox
            .message()
            .await?
            .and_then(|message| message.body)
            .context("the stream has ended")
    }

    /// Reads up to the next probe set.
    pub async fn probe_set(&mut self) -> Result<ProbeSet> {
        loop {
            if let Answer::ProbeSet(set) = self.answer().await? {
                return Ok(set);
            }
        }
    }

    /// Reads to the end, and gives the status that the hub ended with.
    pub async fn ending(&mut self) -> Result<Status> {
        loop {
            match self.inbox.message().await {
                Ok(Some(_)) => {}
                Ok(None) => bail!("the stream ended with no status"),
                Err(status) => return Ok(status),
            }
        }
    }
}
