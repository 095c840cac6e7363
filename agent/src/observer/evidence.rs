//! The watches that supply evidence. Each runs for as long as a probed resource asks for it.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use vitals_common::extract::{Extracted, Fact, Gap, LeaseFacts, Lookup, Needs, Scope, Workload};
use vitals_proto::v1::Outcome;

use super::{
    cache::{Cache, Caches},
    digest::{Digest, Kept},
    leases::Leases,
    scopes,
    tasks::{CacheId, Tasks},
};
use crate::cluster::watch::ObjectKey;

/// A probed object.
pub type Subject = (CacheId, ObjectKey);

#[derive(Default)]
pub struct Evidence {
    pub leases: Leases,
    watches: BTreeMap<Scope, CacheId>,
    asked: BTreeMap<Subject, Asked>,
    /// The other way round.
    askers: BTreeMap<Scope, BTreeSet<Subject>>,
    /// Services with no endpoints, which workloads at zero may excuse.
    asking_for_workloads: BTreeSet<Subject>,
}

/// What a subject looked up when its evidence was last gathered.
#[derive(Default)]
struct Asked {
    scopes: BTreeSet<Scope>,
    workloads: bool,
    lease_in_doubt: bool,
}

/// Answers from the watches, and notes what it is asked.
pub struct Watched<'a, W> {
    evidence: &'a Evidence,
    caches: &'a Caches,
    workloads: W,
    asked: RefCell<Asked>,
}

impl Evidence {
    /// `workloads` gives those of the subject's addon in a namespace.
    pub fn lookup<'a, W>(&'a self, caches: &'a Caches, workloads: W) -> Watched<'a, W>
    where
        W: Fn(&str) -> Vec<&'a Workload>,
    {
        Watched {
            evidence: self,
            caches,
            workloads,
            asked: RefCell::default(),
        }
    }

    /// Learns what `subjects` need now, and starts the watches that are lacking.
    pub fn gather(&mut self, subjects: &[Subject], caches: &mut Caches, tasks: &mut Tasks) {
        let mut needed = BTreeSet::new();
        for subject in subjects {
            let lookup = self.lookup(caches, |_| Vec::new());
            if let Some((extracted, needs)) = needs_of(subject, caches) {
                needs.add_to(&mut extracted.feedback.clone(), &lookup);
            }
            let asked = lookup.asked.into_inner();
            needed.extend(asked.scopes.iter().cloned());
            self.record(subject, asked);
        }
        // Only now is it known how many there are, and so whether they should share a watch.
        for scope in needed {
            if let Some(scope) = scopes::to_watch(scope, &self.askers, &self.watches) {
                let id = caches.add(scopes::target(&scope), Digest::Facts(scope.source), tasks);
                self.watches.insert(scope, id);
            }
        }
    }

    fn record(&mut self, subject: &Subject, asked: Asked) {
        let before = self.asked.remove(subject).unwrap_or_default();
        for scope in before.scopes.difference(&asked.scopes) {
            let askers = self.askers.get_mut(scope);
            if askers.is_some_and(|askers| askers.remove(subject) && askers.is_empty()) {
                self.askers.remove(scope);
            }
        }
        for scope in asked.scopes.difference(&before.scopes) {
            let askers = self.askers.entry(scope.clone()).or_default();
            askers.insert(subject.clone());
        }
        match asked.workloads {
            true => self.asking_for_workloads.insert(subject.clone()),
            false => self.asking_for_workloads.remove(subject),
        };
        if !asked.scopes.is_empty() || asked.lease_in_doubt {
            self.asked.insert(subject.clone(), asked);
        }
    }

    /// The subjects that the watch `id` serves: all, or those that a change of `facts` may concern.
    pub fn concerned(
        &self,
        id: CacheId,
        change: Option<(&ObjectKey, &[&Fact])>,
        caches: &Caches,
    ) -> Vec<Subject> {
        let Some((watched, _)) = self.watches.iter().find(|(_, watch)| **watch == id) else {
            return Vec::new();
        };
        let served = scopes::within(watched, &self.askers)
            .filter(|(scope, _)| change.is_none_or(|(key, _)| key.namespace == scope.namespace));
        let depends = |subject: &&Subject| {
            let on = |fact: &&Fact| match fact {
                Fact::Pod(pod) => {
                    needs_of(subject, caches).is_some_and(|(_, needs)| needs.depends_on(pod))
                }
                _ => true,
            };
            change.is_none_or(|(_, facts)| facts.iter().any(on))
        };
        served
            .flat_map(|(_, askers)| askers)
            .filter(depends)
            .cloned()
            .collect()
    }

