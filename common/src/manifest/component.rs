//! What the objects of an addon run, select and call. `derive` and `discover` choose by it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    extract::read::{items, str_of},
    parts,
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
    /// A Flux or Argo CD object, with the parts that it lists.
    Owner(Vec<ResourceId>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pods {
    pub labels: Labels,
    pub containers: Vec<Container>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Container {
    pub image: String,
    /// Those that have a name.
    ports: Vec<(String, u16)>,
    pub readiness: Readiness,
}

/// How the kubelet asks a container whether it is ready.
#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    None,
    Tcp(Port),
    Get {
        is_https: bool,
        port: Port,
        path: String,
    },
    /// In a way that others cannot: by a command, with credentials, or at another host.
    Private,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Port {
    Number(u16),
    Name(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Service {
    pub selector: Labels,
    pub is_load_balancer: bool,
    pub is_headless: bool,
    /// Each port of TCP, with the pods' port that it leads to.
    pub ports: Vec<(u16, Port)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Backend {
    pub service: ResourceId,
    pub port: u16,
    /// Whether the API server verifies its certificate.
    pub is_verified: bool,
}

impl Component {
    /// None for any other kind, a local APIService, a CRD that converts nothing and an owner whose
    /// parts are not known.
    pub fn read(id: ResourceId, object: &Value) -> Option<Self> {
        let spec = &object["spec"];
        let role = match (id.group.as_str(), id.kind.as_str()) {
            ("", "Pod") => Role::Workload(Pods::read(object)),
            (group, kind) if matches!(Family::of(group, kind), Family::Counted(_)) => {
                Role::Workload(Pods::read(&spec["template"]))
            }
            ("batch", "CronJob") => Role::CronJob,
            ("", "Service") if spec["type"] != "ExternalName" => Role::Service(Service::read(spec)),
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
            (group, kind) if parts::is_owner(group, kind) => {
                Role::Owner(parts::listed(group, object).ok()?)
            }
            _ => return None,
        };
        Some(Self { id, role })
    }

    /// Whether `workloads` serve through it. A Service of other pods does not count: monitoring
    /// charts ship several that match nothing on a managed cluster.
    pub fn serves(&self, workloads: &Workloads) -> bool {
        match &self.role {
            Role::Service(service) => {
                service.is_load_balancer
                    || !workloads.behind(&self.id.namespace, service).is_empty()
                    || workloads.has_one_missed_by(&self.id, service)
            }
            Role::Extension(_) => true,
            Role::Workload(_) | Role::CronJob | Role::Owner(_) => false,
        }
    }

    pub fn parts(&self) -> &[ResourceId] {
        match &self.role {
            Role::Owner(parts) => parts,
            _ => &[],
        }
    }
}

impl Pods {
    fn read(template: &Value) -> Self {
        Self {
            labels: labels(&template["metadata"]["labels"]),
            containers: (items(&template["spec"]["containers"]).iter())
                .map(Container::read)
                .collect(),
        }
    }
}

impl Container {
    fn read(container: &Value) -> Self {
        let named = |port: &Value| {
            Some((
                port["name"].as_str()?.into(),
                number(&port["containerPort"])?,
            ))
        };
        Self {
            image: str_of(&container["image"]).into(),
            ports: items(&container["ports"])
                .iter()
                .filter_map(named)
                .collect(),
            readiness: Readiness::read(&container["readinessProbe"]),
        }
    }

    pub fn number_of(&self, port: &Port) -> Option<u16> {
        match port {
            Port::Number(number) => Some(*number),
            Port::Name(name) => Some(self.ports.iter().find(|(own, _)| own == name)?.1),
        }
    }
}

impl Readiness {
    fn read(probe: &Value) -> Self {
        let get = &probe["httpGet"];
        let is_open = items(&get["httpHeaders"]).is_empty() && str_of(&get["host"]).is_empty();
        match (
            Port::read(&get["port"]),
            Port::read(&probe["tcpSocket"]["port"]),
        ) {
            _ if probe.is_null() => Self::None,
            (Some(port), _) if is_open => Self::Get {
                is_https: get["scheme"] == "HTTPS",
                port,
                path: str_of(&get["path"]).into(),
            },
            (_, Some(port)) => Self::Tcp(port),
            _ => Self::Private,
        }
    }
}

impl Port {
    fn read(port: &Value) -> Option<Self> {
        (number(port).map(Self::Number)).or_else(|| Some(Self::Name(port.as_str()?.into())))
    }
}

fn number(port: &Value) -> Option<u16> {
    port.as_u64()?.try_into().ok()
}

impl Service {
    fn read(spec: &Value) -> Self {
        let ports = items(&spec["ports"]).iter().filter_map(|port| {
            let own = number(&port["port"])?;
            let target = Port::read(&port["targetPort"]).unwrap_or(Port::Number(own));
            matches!(str_of(&port["protocol"]), "" | "TCP").then_some((own, target))
        });
        Self {
            selector: labels(&spec["selector"]),
            is_load_balancer: spec["type"] == "LoadBalancer",
            is_headless: spec["clusterIP"] == "None",
            ports: ports.collect(),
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
            port: number(&service["port"]).unwrap_or(443),
            is_verified: client["insecureSkipTLSVerify"] != true,
        })
    }
}

/// Workloads, indexed to find those of a Service.
pub struct Workloads<'a> {
    by_label: BTreeMap<(&'a String, &'a String), Vec<(&'a ResourceId, &'a Pods)>>,
    by_namespace_and_name: BTreeMap<(&'a str, &'a str), &'a Pods>,
}

impl<'a> Workloads<'a> {
    pub fn among(components: impl IntoIterator<Item = &'a Component>) -> Self {
        let mut by_label = BTreeMap::<_, Vec<_>>::new();
        let mut by_namespace_and_name = BTreeMap::new();
        for Component { id, role } in components {
            if let Role::Workload(pods) = role {
                by_namespace_and_name.insert((&*id.namespace, &*id.name), pods);
                for label in &pods.labels {
                    by_label.entry(label).or_default().push((id, pods));
                }
            }
        }
        Self {
            by_label,
            by_namespace_and_name,
        }
    }

    /// Whether the Service has a workload's name and a selector at odds with its labels, as after
    /// a typo. One that only asks for a further label, such as a leader's, is not at odds.
    fn has_one_missed_by(&self, id: &ResourceId, service: &Service) -> bool {
        let namesake = self.by_namespace_and_name.get(&(&*id.namespace, &*id.name));
        namesake.is_some_and(|pods| {
            let shared = || {
                (service.selector.iter())
                    .filter_map(|(key, value)| Some(pods.labels.get(key)? == value))
            };
            !service.selector.is_empty()
                && (shared().count() == 0 || shared().any(|agrees| !agrees))
        })
    }

    /// Those whose template has every label of the selector. A label that pods get only at run
    /// time, such as a leader's, may rightly be on none of them. An empty namespace is any.
    pub fn behind(&self, namespace: &str, service: &Service) -> Vec<(&'a ResourceId, &'a Pods)> {
        let with_label = |label| self.by_label.get(&label).map_or(&[][..], Vec::as_slice);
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
