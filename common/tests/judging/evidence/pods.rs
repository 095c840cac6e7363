//! Restarts, Events and nodes.

use serde_json::{Value, json};
use vitals_common::Millis;

use super::{DAY, HOUR, MINUTE, NOON, ago, at_noon, on_a_hub, verdict_at, warnings};
use crate::{patched, pod, workload, yaml};

fn set() -> Value {
    workload("apps/v1", "StatefulSet")
}

fn short_of_one() -> Value {
    patched(&set(), "status: {readyReplicas: 2, availableReplicas: 2}")
}

/// A pod whose container ran for `run`, failed, and has been running for `up`.
fn restarted(count: u32, run: Millis, up: Millis, changes: &str) -> Value {
    let container = json!({
        "name": "app", "ready": true, "restartCount": count,
        "state": {"running": {"startedAt": ago(up)}},
        "lastState": {"terminated": {"exitCode": 1, "startedAt": ago(up + run), "finishedAt": ago(up)}},
    });
    let container = patched(&container, changes);
    let ready = json!([{"type": "Ready", "status": if container["ready"] == true { "True" } else { "False" }}]);
    pod(
        &set(),
        "app-0",
        &json!({"phase": "Running", "conditions": ready, "containerStatuses": [container]})
            .to_string(),
    )
}

fn event(reason: &str, message: &str, age: Millis) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "web", "name": reason},
        "involvedObject": {"kind": "Pod", "name": "app-0"},
        "type": "Warning", "reason": reason, "message": message, "lastTimestamp": ago(age),
    })
}

fn node(name: &str, ready: &str) -> Value {
    let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status})
}

#[test]
fn a_ready_container_is_doubted_until_it_has_run_twice_as_long_and_a_minute() {
    const RESTARTING: &str = "Degraded Restarting TFF";
    const SETTLED: &str = "Healthy Settled TTT";
    for (pod, expected) in [
        (
            restarted(3, 5 * MINUTE, 11 * MINUTE - 1000, "{}"),
            RESTARTING,
        ),
        (restarted(3, 5 * MINUTE, 11 * MINUTE, "{}"), SETTLED),
        (restarted(2, MINUTE, 0, "{}"), SETTLED),
        (restarted(9, 30 * MINUTE, 0, "{}"), RESTARTING),
        (restarted(9, 31 * MINUTE, 0, "{}"), SETTLED),
        (restarted(9, MINUTE, 30 * DAY, "{}"), SETTLED),
        (
            restarted(9, MINUTE, 0, "lastState: {terminated: {exitCode: 0}}"),
            SETTLED,
        ),
        (
            patched(
                &restarted(9, MINUTE, 0, "{}"),
                "metadata: {deletionTimestamp: '2027-01-05T12:00:00Z'}",
            ),
            SETTLED,
        ),
    ] {
        assert_eq!(at_noon(&json!([set(), pod])), expected, "{pod}");
    }
    let caught_ready = restarted(10, MINUTE, MINUTE, "{}");
    assert_eq!(
        on_a_hub(&json!([set(), caught_ready]), None),
        (RESTARTING.into(), Some(2 * MINUTE))
    );
    let verdict = verdict_at(NOON, &caught_ready);
    let message = "Pod web/app-0: container app has restarted 10 times, and last exited with code 1 \
                   (pod app-0, node node-1, image app:1)";
    assert_eq!(
        [&verdict.message, &verdict.conditions[2].message],
        [message; 2]
    );
}

#[test]
fn an_old_restart_is_no_crash_loop_and_hides_nothing() {
    let waiting = |reason| {
        format!("{{ready: false, state: {{running: null, waiting: {{reason: {reason}}}}}}}")
    };
    for (pod, expected) in [
        (
            restarted(1, MINUTE, 0, "ready: false"),
            "Degraded CrashLoopBackOff TFF",
        ),
        (
            restarted(1, MINUTE, DAY, "ready: false"),
            "Progressing WaitingForPods TFF",
        ),
        (
            restarted(1, DAY, 0, "ready: false"),
            "Progressing WaitingForPods TFF",
        ),
        (
            restarted(1, MINUTE, DAY, &waiting("ContainerCreating")),
            "Progressing WaitingForPods TFF",
        ),
        (
            restarted(1, DAY, DAY, &waiting("CrashLoopBackOff")),
            "Degraded CrashLoopBackOff TFF",
        ),
    ] {
        assert_eq!(at_noon(&json!([short_of_one(), pod])), expected, "{pod}");
    }
    let lapsed = patched(
        &restarted(1, MINUTE, DAY, "ready: false"),
        "metadata: {name: app-1}",
    );
    for reason in [
        "CreateContainerConfigError",
        "ImageInspectError",
        "PreCreateHookError",
        "PreStartHookError",
        "PostStartHookError",
    ] {
        let objects = json!([
            short_of_one(),
            restarted(1, MINUTE, 0, &waiting(reason)),
            lapsed
        ]);
        assert_eq!(at_noon(&objects), format!("Degraded {reason} TFF"));
    }
}

