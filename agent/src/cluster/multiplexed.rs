//! Connections for watches. Over HTTP/2 many share one, and pings show that it is alive, so a
//! quiet watch need not be opened again to prove it.

use std::{sync::Arc, time::Duration};

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Client, Config, client::ConfigExt};
use tower::{BoxError, ServiceBuilder};

/// An API server may allow as few as 100 streams on a connection.
const WATCHES_PER_CONNECTION: usize = 64;
/// These bound what waits in the agent's memory while it is busy.
const STREAM_WINDOW_BYTES: u32 = 256 << 10;
const CONNECTION_WINDOW_BYTES: u32 = 1 << 20;

/// Each watch holds a clone of the connection that it runs on.
#[derive(Default)]
pub struct Connections(Vec<(Duration, Arc<Client>)>);

impl Connections {
    /// One with room for a watch, that notices a dead peer within two of `interval`.
    pub fn with_room(
        &mut self,
        config: &Config,
        interval: Duration,
    ) -> Result<Arc<Client>, BoxError> {
        self.0.retain(|(pings_every, _)| *pings_every == interval);
        let mut clients = self.0.iter().map(|(_, client)| client);
        if let Some(client) = clients.find(|one| Arc::strong_count(one) <= WATCHES_PER_CONNECTION) {
            return Ok(client.clone());
        }
        let client = Arc::new(client(config, interval)?);
        self.0.push((interval, client.clone()));
        Ok(client)
    }
}

/// Each client would run a credential plugin, or spend a refresh token, once more. A proxy takes
/// the connectors that only `kube`'s own client has.
pub fn is_possible(config: &Config) -> bool {
    let credentials = &config.auth_info;
    config.cluster_url.scheme_str() == Some("https")
        && config.proxy_url.is_none()
        && credentials.exec.is_none()
        && credentials.auth_provider.is_none()
}

fn client(config: &Config, interval: Duration) -> Result<Client, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let mut tls = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_only();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let interval = interval.max(Duration::from_secs(1));
    let http = legacy::Builder::new(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(interval)
        .http2_keep_alive_timeout(interval)
        .http2_initial_stream_window_size(STREAM_WINDOW_BYTES)
        .http2_initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .build(tls.enable_all_versions().wrap_connector(tcp));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, config.default_namespace.clone()))
}
