//! Finds the addons of a fleet from its workloads, and what they serve through.

mod attach;
mod claim;
mod names;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

pub use self::{
    attach::{Found, merge, survey},
    claim::Claim,
    names::cluster_names,
};
use crate::{
    definition::{AddonSpec, CLUSTER_LABEL, Definition, Metadata, Probe, Spec},
    limits,
    selector::{Operator, Requirement, Selector},
    verdict::ResourceId,
};

/// What to probe of one cluster, each with what it belongs to.
pub type Survey = BTreeMap<ResourceId, Claim>;

type Names<'a> = BTreeSet<&'a str>;

/// One Addon for each release, with a probe for each of its objects, by name so that a deleted
/// one is missed. Each applies where it was found, and on the clusters that have no survey:
/// nothing says that it is absent there.
pub fn addons(fleet: &BTreeMap<String, Option<Survey>>) -> Vec<Definition> {
    let everywhere: Names = fleet.keys().map(String::as_str).collect();
    let surveys: Vec<_> = fleet.values().flatten().collect();
    let settled = claim::settle(&surveys);
    let mut unseen = Names::new();
    let mut members: BTreeMap<String, BTreeMap<&ResourceId, Names>> = BTreeMap::new();
    for (cluster, survey) in fleet {
        if survey.is_none() {
            unseen.insert(cluster);
        }
        for (id, claim) in survey.iter().flatten() {
            let addon = settled.get(claim.workload().unwrap_or(id));
            let addon = members.entry(addon.map_or(claim.name(), String::as_str).into());
            addon.or_default().entry(id).or_default().insert(cluster);
        }
    }
    for clusters in members.values_mut().flat_map(BTreeMap::values_mut) {
        clusters.extend(&unseen);
    }

    let mut taken = members.keys().cloned().collect();
    let mut addons = Vec::new();
    for (name, members) in members {
        let clusters: Names = members.values().flatten().copied().collect();
        let probes = members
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
    let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    Probe {
        group: unless_empty(&id.group),
        resource: Some(format!("{}s", id.kind.to_lowercase())),
        namespace: unless_empty(&id.namespace),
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
