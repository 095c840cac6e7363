//! Lists a collection and follows its changes, for ever.
//!
//! Silence is never taken for calm. Over HTTP/2, pings find a connection that is half open. Over
//! HTTP/1 the API server is asked to end each watch after two heartbeat intervals, and one that
//! outlives that is half open. Either way a new list replaces it.

use std::{collections::BTreeMap, convert::Infallible, ops::Range, time::Duration};

use kube::core::params::{ListParams, WatchParams};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout_at};
use vitals_proto::v1::Outcome;

use super::{
    Api, ApiError, Fault, Target,
    api::{Watching, append, read_some},
    exceeds_limits,
};
use crate::backoff::Backoff;

/// Pages are sized to about this, whatever the size of the objects.
const PAGE_BYTES: usize = 128 << 10;
const FIRST_PAGE_ITEMS: usize = 16;
const MOST_PAGE_ITEMS: usize = 500;
/// A watch's buffer is cut back to this after a large event.
const IDLE_BUFFER_BYTES: usize = 1 << 10;
/// For a watch whose connection is pinged. `kube` allows under 295, and a spread keeps watches apart.
const LONG_WATCH_SECONDS: Range<u64> = 240..290;
/// So many 404s in a row give discovery the time to say what became of the kind.
const EXCUSED_NOT_FOUND: u32 = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct ObjectKey {
    pub namespace: String,
    pub name: String,
}

pub enum Update<T> {
    /// All that exists, and a watch is open.
    Listed(BTreeMap<ObjectKey, T>),
    /// With nothing, it is gone or of no interest.
    Changed(ObjectKey, Option<T>),
    /// The watch broke, and a new list is under way.
    Relisting,
    /// The collection answers 404.
    Vanished,
    Failed(Fault),
    /// It is the whole API server that fails.
    ApiLost(String),
}

/// Turns objects into the little that is kept of them, and takes the updates.
pub trait Follower: Sync {
    type Kept: Send;

    fn digest(&self, key: &ObjectKey, json: &str) -> Option<Self::Kept>;
    /// Counts towards the limit on a cluster's feedback.
    fn bytes(kept: &Self::Kept) -> usize;
    fn update(&self, update: Update<Self::Kept>) -> impl Future<Output = ()> + Send;
}

enum Failure {
    Request(&'static str, ApiError),
    OverLimit,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Metadata,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Head {
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    resource_version: String,
    r#continue: String,
}

struct Watch<'a, F> {
    api: &'a Api,
    target: &'a Target,
    follower: &'a F,
    resource_version: String,
}

/// One request to watch.
struct Stream {
    answer: Watching,
    /// The heartbeat interval that it was opened with.
    interval: Duration,
    opened: Instant,
    deadline: Instant,
}

pub async fn follow<F: Follower>(api: &Api, target: &Target, follower: &F) -> Infallible {
    let mut watch = Watch {
        api,
        target,
        follower,
        resource_version: String::new(),
    };
    let mut backoff = Backoff::for_api_server();
    let mut not_found = 0;
    loop {
        let update = match watch.sync().await {
            Ok(stream) => {
                not_found = 0;
                let began = stream.opened;
                let Err(cause) = watch.keep_up(stream).await;
                tracing::debug!("listing {} again: {cause}", target.describe());
                if began.elapsed() > api.interval() {
                    backoff.reset();
                }
                Update::Relisting
            }
            Err(Failure::OverLimit) => {
                follower.update(Update::Failed(Fault::over_limit())).await;
                sleep(api.interval() * 8).await;
                continue;
            }
            Err(Failure::Request(_, error))
                if error.is_not_found() && not_found < EXCUSED_NOT_FOUND =>
            {
                not_found += 1;
                follower.update(Update::Vanished).await;
                sleep(Duration::from_millis(500)).await;
                continue;
            }
            Err(Failure::Request(verb, error)) => {
                let fault = Fault::of(&format!("{verb} {}", target.describe()), &error);
                match api.cluster_uid().await {
                    // An older role refuses these for good, and each refusal is a line in an audit log.
                    Ok(_) if target.is_evidence && fault.outcome == Outcome::Forbidden => {
                        follower.update(Update::Failed(fault)).await;
                        sleep(api.interval() * 4).await;
                        continue;
                    }
                    Ok(_) => Update::Failed(fault),
                    Err(lost) => Update::ApiLost(lost.to_string()),
                }
            }
        };
        follower.update(update).await;
        sleep(backoff.delay().min(api.interval())).await;
    }
}

impl<F: Follower> Watch<'_, F> {
    /// The list counts only once the watch is open: a role may allow the one and not the other.
    async fn sync(&mut self) -> Result<Stream, Failure> {
        let objects = self.list().await?;
        let stream = self.open().await;
        let stream = stream.map_err(|error| Failure::Request("watch", error))?;
        self.follower.update(Update::Listed(objects)).await;
        Ok(stream)
    }

