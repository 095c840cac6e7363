//! Inventories: lists of clusters that other systems keep, and what following one asks of a hub.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, definition::CLUSTER_LABEL, names, selector::Labels};

/// These follow each addon's own health, so a selector on them would stop probing what breaks.
const OCM_ADDON_LABELS: &str = "feature.open-cluster-management.io/addon-";

/// A system that lists clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Inventory {
    ClusterProfile,
    Ocm,
    ClusterApi,
    Fleet,
}

impl Inventory {
    pub const ALL: [Self; 4] = [
        Self::ClusterProfile,
        Self::Ocm,
        Self::ClusterApi,
        Self::Fleet,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::ClusterProfile => "cluster-profile",
            Self::Ocm => "ocm",
            Self::ClusterApi => "cluster-api",
            Self::Fleet => "fleet",
        }
    }

    /// The API group and the kind of its clusters.
    pub fn group_and_kind(self) -> (&'static str, &'static str) {
        match self {
            Self::ClusterProfile => ("multicluster.x-k8s.io", "ClusterProfile"),
            Self::Ocm => ("cluster.open-cluster-management.io", "ManagedCluster"),
            Self::ClusterApi => ("cluster.x-k8s.io", "Cluster"),
            Self::Fleet => ("fleet.cattle.io", "Cluster"),
        }
    }
}

impl FromStr for Inventory {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = (Self::ALL.into_iter()).find(|one| one.as_str().eq_ignore_ascii_case(text));
        known.ok_or_else(|| format!("use one of {}", Self::ALL.map(Self::as_str).join(", ")))
    }
}

/// The object of an inventory that a cluster stands for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    pub inventory: Inventory,
    /// Empty for a ManagedCluster.
    pub namespace: String,
    pub name: String,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (group, kind) = self.inventory.group_and_kind();
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(out, "{kind}.{group} {}{slash}{}", self.namespace, self.name)
    }
}

/// What a hub follows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Followed {
    pub inventory: Inventory,
    /// Without one, all.
    pub namespace: Option<String>,
}

impl Followed {
    pub fn covers(&self, origin: &Origin) -> bool {
        origin.inventory == self.inventory
            && (self.namespace.as_ref()).is_none_or(|namespace| *namespace == origin.namespace)
    }
}

/// What a hub remembers of the object that a cluster stands for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub origin: Origin,
    /// When the object was made, which tells it from a copy that is restored from a backup.
    created: Millis,
    /// The cluster has outlived its object, and is matched with it again if that returns.
    pub has_lapsed: bool,
}

/// A cluster of the inventory.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub membership: Membership,
    labels: Labels,
}

impl Member {
    pub fn new(origin: Origin, mut labels: Labels, created: Millis) -> Self {
        labels.retain(|key, _| key != CLUSTER_LABEL && !key.starts_with(OCM_ADDON_LABELS));
        let membership = Membership {
            origin,
            created,
            has_lapsed: false,
        };
        Self { membership, labels }
    }

    pub fn labels(&self) -> &Labels {
        &self.labels
    }
}

/// A hub's cluster that came from the inventory that it follows.
#[derive(Clone, Copy)]
pub struct Held<'a> {
    pub name: &'a str,
    pub membership: &'a Membership,
    pub labels: &'a Labels,
}

/// How a hub's clusters differ from the inventory. Each entry begins with the cluster's name.
#[derive(Debug, Default)]
pub struct Differences<'a> {
    pub new_or_changed: Vec<(String, &'a Member)>,
    pub gone: Vec<(String, Origin)>,
    /// No object is left of those that the hub knew, or some have been made again. If that is how
    /// a hub finds the inventory, it may be under restoration, and what is gone may yet return.
    pub looks_rebuilt: bool,
}

