//! Finds the addons of a fleet from the metadata of its workloads.

mod claim;
mod names;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use self::{claim::Claim, names::cluster_names};
use crate::{
    definition::{AddonSpec, CLUSTER_LABEL, Definition, Metadata, Probe, Spec},
    limits,
    selector::{Operator, Requirement, Selector},
    verdict::ResourceId,
};

/// The workloads of one cluster, each with what it says that it belongs to.
pub type Survey = BTreeMap<ResourceId, Claim>;

type Names<'a> = BTreeSet<&'a str>;

/// One Addon for each release, with a probe for each of its workloads, by name so that a deleted
/// one is missed. Each applies where it was found, and on the clusters that have no survey:
/// nothing says that it is absent there.
pub fn addons(fleet: &BTreeMap<String, Option<Survey>>) -> Vec<Definition> {
    let everywhere: Names = fleet.keys().map(String::as_str).collect();
    let mut unseen = Names::new();
    let mut found: BTreeMap<&ResourceId, Names> = BTreeMap::new();
    for (cluster, survey) in fleet {
        match survey {
            None => drop(unseen.insert(cluster)),
            Some(survey) => survey.keys().for_each(|id| {
                found.entry(id).or_default().insert(cluster);
            }),
        }
    }

    let surveys: Vec<_> = fleet.values().flatten().collect();
    let mut workloads: BTreeMap<String, Vec<(&ResourceId, Names)>> = BTreeMap::new();
    for (id, addon) in claim::settle(&surveys) {
        let clusters = &found[id] | &unseen;
        workloads.entry(addon).or_default().push((id, clusters));
    }

    let mut taken = workloads.keys().cloned().collect();
    let mut addons = Vec::new();
    for (name, workloads) in workloads {
        let clusters: Names = workloads.iter().flat_map(|(_, on)| on).copied().collect();
        let probes = workloads
            .iter()
            .map(|(id, on)| probe(id, only(on, &clusters)));
        for (index, probes) in within_limits(probes).into_iter().enumerate() {
            let name = match index {
                0 => name.clone(),
                _ => names::unused(&name, &mut taken),
            };
            addons.push(Definition {
                metadata: Metadata {
                    name,
                    ..Metadata::default()
                },
                spec: Spec::Addon(AddonSpec {
                    clusters: only(&clusters, &everywhere),
                    probes,
                    ..AddonSpec::default()
                }),
            });
        }
    }
    addons
}

fn probe(id: &ResourceId, clusters: Option<Selector>) -> Probe {
    Probe {
        group: Some(id.group.clone()),
        resource: Some(format!("{}s", id.kind.to_lowercase())),
        namespace: Some(id.namespace.clone()),
        name: Some(id.name.clone()),
        clusters,
        ..Probe::default()
    }
}

/// A selector of `some`, unless they are `all`.
fn only(some: &Names, all: &Names) -> Option<Selector> {
    (some != all).then(|| Selector {
        match_expressions: vec![Requirement {
            key: CLUSTER_LABEL.to_owned(),
            operator: Operator::In,
            values: some.iter().map(|&name| name.to_owned()).collect(),
        }],
        ..Selector::default()
    })
}

/// Splits what is too much for one Addon.
fn within_limits(probes: impl Iterator<Item = Probe>) -> Vec<Vec<Probe>> {
    let mut parts: Vec<Vec<Probe>> = Vec::new();
    let mut room = 0;
    for probe in probes {
        let bytes = serde_json::to_vec(&probe).map_or(0, |json| json.len());
        match parts.last_mut() {
            Some(part) if part.len() < limits::PROBES_PER_ADDON && bytes <= room => {
                part.push(probe)
            }
            _ => {
                // The other half is left for the Addon's own list of clusters.
                room = limits::DEFINITION_BYTES / 2;
                parts.push(vec![probe]);
            }
        }
        room = room.saturating_sub(bytes);
    }
    parts
}
