//! Brings a hub from its configuration to listening.

use std::{
    fs::{self, File},
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};

use crate::{
    Config, Context, Hub, admin,
    alerts::Alerting,
    api, files,
    kubernetes::Management,
    mirror::Mirror,
    store::{self, Store, StoreError},
    trust::{Trust, TrustError},
    writer::Writer,
};

const BACKLOG: u32 = 4096;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("another hub is using {}", .0.display())]
    InUse(PathBuf),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(
        "the API would send tokens in the clear on {0}: give --api-tls-cert and --api-tls-key, \
         or --api-behind-proxy if a proxy ends TLS"
    )]
    Plaintext(SocketAddr),
    #[error("--advertise must be HOST:PORT, not {0:?}")]
    Advertise(String),
    #[error(
        "the admin token must have at least {} characters",
        admin::MIN_TOKEN_CHARS
    )]
    WeakAdminToken,
    #[error("the system gives no random numbers")]
    NoRandomness,
    #[error("cannot load the API's certificate: {0}")]
    ApiCertificate(String),
    #[error("cannot load the management cluster's kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("cannot make a client for the receivers of alerts: {0:?}")]
    AlertClient(#[from] reqwest::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Trust(#[from] TrustError),
}

impl StartError {
    /// Whether the configuration is at fault, whatever the machine's state.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::Plaintext(_)
                | Self::Advertise(_)
                | Self::Kubeconfig(_)
                | Self::WeakAdminToken
                | Self::Store(StoreError::UnknownEngine)
        )
    }
}

impl Hub {
    /// Opens the store, makes what a first start needs, and listens.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        if !config.api_listen.ip().is_loopback()
            && config.api_tls.is_none()
            && !config.api_behind_proxy
        {
            return Err(StartError::Plaintext(config.api_listen));
        }
        // Each agent takes a descriptor, and the usual soft limit is 1,024.
        let maximum = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        );

        let kubernetes = Management::open(&config).await?;
        let data_dir_lock = lock_data_dir(&config.data_dir)?;
        let url = match &config.database_url {
            Some(url) => url.clone(),
            None => store::sqlite_url(&config.data_dir)
                .map_err(|e| StartError::File(config.data_dir.clone(), e))?,
        };
        let store = Store::open(&url).await?;
        let sessions = Arc::default();
        let mirror = Mirror::new(store.clone(), Arc::clone(&sessions), config.grace);
        // Before the lease begins, since a large fleet takes seconds of the grace to load.
        mirror.sync().await?;

        let (agents, api) = (listen(config.listen)?, listen(config.api_listen)?);
        let api = (api::Listener::new(api.0, config.api_tls.clone())?, api.1);
        let advertised = config
            .advertise
            .clone()
            .unwrap_or_else(|| default_advertised(agents.1));
        let hosts = vec![
            host_of(&advertised)?,
            "localhost".to_owned(),
            reachable(agents.1).ip().to_string(),
        ];
        let trust = Trust::open(&config.authorities, hosts, &store).await?;
        let (writer, jobs) = Writer::start(store.clone(), config.grace).await?;
        let scheme = if config.api_tls.is_some() {
            "https"
        } else {
            "http"
        };
        let admin =
            admin::settle(&config, &store, format!("{scheme}://{}", reachable(api.1))).await?;
        tracing::info!(agents = %agents.1, api = %api.1, advertised, "hub is listening");

        let context = Arc::new(Context {
            alerting: Alerting::new(&config.alerts)?,
            config,
            advertised,
            store,
            mirror,
            writer,
            trust,
            kubernetes,
            sessions,
            load: Default::default(),
            stop: Default::default(),
            tasks: Default::default(),
        });
        Ok(Self {
            context,
            agents,
            api,
            jobs,
            admin,
            _data_dir_lock: data_dir_lock,
        })
    }
}

fn lock_data_dir(dir: &Path) -> Result<File, StartError> {
    let file = files::make_private_dir(dir).and_then(|()| files::open_private(&dir.join("lock")));
    let file = file.map_err(|error| StartError::File(dir.to_owned(), error))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(fs::TryLockError::WouldBlock) => Err(StartError::InUse(dir.to_owned())),
        Err(fs::TryLockError::Error(error)) => Err(StartError::File(dir.to_owned(), error)),
    }
}

fn listen(address: SocketAddr) -> Result<(TcpListener, SocketAddr), StartError> {
    let bind = || {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let bound = socket.local_addr()?;
        Ok((socket.listen(BACKLOG)?, bound))
    };
    bind().map_err(|error| StartError::Listen(address, error))
}

/// An address at which this machine reaches `address`.
fn reachable(address: SocketAddr) -> SocketAddr {
    let ip = if address.ip().is_unspecified() {
        IpAddr::V4(Ipv4Addr::LOCALHOST)
    } else {
        address.ip()
    };
    SocketAddr::new(ip, address.port())
}

fn default_advertised(address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        tracing::warn!(
            "join tokens will work on this machine alone: give --advertise HOST:PORT for other agents"
        );
    }
    reachable(address).to_string()
}

fn host_of(advertised: &str) -> Result<String, StartError> {
    let parts = advertised
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok());
    let host = parts.map(|(host, _)| host.trim_matches(['[', ']']));
    host.filter(|host| rustls::pki_types::ServerName::try_from(*host).is_ok())
        .map(str::to_owned)
        .ok_or_else(|| StartError::Advertise(advertised.to_owned()))
}
