//! What an agent reports, and what it must not.

use serde_json::{Value, json};
use vitals_common::{
    extract::{Extractor, KindFacts, PodFacts, add_evidence, redact},
    judge::Rules,
    limits,
    verdict::{Feedback, ResourceId},
};
use vitals_proto::v1::{FeedbackRule, JsonPath, WellKnownStatus, feedback_rule::Rule};

use crate::{CRASHING, judged, patched, pod, widget, workload, yaml};

fn extractor(group: &str, kind: &str, paths: &[(&str, &str)]) -> Extractor {
    let paths = paths.iter().map(|(name, path)| {
        Rule::JsonPath(JsonPath {
            name: (*name).into(),
            path: (*path).into(),
        })
    });
    let rules = paths.chain([Rule::WellKnownStatus(WellKnownStatus {})]);
    let rules: Vec<_> = rules
        .map(|rule| FeedbackRule { rule: Some(rule) })
        .collect();
    Extractor::new(
        group,
        kind,
        &rules,
        &Rules::default().kind_fields(group),
        KindFacts::default(),
    )
}

fn of_widget(object: &Value, paths: &[(&str, &str)]) -> Feedback {
    extractor("example.test", "Widget", paths)
        .extract(object)
        .feedback
}

#[test]
fn what_may_hold_secrets_is_stripped_at_every_depth() {
    let mut object = yaml(
        "kind: ConfigMap
data: {a: hidden}
binaryData: {a: hidden}
metadata:
  labels: {env: prod, image: kept}
  annotations: {kubectl.kubernetes.io/last-applied-configuration: hidden}
  managedFields: [hidden]
spec:
  env: kept
  manifests: [{kind: Secret, stringData: {a: hidden}}]
  job: {template: {spec: {initContainers: [{env: [hidden]}], containers: [{env: [hidden]}]}}}",
    );
    redact(&mut object);
    assert!(!object.to_string().contains("hidden"), "{object}");
    assert_eq!(
        [&object["metadata"]["labels"]["env"], &object["spec"]["env"]],
        ["prod", "kept"]
    );
}

#[test]
fn a_path_gives_one_value_a_list_or_null_and_cannot_forge_a_well_known_one() {
    let object = widget("items: [{n: 1}, {n: 2}]");
    let paths = [
        ("One", "{.status.items[0].n}"),
        ("Many", ".status.items[*].n"),
        ("None", ".status.no"),
        ("Generation", ".spec.size"),
    ];
    let feedback = of_widget(&object, &paths);
    assert_eq!(
        json!(paths.map(|(name, _)| &feedback[name])),
        json!([1, [1, 2], null, 2])
    );
}

#[test]
fn what_is_too_large_is_cut_and_makes_the_resource_unknown() {
    let huge = "x".repeat(limits::VALUE_BYTES + 1);
    assert_eq!(
        judged(&widget(&format!("{{phase: Ready, message: {huge}}}"))),
        "Unknown Unreadable UUU"
    );
    let object = widget(&format!("text: {}", &huge[100..]));
    let feedback = of_widget(
        &object,
        &["A", "B", "C", "D", "E"].map(|name| (name, ".status.text")),
    );
    assert!(feedback.contains_key("Unreadable"));
    assert!(json!(feedback).to_string().len() <= limits::RESOURCE_BYTES);
    let deep = widget(&format!("a: {}1{}", "[".repeat(20), "]".repeat(20)));
    assert!(
        of_widget(&deep, &[("A", &format!(".status.a{}", "[0,0]".repeat(20)))])
            .contains_key("Unreadable")
    );
}

#[test]
fn what_ticks_changes_no_feedback() {
    let beating = |time| {
        widget(&format!(
            "conditions: [{{type: Ready, status: 'True', lastHeartbeatTime: {time}}}]"
        ))
    };
    assert_eq!(
        of_widget(&beating("t1"), &[]),
        of_widget(&beating("t2"), &[])
    );

    let owner = workload("apps/v1", "StatefulSet");
    let facts = |container: &str| {
        PodFacts::of(&pod(
            &owner,
            "a",
            &format!("containerStatuses: [{{name: app, {container}}}]"),
        ))
    };
    let crashing = PodFacts::of(&pod(&owner, "a", CRASHING));
    assert_eq!(
        facts("restartCount: 7, state: {terminated: {exitCode: 1}}"),
        crashing
    );
    assert_eq!(
        facts("restartCount: 8, state: {running: {}}, lastState: {terminated: {exitCode: 1}}"),
        crashing
    );
    assert_eq!(
        facts("state: {waiting: {reason: ErrImagePull, message: not found}}"),
        facts("state: {waiting: {reason: ImagePullBackOff, message: back-off 40s}}")
    );
}

#[test]
fn evidence_is_wanted_only_while_unsettled_and_only_its_own_counts() {
    let (settled, extractor) = (
        workload("apps/v1", "StatefulSet"),
        extractor("apps", "StatefulSet", &[]),
    );
    assert_eq!(extractor.extract(&settled).wants, None);
    let extracted = extractor.extract(&patched(&settled, "status: {readyReplicas: 2}"));
    let query = extracted.wants.unwrap();
    assert_eq!(
        (
            &*query.namespace,
            &*query.label_selector,
            query.replica_sets
        ),
        ("web", "app=app", false)
    );

    let strangers = PodFacts::of(&pod(
        &patched(&settled, "metadata: {uid: u2}"),
        "a",
        CRASHING,
    ));
    let mut feedback = extracted.feedback.clone();
    add_evidence(&mut feedback, &query, Ok((&[&strangers], &[])));
    assert_eq!(feedback, extracted.feedback);

    add_evidence(&mut feedback, &query, Err("may not list pods"));
    let id = ResourceId {
        group: "apps".into(),
        kind: "StatefulSet".into(),
        ..ResourceId::default()
    };
    assert!(
        Rules::default()
            .judge(&id, &feedback)
            .message()
            .ends_with("may not list pods")
    );
    assert_eq!(
        Rules::default().judge(&id, &Feedback::new()).reason(),
        "Unreadable"
    );
}
