//! The network plugin and DNS, on which the other addons of a cluster depend.

use std::collections::BTreeMap;

use crate::verdict::ResourceId;

/// The name of each network plugin's DaemonSet, and what its other workloads have in theirs.
const NETWORK_PLUGINS: [(&str, &[&str]); 13] = [
    ("anetd", &[]),
    ("antrea-agent", &["antrea"]),
    ("aws-node", &[]),
    ("calico-node", &["calico", "csi-node-driver"]),
    ("canal", &["calico"]),
    ("cilium", &["hubble", "clustermesh"]),
    ("kindnet", &[]),
    ("kube-flannel-ds", &["flannel"]),
    ("kube-ovn-cni", &["ovn"]),
    ("kube-router", &[]),
    ("ovnkube-node", &["ovn"]),
    ("rke2-canal", &[]),
    ("weave-net", &[]),
];
const DNS_SERVERS: [&str; 3] = ["coredns", "kube-dns", "dns-default"];
/// These run on the host's network, and the network plugin may need them.
const BENEATH_THE_NETWORK: [&str; 4] = [
    "kube-proxy",
    "cloud-controller-manager",
    "tigera-operator",
    "kube-vip",
];

/// Names of addons.
pub struct Foundations {
    network: Vec<String>,
    dns: Vec<String>,
}

type Members<'a, T> = BTreeMap<&'a ResourceId, T>;

impl Foundations {
    /// An addon that holds anything else is none: its every failure would hide the others' alerts.
    pub fn find<T>(addons: &BTreeMap<String, Members<T>>) -> Self {
        let those = |is_it: &dyn Fn(&Members<T>) -> bool| {
            let found = addons.iter().filter(|(_, members)| is_it(members));
            found.map(|(name, _)| name.clone()).collect()
        };
        let is_plugin = |members: &Members<T>| {
            NETWORK_PLUGINS.iter().any(|(daemon_set, others)| {
                let belongs = |name: &str| {
                    name.contains(daemon_set) || others.iter().any(|word| name.contains(word))
                };
                workloads(members).any(|id| id.kind == "DaemonSet" && id.name == *daemon_set)
                    && workloads(members).all(|id| belongs(&id.name))
            })
        };
        let is_dns = |members: &Members<T>| {
            let serves = |id: &ResourceId| DNS_SERVERS.iter().any(|name| id.name.ends_with(name));
            workloads(members).any(serves) && workloads(members).all(|id| id.name.contains("dns"))
        };
        Self {
            network: those(&is_plugin),
            dns: those(&is_dns),
        }
    }

    /// The `dependsOn` to propose for an addon.
    pub fn under<T>(&self, addon: &String, members: &Members<T>) -> Vec<String> {
        let is_beneath = |id: &ResourceId| {
            let mut names = BENEATH_THE_NETWORK.iter();
            names.any(|name| id.name.contains(name))
                || NETWORK_PLUGINS.iter().any(|(name, _)| id.name == *name)
        };
        if workloads(members).any(is_beneath) {
            Vec::new()
        } else if self.dns.contains(addon) {
            self.network.clone()
        } else {
            [&self.network[..], &self.dns].concat()
        }
    }
}

fn workloads<'a, T>(members: &'a Members<T>) -> impl Iterator<Item = &'a ResourceId> {
    members.keys().copied().filter(|id| id.group == "apps")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each addon is its name, and the names of its DaemonSets.
    fn proposed(addons: &[(&str, &[&str])]) -> Vec<String> {
        let id = |name: &&str| ResourceId {
            group: "apps".into(),
            kind: "DaemonSet".into(),
            namespace: "kube-system".into(),
            name: (*name).into(),
        };
        let ids: Vec<Vec<_>> = addons
            .iter()
            .map(|addon| addon.1.iter().map(id).collect())
            .collect();
        let members = ids
            .iter()
            .map(|ids| ids.iter().map(|id| (id, ())).collect());
        let addons: BTreeMap<String, _> = addons.iter().map(|a| a.0.into()).zip(members).collect();
        let foundations = Foundations::find(&addons);
        let line =
            |(name, members)| format!("{name}:{}", foundations.under(name, members).join(","));
        addons.iter().map(line).collect()
    }

    #[test]
    fn dns_depends_on_the_network_and_the_rest_on_both() {
        let found = proposed(&[
            ("cni", &["cilium", "cilium-operator", "hubble-relay"]),
            ("dns", &["rke2-coredns", "dns-autoscaler"]),
            ("external-dns", &["external-dns"]),
            ("proxy", &["kube-proxy"]),
        ]);
        assert_eq!(found, ["cni:", "dns:cni", "external-dns:cni,dns", "proxy:"]);
    }

    #[test]
    fn an_addon_of_odds_and_ends_is_no_foundation() {
        let found = proposed(&[
            ("kube-system", &["kindnet", "coredns", "metrics-server"]),
            ("web", &["web"]),
        ]);
        assert_eq!(found, ["kube-system:", "web:"]);
    }
}
