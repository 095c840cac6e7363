//! What is known of each watched collection.

use std::{collections::BTreeMap, ops::Index, sync::Arc};

use super::{
    digest::{Digest, Kept},
    tasks::{Event, MirrorId, Outlet, Run, Task, Tasks},
};
use crate::cluster::{
    Fault, Target, exceeds_limits,
    watch::{self, Follower, ObjectKey, Update},
};

pub type Objects = BTreeMap<ObjectKey, Kept>;

pub struct Mirror {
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
pub struct Mirrors {
    all: BTreeMap<MirrorId, Mirror>,
    last_id: MirrorId,
}

impl Mirrors {
    pub fn add(&mut self, target: Target, digest: Digest, tasks: &mut Tasks) -> MirrorId {
        self.last_id += 1;
        let mut mirror = Mirror {
            target,
            known: None,
            syncing: true,
            digest: Arc::new(digest),
            task: None,
        };
        mirror.start(self.last_id, tasks);
        self.all.insert(self.last_id, mirror);
        self.last_id
    }

    pub fn get(&self, id: MirrorId) -> Option<&Mirror> {
        self.all.get(&id)
    }

    /// Ids rise, so any watch that is added later has a higher one.
    pub fn newest(&self) -> MirrorId {
        self.last_id
    }

    pub fn remove(&mut self, id: MirrorId) {
        self.all.remove(&id);
    }

    pub fn any_syncing(&self) -> bool {
        self.all.values().any(|mirror| mirror.syncing)
    }

    pub fn stop_all(&mut self) {
        for mirror in self.all.values_mut() {
            mirror.task = None;
            mirror.syncing = true;
        }
    }

    pub fn restart_all(&mut self, tasks: &mut Tasks) {
        (self.all.iter_mut()).for_each(|(id, mirror)| mirror.start(*id, tasks));
    }

    /// Whether what it knows is from a watch that runs.
    pub fn is_current(&self, id: MirrorId) -> bool {
        self.get(id).is_some_and(|mirror| !mirror.syncing)
    }

    pub fn restart(&mut self, id: MirrorId, tasks: &mut Tasks) {
        if let Some(mirror) = self.all.get_mut(&id) {
            mirror.start(id, tasks);
        }
    }

    /// A list enforces the limits, so one that has grown past them is listed again.
    pub fn restart_overgrown(&mut self, tasks: &mut Tasks) {
        for (id, mirror) in &mut self.all {
            let bytes = mirror.objects().map(|(_, kept)| kept.bytes()).sum();
            if !mirror.syncing && exceeds_limits(mirror.objects().count(), bytes) {
                mirror.start(*id, tasks);
            }
        }
    }

    pub fn apply(&mut self, id: MirrorId, run: Run, update: Update<Kept>) -> Effect {
        let is_current = |m: &&mut Mirror| m.task.as_ref().is_some_and(|task| task.run == run);
        let mirror = self.all.get_mut(&id).filter(is_current);
        mirror.map_or(Effect::None, |mirror| mirror.apply(update))
    }
}

impl Index<MirrorId> for Mirrors {
    type Output = Mirror;

    fn index(&self, id: MirrorId) -> &Mirror {
        &self.all[&id]
    }
}

impl Mirror {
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

    fn start(&mut self, id: MirrorId, tasks: &mut Tasks) {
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
    id: MirrorId,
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
        self.outlet.send(Event::Mirror(self.id, update)).await;
    }
}
