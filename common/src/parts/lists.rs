//! Reads the list of parts in the status of a Flux or Argo CD object.

use std::collections::BTreeSet;

use serde_json::Value;

use super::may_be_probed;
use crate::{extract::read::str_of, text::plain, verdict::ResourceId};

/// The longest name that Kubernetes gives an object or a group.
const NAME_BYTES: usize = 253;
const ARGO_OWN_CLUSTER: &str = "in-cluster";
const OWN_API_SERVER: [&str; 2] = [
    "https://kubernetes.default.svc",
    "https://kubernetes.default.svc.cluster.local",
];

/// The parts of an owner in `group` that may be probed, sorted, or why they are not known.
pub fn listed(group: &str, owner: &Value) -> Result<Vec<ResourceId>, String> {
    let (spec, status) = (&owner["spec"], &owner["status"]);
    let is_argo = group == "argoproj.io";
    let (path, list, is_elsewhere) = match is_argo {
        true => (
            "status.resources",
            &status["resources"],
            !is_own_cluster(&spec["destination"]),
        ),
        false => (
            "status.inventory.entries",
            &status["inventory"]["entries"],
            !spec["kubeConfig"].is_null(),
        ),
    };
    if is_elsewhere {
        return Err("it deploys to another cluster, where this agent cannot see its parts".into());
    }
    let entries = (list.as_array())
        .ok_or_else(|| format!("it has no {path}, so what it deploys is not known"))?;
    let mut parts = BTreeSet::new();
    for entry in entries {
        if entry["hook"] == true || entry["requiresPruning"] == true {
            continue;
        }
        let part = match is_argo {
            true => Some(argo_entry(entry)),
            false => flux_entry(str_of(&entry["id"])),
        };
        let malformed = || format!("{path} has an entry that cannot be read: {entry}");
        let part = part.filter(|part| !part.kind.is_empty());
        match part.ok_or_else(|| plain(&malformed(), 400))? {
            part if !may_be_probed(&part.group, &part.kind) => {}
            part if names_one_object(&part) => _ = parts.insert(part),
            _ => return Err(plain(&malformed(), 400)),
        }
    }
    Ok(parts.into_iter().collect())
}

fn is_own_cluster(destination: &Value) -> bool {
    let server = str_of(&destination["server"]).trim_end_matches('/');
    match server.strip_suffix(":443").unwrap_or(server) {
        "" => matches!(str_of(&destination["name"]), "" | ARGO_OWN_CLUSTER),
        server => OWN_API_SERVER.contains(&server),
    }
}

fn argo_entry(entry: &Value) -> ResourceId {
    let field = |name| str_of(&entry[name]).to_owned();
    ResourceId {
        group: field("group"),
        kind: field("kind"),
        namespace: field("namespace"),
        name: field("name"),
    }
}

/// `NAMESPACE_NAME_GROUP_KIND`. Only the name may hold `_`.
fn flux_entry(id: &str) -> Option<ResourceId> {
    let (namespace, rest) = id.split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    Some(ResourceId {
        group: group.into(),
        kind: kind.into(),
        namespace: namespace.into(),
        name: name.replace("__", ":"),
    })
}

/// In a probe, an empty name or a `*` would stand for many.
pub fn names_one_object(part: &ResourceId) -> bool {
    let is_plain = |text: &&String| {
        text.len() <= NAME_BYTES && !text.contains(|c: char| c.is_control() || "*/%".contains(c))
    };
    let texts = [&part.group, &part.kind, &part.namespace, &part.name];
    !part.name.is_empty() && texts.iter().all(is_plain)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const FLUX: &str = "kustomize.toolkit.fluxcd.io";

    fn names(group: &str, owner: Value) -> Result<Vec<String>, String> {
        let name = |p: &ResourceId| format!("{}/{}/{}/{}", p.group, p.kind, p.namespace, p.name);
        Ok(listed(group, &owner)?.iter().map(name).collect())
    }

    fn flux(ids: &[&str]) -> Value {
        let entries: Vec<_> = ids.iter().map(|id| json!({"id": id, "v": "v1"})).collect();
        json!({"status": {"inventory": {"entries": entries}}})
    }

    #[test]
    fn a_flux_inventory_gives_what_derive_might_choose() {
        let owner = flux(&[
            "web_api_apps_Deployment",
            "web_api__Service",
            "web_token__Secret",
            "web_settings__ConfigMap",
            "_web__Namespace",
            "_system__web_rbac.authorization.k8s.io_ClusterRole",
            "_letsencrypt_cert-manager.io_ClusterIssuer",
        ]);
        let expected = [
            "/Service/web/api",
            "apps/Deployment/web/api",
            "cert-manager.io/ClusterIssuer//letsencrypt",
        ];
        assert_eq!(names(FLUX, owner).unwrap(), expected);
    }

    #[test]
    fn argo_hooks_and_leftovers_are_no_parts() {
        let job = |name, more: &str| json!({"group": "batch", "kind": "Job", "namespace": "a", "name": name, more: true});
        let resources = [job("x", "hook"), job("y", "requiresPruning"), job("z", "-")];
        let owner = json!({"spec": {"destination": {"server": "https://kubernetes.default.svc:443/"}},
            "status": {"resources": resources}});
        assert_eq!(names("argoproj.io", owner).unwrap(), ["batch/Job/a/z"]);
    }

    #[test]
    fn a_list_that_is_absent_malformed_or_of_another_cluster_is_not_empty() {
        assert_eq!(names(FLUX, flux(&[])), Ok(Vec::new()));
        let remote = |destination| json!({"spec": {"destination": destination}, "status": {"resources": []}});
        let mut by_kubeconfig = flux(&[]);
        by_kubeconfig["spec"] = json!({"kubeConfig": {"secretRef": {"name": "edge"}}});
        for (group, owner, cause) in [
            (FLUX, json!({"status": {}}), "has no status.inventory"),
            (FLUX, json!({"status": {"inventory": {}}}), "has no"),
            ("argoproj.io", json!({}), "has no status.resources"),
            (FLUX, flux(&["nonsense"]), "cannot be read"),
            (FLUX, flux(&["web_*_apps_Deployment"]), "cannot be read"),
            (FLUX, flux(&["web__apps_Deployment"]), "cannot be read"),
            (FLUX, by_kubeconfig, "another cluster"),
            ("argoproj.io", remote(json!({"name": "eu"})), "another"),
            (
                "argoproj.io",
                remote(json!({"server": "https://eu"})),
                "another",
            ),
        ] {
            let why = names(group, owner).unwrap_err();
            assert!(why.contains(cause), "{why}");
        }
    }
}
