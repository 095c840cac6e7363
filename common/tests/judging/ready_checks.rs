//! The checks that `derive` and `discover` add.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};
use vitals_common::{
    definition::{self, Definition},
    derive::{self, Options},
    discover::{self, Found},
    manifest,
};

use crate::{patched, yaml};

const PROMETHEUS: &str =
    "{image: 'quay.io/prometheus/prometheus:v3.7.2', ports: [{name: web, containerPort: 9090}]}";

/// A workload of one container in the namespace `x`, and a Service `front` with this spec.
fn installed(container: &str, service: &str) -> Vec<Value> {
    let labels = json!({"app": "a", "k8s-app": "kube-dns"});
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [yaml(container)]}});
    let metadata = json!({"namespace": "x", "name": "front"});
    let service = patched(&json!({"selector": {"app": "a"}}), service);
    vec![
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": {"template": template}}),
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service}),
    ]
}

/// The Addon, and the hints.
fn derived(objects: &[Value]) -> (Definition, String) {
    let manifests = manifest::parse("f", &json!(objects).to_string()).unwrap();
    let mut addon = derive::addon("a", &manifests, Options::default()).unwrap();
    let hints = derive::add_checks(&mut addon, &manifests, Options::default()).unwrap();
    (addon, hints.into_iter().collect())
}

fn checks_of(addon: &Definition) -> Vec<Value> {
    let checks = json!(addon)["spec"]["checks"].as_array().cloned();
    checks.unwrap_or_default()
}

#[test]
fn every_ready_definition_is_valid() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/addons");
    let files: Vec<_> = fs::read_dir(folder).unwrap().collect();
    assert!(!files.is_empty());
    for file in files {
        let text = fs::read_to_string(file.unwrap().path()).unwrap();
        let addons = definition::parse("ready", &text).unwrap();
        assert!(!checks_of(&addons[0]).is_empty(), "{text}");
    }
}

#[test]
fn a_program_is_known_by_its_image_in_any_registry_and_its_neighbours_are_not() {
    let service = "ports: [{port: 9090}, {port: 10250}, {port: 10254}]";
    for (image, names) in [
        ("registry.k8s.io/coredns/coredns:v1.12.1", "resolves"),
        ("rancher/mirrored-coredns-coredns:1.12.1", "resolves"),
        ("quay.io/jetstack/cert-manager-webhook:v1.19.1", "admits"),
        (
            "mirror.test:5000/k8s/ingress-nginx/controller:v1.13.3@sha256:ab",
            "reloaded",
        ),
        ("prom/prometheus", "reloaded"),
        (
            "registry.k8s.io/metrics-server/metrics-server:v0.8.0",
            "serves",
        ),
        ("reg.kyverno.io/kyverno/kyverno:v1.15.2", "validates"),
        ("reg.kyverno.io/kyverno/reports-controller:v1.15.2", ""),
        ("quay.io/prometheus/alertmanager:v0.28.1", ""),
        ("quay.io/jetstack/cert-manager-controller:v1.19.1", ""),
        ("example.test/cert-manager-webhook-dns:1", ""),
        ("quay.io/metallb/controller:v0.15.2", ""),
        ("ghcr.io/kedacore/keda-metrics-apiserver:2.18.0", ""),
    ] {
        let (addon, _) = derived(&installed(&format!("image: '{image}'"), service));
        let checks = checks_of(&addon);
        let found: String = checks
            .iter()
            .filter_map(|check| check["name"].as_str())
            .collect();
        assert_eq!(found, names, "{image}");
    }
    let mut for_a_zone = installed("image: coredns/coredns", service);
    for_a_zone[0]["spec"]["template"]["metadata"]["labels"] = json!({"app": "a"});
    assert!(checks_of(&derived(&for_a_zone).0).is_empty());
}

