//! Checks: their definitions, and their place in a verdict.

use serde_json::json;
use vitals_common::{
    definition::parse,
    judge::{Judgement, Rules, summarise},
    verdict::{Health, ResourceId, Status},
};

const SAMPLE: &str = r#"apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: edge}
spec:
  checks:
    - name: resolves
      every: 30s
      timeout: 5s
      failureThreshold: 3
      clusters: {matchLabels: {env: prod}}
      dns: {name: kubernetes.default.svc.cluster.local}
    - name: serves
      http: {url: "http://ingress.ingress.svc/healthz", status: [200], contains: ok}
    - name: listens
      tcp: {address: "pooler.db.svc:5432"}
    - name: answers
      grpc: {address: "collector.otel.svc:4317", service: logs, tls: true}
    - name: certificate
      tls: {address: "webhook.policy.svc:443", caFrom: {kind: APIService, name: v1.a.io}}
    - name: reloaded
      metric: {url: "http://ingress.ingress.svc:10254/metrics", series: reloaded, expect: "value == 1"}
    - name: enforces
      admission:
        object: {apiVersion: v1, kind: ConfigMap, metadata: {name: canary, namespace: vitals-canary}}
        expect: Denied
"#;

#[test]
fn every_kind_survives_being_stored() {
    let read = parse("f", SAMPLE).unwrap();
    assert_eq!(parse("f", &json!(read).to_string()), Ok(read));
}

#[test]
fn an_error_gives_file_line_and_field() {
    for (good, bad, expected) in [
        (
            "every: 30s",
            "every: 10ms",
            "f:7: spec.checks[0].every: it must be between",
        ),
        (
            "old: 3",
            "old: 0",
            "f:9: spec.checks[0].failureThreshold: it must be",
        ),
        (
            "dns: {name",
            "dns: {nmae",
            "f:11: spec.checks[0].dns.nmae: unknown field",
        ),
        (
            "name: serves",
            "name: resolves",
            "f:12: spec.checks[1].name: `resolves` is already",
        ),
        (
            "http://ingress.ingress.svc/",
            "http://a:b@c.svc/",
            "f:13: spec.checks[1].http.url: a check sends no credentials",
        ),
        ("[200]", "[20]", "f:13: spec.checks[1].http.status: list"),
        (
            "db.svc:5432",
            "db.svc",
            "f:15: spec.checks[2].tcp.address: `pooler.db.svc` is not HOST:PORT",
        ),
        (
            "{address: \"pooler.db.svc:5432\"}",
            "",
            "f:14: spec.checks[2]: a check has exactly one of",
        ),
        (
            "tls: true",
            "serverName: a.svc",
            "f:17: spec.checks[3].grpc.tls: set it to true",
        ),
        (
            "APIService",
            "Secret",
            "f:19: spec.checks[4].tls.caFrom.kind: use one of",
        ),
        (
            "caFrom: {kind: APIService, name: v1.a.io}",
            "ca: ''",
            "f:19: spec.checks[4].tls.ca: it holds no certificate",
        ),
        (
            "value == 1",
            "valeu == 1",
            "f:21: spec.checks[5].metric.expect:",
        ),
        (
            "kind: ConfigMap",
            "kind: Secret",
            "f:24: spec.checks[6].admission.object.kind: an agent never touches Secrets",
        ),
    ] {
        let error = parse("f", &SAMPLE.replace(good, bad)).unwrap_err();
        assert!(error.to_string().starts_with(expected), "{error}");
    }
}

#[test]
fn a_failed_check_is_the_cause_unless_a_workload_fails_too() {
    let id = |group: &str, kind: &str| ResourceId {
        group: group.into(),
        kind: kind.into(),
        name: "a".into(),
        ..ResourceId::default()
    };
    let (check, workload) = (id("vitals.dev", "Check"), id("apps", "Deployment"));
    let values = serde_json::from_value(json!({"Result": "Failed", "Seen": "SERVFAIL"})).unwrap();
    let failed = Rules::new([]).judge(&check, &values);
    for (health, reason, cause) in [
        (Health::Healthy, "Deployed", "CheckFailed"),
        (Health::Progressing, "Updating", "CheckFailed"),
        (Health::Degraded, "CrashLoopBackOff", "CrashLoopBackOff"),
        (Health::Missing, "NotFound", "NotFound"),
    ] {
        let judged = Judgement::new(health, reason, String::new());
        let summary = summarise([(&check, &failed), (&workload, &judged)].into_iter());
        assert_eq!(
            (summary.health, &*summary.reason),
            (Health::Degraded, cause)
        );
        assert_eq!(summary.conditions[0].status, Status::False);
        assert_eq!(summary.notes.failing_checks, ["a"]);
    }
}