    /// The watches that supply evidence for what the watches `probed` hold.
    pub fn watches_for(&self, probed: &BTreeSet<CacheId>) -> Vec<CacheId> {
        let asked = self.asked.iter().filter(|((id, _), _)| probed.contains(id));
        let scopes: BTreeSet<_> = asked.flat_map(|(_, asked)| &asked.scopes).collect();
        let covering = scopes.into_iter().flat_map(scopes::covering);
        (covering.filter_map(|scope| self.watches.get(&scope).copied())).collect()
    }

    pub fn asking_for_workloads(&self) -> impl Iterator<Item = &Subject> {
        self.asking_for_workloads.iter()
    }

    /// Whether `subject` has asked for evidence that is still being read.
    pub fn is_awaited_by(&self, subject: &Subject, caches: &Caches) -> bool {
        self.asked.get(subject).is_some_and(|asked| {
            let is_syncing = |scope| {
                self.serving(scope, caches)
                    .is_some_and(|cache| cache.syncing)
            };
            asked.lease_in_doubt || asked.scopes.iter().any(is_syncing)
        })
    }

    /// Ends the watches that no subject needs any more, or that a wider one has made needless.
    pub fn sweep(&mut self, caches: &mut Caches) {
        let gone = self
            .asked
            .keys()
            .filter(|subject| needs_of(subject, caches).is_none());
        for subject in gone.cloned().collect::<Vec<_>>() {
            self.record(&subject, Asked::default());
        }
        let works = |scope: &Scope| {
            let cache = self.watches.get(scope).and_then(|id| caches.get(*id));
            cache.is_some_and(|cache| matches!(cache.known, Some(Ok(_))))
        };
        let is_needless = |scope: &&Scope| {
            scopes::within(scope, &self.askers).next().is_none()
                || scopes::covering(scope).any(|wider| wider != **scope && works(&wider))
        };
        let needless: Vec<_> = self.watches.keys().filter(is_needless).cloned().collect();
        for id in needless
            .iter()
            .filter_map(|scope| self.watches.remove(scope))
        {
            caches.remove(id);
        }
        self.leases.retain(|id| caches.get(id).is_some());
    }

    /// Of the watches that cover `scope`, the narrowest that has the best answer.
    fn serving<'a>(&self, scope: &Scope, caches: &'a Caches) -> Option<&'a Cache> {
        let covering =
            scopes::covering(scope).filter_map(|scope| caches.get(*self.watches.get(&scope)?));
        covering.min_by_key(|cache| match cache.known {
            Some(Ok(_)) => 0,
            Some(Err(_)) => 1,
            None => 2,
        })
    }
}

fn needs_of<'a>((id, key): &Subject, caches: &'a Caches) -> Option<(&'a Extracted, &'a Needs)> {
    caches.get(*id)?.object(key)?.needs()
}

impl<'a, W: Fn(&str) -> Vec<&'a Workload>> Lookup for Watched<'a, W> {
    fn find(&self, scope: Scope) -> Result<Vec<&Fact>, Gap> {
        let cache = self.evidence.serving(&scope, self.caches);
        let found = match cache.map(|cache| (cache, &cache.known)) {
            None | Some((_, None)) => Err(Gap::Unseen),
            Some((_, Some(Err(fault)))) => Err(match fault.outcome {
                Outcome::Forbidden => Gap::Forbidden(fault.message.clone()),
                Outcome::Unreachable => Gap::Unreachable(fault.message.clone()),
                _ => Gap::Unavailable(fault.message.clone()),
            }),
            Some((cache, Some(Ok(_)))) => {
                let objects = cache.in_namespace(&scope.namespace);
                Ok(objects.filter_map(|(_, kept)| Kept::fact(kept)).collect())
            }
        };
        self.asked.borrow_mut().scopes.insert(scope);
        found
    }

    fn has_expired(&self, lease: &LeaseFacts) -> Option<bool> {
        let expired = self.evidence.leases.has_expired(lease);
        self.asked.borrow_mut().lease_in_doubt |= expired.is_none();
        expired
    }

    fn workloads(&self, namespace: &str) -> Vec<&Workload> {
        self.asked.borrow_mut().workloads = true;
        (self.workloads)(namespace)
    }
}
