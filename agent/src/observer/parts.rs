//! Adds a probe for each part that a Flux or Argo CD object lists, and follows the lists.

use std::{
    collections::{BTreeSet, HashMap, HashSet, VecDeque},
    mem,
};

use vitals_common::{
    limits::PARTS_PER_CLUSTER,
    manifest::component::{Component, Workloads},
    parts,
    plan::asks_for_parts,
    verdict::ResourceId,
};
use vitals_proto::v1::{Outcome, Part, ProbeField, ResourceIdentifier};

use super::{Observer, plan::Binding};
use crate::cluster::Fault;

#[derive(Default)]
pub struct Parts {
    /// Their probes follow those of the hub, in this order.
    all: Vec<Part>,
    /// What each probe of owners found listed when it could last read them.
    lists: HashMap<ResourceIdentifier, Vec<ResourceId>>,
    /// What stands for the outcome of some probes.
    overrides: HashMap<usize, Fault>,
    /// The parts that have served at some time since they were listed, with their addon.
    serving: BTreeSet<(u32, ResourceId)>,
    /// An owner or a part has changed in a way that may alter the above.
    pub stale: bool,
    /// `all` has changed since the hub was told.
    renumbered: bool,
}

impl Parts {
    /// Appends the parts' probes to those of the hub, breadth first, as a part may list parts too.
    pub fn extend(&mut self, probes: &mut Vec<ProbeField>) {
        let mut all = Vec::new();
        let mut seen = HashSet::new();
        self.overrides.clear();
        for root in 0..probes.len() {
            let addon = probes[root].addon;
            let mut owners = VecDeque::from_iter(owner_identifier(&probes[root]).cloned());
            while let Some(owner) = owners.pop_front() {
                for id in self.lists.get(&owner).into_iter().flatten() {
                    if !seen.insert((addon, id)) {
                        continue;
                    }
                    if all.len() == PARTS_PER_CLUSTER {
                        let why = format!("an agent follows at most {PARTS_PER_CLUSTER} parts");
                        (self.overrides).insert(root, Fault::new(Outcome::OverLimit, why));
                        break;
                    }
                    let probe = ProbeField {
                        addon,
                        ..parts::field(id, 0).to_wire()
                    };
                    owners.extend(owner_identifier(&probe).cloned());
                    probes.push(probe);
                    all.push(parts::to_wire(root, id));
                }
            }
        }
        self.renumbered |= all != self.all;
        self.all = all;
    }

    pub fn overriding(&self, probe: usize) -> Option<&Fault> {
        self.overrides.get(&probe)
    }
}

fn owner_identifier(probe: &ProbeField) -> Option<&ResourceIdentifier> {
    let identifier = probe.identifier.as_ref()?;
    (asks_for_parts(&probe.feedback_rules) && parts::names_an_owner(identifier))
        .then_some(identifier)
}

impl Observer {
    pub fn parts(&self) -> &[Part] {
        &self.parts.all
    }

    /// Whether the parts have changed since the last call, so that only a snapshot can tell of them.
    pub fn take_renumbered(&mut self) -> bool {
        mem::take(&mut self.parts.renumbered)
    }

    /// Brings the parts' probes in line with what the owners list now.
    pub(super) fn follow_parts(&mut self) {
        while mem::take(&mut self.parts.stale) {
            if self.read_lists() {
                self.set.probes.truncate(self.first_part());
                self.watch_probes();
            } else {
                self.pass_over_idle_parts();
            }
        }
    }

    fn first_part(&self) -> usize {
        self.set.probes.len() - self.parts.all.len()
    }

    /// Returns whether any list has changed. One that cannot be read just now stands.
    fn read_lists(&mut self) -> bool {
        let mut lists = HashMap::new();
        for (at, probe) in self.set.probes.iter().enumerate() {
            let Some(owner) = owner_identifier(probe) else {
                continue;
            };
            let list = match self.components(at) {
                Some(owners) => owners.flat_map(Component::parts).cloned().collect(),
                None => self.parts.lists.get(owner).cloned().unwrap_or_default(),
            };
            if !list.is_empty() {
                lists.insert(owner.clone(), list);
            }
        }
        let is_news = lists != self.parts.lists;
        self.parts.lists = lists;
        is_news
    }

