//! Brings a hub from its configuration to listening.

use std::{
    fs::{self, File},
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::TcpListener;

use crate::{
    admin,
    alerts::Receivers,
    api,
    config::Config,
    definitions::Definitions,
    files,
    kubernetes::Management,
    listener,
    mirror::Mirror,
    oidc::Oidc,
    run::Hub,
    start_error::StartError,
    store::{self, Store},
    trust::Trust,
    writer::Writer,
};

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
        let oidc = config.oidc.clone().map(Oidc::new).transpose()?;
        let data_dir_lock = lock_data_dir(&config.data_dir)?;
        let url = match &config.database_url {
            Some(url) => url.clone(),
            None => store::sqlite_url(&config.data_dir)
                .map_err(|e| StartError::File(config.data_dir.clone(), e))?,
        };
        let store = Store::open(&url).await?;
        // Agents that come while the fleet is loaded wait in the backlog, and do not back off.
        let agents = listen(config.listen)?;
        // Before the lease begins, since a large fleet takes seconds of the grace to load.
        let mirror = Arc::new(Mirror::load(store.clone(), config.grace).await?);

        let api = listen(config.api_listen)?;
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
        let counters = Arc::default();
        let starting = Writer::start(
            store.clone(),
            mirror.clone(),
            Arc::clone(&counters),
            config.grace,
        );
        let (writer, queue) = starting.await?;
        let writer = Arc::new(writer);
        let scheme = if config.api_tls.is_some() {
            "https"
        } else {
            "http"
        };
        let admin =
            admin::settle(&config, &store, format!("{scheme}://{}", reachable(api.1))).await?;
        tracing::info!(agents = %agents.1, api = %api.1, advertised, "hub is listening");

        let services = Arc::new(api::Services {
            definitions: Definitions {
                store: store.clone(),
                mirror: mirror.clone(),
                writer: writer.clone(),
                inventory: config.inventory.clone(),
            },
            store,
            mirror,
            writer,
            trust: Arc::new(trust),
            kubernetes,
            oidc,
            recorder: Default::default(),
            history_retention: config.history_retention,
            version: config.version.clone(),
            receivers: Arc::new(Receivers::new(&config.alerts)?),
            firing: Default::default(),
            counters,
            advertised,
            data_dir: config.data_dir.clone(),
            stop: Default::default(),
            tasks: Default::default(),
        });
        Ok(Self {
            config,
            services,
            agents,
            api,
            queue,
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
    listener::bind(address).map_err(|error| StartError::Listen(address, error))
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
