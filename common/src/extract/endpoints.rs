//! Which ports of a Service have an endpoint that serves.

use serde::Deserialize;
use serde_json::Value;

use super::{
    facts::{Gap, Lookup, Scope, Source, only},
    needs::Workload,
    read::{self, brief, items, str_of},
};
use crate::selector::Labels;

pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";
const PORTS_NAMED: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServiceFacts {
    pub(crate) name: String,
    /// It is a name in DNS, and has no endpoints.
    pub(super) is_external: bool,
    /// The name of each, which may be empty, and its number.
    pub(super) ports: Vec<(String, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SliceFacts {
    pub(crate) service: String,
    /// The names of its ports, unless no endpoint of it serves.
    serving: Option<Vec<String>>,
}

/// A probed Service that selects pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selecting {
    namespace: String,
    service: ServiceFacts,
    selector: Labels,
}

impl ServiceFacts {
    pub(super) fn of(service: &Value) -> Self {
        let ports = items(&service["spec"]["ports"]).iter();
        let port = |port: &Value| {
            (
                brief(&port["name"]),
                read::whole(&port["port"]).unwrap_or(0),
            )
        };
        Self {
            name: brief(&service["metadata"]["name"]),
            is_external: service["spec"]["type"] == "ExternalName",
            ports: ports.map(port).collect(),
        }
    }
}

impl SliceFacts {
    pub(super) fn of(slice: &Value) -> Self {
        // `ready` is forced by `publishNotReadyAddresses`, so it counts only where `serving` is absent.
        let serves = |endpoint: &Value| {
            let condition = |name| read::truth(&endpoint["conditions"][name]);
            condition("serving").or(condition("ready")).unwrap_or(true)
        };
        let names = items(&slice["ports"])
            .iter()
            .map(|port| brief(&port["name"]));
        Self {
            service: str_of(&slice["metadata"]["labels"][SERVICE_NAME_LABEL]).into(),
            serving: (items(&slice["endpoints"]).iter().any(serves)).then(|| names.collect()),
        }
    }
}

/// Whether a Service has a serving endpoint on the port of that name or, with none, on any.
pub(super) fn is_served(
    lookup: &impl Lookup,
    (namespace, service): (&str, &str),
    port: Option<&str>,
) -> Result<bool, Gap> {
    let slices = lookup.find(Scope::new(Source::EndpointSlices, namespace, service))?;
    let own = only!(Slice in slices).filter(|slice| slice.service == service);
    let mut serving = own.filter_map(|slice| slice.serving.as_ref());
    Ok(serving.any(|names| port.is_none_or(|port| names.iter().any(|name| name == port))))
}

impl Selecting {
    pub(super) fn of(object: &Value) -> Option<Self> {
        let selector = Labels::deserialize(&object["spec"]["selector"]).unwrap_or_default();
        let service = ServiceFacts::of(object);
        (!selector.is_empty() && !service.is_external).then(|| Self {
            namespace: str_of(&object["metadata"]["namespace"]).into(),
            service,
            selector,
        })
    }

    /// The ports that nothing serves, if that is a fault. A Service with no ports gives an empty list.
    pub(super) fn empty_ports(&self, lookup: &impl Lookup) -> Result<Option<Vec<String>>, Gap> {
        let service = (&*self.namespace, &*self.service.name);
        let mut empty = Vec::new();
        for (name, number) in &self.service.ports {
            if !is_served(lookup, service, Some(name))? && empty.len() < PORTS_NAMED {
                empty.push(match name.as_str() {
                    "" => number.to_string(),
                    name => format!("{number} ({name})"),
                });
            }
        }
        let is_whole = empty.is_empty() && is_served(lookup, service, None)?;
        Ok(
            (!is_whole && !self.is_scaled_to_zero(&lookup.workloads(&self.namespace)))
                .then_some(empty),
        )
    }

    fn is_scaled_to_zero(&self, workloads: &[&Workload]) -> bool {
        // For each label of the selector: whether the template agrees, if it has that label.
        let agreement = |workload: &Workload| -> Vec<Option<bool>> {
            let labels = self.selector.iter();
            labels
                .map(|(key, value)| Some(workload.label(key)? == value))
                .collect()
        };
        let selected = |labels: &[Option<bool>]| labels.iter().all(|agrees| *agrees == Some(true));
        // Controllers and operators add labels to pods, such as a pod's name or its role.
        let may_be_selected = |labels: &[Option<bool>]| {
            labels.contains(&Some(true)) && !labels.contains(&Some(false))
        };
        let all_at_zero = |is_behind: &dyn Fn(&[Option<bool>]) -> bool| {
            let behind = workloads
                .iter()
                .filter(|workload| is_behind(&agreement(workload)));
            behind.map(|workload| !workload.wants_pods).min()
        };
        all_at_zero(&selected).or_else(|| all_at_zero(&may_be_selected)) == Some(true)
    }
}