#[test]
fn events_explain_a_pod_only_while_it_is_at_their_stage() {
    let creating = pod(
        &set(),
        "app-0",
        "containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]",
    );
    let creating = patched(&creating, "metadata: {uid: p2}");
    let unready = restarted(0, 0, 5 * MINUTE, "{ready: false, lastState: null}");
    let (mount, probe) = (
        event("FailedMount", "secret not found", 0),
        event("Unhealthy", "Readiness probe failed: 503", 0),
    );
    let newer_form = patched(
        &mount,
        "{apiVersion: events.k8s.io/v1, involvedObject: null, regarding: {kind: Pod, name: app-0}}",
    );
    for (pod, evidence, reason) in [
        (&creating, json!([mount]), "FailedMount"),
        (&creating, json!([newer_form]), "FailedMount"),
        (
            &creating,
            json!([mount, event("FailedAttachVolume", "", MINUTE)]),
            "FailedAttachVolume",
        ),
        (
            &creating,
            json!([mount, event("FailedCreatePodSandBox", "", 0)]),
            "FailedCreatePodSandBox",
        ),
        (
            &creating,
            json!([patched(&mount, "involvedObject: {uid: p1}"), probe]),
            "WaitingForPods",
        ),
        (
            &unready,
            json!([
                mount,
                probe,
                node("node-1", "True"),
                node("node-2", "False")
            ]),
            "ProbeFailing",
        ),
        (
            &unready,
            json!([mount, event("Unhealthy", "Readiness probe failed", HOUR)]),
            "WaitingForPods",
        ),
        (
            &unready,
            json!([event("Unhealthy", "Startup probe failed", 0)]),
            "WaitingForPods",
        ),
        (
            &unready,
            json!([probe, node("node-1", "Unknown")]),
            "NodeNotReady",
        ),
    ] {
        let mut objects = vec![short_of_one(), pod.clone()];
        objects.extend(evidence.as_array().unwrap().iter().cloned());
        let verdict = verdict_at(NOON, &json!(objects));
        assert_eq!(
            (&*verdict.reason, verdict.resources.len()),
            (reason, 1),
            "{evidence}"
        );
        assert_eq!(
            on_a_hub(&json!(objects), None).0,
            format!("Progressing {reason} TFF")
        );
    }
    assert_eq!(
        at_noon(&json!([set(), restarted(0, 0, HOUR, "{}"), mount, probe])),
        "Healthy Settled TTT"
    );
    assert!(
        verdict_at(NOON, &json!([short_of_one(), creating, mount]))
            .message
            .ends_with("secret not found")
    );
}

#[test]
fn a_job_whose_pods_are_refused_says_why() {
    let job = patched(&workload("batch/v1", "Job"), "status: null");
    let refusal = patched(
        &event("FailedCreate", "exceeded quota", 0),
        "involvedObject: {kind: Job, name: app}",
    );
    let verdict = verdict_at(NOON, &json!([job, refusal]));
    assert_eq!(verdict.reason, "FailedCreate");
    assert!(
        verdict
            .message
            .ends_with("its pods cannot be created: exceeded quota"),
        "{verdict:?}"
    );
}

#[test]
fn a_daemon_set_that_loses_nodes_warns_and_one_that_loses_all_is_not_healthy() {
    let on_live_nodes = |pods: u32| {
        let mut set = workload("apps/v1", "DaemonSet");
        set["status"] = yaml(&format!(
            "{{observedGeneration: 1, desiredNumberScheduled: {pods}, numberReady: {pods}, \
             numberAvailable: {pods}, updatedNumberScheduled: {pods}, numberMisscheduled: {}}}",
            3 - pods
        ));
        set
    };
    let short = json!([
        on_live_nodes(2),
        node("node-1", "Unknown"),
        node("node-2", "True")
    ]);
    assert_eq!(
        (at_noon(&short), warnings(&short)),
        ("Healthy Settled TTT".into(), vec!["NodeNotReady".into()])
    );
    assert_eq!(
        (at_noon(&on_live_nodes(0)), warnings(&on_live_nodes(0))),
        ("Degraded NodeNotReady FFF".into(), vec![])
    );
    assert_eq!(
        warnings(&json!([on_live_nodes(2), node("tainted", "True")])),
        [""; 0]
    );
    assert_eq!(
        verdict_at(NOON, &node("alone", "False")).health.to_string(),
        "Degraded"
    );
}
