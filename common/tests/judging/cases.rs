//! The saved cases in `tests/cases`.

use std::{fs, path::PathBuf};

use serde_json::Value;
use vitals_common::{
    Millis,
    check::check_at,
    judge::Rules,
    manifest,
    verdict::{Status, Verdict},
};

use crate::{check_text, yaml};

pub struct Case {
    pub name: String,
    pub text: String,
    pub expected: Value,
}

impl Case {
    pub fn objects(&self) -> Vec<Value> {
        let manifests = manifest::parse(&self.name, &self.text).unwrap();
        manifests
            .into_iter()
            .map(|object| object.document.value)
            .collect()
    }
}

pub fn all() -> Vec<Case> {
    ["captured", "written", "reported"]
        .into_iter()
        .flat_map(in_folder)
        .collect()
}

pub fn in_folder(folder: &str) -> Vec<Case> {
    let folder: PathBuf = [env!("CARGO_MANIFEST_DIR"), "tests", "cases", folder]
        .iter()
        .collect();
    let read = |file: &str| fs::read_to_string(folder.join(file)).unwrap();
    let expectations = yaml(&read("expected.yml"));
    let expectations = expectations.as_object().unwrap();
    assert_eq!(
        expectations.len() + 1,
        fs::read_dir(&folder).unwrap().count()
    );
    let cases = expectations.iter().map(|(name, expected)| Case {
        name: name.clone(),
        text: read(&format!("{name}.yaml")),
        expected: expected.clone(),
    });
    cases.collect()
}

pub fn named(name: &str) -> Case {
    all().into_iter().find(|case| case.name == name).unwrap()
}

pub fn check_as_of(text: &str, rules: &Rules, now: Option<Millis>) -> Verdict {
    match now {
        Some(now) => check_at(manifest::parse("test", text).unwrap(), rules, now).unwrap(),
        None => check_text(text, rules),
    }
}

/// What is wrong with the verdict on `case`, if anything.
fn mistake(case: &Case, rules: &Rules) -> Option<String> {
    let expected = &case.expected;
    let at = (expected["at"].as_str()).map(|at| at.parse::<jiff::Timestamp>().unwrap());
    let verdict = check_as_of(&case.text, rules, at.map(|at| at.as_millisecond()));
    let subject = (verdict.resources.iter()).find(|resource| {
        expected["subject"] == format!("{}/{}", resource.id.kind, resource.id.name)
    });
    let Some(subject) = subject else {
        return Some(format!("{}: its subject was not judged", case.name));
    };
    let fits = |field: &str, found: Value| expected[field].is_null() || expected[field] == found;
    let mut rungs = ["available", "ready", "deployed"]
        .iter()
        .zip(&verdict.conditions);
    let is_right = [verdict.health, subject.health].iter().all(|health| {
        fits("health", health.to_string().into()) && expected["never"] != health.to_string()
    }) && fits("reason", verdict.reason.as_str().into())
        && rungs.all(|(rung, condition)| match condition.status {
            Status::Unknown => expected[rung].is_null(),
            status => fits(rung, (status == Status::True).into()),
        });
    let (health, reason, message) = (verdict.health, &verdict.reason, &verdict.message);
    (!is_right).then(|| format!("{}: {health} {reason}: {message}", case.name))
}

#[test]
fn every_case_gets_its_verdict() {
    let rules = Rules::default();
    let mistakes: Vec<_> = all()
        .iter()
        .filter_map(|case| mistake(case, &rules))
        .collect();
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn what_a_workload_owns_is_evidence_and_no_resource() {
    let verdict = check_text(&named("deployment-bad-upgrade").text, &Rules::default());
    assert_eq!(verdict.resources.len(), 1);
}

#[test]
fn a_fault_names_its_pod_node_image_and_exit_code() {
    let verdict = check_text(&named("deployment-bad-upgrade").text, &Rules::default());
    assert_eq!(
        verdict.message,
        "Deployment deployment-bad-upgrade/app: 0 of 3 updated pods are ready: container app exits \
         with code 1 (pod app-7dcf547cf5-m8485, node node-0, image example.test/app:crash)"
    );
    assert_eq!(verdict.conditions[2].reason, "WorkloadsUpdating");
    assert_eq!(verdict.conditions[2].message, "workloads are updating: app");
}

#[test]
fn a_settled_workload_reports_little() {
    let verdict = check_text(&named("deployment-healthy").text, &Rules::default());
    let expected = yaml(
        "{Generation: 1, ObservedGeneration: 1, DesiredReplicas: 3, Replicas: 3, ReadyReplicas: 3, \
          AvailableReplicas: 3, UpdatedReplicas: 3, Images: ['example.test/app:ok']}",
    );
    assert_eq!(serde_json::json!(verdict.resources[0].feedback), expected);
    assert_eq!(Rules::default().kind_fields("apps"), []);
}

#[test]
fn saved_objects_are_read_as_kubectl_reads_them_and_none_is_lost() {
    let [broken, healthy] =
        ["deployment-crash-loop", "deployment-healthy"].map(|name| named(name).text);
    let error = |text: &str| manifest::parse("f", text).unwrap_err().to_string();
    let second = broken.lines().count() + 1;
    assert_eq!(
        error(&format!("{broken}{healthy}")),
        format!("f:{second}: apiVersion: it is given twice: put `---` between objects")
    );
    assert!(
        error(&healthy.replacen("kind: Deployment", "kind: Deployment.", 1))
            .starts_with("f:4: kind: ")
    );

    let object = "apiVersion: example.test/v1\nkind: Widget\nspec: &well {phase: Ready}\n";
    for status in [
        "{phase: Ready, phase: Failed}",
        "{<<: *well, phase: Failed}",
        "{phase: Failed, <<: *well}",
    ] {
        assert_eq!(
            check_text(&format!("{object}status: {status}"), &Rules::default()).reason,
            "Failed"
        );
    }
    let typed =
        "{apiVersion: v1, kind: PodList, items: [{metadata: {name: a}, status: {phase: Failed}}]}";
    assert_eq!(
        check_text(typed, &Rules::default()).message,
        "Pod a: it has failed"
    );
}
