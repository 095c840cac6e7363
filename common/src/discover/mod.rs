//! Finds the addons of a fleet from its workloads, and what they serve through.

mod attach;
mod claim;
mod foundations;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::foundations::Foundations;
pub use self::{
    attach::{Found, merge, survey},
    claim::Claim,
};
pub use crate::names::cluster_names;
use crate::{
    definition::{AddonSpec, CLUSTER_LABEL, Check, Definition, Metadata, Probe, Spec},
    derive::kinds::is_custom,
    limits, names, parts,
    ready_checks::{self, Fitted},
    selector::{Operator, Requirement, Selector},
    verdict::ResourceId,
    workload::Family,
};

/// What to probe of one cluster, each with what it belongs to.
pub type Survey = BTreeMap<ResourceId, Claim>;

type Names<'a> = BTreeSet<&'a str>;

/// One Addon for each release, with a probe for each of its objects, by name so that a deleted
/// one is missed. Each applies where it was found, and on the clusters that have no survey:
/// nothing says that it is absent there.
pub fn addons(fleet: &BTreeMap<String, Option<Survey>>) -> Vec<Definition> {
    addons_with_checks(fleet, &BTreeMap::new())
}

/// The checks that fit what was found on one cluster.
pub fn checks(found: &[Found]) -> Fitted {
    ready_checks::fit(&Vec::from_iter(found.iter().map(|found| &found.component)))
}

/// The custom kinds, as `KIND.GROUP`, that the survey's owners list. The agent's chart grants none.
pub fn custom_kinds_of_parts(found: &[Found], survey: &Survey) -> BTreeSet<String> {
    let components = found.iter().map(|found| &found.component);
    let parts = (components.filter(|one| survey.contains_key(&one.id))).flat_map(|one| one.parts());
    let is_built_in = |id: &ResourceId| Family::of(&id.group, &id.kind) != Family::Other;
    let custom = parts.filter(|id| is_custom(&id.group) && !is_built_in(id));
    custom
        .map(|id| format!("{}.{}", id.kind, id.group))
        .collect()
}

/// As [`addons`], with each cluster's `checks` in the addons of the objects that they fit.
pub fn addons_with_checks(
    fleet: &BTreeMap<String, Option<Survey>>,
    checks: &BTreeMap<String, Fitted>,
) -> Vec<Definition> {
    let everywhere: Names = fleet.keys().map(String::as_str).collect();
    let surveys: Vec<_> = fleet.values().flatten().collect();
    let settled = claim::settle(&surveys);
    let mut unseen = Names::new();
    let mut members: BTreeMap<String, BTreeMap<&ResourceId, Names>> = BTreeMap::new();
    let mut as_parts = BTreeSet::new();
    for (cluster, survey) in fleet {
        if survey.is_none() {
            unseen.insert(cluster);
        }
        for (id, claim) in survey.iter().flatten() {
            let addon = settled.get(claim.workload().unwrap_or(id));
            let addon = members.entry(addon.map_or(claim.name(), String::as_str).into());
            addon.or_default().entry(id).or_default().insert(cluster);
            as_parts.extend(claim.is_part().then_some((id, cluster.as_str())));
        }
    }
    for clusters in members.values_mut().flat_map(BTreeMap::values_mut) {
        clusters.extend(&unseen);
    }

    let mut taken = members.keys().cloned().collect();
    let foundations = Foundations::find(&members);
    let mut addons = Vec::new();
    for (name, members) in members {
        let clusters: Names = members.values().flatten().copied().collect();
        let probes = members.iter().filter_map(|(id, on)| {
            let by_name: Names = (on.iter().copied())
                .filter(|cluster| !as_parts.contains(&(*id, *cluster)))
                .collect();
            (by_name != unseen).then(|| probe(id, only(&by_name, &clusters)))
        });
        // The last quarter is left for the Addon's own list of clusters.
        let quarter = limits::DEFINITION_BYTES / 4;
        let mut probes = within_limits(probes, limits::PROBES_PER_ADDON, 2 * quarter);
        let checks = checks_of(&members, checks, &unseen, &clusters).into_iter();
        let mut checks = within_limits(checks, limits::CHECKS_PER_ADDON, quarter);
        let depends_on = foundations.under(&name, &members);
        for index in 0..probes.len().max(checks.len()) {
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
                    depends_on: depends_on.clone(),
                    probes: probes.next().unwrap_or_default(),
                    checks: checks.next().unwrap_or_default(),
                    ..AddonSpec::default()
                }),
            });
        }
    }
    addons
}

/// The checks of the addon that has `members` and applies on `clusters`.
fn checks_of(
    members: &BTreeMap<&ResourceId, Names>,
    fitted: &BTreeMap<String, Fitted>,
    unseen: &Names,
    clusters: &Names,
) -> Vec<Check> {
    let mut found: Vec<(&Check, Names)> = Vec::new();
    for (cluster, fitted) in fitted {
        let is_member = |id| (members.get(id)).is_some_and(|on| on.contains(cluster.as_str()));
        for (_, check) in fitted.checks.iter().filter(|(id, _)| is_member(id)) {
            match found.iter_mut().find(|(known, _)| *known == check) {
                Some((_, on)) => _ = on.insert(cluster),
                None => found.push((check, unseen | &Names::from([cluster.as_str()]))),
            }
        }
    }
    let placed = found.into_iter().map(|(check, on)| Check {
        clusters: only(&on, clusters),
        ..check.clone()
    });
    let mut checks: Vec<_> = placed.collect();
    ready_checks::name_apart(&mut checks);
    checks
}

fn probe(id: &ResourceId, clusters: Option<Selector>) -> Probe {
    let unless_empty = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    Probe {
        group: unless_empty(&id.group),
        resource: Some(format!("{}s", id.kind.to_lowercase())),
        namespace: unless_empty(&id.namespace),
        name: Some(id.name.clone()),
        clusters,
        parts: parts::is_owner(&id.group, &id.kind),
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
fn within_limits<T: serde::Serialize>(
    items: impl Iterator<Item = T>,
    most: usize,
    most_bytes: usize,
) -> std::vec::IntoIter<Vec<T>> {
    let mut parts: Vec<Vec<T>> = Vec::new();
    let mut room = 0;
    for item in items {
        let bytes = serde_json::to_vec(&item).map_or(0, |json| json.len());
        match parts.last_mut() {
            Some(part) if part.len() < most && bytes <= room => part.push(item),
            _ => {
                room = most_bytes;
                parts.push(vec![item]);
            }
        }
        room = room.saturating_sub(bytes);
    }
    parts.into_iter()
}
