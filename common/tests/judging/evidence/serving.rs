//! Services, webhooks and certificates.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use vitals_common::Millis;

use super::{DAY, NOON, ago, at_noon, on_a_hub, scaled_to_zero, verdict_at, warnings};
use crate::{CRASHING, patched, pod, workload, yaml};

fn service() -> Value {
    yaml(
        "{apiVersion: v1, kind: Service, metadata: {namespace: web, name: app},
          spec: {selector: {app: app}, ports: [{name: https, port: 443, targetPort: 8443}]}}",
    )
}

fn slice(port: &str, endpoints: &str) -> Value {
    yaml(&format!(
        "{{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, ports: [{{name: {port}, port: 8443}}], endpoints: {endpoints},
           metadata: {{namespace: web, name: app-{port}, labels: {{kubernetes.io/service-name: app}}}}}}"
    ))
}

/// Certificates, each by the days since it began and the days that it has left.
fn bundle(certificates: &[(Millis, Millis)]) -> String {
    let pem = certificates.iter().map(|(age, left)| {
        let time = |days: Millis| {
            time::OffsetDateTime::from_unix_timestamp((NOON + days * DAY) / 1000).unwrap()
        };
        let mut params = rcgen::CertificateParams::default();
        (params.not_before, params.not_after) = (time(-age), time(*left));
        params
            .self_signed(&rcgen::KeyPair::generate().unwrap())
            .unwrap()
            .pem()
    });
    STANDARD.encode(pem.collect::<String>())
}

fn client(bundle: &str) -> Value {
    json!({"service": {"namespace": "web", "name": "app"}, "caBundle": bundle})
}

fn webhooks(webhooks: Value) -> Value {
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "app"}, "webhooks": webhooks})
}

fn webhook(client: Value) -> Value {
    webhooks(json!([{"name": "a.example.test", "clientConfig": client}]))
}

fn converted(client: Value) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "a"},
        "spec": {"conversion": {"strategy": "Webhook", "webhook": {"clientConfig": client}}},
        "status": {"conditions": [{"type": "Established", "status": "True"}]},
    })
}

#[test]
fn each_port_of_a_service_needs_an_endpoint_that_serves() {
    for (slices, is_served) in [
        (vec![], true),
        (
            vec![patched(
                &slice("https", "[]"),
                "metadata: {labels: {kubernetes.io/service-name: other}}",
            )],
            true,
        ),
        (vec![slice("https", "[]")], false),
        (vec![slice("https", "[{conditions: {}}]")], true),
        (
            vec![slice("https", "[{conditions: {ready: false}}]")],
            false,
        ),
        (
            vec![slice(
                "https",
                "[{conditions: {ready: true, serving: false}}]",
            )],
            false,
        ),
        (
            vec![slice(
                "https",
                "[{conditions: {ready: false, serving: true, terminating: true}}]",
            )],
            true,
        ),
        (vec![slice("metrics", "[{}]")], false),
        (vec![slice("metrics", "[]"), slice("https", "[{}]")], true),
    ] {
        let verdict = verdict_at(NOON, &json!([slices.clone(), vec![service()]].concat()));
        assert_eq!(
            (verdict.reason != "NoEndpoints", verdict.resources.len()),
            (is_served, 1),
            "{slices:?}"
        );
    }
    for unselecting in ["spec: {selector: null}", "spec: {type: ExternalName}"] {
        assert!(
            at_noon(&json!([
                patched(&service(), unselecting),
                slice("https", "[]")
            ]))
            .starts_with("Healthy")
        );
    }
    assert_eq!(
        on_a_hub(&json!([service(), slice("https", "[]")]), None).0,
        "Progressing NoEndpoints FFF"
    );
}

#[test]
fn only_its_own_workloads_at_zero_excuse_an_empty_service() {
    let (zero, running) = (
        scaled_to_zero("Deployment"),
        workload("apps/v1", "StatefulSet"),
    );
    let other = patched(
        &running,
        "spec: {template: {metadata: {labels: {app: other}}}}",
    );
    for (selector, workloads, reason) in [
        ("{}", json!([zero, other]), "Settled"),
        ("{role: primary}", json!([zero, other]), "Settled"),
        ("{app: misspelt}", json!([zero, other]), "NoEndpoints"),
        ("{}", json!([zero, running]), "NoEndpoints"),
    ] {
        let service = patched(&service(), &format!("spec: {{selector: {selector}}}"));
        let objects = json!([service, slice("https", "[]"), workloads[0], workloads[1]]);
        assert_eq!(verdict_at(NOON, &objects).reason, reason, "{selector}");
    }
}