    /// With no resourceVersion, the list is a consistent read.
    async fn list(&mut self) -> Result<BTreeMap<ObjectKey, F::Kept>, Failure> {
        let failed = |error| Failure::Request("list", error);
        let (mut objects, mut bytes) = (BTreeMap::new(), 0);
        let mut params = ListParams {
            label_selector: self.target.labels(),
            field_selector: self.target.fields(),
            limit: Some(FIRST_PAGE_ITEMS as u32),
            ..ListParams::default()
        };
        loop {
            let request = match self.target.changes_only {
                true => self
                    .target
                    .request()
                    .list_metadata(&params.clone().limit(1)),
                false => self.target.request().list(&params),
            };
            let body = self.api.bytes(request).await.map_err(failed)?;
            let page: Page = serde_json::from_slice(&body).map_err(|e| failed(e.into()))?;
            let items = page.items.unwrap_or_default();
            for item in &items {
                let (key, _) = identify(item).map_err(failed)?;
                if let Some(kept) = self.follower.digest(&key, item.get()) {
                    bytes += F::bytes(&kept);
                    objects.insert(key, kept);
                }
            }
            if exceeds_limits(objects.len(), bytes) {
                return Err(Failure::OverLimit);
            }
            self.resource_version = page.metadata.resource_version;
            if page.metadata.r#continue.is_empty() || self.target.changes_only {
                return Ok(objects);
            }
            params.limit = Some(next_page_items(items.len(), body.len()));
            params.continue_token = Some(page.metadata.r#continue);
        }
    }

    async fn open(&self) -> Result<Stream, ApiError> {
        let interval = self.api.interval();
        let short = short_watch(interval).as_secs();
        let seconds = match self.api.multiplexes() {
            true => fastrand::u64(LONG_WATCH_SECONDS),
            false => short,
        };
        let params = WatchParams {
            label_selector: self.target.labels(),
            field_selector: self.target.fields(),
            timeout: Some(seconds as u32),
            bookmarks: true,
            ..WatchParams::default()
        };
        let (request, version) = (self.target.request(), &self.resource_version);
        let request = match self.target.changes_only {
            true => request.watch_metadata(&params, version),
            false => request.watch(&params, version),
        };
        let answer = self.api.watch(request).await?;
        let opened = Instant::now();
        let seconds = answer.pinged.as_ref().map_or(short, |_| seconds);
        Ok(Stream {
            answer,
            interval,
            opened,
            deadline: opened + Duration::from_secs(seconds) + slack(interval),
        })
    }

    async fn keep_up(&mut self, mut stream: Stream) -> Result<Infallible, ApiError> {
        loop {
            self.read_to_end(&mut stream).await?;
            if stream.opened.elapsed() < Duration::from_secs(1) {
                return Err(ApiError::Other("the watch ended at once".into()));
            }
            stream = self.open().await?;
        }
    }

    async fn read_to_end(&mut self, stream: &mut Stream) -> Result<(), ApiError> {
        let (mut line, mut awake_at) = (Vec::new(), Instant::now());
        let longest_sleep = short_watch(stream.interval) + slack(stream.interval);
        // Its pings would be too rare for a grace that has become shorter.
        while stream.interval <= self.api.interval() {
            let wake_at = stream.deadline.min(Instant::now() + stream.interval);
            let piece = timeout_at(wake_at, read_some(&mut stream.answer.body)).await;
            // What waited in the socket while this process was frozen is not the present.
            if Instant::now() >= stream.deadline.min(awake_at + longest_sleep) {
                return Err(ApiError::Timeout);
            }
            awake_at = Instant::now();
            let Ok(piece) = piece else { continue };
            let Some(piece) = piece? else { break };
            for part in piece.split_inclusive(|byte| *byte == b'\n') {
                append(&mut line, part)?;
                if part.ends_with(b"\n") {
                    self.take_event(&line).await?;
                    line.clear();
                    line.shrink_to(IDLE_BUFFER_BYTES);
                }
            }
        }
        Ok(())
    }

    async fn take_event(&mut self, line: &[u8]) -> Result<(), ApiError> {
        let Event { r#type, object } = serde_json::from_slice(line)?;
        let (key, version) = identify(object)?;
        match r#type {
            "BOOKMARK" => {}
            "DELETED" => self.follower.update(Update::Changed(key, None)).await,
            "ADDED" | "MODIFIED" => {
                let kept = self.follower.digest(&key, object.get());
                self.follower.update(Update::Changed(key, kept)).await;
            }
            // Most often 410: the resourceVersion is too old.
            _ => return Err(ApiError::Other(object.get().into())),
        }
        self.resource_version = version;
        Ok(())
    }
}

fn short_watch(interval: Duration) -> Duration {
    Duration::from_secs((interval * 2).as_secs().clamp(3, LONG_WATCH_SECONDS.end))
}

fn slack(interval: Duration) -> Duration {
    (interval / 2).max(Duration::from_secs(1))
}

fn identify(object: &RawValue) -> Result<(ObjectKey, String), ApiError> {
    let Head { metadata } = serde_json::from_str(object.get())?;
    let key = ObjectKey {
        namespace: metadata.namespace,
        name: metadata.name,
    };
    Ok((key, metadata.resource_version))
}

fn next_page_items(items: usize, bytes: usize) -> u32 {
    let fitting = PAGE_BYTES * items.max(1) / bytes.max(1);
    fitting.clamp(1, MOST_PAGE_ITEMS) as u32
}
