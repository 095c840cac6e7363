//! Requests to the API server, each with a deadline.

use std::{
    future::poll_fn,
    pin::Pin,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use futures::future::{BoxFuture, FutureExt, Shared};
use http::{StatusCode, Version};
use hyper::body::{Body as _, Bytes};
use kube::{
    Client,
    client::Body,
    core::{Request, params::GetParams},
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, oneshot},
    time::{Instant, sleep, timeout},
};

use super::{
    multiplexed::{self, Connections},
    retry_after::Pauses,
};
use crate::{backoff::Backoff, root_cause};

/// One answer, or one event of a watch. etcd keeps objects well below it.
pub const RESPONSE_BYTES: usize = 64 << 20;
/// Answers that are held in memory at once, so that a hundred lists cost no more than a few.
const CONCURRENT_BODIES: usize = 4;
const DEFAULT_INTERVAL_MS: u32 = 7_500;
const SHORTEST_INTERVAL_MS: u32 = 50;

/// What the builders of `kube::core::Request` give.
pub type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;
type Connecting = Shared<BoxFuture<'static, Result<Client, String>>>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{message} (HTTP {code})")]
    Status { code: u16, message: String },
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{0}")]
    Other(String),
}

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Status { code: 404, .. })
    }

    fn is_throttling(&self) -> bool {
        matches!(self, Self::Status { code: 429, .. })
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(cause: serde_json::Error) -> Self {
        Self::Other(format!("the answer cannot be read: {cause}"))
    }
}

/// The answer to a request to watch.
pub struct Watching {
    pub body: Body,
    /// Its connection, if pings show that to be alive.
    pub pinged: Option<Arc<Client>>,
}

#[derive(Clone)]
pub struct Api(Arc<Inner>);

struct Inner {
    config: Result<kube::Config, String>,
    client: Mutex<Option<Connecting>>,
    for_watches: Mutex<Connections>,
    /// The latest watch was answered over HTTP/2.
    multiplexes: AtomicBool,
    pauses: Mutex<Pauses>,
    interval_ms: AtomicU32,
    bodies: Semaphore,
}

impl Api {
    pub fn new(mut config: Result<kube::Config, String>) -> Self {
        if let Ok(config) = &mut config {
            // Its retries would turn a broken aggregated API's clear answer into a timeout.
            config.default_retry = false;
        }
        Self(Arc::new(Inner {
            config,
            client: Mutex::default(),
            for_watches: Mutex::default(),
            multiplexes: AtomicBool::default(),
            pauses: Mutex::default(),
            interval_ms: DEFAULT_INTERVAL_MS.into(),
            bodies: Semaphore::new(CONCURRENT_BODIES),
        }))
    }

    pub fn own_namespace(&self) -> &str {
        let config = self.0.config.as_ref();
        config.map_or("default", |config| &config.default_namespace)
    }

    /// The heartbeat interval. Deadlines follow it, so that they fit the hub's grace.
    pub fn interval(&self) -> Duration {
        Duration::from_millis(self.0.interval_ms.load(Ordering::Relaxed).into())
    }

    pub fn set_interval(&self, millis: u32) {
        let millis = millis.max(SHORTEST_INTERVAL_MS);
        self.0.interval_ms.store(millis, Ordering::Relaxed);
    }

    fn patience(&self) -> Duration {
        self.interval().max(Duration::from_secs(5))
    }

    pub async fn cluster_uid(&self) -> Result<String, ApiError> {
        self.cluster_uid_within(self.patience()).await
    }

    /// The UID of `kube-system`. To read it takes the API server, its storage and the agent's
    /// credentials, so it is also the test of whether the cluster can be seen at all.
    pub async fn cluster_uid_within(&self, limit: Duration) -> Result<String, ApiError> {
        let request =
            Request::new("/api/v1/namespaces").get_metadata("kube-system", &GetParams::default());
        let read = async { read_all(self.send(request).await?).await };
        let body = timeout(limit, read).await.unwrap_or(Err(ApiError::Timeout));
        let namespace: Value = serde_json::from_slice(&body.inspect_err(|_| self.start_over())?)?;
        let uid = namespace["metadata"]["uid"].as_str().map(String::from);
        uid.ok_or_else(|| ApiError::Other("the namespace kube-system has no UID".into()))
    }

