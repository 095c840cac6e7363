//! What is known of each watched collection.

use std::{collections::BTreeMap, ops::Index, sync::Arc};

use super::{
    digest::{Digest, Kept},
    tasks::{CacheId, Event, Outlet, Run, Task, Tasks},
};
use crate::cluster::{
    Fault, Target, exceeds_limits,
    watch::{self, Follower, ObjectKey, Update},
};

pub type Objects = BTreeMap<ObjectKey, Kept>;

pub struct Cache {
    pub target: Target,
    /// What the latest list and the changes since gave. It is `None` until the first list.
    pub known: Option<Result<Objects, Fault>>,
    /// A list is under way, so `known` may be out of date.
    pub syncing: bool,
    digest: Arc<Digest>,
    task: Option<Task>,
}

/// What an update did.
pub enum Effect {
    None,
    Replaced,
    /// With what was kept of it before.
    Changed(ObjectKey, Option<Kept>),
    Vanished,
    ApiLost(String),
}

#[derive(Default)]
pub struct Caches {
    all: BTreeMap<CacheId, Cache>,
    last_id: CacheId,
}

impl Caches {
    pub fn add(&mut self, target: Target, digest: Digest, tasks: &mut Tasks) -> CacheId {
        self.last_id += 1;
        let mut cache = Cache {
            target,
            known: None,
            syncing: true,
            digest: Arc::new(digest),
            task: None,
        };
        cache.start(self.last_id, tasks);
        self.all.insert(self.last_id, cache);
        self.last_id
    }

    pub fn get(&self, id: CacheId) -> Option<&Cache> {
        self.all.get(&id)
    }

    /// Ids rise, so any watch that is added later has a higher one.
    pub fn newest(&self) -> CacheId {
        self.last_id
    }

    pub fn remove(&mut self, id: CacheId) {
        self.all.remove(&id);
    }

    pub fn any_syncing(&self) -> bool {
        self.all.values().any(|cache| cache.syncing)
    }

    pub fn stop_all(&mut self) {
        for cache in self.all.values_mut() {
            cache.task = None;
            cache.syncing = true;
        }
    }

    pub fn restart_all(&mut self, tasks: &mut Tasks) {
        (self.all.iter_mut()).for_each(|(id, cache)| cache.start(*id, tasks));
    }

    /// Whether what it knows is from a watch that runs.
    pub fn is_current(&self, id: CacheId) -> bool {
        self.get(id).is_some_and(|cache| !cache.syncing)
    }

    pub fn restart(&mut self, id: CacheId, tasks: &mut Tasks) {
        if let Some(cache) = self.all.get_mut(&id) {
            cache.start(id, tasks);
        }
    }

    /// A list enforces the limits, so one that has grown past them is listed again.
    pub fn restart_overgrown(&mut self, tasks: &mut Tasks) {
        for (id, cache) in &mut self.all {
            let bytes = cache.objects().map(|(_, kept)| kept.bytes()).sum();
            if !cache.syncing && exceeds_limits(cache.objects().count(), bytes) {
                cache.start(*id, tasks);
            }
        }
    }

    pub fn apply(&mut self, id: CacheId, run: Run, update: Update<Kept>) -> Effect {
        let is_current = |m: &&mut Cache| m.task.as_ref().is_some_and(|task| task.run == run);
        let cache = self.all.get_mut(&id).filter(is_current);
        cache.map_or(Effect::None, |cache| cache.apply(update))
    }
}

impl Index<CacheId> for Caches {
    type Output = Cache;

    fn index(&self, id: CacheId) -> &Cache {
        &self.all[&id]
    }
}

impl Cache {
    pub fn objects(&self) -> impl Iterator<Item = (&ObjectKey, &Kept)> {
        self.known.iter().flatten().flatten()
    }

    pub fn in_namespace<'a>(
        &'a self,
        namespace: &str,
    ) -> impl Iterator<Item = (&'a ObjectKey, &'a Kept)> + use<'a> {
        let first = ObjectKey {
            namespace: namespace.into(),
            name: String::new(),
        };
        let from_first = self
            .known
            .iter()
            .flatten()
            .map(|objects| objects.range(&first..))
            .next();
        (from_first.into_iter().flatten())
            .take_while(move |(key, _)| key.namespace == first.namespace)
    }

    pub fn object(&self, key: &ObjectKey) -> Option<&Kept> {
        self.known.as_ref()?.as_ref().ok()?.get(key)
    }

    fn start(&mut self, id: CacheId, tasks: &mut Tasks) {
        let (target, digest) = (self.target.clone(), self.digest.clone());
        self.syncing = true;
        self.task = Some(tasks.spawn(|api, outlet| async move {
            let feed = Feed { id, digest, outlet };
            // The namespace of a webhook's Service is a spoke's text, and goes into a path.
            if let Err(fault) = target.check() {
                feed.update(Update::Failed(fault)).await;
                return std::future::pending().await;
            }
            watch::follow(&api, &target, &feed).await
        }));
    }

    fn apply(&mut self, update: Update<Kept>) -> Effect {
        match update {
            Update::Listed(objects) => self.replace(Ok(objects)),
            Update::Failed(fault) => {
                if !matches!(&self.known, Some(Err(before)) if *before == fault) {
                    tracing::warn!("{}", fault.message);
                }
                self.replace(Err(fault))
            }
            Update::Changed(key, kept) => {
                let before = match (&mut self.known, kept) {
                    (Some(Ok(objects)), Some(kept)) => objects.insert(key.clone(), kept),
                    (Some(Ok(objects)), None) => objects.remove(&key),
                    _ => None,
                };
                Effect::Changed(key, before)
            }
            Update::Relisting => {
                self.syncing = true;
                Effect::None
            }
            Update::Vanished => Effect::Vanished,
            Update::ApiLost(cause) => Effect::ApiLost(cause),
        }
    }

    fn replace(&mut self, known: Result<Objects, Fault>) -> Effect {
        self.known = Some(known);
        self.syncing = false;
        Effect::Replaced
    }
}

struct Feed {
    id: CacheId,
    digest: Arc<Digest>,
    outlet: Outlet,
}

impl Follower for Feed {
    type Kept = Kept;

    fn digest(&self, key: &ObjectKey, json: &str) -> Option<Kept> {
        self.digest.of(key, json)
    }

    fn bytes(kept: &Kept) -> usize {
        kept.bytes()
    }

    async fn update(&self, update: Update<Kept>) {
        self.outlet.send(Event::Cache(self.id, update)).await;
    }
}
