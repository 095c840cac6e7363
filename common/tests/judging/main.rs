//! The rules, driven as `vitals check` and a hub drive them.

mod built_in;
mod cases;
mod checks;
mod corpus;
mod definitions;
mod derive;
mod evidence;
mod extraction;
mod fuzz;
mod health_rules;
mod operators;
mod other_kinds;
mod outlines;
mod properties;
mod ready_checks;
mod signs;
mod time;
mod workloads;

use serde_json::{Value, json};
use vitals_common::{
    check::check,
    judge::Rules,
    manifest,
    verdict::{Health, Status, Verdict},
};

fn check_text(text: &str, rules: &Rules) -> Verdict {
    check(manifest::parse("test", text).unwrap(), rules).unwrap()
}

fn check_json(objects: &Value, rules: &Rules) -> Verdict {
    check_text(&objects.to_string(), rules)
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// `base` with `changes` laid over it, as a JSON merge patch does.
fn patched(base: &Value, changes: &str) -> Value {
    fn merge(base: &mut Value, changes: Value) {
        match (base, changes) {
            (Value::Object(base), Value::Object(changes)) => {
                for (key, change) in changes {
                    merge(base.entry(key).or_insert(Value::Null), change);
                }
                base.retain(|_, value| !value.is_null());
            }
            (base, change) => *base = change,
        }
    }
    let mut object = base.clone();
    merge(&mut object, yaml(changes));
    object
}

/// Such as `Degraded CrashLoopBackOff TFF`, where the letters are Available, Ready and Deployed.
fn outline(health: Health, reason: &str, statuses: impl IntoIterator<Item = Status>) -> String {
    let letters = statuses
        .into_iter()
        .flat_map(|status| status.to_string().chars().next());
    format!("{health} {reason} {}", letters.collect::<String>())
}

fn outline_of(verdict: &Verdict) -> String {
    let statuses = verdict.conditions.iter().map(|condition| condition.status);
    outline(verdict.health, &verdict.reason, statuses)
}

/// The outline of the verdict by the built-in rules.
fn judged(objects: &Value) -> String {
    outline_of(&check_json(objects, &Rules::default()))
}

/// A settled workload of three pods.
fn workload(api_version: &str, kind: &str) -> Value {
    let mut object = yaml(
        "metadata: {name: app, namespace: web, uid: u1, generation: 1}
spec:
  replicas: 3
  selector: {matchLabels: {app: app}}
  template: {metadata: {labels: {app: app}}, spec: {containers: [{name: app, image: 'app:1'}]}}",
    );
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    object["status"] = yaml(match kind {
        "DaemonSet" => {
            "{observedGeneration: 1, desiredNumberScheduled: 3, numberReady: 3, numberAvailable: 3, updatedNumberScheduled: 3}"
        }
        _ => {
            "{observedGeneration: 1, replicas: 3, readyReplicas: 3, availableReplicas: 3, updatedReplicas: 3}"
        }
    });
    object
}

/// A pod that `owner` controls.
fn pod(owner: &Value, name: &str, status: &str) -> Value {
    let metadata = &owner["metadata"];
    let owner = json!({"kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "web", "ownerReferences": [owner]},
        "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": "app:1"}]},
        "status": yaml(status),
    })
}

const CRASHING: &str = "containerStatuses: [{name: app, restartCount: 2, \
    state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 1}}}]";
const UNSCHEDULABLE: &str =
    "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]";

fn widget(status: &str) -> Value {
    json!({
        "apiVersion": "example.test/v1",
        "kind": "Widget",
        "metadata": {"name": "app", "namespace": "web", "generation": 2},
        "spec": {"size": 3},
        "status": yaml(status),
    })
}
