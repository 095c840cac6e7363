//! Pods and ReplicaSets, watched only while a workload is not settled.

use std::collections::{BTreeMap, BTreeSet};

use vitals_common::{
    extract::{EvidenceQuery, Extracted, add_evidence},
    verdict::Feedback,
};

use super::{
    digest::{Digest, Kept},
    mirror::{Mirror, Mirrors},
    tasks::{MirrorId, Tasks},
};
use crate::cluster::{Target, watch::ObjectKey};

/// Each watch costs a connection. When a node fails and unsettles everything, further workloads
/// share a watch on their whole namespace, and past the second limit on the whole cluster.
const SELECTORS_PER_NAMESPACE: usize = 4;
const SCOPES: usize = 64;

/// A namespace and a label selector. Either is empty for all.
type Scope = (String, String);
pub type Workload = (MirrorId, ObjectKey);

#[derive(Default)]
pub struct Evidence {
    /// By the workloads' own namespace and selector.
    needs: BTreeMap<Scope, Need>,
    sources: BTreeMap<Scope, Source>,
}

struct Need {
    source: Scope,
    workloads: BTreeSet<Workload>,
}

struct Source {
    pods: MirrorId,
    replica_sets: Option<MirrorId>,
}

impl Evidence {
    pub fn need(
        &mut self,
        query: &EvidenceQuery,
        workload: Workload,
        mirrors: &mut Mirrors,
        tasks: &mut Tasks,
    ) {
        let need = self.needs.entry(scope_of(query)).or_insert_with(|| Need {
            source: choose_source(scope_of(query), self.sources.keys()),
            workloads: BTreeSet::new(),
        });
        need.workloads.insert(workload);
        let mut watch = |group: &str, plural: &str, digest| {
            let target = Target {
                group: group.into(),
                version: "v1".into(),
                plural: plural.into(),
                namespace: need.source.0.clone(),
                label_selector: need.source.1.clone(),
                ..Target::default()
            };
            mirrors.add(target, digest, tasks)
        };
        let source = (self.sources.entry(need.source.clone())).or_insert_with(|| Source {
            pods: watch("", "pods", Digest::Pods),
            replica_sets: None,
        });
        if query.replica_sets && source.replica_sets.is_none() {
            source.replica_sets = Some(watch("apps", "replicasets", Digest::ReplicaSets));
        }
    }

    /// The workloads that a change in `mirror` may concern: in one namespace, or in any.
    pub fn concerned(&self, mirror: MirrorId, namespace: Option<&str>) -> Vec<Workload> {
        let Some((source, _)) = self
            .sources
            .iter()
            .find(|(_, s)| s.ids().any(|id| id == mirror))
        else {
            return Vec::new();
        };
        (self.needs.iter())
            .filter(|(scope, need)| {
                need.source == *source && namespace.is_none_or(|n| n == scope.0)
            })
            .flat_map(|(_, need)| need.workloads.iter().cloned())
            .collect()
    }

    /// Whether `extracted` wants evidence that is being listed.
    pub fn is_syncing(&self, extracted: &Extracted, mirrors: &Mirrors) -> bool {
        let mut sources = extracted
            .wants
            .iter()
            .flat_map(|q| self.mirrors(q, mirrors));
        sources.any(|mirror| mirror.syncing)
    }

    /// The values of `extracted`, with the evidence that is known so far.
    pub fn complete(&self, extracted: &Extracted, mirrors: &Mirrors) -> Feedback {
        let mut feedback = extracted.feedback.clone();
        let Some(query) = &extracted.wants else {
            return feedback;
        };
        let (mut pods, mut sets) = (Vec::new(), Vec::new());
        let first = ObjectKey {
            namespace: query.namespace.clone(),
            name: String::new(),
        };
        for mirror in self.mirrors(query, mirrors) {
            let objects = match &mirror.known {
                None => return feedback,
                Some(Ok(objects)) => objects.range(&first..),
                Some(Err(fault)) => {
                    add_evidence(&mut feedback, query, Err(&fault.message));
                    return feedback;
                }
            };
            for (_, kept) in objects.take_while(|(key, _)| key.namespace == query.namespace) {
                match kept {
                    Kept::Pod(pod) => pods.push(&**pod),
                    Kept::ReplicaSet(set) => sets.push(&**set),
                    Kept::Values { .. } => {}
                }
            }
        }
        add_evidence(&mut feedback, query, Ok((&pods, &sets)));
        feedback
    }

    /// Ends the watches that no workload needs any more.
    pub fn sweep(&mut self, mirrors: &mut Mirrors) {
        self.needs.retain(|scope, need| {
            need.workloads.retain(|(id, key)| {
                let kept = mirrors.get(*id).and_then(|mirror| mirror.object(key));
                kept.is_some_and(|kept| queries(kept).any(|query| scope_of(query) == *scope))
            });
            !need.workloads.is_empty()
        });
        let used: BTreeSet<_> = self.needs.values().map(|need| &need.source).collect();
        let unused = self
            .sources
            .extract_if(.., |scope, _| !used.contains(scope));
        unused.for_each(|(_, source)| source.ids().for_each(|id| mirrors.remove(id)));
    }

    fn mirrors<'a>(
        &self,
        query: &EvidenceQuery,
        mirrors: &'a Mirrors,
    ) -> impl Iterator<Item = &'a Mirror> {
        let need = self.needs.get(&scope_of(query));
        let source = need.and_then(|need| self.sources.get(&need.source));
        let ids = source.into_iter().flat_map(Source::ids);
        let wanted = if query.replica_sets { 2 } else { 1 };
        ids.take(wanted).filter_map(|id| mirrors.get(id))
    }
}

impl Source {
    fn ids(&self) -> impl Iterator<Item = MirrorId> {
        [self.pods].into_iter().chain(self.replica_sets)
    }
}

pub fn queries(kept: &Kept) -> impl Iterator<Item = &EvidenceQuery> {
    let views = kept.views().iter().flatten();
    views.filter_map(|extracted| extracted.wants.as_ref())
}

fn scope_of(query: &EvidenceQuery) -> Scope {
    (query.namespace.clone(), query.label_selector.clone())
}

fn choose_source<'a>(
    own: Scope,
    watched: impl ExactSizeIterator<Item = &'a Scope> + Clone,
) -> Scope {
    let namespace = (own.0.clone(), String::new());
    let neighbours = watched.clone().filter(|scope| scope.0 == own.0);
    if neighbours.clone().any(|scope| *scope == namespace) {
        namespace
    } else if watched.len() >= SCOPES {
        Scope::default()
    } else if neighbours.count() >= SELECTORS_PER_NAMESPACE {
        namespace
    } else {
        own
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(namespaces: usize, workloads_in_each: usize) -> BTreeSet<Scope> {
        let mut watched = BTreeSet::new();
        for n in 0..namespaces * workloads_in_each {
            let own = (format!("ns{}", n % namespaces), format!("app={n}"));
            watched.insert(choose_source(own, watched.iter()));
        }
        watched
    }

    #[test]
    fn watches_are_narrow_while_few_and_bounded_when_many() {
        assert!(sources(2, 3).iter().all(|scope| !scope.1.is_empty()));
        assert_eq!(sources(1, 500).len(), SELECTORS_PER_NAMESPACE + 1);
        assert_eq!(sources(500, 2).len(), SCOPES + 1);
    }
}
