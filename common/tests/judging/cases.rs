//! The saved cases in `tests/cases`.

use std::{fs, path::PathBuf};

use serde_json::Value;
use vitals_common::{judge::Rules, manifest, verdict::Status};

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
    let mut cases = Vec::new();
    for folder in ["captured", "written"] {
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
        cases.extend(expectations.iter().map(|(name, expected)| Case {
            name: name.clone(),
            text: read(&format!("{name}.yaml")),
            expected: expected.clone(),
        }));
    }
    cases
}

pub fn named(name: &str) -> Case {
    all().into_iter().find(|case| case.name == name).unwrap()
}

#[test]
fn every_case_gets_its_verdict() {
    let rules = Rules::default();
    for Case {
        name,
        text,
        expected,
    } in all()
    {
        let verdict = check_text(&text, &rules);
        let [resource] = verdict.resources.as_slice() else {
            panic!("{name}: evidence was taken for a resource: {verdict:#?}");
        };
        println!(
            "{name}: {} {}: {}",
            verdict.health, verdict.reason, verdict.message
        );
        assert_eq!(
            expected["subject"],
            format!("{}/{}", resource.id.kind, resource.id.name),
            "{name}"
        );
        assert_eq!(
            expected["health"],
            verdict.health.to_string(),
            "{name}: {verdict:#?}"
        );
        if let Some(reason) = expected["reason"].as_str() {
            assert_eq!(verdict.reason, reason, "{name}");
        }
        for (rung, condition) in ["available", "ready", "deployed"]
            .iter()
            .zip(&verdict.conditions)
        {
            if let Some(holds) = expected[rung].as_bool() {
                let status = if holds { Status::True } else { Status::False };
                assert_eq!(condition.status, status, "{name}: {rung}");
            }
        }
    }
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
