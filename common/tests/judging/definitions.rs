//! Reading definitions.

use serde_json::json;
use vitals_common::definition::{Spec, parse};

pub const SAMPLE: &str = r#"apiVersion: vitals.dev/v1
kind: Addon
metadata:
  name: cert-manager
spec:
  clusters: {matchLabels: {env: prod}}
  tolerance: 90s
  probes:
    - {group: apps, resource: deployments, namespace: cert-manager, name: "*-webhook"}
    - selector:
        matchExpressions: [{key: app, operator: In, values: [trust]}]
    - group: cert-manager.io
      kind: ClusterIssuer
      optional: true
      feedback:
        - {name: Account, jsonPath: .status.acme.uri}
---
apiVersion: vitals.dev/v1
kind: Cluster
metadata: {name: store-114, labels: {edge: "true"}}
spec: {grace: 10m}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: databases}
spec:
  group: db.example.com
  kind: Database
  cases:
    - {when: "status.phase == 'Broken'", health: Degraded, message: status.lastError}
    - {condition: Ready=True, health: Healthy}
"#;

#[test]
fn every_way_of_saving_them_reads_the_same() {
    let clean = parse("f", SAMPLE).unwrap();
    let Spec::Addon(addon) = &clean[0].spec else {
        panic!("{clean:?}")
    };
    assert_eq!((clean.len(), addon.probes.len()), (3, 3));
    assert_eq!(
        [
            addon.timing().tolerance.as_secs(),
            addon.timing().deadline.as_secs()
        ],
        [90, 600]
    );
    for text in [
        format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n")),
        format!("---\n# nothing\n---\n{SAMPLE}---\n"),
        SAMPLE
            .replace("kind: Addon", "kind: addon")
            .replace("group: apps", "group: Apps")
            .replace("db.example.com", "DB.example.com")
            .replace("90s", "1M 30S"),
        SAMPLE.replace("  tolerance", "  owner:\n  tolerance"),
        SAMPLE.replace(
            "spec:\n  clusters",
            "  uid: u1\n  annotations: {a: b}\nstatus: {healthy: 3}\nspec:\n  clusters",
        ),
        json!(clean).to_string(),
        serde_json::to_string_pretty(&json!({"items": clean}))
            .unwrap()
            .replace("  ", "\t"),
        serde_saphyr::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": clean}))
            .unwrap(),
    ] {
        assert_eq!(parse("f", &text).as_ref(), Ok(&clean), "{text}");
    }
}

#[test]
fn an_error_gives_file_line_and_field() {
    for (good, bad, expected) in [
        (
            "optional:",
            "optionl:",
            "f:14: spec.probes[2].optionl: unknown field `optionl`",
        ),
        (
            "optional: true",
            "optional: yes",
            "f:14: spec.probes[2].optional: invalid type",
        ),
        ("spec: {grace", "spce: {grace", "f:21: spce: unknown field"),
        (
            "name: databases",
            "name: databases, lables: {}",
            "f:25: metadata.lables: unknown field",
        ),
        (
            "name: cert-manager\n",
            "name: Cert\n",
            "f:4: metadata.name: `Cert` is not a name",
        ),
        (
            "\"true\"",
            "true",
            "f:20: metadata.labels.edge: invalid type: boolean `true`, expected a string: put it in quotes",
        ),
        (
            "edge: \"true\"",
            "vitals.dev/cluster: other",
            "f:20: metadata.labels.vitals.dev/cluster: ",
        ),
        (
            "env: prod",
            "env: ",
            "f:6: spec.clusters.matchLabels.env: invalid type: null",
        ),
        (
            "{matchLabels: {env: prod}}",
            "[]",
            "f:6: spec.clusters: a list cannot",
        ),
        (
            "{matchLabels: {env: prod}}",
            "{env: prod}",
            "f:6: spec.clusters.env: unknown field",
        ),
        (
            "90s",
            "90",
            "f:7: spec.tolerance: `90` is not a length of time",
        ),
        ("10m", "0s", "f:21: spec.grace: it must be between"),
        (
            "group: apps",
            "group: apps/v1",
            "f:9: spec.probes[0].group: `apps/v1` is not an API group",
        ),
        (
            "resource: deployments, ",
            "",
            "f:9: spec.probes[0].group: `group` needs",
        ),
        (
            "[trust]",
            "[]",
            "f:11: spec.probes[1].selector.matchExpressions[0]: In needs",
        ),
        (
            ".status.acme.uri",
            "'.status[uri'",
            "f:16: spec.probes[2].feedback[0].jsonPath: expected an index",
        ),
        (
            "== 'Broken'",
            "= 'Broken'",
            "f:30: spec.cases[0].when: this is not CEL",
        ),
        (
            "health: Healthy",
            "health: Fine",
            "f:31: spec.cases[1].health: unknown variant `Fine`",
        ),
        ("Ready=True", "Ready", "f:31: spec.cases[1].condition: "),
        (
            "  cases:",
            "  current: 'true'\n  cases:",
            "f:29: spec.current: give `cases` or",
        ),
        (
            "v1\nkind: Cluster",
            "v2\nkind: Cluster",
            "f:18: apiVersion: expected vitals.dev/v1",
        ),
        (
            "  tolerance: 90s",
            "  tolerance: 90s\n  tolerance: 1s",
            "f:8: ",
        ),
        ("  tolerance", "\ttolerance", "f:7: "),
        (
            "apiVersion: ",
            "apiVersion:\u{a0}",
            "f:2: mapping values are not allowed in this context: a no-break space",
        ),
        (
            "kind: Addon",
            "// for prod\nkind: Addon",
            "f:2: simple key expected ':': a // comment stands here",
        ),
        (
            "Healthy}\n",
            "Healthy}\n---\njust text\n",
            "f:33: expected a mapping",
        ),
    ] {
        assert!(SAMPLE.contains(good), "{good}");
        let error = parse("f", &SAMPLE.replacen(good, bad, 1))
            .unwrap_err()
            .to_string();
        assert!(error.starts_with(expected), "{error}");
    }
    let twice = parse("f", &format!("{SAMPLE}---\n{SAMPLE}"))
        .unwrap_err()
        .to_string();
    assert_eq!(
        twice,
        "f:36: metadata.name: Addon cert-manager is already defined at f:1"
    );
}

#[test]
fn input_past_a_limit_is_refused() {
    let aliases =
        (1..30).map(|level| format!("a{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1));
    for text in [
        "[".repeat(100_000),
        format!("{}1{}", "{a: ".repeat(99), "}".repeat(99)),
        "- ".repeat(100_000),
        format!("a0: &a0 x\n{}", aliases.collect::<String>()),
        SAMPLE.replace(
            "  probes:\n",
            &format!("  probes:\n{}", "    - {name: a}\n".repeat(500)),
        ),
    ] {
        assert!(parse("f", &text).is_err());
    }
}
