//! What discovery has said of each API group that a probe names.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tokio::sync::Notify;
use vitals_proto::v1::{ProbeField, ResourceIdentifier};

use super::tasks::{Event, Run, Task, Tasks};
use crate::cluster::{
    Fault,
    discovery::{self, Resolutions, Served, Word},
};

#[derive(Default)]
pub struct Groups(BTreeMap<String, Group>);

#[derive(Default)]
struct Group {
    words: BTreeSet<Word>,
    resolutions: Resolutions,
    /// The task has not answered yet, so `resolutions` may be out of date.
    asking: bool,
    poke: Arc<Notify>,
    task: Option<Task>,
}

impl Groups {
    /// Follows the groups of `probes`, and no others.
    pub fn follow(&mut self, probes: &[ProbeField], tasks: &mut Tasks) {
        let mut wanted: BTreeMap<String, BTreeSet<Word>> = BTreeMap::new();
        let watched = probes.iter().filter(|probe| probe.check.is_none());
        for identifier in watched.filter_map(|probe| probe.identifier.as_ref()) {
            let words = wanted.entry(identifier.group.to_ascii_lowercase());
            words.or_default().insert(Word::of(identifier));
        }
        self.0.retain(|name, _| wanted.contains_key(name));
        for (name, words) in wanted {
            let group = self.0.entry(name.clone()).or_default();
            if group.words != words {
                group.words = words;
                group.start(name, tasks);
            }
        }
    }

    pub fn resolution(&self, identifier: &ResourceIdentifier) -> Option<&Result<Served, Fault>> {
        let group = self.0.get(&identifier.group.to_ascii_lowercase())?;
        group.resolutions.get(&Word::of(identifier))
    }

    pub fn is_asking(&self, identifier: &ResourceIdentifier) -> bool {
        let group = self.0.get(&identifier.group.to_ascii_lowercase());
        group.is_some_and(|group| group.asking)
    }

    pub fn any_asking(&self) -> bool {
        self.0.values().any(|group| group.asking)
    }

    pub fn depend_on_crds(&self) -> bool {
        self.0.keys().any(|name| discovery::may_define(name))
    }

    pub fn is_current(&self, name: &str, run: Run) -> bool {
        let task = self.0.get(name).and_then(|group| group.task.as_ref());
        task.is_some_and(|task| task.run == run)
    }

    /// Returns whether that is news.
    pub fn resolved(&mut self, name: &str, resolutions: Resolutions) -> bool {
        self.0.get_mut(name).is_some_and(|group| {
            let news = group.asking || group.resolutions != resolutions;
            (group.asking, group.resolutions) = (false, resolutions);
            news
        })
    }

    /// Has discovery asked again.
    pub fn poke(&self, which: impl Fn(&str) -> bool) {
        let groups = self.0.iter().filter(|(name, _)| which(name));
        groups.for_each(|(_, group)| group.poke.notify_one());
    }

    pub fn stop_all(&mut self) {
        for group in self.0.values_mut() {
            group.task = None;
            group.asking = true;
        }
    }

    /// Has discovery asked anew for the groups of `identifiers`.
    pub fn restart<'a>(
        &mut self,
        identifiers: impl Iterator<Item = &'a ResourceIdentifier>,
        tasks: &mut Tasks,
    ) {
        let names = identifiers.map(|identifier| identifier.group.to_ascii_lowercase());
        for name in names.collect::<BTreeSet<_>>() {
            if let Some(group) = self.0.get_mut(&name) {
                group.start(name, tasks);
            }
        }
    }

    pub fn restart_all(&mut self, tasks: &mut Tasks) {
        (self.0.iter_mut()).for_each(|(name, group)| group.start(name.clone(), tasks));
    }
}

impl Group {
    fn start(&mut self, name: String, tasks: &mut Tasks) {
        let (words, poke) = (self.words.clone(), self.poke.clone());
        self.asking = true;
        self.task = Some(tasks.spawn(|api, outlet| async move {
            let tell = |finding| outlet.send(Event::Group(name.clone(), finding));
            discovery::follow(&api, &name, &words, &poke, tell).await
        }));
    }
}
