//! What an agent would learn from its other watches, taken from saved objects.
//!
//! Evidence that the objects lack proves nothing, since whoever saved them may not have asked for it.

use std::collections::{BTreeSet, HashMap};

use crate::{
    Millis,
    extract::{
        CONTROLLER_MANAGER, Extracted, Fact, Gap, LeaseFacts, Lookup, Needs, Scope, Source,
        Workload,
    },
    manifest::Manifest,
    verdict::ResourceId,
    workload::Family,
};

pub(crate) struct Saved<'a> {
    now: Option<Millis>,
    /// By source and namespace. An entry with no facts says that none of its objects is notable.
    facts: HashMap<(Source, String), Vec<Fact>>,
    workloads: HashMap<&'a str, Vec<Workload>>,
    /// The sources of which the other objects take evidence.
    consulted: BTreeSet<Source>,
}

impl<'a> Saved<'a> {
    pub fn of(objects: &'a [Manifest], now: Option<Millis>) -> Self {
        let (mut facts, mut consulted) = (HashMap::<_, Vec<_>>::new(), BTreeSet::new());
        for Manifest { id, document } in objects {
            if let Some(source) = source_of(id) {
                let namespace = if source == Source::Nodes {
                    ""
                } else {
                    &id.namespace
                };
                let of_source = facts.entry((source, namespace.into())).or_default();
                of_source.extend(source.fact(&document.value));
            }
            consulted.extend(match (Family::of(&id.group, &id.kind), source_of(id)) {
                (Family::Counted(_), _) => &[
                    Source::Events,
                    Source::EndpointSlices,
                    Source::Nodes,
                    Source::ControlPlane,
                ][..],
                (Family::Job | Family::Pod, _) => {
                    &[Source::Events, Source::EndpointSlices, Source::Nodes]
                }
                (_, Some(Source::Events | Source::EndpointSlices)) => &[],
                _ => &[Source::Events, Source::EndpointSlices],
            });
        }
        let workloads = HashMap::new();
        Self {
            now,
            facts,
            workloads,
            consulted,
        }
    }

    /// Whether the object is there to tell of others. Nodes alone, say, are judged for themselves.
    pub fn is_evidence(&self, id: &ResourceId) -> bool {
        source_of(id).is_some_and(|source| self.consulted.contains(&source))
    }

    /// Saved objects are all of one addon.
    pub fn note_resource(&mut self, id: &'a ResourceId, extracted: &Extracted) {
        if let Some(Needs::Workload(workload)) = extracted.needs.as_deref() {
            let in_namespace = self.workloads.entry(&id.namespace).or_default();
            in_namespace.push(workload.clone());
        }
    }
}

fn source_of(id: &ResourceId) -> Option<Source> {
    let group = if id.group == "events.k8s.io" {
        ""
    } else {
        &id.group
    };
    let source = Source::ALL.into_iter().find(|source| {
        let (its_group, kind, _) = source.names();
        (its_group, kind) == (group, &id.kind)
    })?;
    (source != Source::ControlPlane || (&*id.namespace, &*id.name) == CONTROLLER_MANAGER)
        .then_some(source)
}

impl Lookup for Saved<'_> {
    fn find(&self, scope: Scope) -> Result<Vec<&Fact>, Gap> {
        let facts = self.facts.get(&(scope.source, scope.namespace));
        let in_scope = facts.ok_or(Gap::Unseen)?.iter().filter(|fact| match fact {
            Fact::Service(service) => service.name == scope.filter,
            Fact::Slice(slice) => slice.service == scope.filter,
            _ => true,
        });
        let found: Vec<_> = in_scope.collect();
        match scope.source {
            Source::Services | Source::EndpointSlices if found.is_empty() => Err(Gap::Unseen),
            _ => Ok(found),
        }
    }

    fn has_expired(&self, lease: &LeaseFacts) -> Option<bool> {
        Some(self.now? > lease.expires_at()?)
    }

    fn workloads(&self, namespace: &str) -> Vec<&Workload> {
        self.workloads
            .get(namespace)
            .into_iter()
            .flatten()
            .collect()
    }
}
