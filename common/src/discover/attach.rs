//! Puts what is no workload in the addon of the workload that it belongs with.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Claim, Survey};
use crate::{
    manifest::component::{self, Backend, Component, Role, Service, Workloads},
    parts,
    verdict::ResourceId,
    workload::Family,
};

/// The little that is kept of an object of a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub(super) component: Component,
    claim: Claim,
}

impl Found {
    /// None for what no addon would probe.
    pub fn read(id: ResourceId, object: &Value) -> Option<Self> {
        let (component, metadata) = (Component::read(id, object)?, &object["metadata"]);
        let namespace = match &component.role {
            Role::Extension(backends) => backends.first().map_or("", |to| &to.service.namespace),
            _ => &component.id.namespace,
        };
        let claim = match component.role {
            Role::Owner(_) => Claim::of_owner(&component.id)?,
            _ => Claim::of(
                namespace,
                &component::labels(&metadata["labels"]),
                &component::labels(&metadata["annotations"]),
            ),
        };
        let is_workload = matches!(component.role, Role::Workload(_));
        // Either would be Missing a moment later.
        let leaves = !metadata["deletionTimestamp"].is_null()
            || (!is_workload && component::is_passing(object));
        (!leaves).then_some(Self { component, claim })
    }
}

/// What to probe of one cluster. With a `namespace`, a cluster-scoped object counts only if it
/// belongs to something there.
pub fn survey(found: &[Found], namespace: Option<&str>) -> Survey {
    let mut surveyor = Surveyor {
        workloads: Workloads::among(found.iter().map(|found| &found.component)),
        releases: BTreeMap::new(),
        survey: Survey::new(),
    };
    for Found { component, claim } in found {
        if let Role::Workload(_) = component.role {
            let of_name = surveyor.releases.entry(claim.name()).or_default();
            of_name.push((&component.id, claim));
            surveyor.survey.insert(component.id.clone(), claim.clone());
        }
    }
    for Found { component, claim } in found {
        let id = &component.id;
        let claim = match &component.role {
            Role::CronJob => surveyor.by_release(claim).or_else(|| Some(claim.clone())),
            Role::Service(service) => surveyor.of_service(&id.namespace, service, claim),
            Role::Workload(_) | Role::Extension(_) | Role::Owner(_) => None,
        };
        (surveyor.survey).extend(claim.map(|claim| (id.clone(), claim)));
    }
    for Found { component, claim } in found {
        if let Role::Extension(backends) = &component.role {
            let claim = surveyor.of_extension(backends, claim, namespace);
            (surveyor.survey).extend(claim.map(|claim| (component.id.clone(), claim)));
        }
    }
    for Found { component, claim } in found {
        surveyor.add_owner(component, claim, namespace);
    }
    surveyor.survey
}

/// Adds a later survey. What has gone stays, and so does an object's addon when its workload goes.
/// A part stays one, since it leaves its owner's list a moment before or after it goes.
pub fn merge(known: &mut Survey, later: Survey) {
    for (id, claim) in later {
        let was_attached = known.get(&id).is_some_and(|old| old.workload().is_some());
        let was_part = known.get(&id).is_some_and(Claim::is_part);
        if claim.is_part() || (!was_part && (claim.workload().is_some() || !was_attached)) {
            known.insert(id, claim);
        }
    }
}

struct Surveyor<'a> {
    workloads: Workloads<'a>,
    /// The workloads, by the name that they claim.
    releases: BTreeMap<&'a str, Vec<(&'a ResourceId, &'a Claim)>>,
    survey: Survey,
}

impl Surveyor<'_> {
    /// Has a Flux or Argo CD object stand for what it lists. One that lists others of its sort
    /// does not, or a whole cluster would be one addon.
    fn add_owner(&mut self, owner: &Component, claim: &Claim, namespace: Option<&str>) {
        let parts = owner.parts();
        let is_found = |id: &&ResourceId| self.survey.contains_key(*id);
        let found: Vec<_> = parts.iter().filter(is_found).collect();
        let is_here = namespace.is_none() || !found.is_empty();
        let is_leaf = !parts.iter().any(|id| parts::is_owner(&id.group, &id.kind));
        if parts.is_empty() || !is_leaf || !is_here {
            return;
        }
        let is_workload = |id: &ResourceId| Family::of(&id.group, &id.kind) != Family::Other;
        // Workloads have one name on every cluster, where their owners often do not.
        let attached = match found.iter().find(|id| is_workload(id)) {
            Some(workload) => claim.attached_to(workload),
            None => claim.clone(),
        };
        for id in found {
            let claim = if is_workload(id) { claim } else { &attached };
            self.survey.insert(id.clone(), claim.as_part());
        }
        self.survey.insert(owner.id.clone(), attached);
    }

    fn by_release(&self, claim: &Claim) -> Option<Claim> {
        let mut of_name = self.releases.get(claim.name())?.iter();
        let (workload, _) = of_name.find(|(_, other)| claim.agrees_with(other))?;
        Some(claim.attached_to(workload))
    }

    fn of_service(&self, namespace: &str, service: &Service, claim: &Claim) -> Option<Claim> {
        let behind = self.workloads.behind(namespace, service);
        let mut behind = behind.iter().map(|(workload, _)| *workload);
        let is_own = |id: &&ResourceId| self.survey.get(*id).is_some_and(|w| claim.agrees_with(w));
        // A monitoring chart's Service of another's pods comes and goes with that chart.
        let selected = (behind.clone().find(is_own))
            .or_else(|| behind.next().filter(|_| !claim.names_a_release()));
        match selected {
            Some(workload) => Some(claim.attached_to(workload)),
            None if service.is_load_balancer => {
                self.by_release(claim).or_else(|| Some(claim.clone()))
            }
            None => None,
        }
    }

    fn of_extension(
        &self,
        backends: &[Backend],
        claim: &Claim,
        namespace: Option<&str>,
    ) -> Option<Claim> {
        let by_service = (backends.iter()).find_map(|to| self.survey.get(&to.service).cloned());
        // One whose Service is gone may be refusing writes, so it stands alone rather than unseen.
        let is_here = |to: &Backend| namespace.is_none_or(|name| name == to.service.namespace);
        let calls_here = backends.iter().any(is_here);
        by_service
            .or_else(|| (self.by_release(claim)).filter(|_| calls_here || backends.is_empty()))
            .or_else(|| calls_here.then(|| claim.clone()))
    }
}
