//! The checks that fit what `derive` and `discover` find.

mod programs;

use std::collections::{BTreeMap, BTreeSet};

use self::programs::Server;
use crate::{
    definition::{CaFrom, Check, TlsCheck},
    manifest::component::{Component, Container, Readiness, Role, Service, Workloads},
    names,
    verdict::ResourceId,
};

/// Of several that call one Service, the first gives the bundle.
const BUNDLE_KINDS: [&str; 4] = [
    "ValidatingWebhookConfiguration",
    "MutatingWebhookConfiguration",
    "APIService",
    "CustomResourceDefinition",
];

#[derive(Debug, Default)]
pub struct Fitted {
    /// Each with the object to whose addon it belongs.
    pub checks: Vec<(ResourceId, Check)>,
    /// What cannot be checked as it is installed, and why.
    pub hints: BTreeSet<String>,
}

/// Services, by the workloads behind them.
type Services<'a> = BTreeMap<&'a ResourceId, Vec<(&'a ResourceId, &'a Service)>>;

pub(crate) fn fit(components: &[&Component]) -> Fitted {
    let mut fitted = Fitted::default();
    fitted.add_programs(components);
    fitted.add_certificates(components);
    fitted
}

/// Numbers the checks of one addon that share a name.
pub(crate) fn name_apart(checks: &mut [Check]) {
    let mut taken = BTreeSet::new();
    for check in checks {
        check.name = names::unused(&check.name, &mut taken);
    }
}

impl Fitted {
    fn add_programs(&mut self, components: &[&Component]) {
        let services = services(components);
        for Component { id, role } in components {
            let Role::Workload(pods) = role else { continue };
            for container in &pods.containers {
                let Some((program, checks)) = programs::run_by(pods, container) else {
                    continue;
                };
                let hint = |why: &str| format!("{} in {id}: {why}", program.name);
                self.hints.extend(program.hint.map(hint));
                let in_front = services.get(id).map_or(&[][..], Vec::as_slice);
                let server = program.server.as_ref();
                match (server.map(|server| base_url(server, container, in_front))).transpose() {
                    Ok(base) => self.checks.extend(
                        (checks.iter()).map(|check| (id.clone(), aimed(check, base.as_deref()))),
                    ),
                    Err(why) => _ = self.hints.insert(hint(&format!("it has no check: {why}"))),
                }
            }
        }
    }

    fn add_certificates(&mut self, components: &[&Component]) {
        let mut callers = components.to_vec();
        callers.sort_by_key(|caller| {
            let rank = BUNDLE_KINDS.iter().position(|kind| *kind == caller.id.kind);
            (rank, &caller.id.name)
        });
        let mut seen = BTreeSet::new();
        for Component { id, role } in callers {
            let Role::Extension(backends) = role else {
                continue;
            };
            for backend in backends.iter().filter(|backend| backend.is_verified) {
                let service = &backend.service;
                if service.namespace.is_empty() || !seen.insert((service, backend.port)) {
                    continue;
                }
                let tls = TlsCheck {
                    address: address(service, backend.port),
                    ca_from: Some(CaFrom {
                        kind: id.kind.clone(),
                        name: id.name.clone(),
                    }),
                    ..TlsCheck::default()
                };
                let check = Check {
                    name: names::to_name(&format!("{}-certificate", service.name))
                        .unwrap_or_default(),
                    tls: Some(tls),
                    ..Check::default()
                };
                self.checks.push((id.clone(), check));
            }
        }
    }
}

fn services<'a>(components: &[&'a Component]) -> Services<'a> {
    let workloads = Workloads::among(components.iter().copied());
    let mut services = Services::new();
    for Component { id, role } in components {
        if let Role::Service(service) = role {
            for (workload, _) in workloads.behind(&id.namespace, service) {
                services.entry(workload).or_default().push((id, service));
            }
        }
    }
    services
}

/// Where an agent reaches `server`, or why it cannot.
fn base_url(
    server: &Server,
    container: &Container,
    services: &[(&ResourceId, &Service)],
) -> Result<String, String> {
    const PRIVATE: &str = "its readiness probe shows no server that answers without credentials";
    let (scheme, port, prefix) = match &container.readiness {
        Readiness::None => (server.scheme, Some(server.port), ""),
        Readiness::Tcp(port) => (server.scheme, container.number_of(port), ""),
        Readiness::Get {
            is_https,
            port,
            path,
        } => (
            if *is_https { "https" } else { "http" },
            container.number_of(port),
            path.strip_suffix(server.ready_path).unwrap_or_default(),
        ),
        Readiness::Private => return Err(PRIVATE.into()),
    };
    let port = port.ok_or(PRIVATE)?;
    let ways = services.iter().filter_map(|(id, service)| {
        let mut ports = service.ports.iter();
        let (number, _) = ports.find(|(_, target)| container.number_of(target) == Some(port))?;
        // A headless Service gives pods' addresses, and may be shared with other workloads.
        let number = if service.is_headless { port } else { *number };
        Some((service.is_headless, *id, number))
    });
    match ways.min() {
        None => Err(format!("no Service leads to its port {port}")),
        Some((_, id, _)) if id.namespace.is_empty() => Err("give its namespace with -n".into()),
        Some((_, id, number)) => Ok(format!("{scheme}://{}{prefix}", address(id, number))),
    }
}

/// The API server calls a Service by this name, which holds whatever the cluster's domain is.
fn address(service: &ResourceId, port: u16) -> String {
    format!("{}.{}.svc:{port}", service.name, service.namespace)
}

/// `check`, with `base` in place of its URL's scheme and address.
fn aimed(check: &Check, base: Option<&str>) -> Check {
    let mut check = check.clone();
    let http = (check.http.as_mut()).map(|it| (&mut it.url, &mut it.insecure_skip_verify));
    let metric = (check.metric.as_mut()).map(|it| (&mut it.url, &mut it.insecure_skip_verify));
    if let Some(((url, unverified), base)) = http.or(metric).zip(base) {
        *url = format!("{base}/{}", url.splitn(4, '/').nth(3).unwrap_or_default());
        // Nothing tells who signed its certificate, and a check sends it nothing secret.
        *unverified = base.starts_with("https:");
    }
    check
}
