//! Reaching a hub: enrolment, renewal and the mutually authenticated channel.

mod dial;
mod key;
mod trust;

use std::{io, time::Duration};

use http::Uri;
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::{net::TcpStream, time::timeout};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tonic::{
    Code, Status,
    transport::{Channel, Endpoint},
};
use vitals_common::{join_token::JoinToken, limits, text};
pub use vitals_proto::v1::Credentials;
use vitals_proto::v1::{
    EnrolRequest, RenewRequest, enrolment_service_client::EnrolmentServiceClient,
};

use self::trust::Trust;
pub use self::{dial::parse_address, key::Key};
use crate::root_cause;

/// For each of connecting, the TLS handshake, and a call.
pub const STEP_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Asking again will not help.
    #[error("{0}")]
    Refused(String),
    #[error("the hub at {0} does not match the CA hash in the join token")]
    WrongHub(String),
    #[error("the hub at {0} has a certificate that this agent does not trust: {1}")]
    Untrusted(String, String),
    #[error("cannot reach the hub at {0}: {1}")]
    Unreachable(String, String),
    #[error("the agent's key or certificate is not usable: {0}")]
    Credentials(String),
}

/// Where a hub is. Its certificate may name either host.
#[derive(Clone, Debug)]
pub struct Route {
    advertised: String,
    dialled: String,
}

impl Route {
    /// To the `HOST:PORT` that the hub advertises.
    pub fn new(advertised: &str) -> Self {
        Self {
            advertised: advertised.into(),
            dialled: advertised.into(),
        }
    }

    /// Dials another `HOST:PORT`, if one is given.
    pub fn via(mut self, address: Option<&str>) -> Self {
        if let Some(address) = address {
            self.dialled = address.into();
        }
        self
    }

    /// Spends `token` on `key`. `cluster` may be empty where the token names one.
    pub async fn enrol(
        &self,
        token: &JoinToken,
        key: &Key,
        cluster: &str,
        cluster_uid: &str,
    ) -> Result<Credentials, Error> {
        let request = EnrolRequest {
            token: token.secret.clone(),
            cluster: cluster.into(),
            csr: key.signing_request()?,
            cluster_uid: cluster_uid.into(),
        };
        let channel = self.open(Trust::Pinned(token.ca.clone()), None).await?;
        let mut client = EnrolmentServiceClient::new(channel);
        let call = async { Ok(client.enrol(request).await?.into_inner().credentials) };
        self.credentials_from(call).await
    }

    /// Has `key` certified anew. It presents no certificate, so that an expired one does no harm.
    pub async fn renew(&self, key: &Key, old: &Credentials) -> Result<Credentials, Error> {
        let request = RenewRequest {
            cluster: old.cluster.clone(),
            csr: key.signing_request()?,
        };
        let channel = self.open(Trust::of(&old.authorities)?, None).await?;
        let mut client = EnrolmentServiceClient::new(channel);
        let call = async { Ok(client.renew(request).await?.into_inner().credentials) };
        self.credentials_from(call).await
    }

    /// One connection as the enrolled cluster. The channel does not reconnect.
    pub async fn connect(&self, key: &Key, credentials: &Credentials) -> Result<Channel, Error> {
        let trust = Trust::of(&credentials.authorities)?;
        self.open(trust, Some((key, &credentials.certificate)))
            .await
    }

    /// As [`Self::connect`], for a caller that speaks HTTP/2 itself.
    pub async fn connect_tls(
        &self,
        key: &Key,
        credentials: &Credentials,
    ) -> Result<(Uri, TlsStream<TcpStream>), Error> {
        let trust = Trust::of(&credentials.authorities)?;
        self.handshake(trust, Some((key, &credentials.certificate)))
            .await
    }

    async fn handshake(
        &self,
        trust: Trust,
        client: Option<(&Key, &str)>,
    ) -> Result<(Uri, TlsStream<TcpStream>), Error> {
        let address = |text| parse_address(text).map_err(|cause| self.unreachable(cause));
        let (dialled, host) = address(&self.dialled)?;
        let (_, advertised_host) = address(&self.advertised)?;
        // A proxy routes by the advertised name, whatever address leads to it. An IP address is never sent.
        let server_name = match advertised_host {
            ServerName::DnsName(_) => advertised_host.clone(),
            _ => host.clone(),
        };
        let tls = trust.client_config([host, advertised_host], client)?;
        let tcp = self.step("connecting", dial::dial(&dialled)).await?;
        let tcp = tcp.map_err(|cause| self.unreachable(cause))?;
        let handshake = TlsConnector::from(tls).connect(server_name, tcp);
        let stream = self.step("the TLS handshake", handshake).await?;
        let stream = stream.map_err(|cause| self.handshake_failed(&cause))?;
        Ok((dialled, stream))
    }

    async fn open(&self, trust: Trust, client: Option<(&Key, &str)>) -> Result<Channel, Error> {
        let (dialled, stream) = self.handshake(trust, client).await?;
        let mut stream = Some(stream);
        let once = tower::service_fn(move |_: Uri| {
            let closed = || io::Error::other("the connection has closed");
            std::future::ready(stream.take().map(TokioIo::new).ok_or_else(closed))
        });
        // With an `https` endpoint, tonic would add TLS of its own.
        let endpoint = Endpoint::from_static("http://hub")
            .origin(dialled)
            .buffer_size(1);
        let channel = endpoint.connect_with_connector(once);
        let channel = self.step("the HTTP/2 handshake", channel).await?;
        channel.map_err(|cause| self.unreachable(root_cause(&cause)))
    }

    async fn credentials_from(
        &self,
        call: impl Future<Output = Result<Option<Credentials>, Status>>,
    ) -> Result<Credentials, Error> {
        match self.step("the request", call).await? {
            Ok(Some(credentials)) => Ok(credentials),
            Ok(None) => Err(self.unreachable("it sent no credentials".into())),
            Err(status) if status.code() == Code::PermissionDenied => {
                Err(Error::Refused(describe(&status)))
            }
            Err(status) => Err(self.unreachable(describe(&status))),
        }
    }

    async fn step<T>(&self, name: &str, step: impl Future<Output = T>) -> Result<T, Error> {
        let outcome = timeout(STEP_TIMEOUT, step).await;
        outcome.map_err(|_| self.unreachable(format!("{name} timed out")))
    }

    fn handshake_failed(&self, cause: &io::Error) -> Error {
        match cause.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(why)) if *why == trust::NOT_PINNED => {
                Error::WrongHub(self.dialled.clone())
            }
            Some(rustls::Error::InvalidCertificate(why)) => {
                Error::Untrusted(self.dialled.clone(), trust::explain(why))
            }
            _ => self.unreachable(cause.to_string()),
        }
    }

    fn unreachable(&self, cause: String) -> Error {
        Error::Unreachable(self.dialled.clone(), cause)
    }
}

/// What the hub said, or what happened to the connection.
pub(crate) fn describe(status: &Status) -> String {
    match std::error::Error::source(status) {
        Some(cause) => root_cause(cause),
        None => text::plain(status.message(), limits::MESSAGE_CHARS),
    }
}