/// A member keeps the name that it has. Of new ones that share a name the oldest gets it, and the
/// others are `NAME.NAMESPACE`.
pub fn compare<'a>(members: &[&'a Member], held: &[Held]) -> Differences<'a> {
    let mut unmatched: BTreeMap<_, _> =
        (held.iter().map(|one| (&one.membership.origin, one))).collect();
    let (mut any_survives, mut any_made_again) = (false, false);
    let (mut differences, mut new, mut kept) = (Differences::default(), Vec::new(), Vec::new());
    for &member in members {
        match unmatched.remove(&member.membership.origin) {
            None => new.push(member),
            Some(held) => {
                kept.push(held.name);
                if !held.membership.has_lapsed {
                    any_survives |= *held.membership == member.membership;
                    any_made_again |= *held.membership != member.membership;
                }
                if *held.labels != member.labels || *held.membership != member.membership {
                    differences.new_or_changed.push((held.name.into(), member));
                }
            }
        }
    }
    if !new.is_empty() {
        let mut taken: BTreeSet<String> = kept.into_iter().map(String::from).collect();
        new.sort_by_key(|member| (member.membership.created, &member.membership.origin));
        for member in new {
            let Origin {
                namespace, name, ..
            } = &member.membership.origin;
            let plain = names::to_name(name).filter(|name| !taken.contains(name));
            let name = plain.or_else(|| names::to_name(&format!("{name}.{namespace}")));
            let name = names::unused(&name.unwrap_or_default(), &mut taken);
            differences.new_or_changed.push((name, member));
        }
        // One that has moved to another namespace stays the cluster that it was.
        unmatched.retain(|_, held| !taken.contains(held.name));
    }
    differences.looks_rebuilt = any_made_again || !any_survives;
    let gone = (unmatched.into_values()).filter(|held| !held.membership.has_lapsed);
    differences.gone =
        (gone.map(|held| (held.name.into(), held.membership.origin.clone()))).collect();
    differences
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(namespace: &str, name: &str, created: Millis, labels: &[(&str, &str)]) -> Member {
        let origin = Origin {
            inventory: Inventory::Fleet,
            namespace: namespace.into(),
            name: name.into(),
        };
        let labels = labels
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        Member::new(origin, labels.collect(), created)
    }

    fn differences<'a>(members: &[&'a Member], held: &[(&str, &Member)]) -> Differences<'a> {
        let held = held.iter().map(|(name, member)| Held {
            name,
            membership: &member.membership,
            labels: &member.labels,
        });
        compare(members, &held.collect::<Vec<_>>())
    }

    /// What is to be stored, as `NAME=NAMESPACE`, and what is gone.
    fn compared(members: &[&Member], held: &[(&str, &Member)]) -> (Vec<String>, Vec<String>) {
        let found = differences(members, held);
        let stored = found.new_or_changed.iter();
        (
            (stored.map(|(name, one)| format!("{name}={}", one.membership.origin.namespace)))
                .collect(),
            found.gone.into_iter().map(|(name, _)| name).collect(),
        )
    }

    #[test]
    fn only_what_differs_is_stored_or_gone() {
        let (same, old, left) = (
            member("a", "x", 0, &[]),
            member("a", "y", 0, &[]),
            member("a", "z", 0, &[]),
        );
        let addon_label = [("feature.open-cluster-management.io/addon-dns", "unhealthy")];
        let members = [
            &member("a", "x", 0, &addon_label),
            &member("a", "y", 0, &[("env", "prod")]),
        ];
        let (stored, gone) = compared(&members, &[("x", &same), ("y", &old), ("z", &left)]);
        assert_eq!((stored, gone), (vec!["y=a".into()], vec!["z".into()]));
    }

    #[test]
    fn members_of_one_name_are_all_clusters_and_none_is_ever_renamed() {
        let (young, old) = (member("a", "prod", 2, &[]), member("b", "prod", 1, &[]));
        assert_eq!(compared(&[&young, &old], &[]).0, ["prod=b", "prod.a=a"]);
        assert_eq!(
            compared(&[&young, &old], &[("prod", &young)]).0,
            ["prod.b=b"]
        );
        let (stored, gone) = compared(&[&young], &[("prod", &old), ("prod.a", &young)]);
        assert_eq!((stored, gone), (vec![], vec!["prod".into()]));
    }

    #[test]
    fn a_member_that_moves_to_another_namespace_is_not_removed() {
        let (before, after) = (member("a", "prod", 1, &[]), member("b", "prod", 2, &[]));
        let (stored, gone) = compared(&[&after], &[("prod", &before)]);
        assert_eq!((stored, gone), (vec!["prod=b".into()], vec![]));
    }

    #[test]
    fn a_cluster_whose_object_returns_gets_that_one_and_not_its_namesake() {
        let [first, second] = ["a", "b"].map(|namespace| {
            let mut before = member(namespace, "prod", 1, &[]);
            before.membership.has_lapsed = true;
            before
        });
        let held = [("prod", &first), ("prod.b", &second)];
        let (stored, gone) = compared(&[&member("b", "prod", 9, &[])], &held);
        assert_eq!((stored, gone), (vec!["prod.b=b".into()], vec![]));
    }

    #[test]
    fn an_inventory_looks_rebuilt_unless_what_is_left_of_it_is_as_it_was() {
        let [x, y, z] = ["x", "y", "z"].map(|name| member("a", name, 1, &[]));
        let (copy, new) = (member("a", "y", 9, &[]), member("a", "new", 9, &[]));
        let held = [("x", &x), ("y", &y), ("z", &z)];
        let looks_rebuilt = |members: &[&Member]| differences(members, &held).looks_rebuilt;
        assert!(!looks_rebuilt(&[&x]) && !looks_rebuilt(&[&x, &y, &new]));
        assert!(looks_rebuilt(&[]) && looks_rebuilt(&[&new]));
        assert!(looks_rebuilt(&[&copy]) && looks_rebuilt(&[&x, &copy]));
    }

    #[test]
    fn a_name_too_long_for_a_cluster_is_shortened() {
        let long = member("a", &format!("{}-eu", "x".repeat(100)), 0, &[]);
        let name = &compare(&[&long], &[]).new_or_changed[0].0;
        assert!(crate::definition::check_name(name).is_ok() && name.ends_with("x-eu"));
    }
}
