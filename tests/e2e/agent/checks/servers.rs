//! What the checks of these tests are aimed at.

use std::{
    future::pending,
    io,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::{ServerConfig, crypto::aws_lc_rs, pki_types::PrivateKeyDer};
use time::OffsetDateTime;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
    time::sleep,
};
use tokio_rustls::TlsAcceptor;

pub const DAY: i64 = 24 * 3600;
/// It is in every body, and must never reach a hub.
pub const PRIVATE: &str = "PRIVATE";

#[derive(Clone)]
pub enum Manner {
    /// With this status line and further headers, and a body that has the word `ready`.
    Answers(String),
    Hangs,
    Trickles,
    NeverEnds,
    /// Speaks TLS, and passes what is said on to a server that does not.
    Tls(Identity, SocketAddr),
}

/// It closes its port and its connections when dropped.
pub struct Server {
    pub address: SocketAddr,
    connections: Arc<AtomicUsize>,
    task: JoinHandle<()>,
}

#[derive(Clone)]
pub struct Identity(Arc<ServerConfig>);

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Server {
    pub async fn start(manner: Manner) -> Result<Self> {
        Self::at(([127, 0, 0, 1], 0).into(), manner).await
    }

    pub async fn ready() -> Result<Self> {
        Self::start(Manner::Answers("200 OK".into())).await
    }

    pub async fn at(address: SocketAddr, manner: Manner) -> Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let (address, connections) = (listener.local_addr()?, Arc::<AtomicUsize>::default());
        let counted = connections.clone();
        let task = tokio::spawn(async move {
            let mut open = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                counted.fetch_add(1, Ordering::Relaxed);
                open.spawn(serve(stream, manner.clone()));
            }
        });
        Ok(Self {
            address,
            connections,
            task,
        })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    pub fn connections(&self) -> usize {
        self.connections.load(Ordering::Relaxed)
    }

    /// Returns once its port is free.
    pub async fn stop(mut self) {
        self.task.abort();
        let _ = (&mut self.task).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(mut stream: TcpStream, manner: Manner) -> io::Result<()> {
    let (head, piece, pause) = match manner {
        Manner::Tls(Identity(config), backend) => {
            let mut outer = TlsAcceptor::from(config).accept(stream).await?;
            let mut inner = TcpStream::connect(backend).await?;
            return copy_bidirectional(&mut outer, &mut inner).await.map(drop);
        }
        Manner::Hangs => pending().await,
        Manner::Answers(head) => (head, format!("{PRIVATE} ready"), None),
        Manner::Trickles => (
            "200 OK".into(),
            "#".into(),
            Some(Duration::from_millis(100)),
        ),
        Manner::NeverEnds => (
            "200 OK".into(),
            PRIVATE.repeat(10_000),
            Some(Duration::ZERO),
        ),
    };
    let _ = stream.read(&mut [0; 4096]).await?;
    stream
        .write_all(format!("HTTP/1.1 {head}\r\n\r\n").as_bytes())
        .await?;
    loop {
        stream.write_all(piece.as_bytes()).await?;
        let Some(pause) = pause else { return Ok(()) };
        sleep(pause).await;
    }
}

/// A year's certificate for 127.0.0.1, which ends so many seconds from now.
fn ending_in(seconds: i64, name: &str) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_after = OffsetDateTime::now_utc() + time::Duration::seconds(seconds);
    params.not_before = params.not_after - time::Duration::days(365);
    Ok(params)
}

impl Authority {
    pub fn ending_in(seconds: i64) -> Result<Self> {
        let mut params = ending_in(seconds, "authority")?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(
            params,
            KeyPair::generate()?,
        )?))
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self, seconds: i64) -> Result<Identity> {
        let key = KeyPair::generate()?;
        Identity::of(
            &ending_in(seconds, "server")?.signed_by(&key, &self.0)?,
            &key,
        )
    }

    /// For a server that presents the authority's own certificate.
    pub fn itself(&self) -> Result<Identity> {
        Identity::of(self.0.as_ref(), self.0.key())
    }
}

impl Identity {
    fn of(certificate: &rcgen::Certificate, key: &KeyPair) -> Result<Self> {
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key)?;
        Ok(Self(config.into()))
    }
}