#[test]
fn a_webhook_that_cannot_be_called_says_what_becomes_of_writes() {
    let trusted = client(&bundle(&[(1, 365)]));
    let (hook, empty) = (webhook(trusted.clone()), slice("https", "[]"));
    let bare = patched(&service(), "spec: {selector: null}");
    let ignored =
        json!({"name": "b.example.test", "failurePolicy": "Ignore", "clientConfig": trusted});
    for (objects, reason, message) in [
        (json!([hook]), "Exists", ""),
        (json!([hook, bare, slice("https", "[{}]")]), "Exists", ""),
        (
            json!([
                hook,
                patched(&service(), "spec: {type: ExternalName, ports: null}")
            ]),
            "Exists",
            "",
        ),
        (
            json!([hook, empty]),
            "WebhookUnreachable",
            "are refused: Service web/app has no serving endpoint on port 443",
        ),
        (
            json!([hook, bare, slice("metrics", "[{}]")]),
            "WebhookUnreachable",
            "has no serving endpoint on port 443",
        ),
        (
            json!([hook, patched(&bare, "spec: {ports: [{port: 80}]}")]),
            "WebhookUnreachable",
            "has no port 443",
        ),
        (
            json!([webhooks(json!([ignored])), empty]),
            "WebhookUnreachable",
            "pass unchecked",
        ),
        (
            json!([webhooks(json!([ignored, hook["webhooks"][0]])), empty]),
            "WebhookUnreachable",
            "are refused",
        ),
        (
            json!([converted(trusted.clone()), empty]),
            "WebhookUnreachable",
            "need conversion are refused",
        ),
        (
            json!([webhook(client(""))]),
            "NoCaBundle",
            "it has no caBundle",
        ),
        (
            json!([converted(client("Cg=="))]),
            "NoCaBundle",
            "holds no certificate",
        ),
        (
            json!([webhook(json!({"url": "https://example.test"}))]),
            "Exists",
            "",
        ),
    ] {
        let verdict = verdict_at(NOON, &objects);
        assert!(
            verdict.reason == reason && verdict.message.contains(message),
            "{objects}: {verdict:?}"
        );
    }
}

#[test]
fn a_bundle_ends_with_its_last_certificate_and_warns_before() {
    let api_service = |bundle: &str| {
        json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": {"name": "v1.a"},
            "spec": {"caBundle": bundle}, "status": {"conditions": [{"type": "Available", "status": "True"}]},
        })
    };
    for (certificates, has_expired, is_expiring, next_look) in [
        (&[(400, -1), (800, -400)][..], true, false, None),
        (&[(400, -1), (1, 365)], false, false, Some(335)),
        (&[(336, 29)], false, true, Some(29)),
        (&[(7, 3)], false, false, Some(1)),
    ] {
        let bundle = bundle(certificates);
        for object in [
            webhook(client(&bundle)),
            converted(client(&bundle)),
            api_service(&bundle),
        ] {
            let (outline, wake_in) = on_a_hub(&object, None);
            assert_eq!(
                outline == "Degraded CertificateExpired FFF",
                has_expired,
                "{certificates:?}"
            );
            assert_eq!(
                warnings(&object) == ["CertificateExpiring"],
                is_expiring,
                "{certificates:?}"
            );
            assert_eq!(wake_in, next_look.map(|days| days * DAY));
        }
    }
    let unverified = patched(
        &api_service(&bundle(&[(9, -1)])),
        "spec: {insecureSkipTLSVerify: true}",
    );
    assert!(at_noon(&unverified).starts_with("Healthy"));
}

#[test]
fn an_issued_certificate_is_judged_by_its_dates_whatever_its_condition() {
    let issued = |left: Millis| {
        let status = json!({"notBefore": ago((90 - left) * DAY), "notAfter": ago(-left * DAY), "conditions": [{"type": "Ready", "status": "True"}]});
        json!({"apiVersion": "cert-manager.io/v1", "kind": "Certificate", "metadata": {"name": "a"}, "status": status})
    };
    assert_eq!(at_noon(&issued(0)), "Degraded CertificateExpired FFF");
    assert_eq!(
        [warnings(&issued(17)), warnings(&issued(19))],
        [vec!["CertificateExpiring"], vec![]]
    );
}

#[test]
fn the_cause_comes_before_its_symptoms_and_no_symptom_is_called_an_update() {
    let crashing = patched(
        &workload("apps/v1", "StatefulSet"),
        "status: {readyReplicas: 0, availableReplicas: 0}",
    );
    let symptoms = [
        webhook(client(&bundle(&[(1, 365)]))),
        service(),
        slice("https", "[]"),
    ];
    let all = json!(
        [
            &symptoms[..],
            &[pod(&crashing, "app-0", CRASHING), crashing]
        ]
        .concat()
    );
    let verdict = verdict_at(NOON, &all);
    assert_eq!(verdict.reason, "CrashLoopBackOff");
    assert_eq!(verdict.conditions[0].reason, "CrashLoopBackOff");
    assert_eq!(verdict.conditions[2].message, "workloads are updating: app");
    let verdict = verdict_at(NOON, &json!(symptoms));
    assert_eq!(
        [&verdict.reason, &verdict.conditions[2].reason],
        ["NoEndpoints"; 2]
    );
}
