//! The objects of another system's kind on the management cluster, kept current.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    sync::{Mutex, MutexGuard, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    discovery::verbs,
    runtime::watcher::{self, Event},
};
use tokio::time::{sleep, timeout};

use super::{Error, REQUEST_TIMEOUT, WATCH_SECONDS};
use crate::{counters::Counters, sync::lock};

const RETRY: Duration = Duration::from_secs(2);

/// Namespace and name.
pub type Key = (String, String);

pub struct Collection<'a, T> {
    client: &'a kube::Client,
    group_and_kind: (&'static str, &'static str),
    namespace: Option<&'a str>,
    state: Mutex<State<T>>,
}

pub struct State<T> {
    /// The version that is watched. It is `None` while `objects` may be out of date.
    pub served: Option<ApiResource>,
    pub objects: BTreeMap<Key, T>,
    /// How often they have been listed, which follows every time that they could not be watched.
    pub lists: u64,
    pub is_failing: bool,
}

impl<'a, T> Collection<'a, T> {
    pub fn new(
        client: &'a kube::Client,
        group_and_kind: (&'static str, &'static str),
        namespace: Option<&'a str>,
    ) -> Self {
        let state = State {
            served: None,
            objects: BTreeMap::new(),
            lists: 0,
            is_failing: false,
        };
        Self {
            client,
            group_and_kind,
            namespace,
            state: Mutex::new(state),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State<T>> {
        lock(&self.state)
    }

    /// For the objects of `namespace`. An empty one is all, or none for a cluster-scoped kind.
    pub fn api(&self, served: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client.clone(), served),
            _ => Api::namespaced_with(self.client.clone(), namespace, served),
        }
    }

    /// The kind's most stable version, unless its CRD is absent or being deleted.
    pub async fn discover(&self) -> Result<ApiResource, Error> {
        let (group, kind) = self.group_and_kind;
        let found =
            match timeout(REQUEST_TIMEOUT, kube::discovery::group(self.client, group)).await? {
                Err(kube::Error::Discovery(_)) => Vec::new(),
                found => found?.resources_by_stability(),
            };
        // Once a CRD is being deleted, its objects go one by one, and no new one can be made.
        let served = (found.into_iter())
            .find(|(served, it)| served.kind == kind && it.supports_operation(verbs::CREATE));
        Ok(served.ok_or(Error::NotServed(kind, group))?.0)
    }

    /// Keeps what `read` gives of each object.
    pub async fn keep_current(
        &self,
        read: impl Fn(DynamicObject) -> Option<T>,
        counters: &Counters,
    ) -> Infallible {
        loop {
            // It begins with discovery, since the version that it watched may be served no more.
            if let Err(error) = self.watch(&read).await {
                counters.management_failures.fetch_add(1, Relaxed);
                let mut state = self.state();
                if !state.is_failing {
                    let (group, kind) = self.group_and_kind;
                    tracing::warn!(group, kind, %error, "cannot watch the management cluster; trying on");
                }
                (state.served, state.is_failing) = (None, true);
            }
            sleep(RETRY).await;
        }
    }

    async fn watch(&self, read: impl Fn(DynamicObject) -> Option<T>) -> Result<(), Error> {
        let served = self.discover().await?;
        let api = self.api(&served, self.namespace.unwrap_or_default());
        let config = watcher::Config::default().timeout(WATCH_SECONDS);
        let (mut events, mut listing) = (watcher::watcher(api, config).boxed(), BTreeMap::new());
        while let Some(event) = events.try_next().await.map_err(Box::new)? {
            let mut state = self.state();
            match event {
                Event::Init => listing.clear(),
                Event::InitApply(object) => put(&mut listing, key(&object), read(object)),
                Event::InitDone => {
                    *state = State {
                        served: Some(served.clone()),
                        lists: state.lists + 1,
                        objects: std::mem::take(&mut listing),
                        is_failing: false,
                    };
                }
                Event::Apply(object) => put(&mut state.objects, key(&object), read(object)),
                Event::Delete(object) => put(&mut state.objects, key(&object), None),
            }
        }
        Ok(())
    }
}

fn key(object: &DynamicObject) -> Key {
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    (
        text(&object.metadata.namespace),
        text(&object.metadata.name),
    )
}

fn put<T>(objects: &mut BTreeMap<Key, T>, key: Key, object: Option<T>) {
    match object {
        Some(object) => objects.insert(key, object),
        None => objects.remove(&key),
    };
}
