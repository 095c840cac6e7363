//! What must be known of kinds where there is no API server to ask.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    extract::read::str_of,
    manifest::{self, Manifest},
    text::is_listed,
    verdict::ResourceId,
};

/// Kubernetes' own groups with a dot in their name, without `.k8s.io`.
const BUILT_IN_GROUPS: &str = "admissionregistration apiextensions apiregistration authentication \
    authorization certificates coordination discovery events flowcontrol.apiserver \
    internal.apiserver networking node rbac.authorization resource scheduling storage storagemigration";
const CLUSTER_SCOPED: &str = "APIService CSIDriver CustomResourceDefinition FlowSchema IngressClass \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass \
    PriorityLevelConfiguration RuntimeClass StorageClass ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration";
const SHORT_NAMES: [(&str, &str); 18] = [
    ("cj", "cronjobs"),
    ("cm", "configmaps"),
    ("crd", "customresourcedefinitions"),
    ("crds", "customresourcedefinitions"),
    ("deploy", "deployments"),
    ("ds", "daemonsets"),
    ("hpa", "horizontalpodautoscalers"),
    ("ing", "ingresses"),
    ("no", "nodes"),
    ("ns", "namespaces"),
    ("pdb", "poddisruptionbudgets"),
    ("po", "pods"),
    ("pv", "persistentvolumes"),
    ("pvc", "persistentvolumeclaims"),
    ("rs", "replicasets"),
    ("sa", "serviceaccounts"),
    ("sts", "statefulsets"),
    ("svc", "services"),
];

pub fn is_custom(group: &str) -> bool {
    let own = group.strip_suffix(".k8s.io");
    group.contains('.') && !own.is_some_and(|own| is_listed(BUILT_IN_GROUPS, own))
}

/// The CRDs of the input, by group and kind in lower case.
#[derive(Default)]
pub struct Kinds(BTreeMap<(String, String), Defined>);

struct Defined {
    plural: String,
    cluster_scoped: bool,
}

impl Kinds {
    pub fn of(manifests: &[Manifest]) -> Self {
        let mut kinds = Self::default();
        for manifest in manifests {
            kinds.note(&manifest.id, &manifest.document.value);
        }
        kinds
    }

    pub fn note(&mut self, id: &ResourceId, object: &Value) {
        if let Some((group, kind)) = manifest::defined_kind(id, object) {
            let defined = Defined {
                plural: str_of(&object["spec"]["names"]["plural"]).into(),
                cluster_scoped: object["spec"]["scope"] == "Cluster",
            };
            self.0
                .insert((group.into(), kind.to_ascii_lowercase()), defined);
        }
    }

    fn defined(&self, group: &str, kind: &str) -> Option<&Defined> {
        self.0.get(&(group.into(), kind.to_ascii_lowercase()))
    }

    pub fn is_cluster_scoped(&self, group: &str, kind: &str) -> bool {
        let built_in = !is_custom(group) && is_listed(CLUSTER_SCOPED, kind);
        self.defined(group, kind)
            .map_or(built_in, |defined| defined.cluster_scoped)
    }

    /// The CRD's word, or else the English plural, which is what nearly every kind has.
    pub fn plural(&self, group: &str, kind: &str) -> String {
        if let Some(defined) = self
            .defined(group, kind)
            .filter(|defined| !defined.plural.is_empty())
        {
            return defined.plural.clone();
        }
        let kind = kind.to_ascii_lowercase();
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| kind.ends_with(ending));
        match kind.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
            _ if ends_with(&["ss", "us", "is", "as", "dns", "x", "ch", "sh"]) => kind + "es",
            _ if kind.ends_with('s') => kind,
            _ => kind + "s",
        }
    }

    /// The name that RBAC knows, for any that a probe's `resource` may give.
    pub fn resource(&self, group: &str, written: &str) -> String {
        let written = written.to_ascii_lowercase();
        match SHORT_NAMES
            .iter()
            .find(|(short, _)| *short == written && !is_custom(group))
        {
            Some((_, plural)) => (*plural).into(),
            None if written.ends_with('s') && !written.ends_with("ss") => written,
            None => self.plural(group, &written),
        }
    }
}
