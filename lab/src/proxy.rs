use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::{BACKGROUND, Port};

/// A TCP proxy on loopback that can break its connections, and counts their bytes.
pub struct Proxy {
    port: Port,
    shared: Arc<Shared>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Shared {
    route: Mutex<Route>,
    connections: AtomicUsize,
    sent: AtomicU64,
    received: AtomicU64,
}

/// What a new connection is given.
#[derive(Clone, Default)]
struct Route {
    targets: Vec<SocketAddr>,
    cut: CancellationToken,
    silenced: CancellationToken,
    silenced_if_http2: CancellationToken,
}

impl Proxy {
    /// Connections take the targets in turn, and pass over one that refuses.
    pub fn start(targets: &[SocketAddr]) -> Result<Self> {
        let port = Port::reserve()?;
        let listener = std::net::TcpListener::bind(port.address())?;
        listener.set_nonblocking(true)?;
        let _runtime = BACKGROUND.enter();
        let shared = Arc::<Shared>::default();
        shared.route().targets = targets.to_vec();
        let accepting = accept(TcpListener::from_std(listener)?, shared.clone());
        Ok(Self {
            port,
            shared,
            _listener: AbortOnDropHandle::new(BACKGROUND.spawn(accepting)),
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Where new connections go.
    pub fn retarget(&self, targets: &[SocketAddr]) {
        self.shared.route().targets = targets.to_vec();
    }

    /// Closes every connection, and each new one until [`Self::restore`].
    pub fn cut(&self) {
        self.shared.route().cut.cancel();
    }

    /// Passes nothing more, not even a close, on every connection and on each new one until [`Self::restore`].
    pub fn half_open(&self) {
        self.shared.route().silenced.cancel();
    }

    /// Passes nothing more on the open TLS connections whose clients offered HTTP/2. New ones work.
    pub fn half_open_http2(&self) {
        std::mem::take(&mut self.shared.route().silenced_if_http2).cancel();
    }

    /// Lets new connections through. Those that were half open stay so.
    pub fn restore(&self) {
        let mut route = self.shared.route();
        if route.cut.is_cancelled() {
            route.cut = CancellationToken::new();
        }
        if route.silenced.is_cancelled() {
            route.silenced = CancellationToken::new();
        }
    }

    /// Bytes from clients so far.
    pub fn bytes_sent(&self) -> u64 {
        self.shared.sent.load(Relaxed)
    }

    /// Bytes to clients so far.
    pub fn bytes_received(&self) -> u64 {
        self.shared.received.load(Relaxed)
    }

    /// Connections accepted so far.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(Relaxed)
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
    }
}

impl Shared {
    fn route(&self) -> MutexGuard<'_, Route> {
        self.route
            .lock()
            .unwrap_or_else(|poison| poison.into_inner())
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    while let Ok((client, _)) = listener.accept().await {
        let mut route = shared.route().clone();
        let turn = shared.connections.fetch_add(1, Relaxed) % route.targets.len().max(1);
        route.targets.rotate_left(turn);
        let shared = shared.clone();
        tokio::spawn(async move {
            let relaying = relay(client, &route, &shared);
            route.cut.run_until_cancelled(relaying).await;
        });
    }
}

async fn relay(mut client: TcpStream, route: &Route, shared: &Shared) -> io::Result<()> {
    let mut server = TcpStream::connect(route.targets.as_slice()).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut hello = vec![0; 2 << 10];
    let length = client.peek(&mut hello).await?;
    let offers_http2 = hello[..length]
        .windows(12)
        .any(|bytes| bytes == b"\x02h2\x08http/1.1");
    let (from_client, to_client) = client.split();
    let (from_server, to_server) = server.split();
    tokio::select! {
        biased;
        () = route.silenced.cancelled() => std::future::pending().await,
        () = route.silenced_if_http2.cancelled(), if offers_http2 => std::future::pending().await,
        ended = pump(from_client, to_server, &shared.sent) => ended,
        ended = pump(from_server, to_client, &shared.received) => ended,
    }
}

async fn pump(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, count: &AtomicU64) -> io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let length = from.read(&mut buffer).await?;
        if length == 0 {
            return Ok(());
        }
        count.fetch_add(length as u64, Relaxed);
        to.write_all(&buffer[..length]).await?;
    }
}
