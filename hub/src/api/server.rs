//! Accepts the API's connections, with TLS if it is set up.

use std::{
    error::Error,
    fs,
    path::PathBuf,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::{
    ServerConfig,
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::Semaphore,
    time::timeout,
};
use tokio_rustls::TlsAcceptor;

use super::services::Services;
use super::write_timeout::WriteTimeout;
use crate::{listener::accept, start_error::StartError};

const CONNECTIONS_AT_ONCE: usize = 2048;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a reader may take nothing before its connection is closed.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const BUFFER_BYTES: usize = 64 << 10;

pub struct Listener {
    tcp: TcpListener,
    tls: Option<Tls>,
}

struct Tls {
    files: (PathBuf, PathBuf),
    /// What the files held when they were last tried.
    content: [Vec<u8>; 2],
    config: Arc<ServerConfig>,
}

impl Listener {
    pub fn new(
        tcp: TcpListener,
        tls_files: Option<(PathBuf, PathBuf)>,
    ) -> Result<Self, StartError> {
        let load = |files| {
            let content = read(&files)?;
            let config = server_config(&content).map_err(|error| {
                let (chain, key) = &files;
                StartError::ApiCertificate(format!(
                    "{} and {}: {error}",
                    chain.display(),
                    key.display()
                ))
            })?;
            Ok::<_, StartError>(Tls {
                files,
                content,
                config,
            })
        };
        Ok(Self {
            tcp,
            tls: tls_files.map(load).transpose()?,
        })
    }
}

impl Tls {
    /// Takes up changed files. While they do not fit together, the last good pair serves.
    fn acceptor(&mut self) -> TlsAcceptor {
        if let Some(content) = read(&self.files)
            .ok()
            .filter(|content| *content != self.content)
        {
            match server_config(&content) {
                Ok(config) => {
                    tracing::info!("loaded the API's new certificate");
                    self.config = config;
                }
                Err(error) => tracing::warn!(%error, "the API keeps its old certificate"),
            }
            self.content = content;
        }
        self.config.clone().into()
    }
}

fn read((chain, key): &(PathBuf, PathBuf)) -> Result<[Vec<u8>; 2], StartError> {
    let read =
        |path: &PathBuf| fs::read(path).map_err(|error| StartError::File(path.clone(), error));
    Ok([read(chain)?, read(key)?])
}

fn server_config([chain, key]: &[Vec<u8>; 2]) -> Result<Arc<ServerConfig>, Box<dyn Error>> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(chain).collect::<Result<_, _>>()?;
    if chain.is_empty() {
        return Err("the first file has no line `-----BEGIN CERTIFICATE-----`".into());
    }
    let key = PrivateKeyDer::from_pem_slice(key)
        .map_err(|error| format!("the second file is not a private key in PEM: {error}"))?;
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok(Arc::new(config))
}

pub async fn serve(hub: &Arc<Services>, mut listener: Listener, router: Router) {
    let places = Arc::new(Semaphore::new(CONNECTIONS_AT_ONCE));
    loop {
        let (tcp, _) = accept(&listener.tcp).await;
        let Ok(place) = places.clone().try_acquire_owned() else {
            hub.counters.over_limit.fetch_add(1, Relaxed);
            continue;
        };
        let tcp = WriteTimeout::new(tcp, WRITE_TIMEOUT);
        let (context, router, tls) = (
            hub.clone(),
            router.clone(),
            listener.tls.as_mut().map(Tls::acceptor),
        );
        hub.tasks.spawn(async move {
            match tls {
                None => serve_connection(&context, tcp, router).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = timeout(HANDSHAKE_TIMEOUT, tls.accept(tcp)).await {
                        serve_connection(&context, stream, router).await;
                    }
                }
            }
            drop(place);
        });
    }
}

async fn serve_connection(
    hub: &Services,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    router: Router,
) {
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router))
    );
    if hub
        .stop
        .run_until_cancelled(connection.as_mut())
        .await
        .is_none()
    {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
