//! Liveness and readiness, for the kubelet.

use std::{
    convert::Infallible,
    future::pending,
    io,
    net::{Ipv4Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{Router, extract::State, routing::get};
use http::StatusCode;
use tokio::net::{TcpListener, TcpSocket};

use crate::Error;

/// Whether the hub has accepted the current stream.
#[derive(Clone, Default)]
pub struct Readiness(Arc<AtomicBool>);

impl Readiness {
    pub fn set(&self, ready: bool) {
        self.0.store(ready, Ordering::Relaxed);
    }
}

/// `/healthz` does not depend on the hub or the API server: a restart would mend neither.
pub async fn serve(address: Option<SocketAddr>, readiness: Readiness) -> Result<Infallible, Error> {
    if let Some(address) = address {
        let failed = |cause| Error::Health(address, cause);
        let listener = bind(address).await.map_err(failed)?;
        let bound = listener.local_addr().map_err(failed)?;
        tracing::info!(address = %bound, "serving health checks");
        let routes = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .with_state(readiness);
        axum::serve(listener, routes).await.map_err(failed)?;
    }
    pending().await
}

/// `[::]` means every address. Its socket takes IPv4 too, and a kernel with no IPv6 gets `0.0.0.0` in its place.
async fn bind(mut address: SocketAddr) -> io::Result<TcpListener> {
    if address.ip().is_unspecified() && TcpSocket::new_v6().is_err() {
        address.set_ip(Ipv4Addr::UNSPECIFIED.into());
    }
    TcpListener::bind(address).await
}

async fn ready(State(readiness): State<Readiness>) -> (StatusCode, &'static str) {
    if readiness.0.load(Ordering::Relaxed) {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not reporting to a hub\n")
    }
}
