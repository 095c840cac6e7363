//! What the objects of an addon run, select and call. `derive` and `discover` choose by it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    extract::read::{items, str_of},
    selector::Labels,
    verdict::ResourceId,
    workload::Family,
};

/// An object with one of these is not there for as long as the addon is.
const PASSING: [&str; 3] = [
    "helm.sh/hook",
    "argocd.argoproj.io/hook",
    "config.kubernetes.io/local-config",
];

#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    pub id: ResourceId,
    pub role: Role,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// It keeps pods running. A Job does not, so a Service of its pods is empty most of the time.
    Workload(Pods),
    CronJob,
    Service(Service),
    /// A webhook configuration, an aggregated APIService or a CRD with a conversion webhook,
    /// with the Services that it has the API server call.
    Extension(Vec<Backend>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pods {
    pub labels: Labels,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub selector: Labels,
    pub is_load_balancer: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Backend {
    pub service: ResourceId,
}

impl Component {
    /// None for any other kind, a local APIService and a CRD that converts nothing.
    pub fn read(id: ResourceId, object: &Value) -> Option<Self> {
        let spec = &object["spec"];
        let role = match (id.group.as_str(), id.kind.as_str()) {
            ("", "Pod") => Role::Workload(Pods::read(object)),
            (group, kind) if matches!(Family::of(group, kind), Family::Counted(_)) => {
                Role::Workload(Pods::read(&spec["template"]))
            }
            ("batch", "CronJob") => Role::CronJob,
            ("", "Service") if spec["type"] != "ExternalName" => Role::Service(Service {
                selector: labels(&spec["selector"]),
                is_load_balancer: spec["type"] == "LoadBalancer",
            }),
            (
                "admissionregistration.k8s.io",
                "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration",
            ) => {
                let webhooks = items(&object["webhooks"]).iter();
                let backends = webhooks.filter_map(|hook| Backend::read(&hook["clientConfig"]));
                Role::Extension(backends.collect())
            }
            ("apiregistration.k8s.io", "APIService") => Role::Extension(vec![Backend::read(spec)?]),
            ("apiextensions.k8s.io", "CustomResourceDefinition")
                if spec["conversion"]["strategy"] == "Webhook" =>
            {
                let client = &spec["conversion"]["webhook"]["clientConfig"];
                Role::Extension(Vec::from_iter(Backend::read(client)))
            }
            _ => return None,
        };
        Some(Self { id, role })
    }
}

impl Pods {
    fn read(template: &Value) -> Self {
        Self {
            labels: labels(&template["metadata"]["labels"]),
        }
    }
}

impl Backend {
    fn read(client: &Value) -> Option<Self> {
        let service = &client["service"];
        Some(Self {
            service: ResourceId {
                group: String::new(),
                kind: "Service".into(),
                namespace: str_of(&service["namespace"]).into(),
                name: service["name"].as_str()?.into(),
            },
        })
    }
}

/// Workloads, by the labels of their pods.
pub struct Workloads<'a>(BTreeMap<(&'a String, &'a String), Vec<(&'a ResourceId, &'a Pods)>>);

impl<'a> Workloads<'a> {
    pub fn among(components: impl IntoIterator<Item = &'a Component>) -> Self {
        let mut by_label = BTreeMap::<_, Vec<_>>::new();
        for Component { id, role } in components {
            if let Role::Workload(pods) = role {
                for label in &pods.labels {
                    by_label.entry(label).or_default().push((id, pods));
                }
            }
        }
        Self(by_label)
    }

    /// Those whose template has every label of the selector. A label that pods get only at run
    /// time, such as a leader's, may rightly be on none of them. An empty namespace is any.
    pub fn behind(&self, namespace: &str, service: &Service) -> Vec<(&'a ResourceId, &'a Pods)> {
        let with_label = |label| self.0.get(&label).map_or(&[][..], Vec::as_slice);
        let fewest = (service.selector.iter().map(with_label)).min_by_key(|found| found.len());
        let is_selected = |(id, pods): &&(&ResourceId, &Pods)| {
            (id.namespace == namespace || id.namespace.is_empty() || namespace.is_empty())
                && (service.selector.iter()).all(|(key, value)| pods.labels.get(key) == Some(value))
        };
        let candidates = fewest.unwrap_or_default().iter();
        candidates.filter(is_selected).copied().collect()
    }
}

/// Whether it is a hook, or otherwise not there for as long as its addon is.
pub fn is_passing(object: &Value) -> bool {
    let annotations = &object["metadata"]["annotations"];
    PASSING.iter().any(|key| !annotations[key].is_null())
}

/// A map of labels or annotations, in which YAML may have made a number of a value.
pub fn labels(map: &Value) -> Labels {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let entries = map.as_object().into_iter().flatten();
    (entries.map(|(key, value)| (key.clone(), text(value)))).collect()
}