    /// Leaves out the Services, CRDs and APIServices that `derive` would not choose.
    fn pass_over_idle_parts(&mut self) {
        let mut by_addon: HashMap<u32, Vec<usize>> = HashMap::new();
        for at in self.first_part()..self.set.probes.len() {
            let of_addon = by_addon.entry(self.set.probes[at].addon).or_default();
            of_addon.push(at);
        }
        let (mut serving, mut idle) = (BTreeSet::new(), HashSet::new());
        for (addon, probes) in by_addon {
            let found = probes.iter().filter_map(|at| self.components(*at));
            let workloads = Workloads::among(found.flatten());
            for &at in &probes {
                let part = &self.parts.all[at - self.first_part()];
                if !parts::is_probed_only_if_serving(&part.group, &part.kind) {
                    continue;
                }
                let key = (addon, parts::from_wire(part));
                let serves = (self.components(at).into_iter().flatten())
                    .any(|component| component.serves(&workloads));
                // A Service that stops selecting its workload is an outage, and must stay in sight.
                if serves || self.parts.serving.contains(&key) {
                    serving.insert(key);
                } else if self.keys(at).next().is_some() {
                    idle.insert(at);
                }
            }
        }
        self.parts.serving = serving;
        for at in self.first_part()..self.set.probes.len() {
            let overrides = &mut self.parts.overrides;
            let was_idle = match idle.contains(&at) {
                true => overrides.insert(at, Fault::new(Outcome::PassedOver, "")),
                false => overrides.remove(&at),
            };
            if was_idle.is_some() != idle.contains(&at) {
                self.changed_probes.insert(at);
            }
        }
    }

    /// What the probe's objects are made of, or `None` while they cannot be read.
    fn components(&self, probe: usize) -> Option<impl Iterator<Item = &Component>> {
        let is_known = match &self.plan.bindings[probe] {
            Binding::Watched { watch, .. } => {
                matches!(self.caches[self.watches[*watch]].known, Some(Ok(_)))
            }
            Binding::Failed { fault, .. } => fault.outcome == Outcome::NotServed,
            Binding::Unresolved | Binding::Check => false,
        };
        let extracted = self.extracted(probe).map(|(_, extracted)| extracted);
        is_known.then(|| extracted.filter_map(|extracted| extracted.component.as_deref()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(group: &str, kind: &str, name: &str) -> ResourceId {
        ResourceId {
            group: group.into(),
            kind: kind.into(),
            namespace: "a".into(),
            name: name.into(),
        }
    }

    fn app(name: &str) -> ResourceId {
        id("argoproj.io", "Application", name)
    }

    fn extended(lists: Vec<(ResourceId, Vec<ResourceId>)>) -> (Parts, Vec<ProbeField>) {
        let mut probes = vec![parts::field(&lists[0].0, 0).to_wire()];
        let lists = lists.into_iter();
        let mut parts = Parts {
            lists: (lists.map(|(owner, list)| (parts::field(&owner, 0).identifier, list)))
                .collect(),
            ..Parts::default()
        };
        parts.extend(&mut probes);
        (parts, probes)
    }

    #[test]
    fn owners_that_list_each_other_are_followed_once() {
        let web = id("apps", "Deployment", "web");
        let (parts, probes) = extended(vec![
            (app("root"), vec![app("leaf"), app("root")]),
            (app("leaf"), vec![web, app("root")]),
        ]);
        let names: Vec<_> = parts.all.iter().map(|part| &part.name).collect();
        assert_eq!(names, ["leaf", "root", "web"]);
        assert_eq!(probes.len(), 4);
        assert!(parts.renumbered && parts.overriding(0).is_none());
    }

    #[test]
    fn an_owner_with_too_many_parts_is_not_seen_whole() {
        let many = (0..=PARTS_PER_CLUSTER).map(|n| id("apps", "Deployment", &n.to_string()));
        let (parts, _) = extended(vec![(app("root"), many.collect())]);
        assert_eq!(parts.all.len(), PARTS_PER_CLUSTER);
        assert_eq!(parts.overriding(0).unwrap().outcome, Outcome::OverLimit);
    }
}
