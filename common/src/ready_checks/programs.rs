//! The programs that have a ready definition in `deploy/addons`, and how to find them.

use std::sync::LazyLock;

use crate::{
    definition::{self, Check, Spec},
    image::Reference,
    manifest::component::{Container, Pods},
    text,
};

pub struct Program {
    pub name: &'static str,
    /// Patterns for its image's repository, with a `/` before it. Mirrors keep its end.
    images: &'static str,
    /// A label of its pods, with the values that it may have, where an image has other uses.
    label: Option<(&'static str, &'static str)>,
    definition: &'static str,
    /// The checks of the definition that need nothing more installed.
    checks: &'static str,
    /// Where those that have a URL find it.
    pub server: Option<Server>,
    pub hint: Option<&'static str>,
}

/// A server in the program's container. Its readiness probe, which ends with `ready_path`, tells
/// of any other port, scheme or prefix than these.
pub struct Server {
    pub scheme: &'static str,
    pub port: u16,
    pub ready_path: &'static str,
}

const ANY: Program = Program {
    name: "",
    images: "",
    label: None,
    definition: "",
    checks: "",
    server: None,
    hint: None,
};
const CANARY: &str =
    "only a policy that denies a canary shows that it enforces: see docs/ready-checks.md";

const PROGRAMS: [Program; 7] = [
    Program {
        name: "CoreDNS",
        images: "*/coredns *-coredns",
        label: Some(("k8s-app", "kube-dns coredns")),
        definition: include_str!("../../../deploy/addons/coredns.yaml"),
        checks: "resolves",
        ..ANY
    },
    Program {
        name: "cert-manager",
        images: "*cert-manager-webhook",
        definition: include_str!("../../../deploy/addons/cert-manager.yaml"),
        checks: "admits",
        ..ANY
    },
    Program {
        name: "ingress-nginx",
        images: "*ingress-nginx/controller *ingress-nginx/controller-chroot */nginx-ingress-controller",
        definition: include_str!("../../../deploy/addons/ingress-nginx.yaml"),
        checks: "reloaded",
        server: Some(Server {
            scheme: "http",
            port: 10254,
            ready_path: "/healthz",
        }),
        ..ANY
    },
    Program {
        name: "Prometheus",
        images: "*/prometheus *-prometheus-prometheus",
        definition: include_str!("../../../deploy/addons/prometheus.yaml"),
        checks: "reloaded",
        server: Some(Server {
            scheme: "http",
            port: 9090,
            ready_path: "/-/ready",
        }),
        ..ANY
    },
    Program {
        name: "metrics-server",
        images: "*/metrics-server *-metrics-server",
        definition: include_str!("../../../deploy/addons/metrics-server.yaml"),
        checks: "serves",
        server: Some(Server {
            scheme: "https",
            port: 10250,
            ready_path: "/readyz",
        }),
        ..ANY
    },
    Program {
        name: "Kyverno",
        images: "*/kyverno",
        definition: include_str!("../../../deploy/addons/kyverno.yaml"),
        checks: "validates",
        hint: Some(CANARY),
        ..ANY
    },
    Program {
        name: "Gatekeeper",
        images: "*/gatekeeper",
        label: Some(("gatekeeper.sh/operation", "webhook")),
        hint: Some(CANARY),
        ..ANY
    },
];

static READY: LazyLock<[(Program, Vec<Check>); 7]> = LazyLock::new(|| {
    PROGRAMS.map(|program| {
        let definitions = definition::parse(program.name, program.definition).unwrap_or_default();
        let checks = (definitions.into_iter()).flat_map(|addon| match addon.spec {
            Spec::Addon(spec) => spec.checks,
            _ => Vec::new(),
        });
        let checks = checks.filter(|check| text::is_listed(program.checks, &check.name));
        let checks = checks.collect();
        (program, checks)
    })
});

/// The program that `container` of `pods` runs, with its checks.
pub fn run_by(pods: &Pods, container: &Container) -> Option<&'static (Program, Vec<Check>)> {
    let repository = format!("/{}", Reference::new(&container.image).repository());
    READY.iter().find(|(program, _)| {
        let has_label = program.label.is_none_or(|(key, values)| {
            (pods.labels.get(key)).is_some_and(|value| text::is_listed(values, value))
        });
        let mut images = program.images.split(' ');
        has_label && images.any(|pattern| text::matches_pattern(pattern, &repository))
    })
}