#[test]
fn a_url_follows_the_service_and_the_readiness_probe() {
    let by_name = "ports: [{port: 8080}, {port: 80, targetPort: web}]";
    for (probe, service, told) in [
        ("null", by_name, "http://front.x.svc:80/metrics"),
        (
            "null",
            "{clusterIP: None, ports: [{port: 80, targetPort: 9090}]}",
            "http://front.x.svc:9090/metrics",
        ),
        (
            "{httpGet: {port: web, path: /prom/-/ready, scheme: HTTPS}}",
            by_name,
            "https://front.x.svc:80/prom/metrics",
        ),
        (
            "{httpGet: {port: 8080, path: /-/ready}}",
            by_name,
            "http://front.x.svc:8080/metrics",
        ),
        (
            "null",
            "ports: [{port: 9090, protocol: UDP}]",
            "no Service leads to its port 9090",
        ),
        (
            "null",
            "{selector: {app: b}, ports: [{port: 9090}]}",
            "no Service leads to its port 9090",
        ),
        ("{exec: {command: [wget]}}", by_name, "without credentials"),
        (
            "{httpGet: {port: web, httpHeaders: [{name: Authorization}]}}",
            by_name,
            "without credentials",
        ),
    ] {
        let container = patched(&yaml(PROMETHEUS), &format!("readinessProbe: {probe}"));
        let (addon, hints) = derived(&installed(&container.to_string(), service));
        match checks_of(&addon).as_slice() {
            [] => assert!(hints.ends_with(told), "{probe} {service}: {hints}"),
            [check] => assert_eq!(check["metric"]["url"], told),
            more => panic!("{more:?}"),
        }
    }
}

#[test]
fn each_service_that_the_api_server_verifies_gets_one_certificate_check() {
    let objects = yaml(
        "
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: defaults}
  webhooks: [{clientConfig: {service: {namespace: x, name: hook}}}, {clientConfig: {url: 'https://example.test'}}]
- apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingWebhookConfiguration
  metadata: {name: rules}
  webhooks:
    - clientConfig: {service: {namespace: x, name: hook, port: 443}}
    - clientConfig: {service: {namespace: x, name: hook, port: 8443}}
- apiVersion: apiregistration.k8s.io/v1
  kind: APIService
  metadata: {name: v1.example.test}
  spec: {service: {namespace: x, name: api}, insecureSkipTLSVerify: true}",
    );
    let (addon, _) = derived(objects.as_array().unwrap());
    let expected = "
- name: hook-certificate
  tls: {address: 'hook.x.svc:443', caFrom: {kind: ValidatingWebhookConfiguration, name: rules}}
- name: hook-certificate-2
  tls: {address: 'hook.x.svc:8443', caFrom: {kind: ValidatingWebhookConfiguration, name: rules}}";
    assert_eq!(json!(checks_of(&addon)), yaml(expected));
    let needs = derive::needs_of_checks(&[addon]).join("\n");
    assert!(
        needs.contains("--allow-checks '*.svc'\n") && !needs.contains("dry"),
        "{needs}"
    );
}

#[test]
fn a_discovered_check_applies_where_it_was_found() {
    let (mut fleet, mut checks) = (BTreeMap::new(), BTreeMap::new());
    for (cluster, port) in [("eu", 9090), ("lab", 1), ("us", 9090)] {
        let objects = installed(PROMETHEUS, &format!("ports: [{{port: {port}}}]"));
        let manifests = manifest::parse("f", &json!(objects).to_string()).unwrap();
        let read = |object: manifest::Manifest| Found::read(object.id, &object.document.value);
        let found: Vec<_> = manifests.into_iter().filter_map(read).collect();
        fleet.insert(cluster.to_owned(), Some(discover::survey(&found, None)));
        checks.insert(cluster.to_owned(), discover::checks(&found));
    }
    let addons = discover::addons_with_checks(&fleet, &checks);
    let [check] = &checks_of(&addons[0])[..] else {
        panic!("{addons:?}")
    };
    assert_eq!(
        check["clusters"]["matchExpressions"][0]["values"],
        json!(["eu", "us"])
    );
    assert!(checks_of(&discover::addons(&fleet)[0]).is_empty());
}