    pub async fn kubernetes_version(&self) -> Result<String, ApiError> {
        let version: Value = self.get("/version").await?;
        Ok(version["gitVersion"].as_str().unwrap_or_default().into())
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ApiError> {
        let request = http::Request::get(path).body(Vec::new());
        self.json(request.map_err(kube::core::request::Error::BuildRequest))
            .await
    }

    pub async fn json<T: DeserializeOwned>(&self, request: Built) -> Result<T, ApiError> {
        Ok(serde_json::from_slice(&self.bytes(request).await?)?)
    }

    pub async fn bytes(&self, request: Built) -> Result<Vec<u8>, ApiError> {
        let body = self.open(request).await?;
        let _turn = self.0.bodies.acquire().await;
        let read = timeout(self.patience(), read_all(body)).await;
        read.unwrap_or(Err(ApiError::Timeout))
    }

    /// The body of a successful answer, not yet read.
    pub async fn open(&self, request: Built) -> Result<Body, ApiError> {
        let sent = timeout(self.patience(), self.send(request)).await;
        sent.unwrap_or(Err(ApiError::Timeout))
    }

    /// As [`Self::open`], for a caller that has a deadline of its own.
    pub async fn send(&self, request: Built) -> Result<Body, ApiError> {
        let client = self.client().await.map_err(ApiError::Other)?;
        Ok(self.send_by(&client, request).await?.into_body())
    }

    /// Whether the next watch is likely to run on a connection that is pinged.
    pub fn multiplexes(&self) -> bool {
        self.0.multiplexes.load(Ordering::Relaxed)
    }

    /// As [`Self::open`], over HTTP/2 where that can be had.
    pub async fn watch(&self, request: Built) -> Result<Watching, ApiError> {
        let config = self.0.config.as_ref().ok();
        let Some(config) = config.filter(|config| multiplexed::is_possible(config)) else {
            let body = self.open(request).await?;
            return Ok(Watching { body, pinged: None });
        };
        let client = lock(&self.0.for_watches).with_room(config, self.interval());
        let client = client.map_err(|cause| ApiError::Other(cause.to_string()))?;
        let sent = timeout(self.patience(), self.send_by(&client, request)).await;
        let response = sent.unwrap_or(Err(ApiError::Timeout))?;
        let multiplexes = response.version() == Version::HTTP_2;
        self.0.multiplexes.store(multiplexes, Ordering::Relaxed);
        Ok(Watching {
            body: response.into_body(),
            pinged: multiplexes.then_some(client),
        })
    }

    async fn send_by(
        &self,
        client: &Client,
        request: Built,
    ) -> Result<http::Response<Body>, ApiError> {
        let request = request.map_err(|cause| ApiError::Other(cause.to_string()))?;
        let path = request.uri().path();
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        let deadline = Instant::now() + self.patience();
        loop {
            let pause = lock(&self.0.pauses).left(path, Instant::now());
            match pause {
                Some((left, why)) if why.is_throttling() && Instant::now() + left < deadline => {
                    sleep(left).await
                }
                Some((_, why)) => return Err(why),
                None => {}
            }
            let response = client.send(request.clone().map(Body::from)).await;
            let response = response.map_err(|cause| ApiError::Other(root_cause(&cause)))?;
            if response.status().is_success() {
                return Ok(response);
            }
            let (head, body) = response.into_parts();
            let why = refusal(head.status, &read_all(body).await?);
            lock(&self.0.pauses).note(path, &head.headers, &why, Instant::now());
            // That is routine while the API server fills its cache for a new kind.
            if !why.is_throttling() {
                return Err(why);
            }
            backoff.wait().await;
        }
    }

    fn client(&self) -> Connecting {
        let connect = || build_client(self.0.config.clone()).boxed().shared();
        lock(&self.0.client).get_or_insert_with(connect).clone()
    }

    /// Forgets pooled connections, which may be half open, and credentials, which may have expired.
    fn start_over(&self) {
        lock(&self.0.client).take_if(|connecting| connecting.peek().is_some());
        *lock(&self.0.for_watches) = Connections::default();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A credential plugin may block for ever. Here it has a thread of its own, and holds up nothing else.
pub async fn build_client(config: Result<kube::Config, String>) -> Result<Client, String> {
    let config = config?;
    let (sender, receiver) = oneshot::channel();
    let runtime = Handle::current();
    let build = move || {
        let _context = runtime.enter();
        let _ = sender.send(Client::try_from(config).map_err(|cause| cause.to_string()));
    };
    let thread = std::thread::Builder::new().spawn(build);
    thread.map_err(|cause| cause.to_string())?;
    receiver.await.map_err(|cause| cause.to_string())?
}

fn refusal(status: StatusCode, body: &[u8]) -> ApiError {
    let parsed: Value = serde_json::from_slice(body).unwrap_or_default();
    let message = parsed["message"].as_str().or(status.canonical_reason());
    ApiError::Status {
        code: status.as_u16(),
        message: message.unwrap_or_default().into(),
    }
}

/// The next piece of `body`, or nothing at its end.
pub async fn read_some(body: &mut Body) -> Result<Option<Bytes>, ApiError> {
    let frame = poll_fn(|context| Pin::new(&mut *body).poll_frame(context)).await;
    let frame = (frame.transpose()).map_err(|cause| ApiError::Other(root_cause(&cause)))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// Appends to an answer that is being read, unless that makes it too long.
pub fn append(answer: &mut Vec<u8>, piece: &[u8]) -> Result<(), ApiError> {
    if answer.len() + piece.len() > RESPONSE_BYTES {
        let limit = RESPONSE_BYTES >> 20;
        return Err(ApiError::Other(format!("the answer is over {limit} MiB")));
    }
    answer.extend_from_slice(piece);
    Ok(())
}

async fn read_all(mut body: Body) -> Result<Vec<u8>, ApiError> {
    let mut answer = Vec::new();
    while let Some(piece) = read_some(&mut body).await? {
        append(&mut answer, &piece)?;
    }
    Ok(answer)
}
