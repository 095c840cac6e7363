//! Workloads, Jobs and Pods, beyond the saved cases.

use serde_json::{Value, json};
use vitals_common::judge::Rules;

use crate::{CRASHING, UNSCHEDULABLE, check_json, judged, patched, pod, workload};

fn replica_set(deployment: &Value, name: &str, created: &str, ready: u32) -> Value {
    let owner = json!({"kind": "Deployment", "name": "app", "uid": "u1", "controller": true});
    let mut template = deployment["spec"]["template"].clone();
    template["metadata"]["labels"]["pod-template-hash"] = name.into();
    json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": name, "namespace": "web", "uid": name, "creationTimestamp": created, "ownerReferences": [owner]},
        "spec": {"template": template},
        "status": {"readyReplicas": ready},
    })
}

#[test]
fn max_unavailable_is_rounded_as_helm_does() {
    for (replicas, strategy, expected) in [
        (10, "{}", 2),
        (10, "{rollingUpdate: {maxUnavailable: 29%, maxSurge: 0}}", 2),
        (3, "{rollingUpdate: {maxUnavailable: 25%, maxSurge: 1%}}", 0),
        (3, "{rollingUpdate: {maxUnavailable: 25%, maxSurge: 0%}}", 1),
        (3, "{rollingUpdate: {maxUnavailable: 7}}", 3),
        (0, "{rollingUpdate: {maxUnavailable: 0, maxSurge: 0}}", 0),
        (10, "{type: Recreate}", 0),
    ] {
        let change = format!(
            "{{spec: {{replicas: {replicas}, strategy: {strategy}}}, status: {{replicas: 20}}}}"
        );
        let verdict = check_json(
            &patched(&workload("apps/v1", "Deployment"), &change),
            &Rules::default(),
        );
        assert_eq!(
            verdict.resources[0].feedback["MaxUnavailable"], expected,
            "{change}"
        );
    }
}

#[test]
fn the_new_replica_set_is_the_oldest_with_the_same_template_and_env_counts() {
    let with_env = |value: &str| {
        let containers =
            format!("[{{name: app, image: 'app:1', env: [{{name: A, value: {value}}}]}}]");
        let change = format!(
            "{{spec: {{template: {{spec: {{containers: {containers}}}}}}}, status: {{replicas: 6}}}}"
        );
        patched(&workload("apps/v1", "Deployment"), &change)
    };
    let (old, new) = (with_env("old"), with_env("new"));
    let stranger = patched(
        &replica_set(&new, "z", "2019", 3),
        "metadata: {ownerReferences: [{kind: Deployment, name: app, uid: u0}]}",
    );
    let objects = json!([
        new,
        stranger,
        replica_set(&old, "app-a", "2020", 3),
        replica_set(&new, "app-b", "2022", 3),
        replica_set(&new, "app-d", "2021", 3),
        replica_set(&new, "app-c", "2021", 0),
    ]);
    let resource = &check_json(&objects, &Rules::default()).resources[0];
    assert_eq!(resource.feedback["NewReplicaSet"], "app-c");
    assert_eq!(resource.message, "0 of 3 updated pods are ready");
}

#[test]
fn counts_alone_prove_what_they_can_of_ready() {
    let deployment = workload("apps/v1", "Deployment");
    for (change, expected) in [
        (
            "{spec: {replicas: 4}, status: {replicas: 4, updatedReplicas: 4}}",
            "Progressing WaitingForPods TTF",
        ),
        (
            "status: {replicas: 4, readyReplicas: 4}",
            "Progressing Updating TTF",
        ),
        ("status: {replicas: 4}", "Progressing Updating TFF"),
        (
            "status: {availableReplicas: 2}",
            "Progressing WaitingForPods TTF",
        ),
        ("spec: {replicas: 0}", "Progressing WaitingForPods TTF"),
        (
            "status: {conditions: [{type: Available, status: 'False'}]}",
            "Degraded Unavailable TTF",
        ),
        ("kind: deployment", "Healthy Settled TTT"),
        ("spec: {paused: true}", "Healthy Settled TTT"),
        (
            "{spec: {strategy: {rollingUpdate: {maxUnavailable: 100%}}}, status: {updatedReplicas: null}}",
            "Progressing Updating TFF",
        ),
        (
            "{metadata: {generation: null}, spec: {replicas: 0}, status: null}",
            "Progressing NotObserved TFF",
        ),
        ("status: {readyReplicas: three}", "Unknown Unreadable UUU"),
        ("status: {conditions: broken}", "Unknown Unreadable UUU"),
    ] {
        assert_eq!(judged(&patched(&deployment, change)), expected, "{change}");
    }
}

#[test]
fn a_pods_fault_is_read_whichever_state_it_is_caught_in() {
    let set = patched(
        &workload("apps/v1", "StatefulSet"),
        "status: {readyReplicas: 2}",
    );
    let failed = "lastState: {terminated: {exitCode: 2}}";
    for (container, reason) in [
        (
            format!("restartCount: 1, state: {{running: {{}}}}, {failed}"),
            "CrashLoopBackOff",
        ),
        (
            "restartCount: 1, state: {terminated: {exitCode: 2}}".into(),
            "CrashLoopBackOff",
        ),
        (
            "restartCount: 1, state: {terminated: {exitCode: 137, reason: OOMKilled}}".into(),
            "OOMKilled",
        ),
        (
            "state: {waiting: {reason: ErrImagePull}}".into(),
            "ImagePullBackOff",
        ),
        (
            "state: {waiting: {reason: CreateContainerConfigError}}".into(),
            "CreateContainerConfigError",
        ),
        (
            "state: {waiting: {reason: ContainerCreating}}".into(),
            "WaitingForPods",
        ),
        (
            format!("ready: true, restartCount: 9, {failed}"),
            "WaitingForPods",
        ),
        (
            format!("restartCount: 1, state: {{terminated: {{exitCode: 0}}}}, {failed}"),
            "WaitingForPods",
        ),
    ] {
        for list in ["containerStatuses", "initContainerStatuses"] {
            let pod = pod(
                &set,
                "app-0",
                &format!("{list}: [{{name: app, {container}}}]"),
            );
            assert_eq!(
                check_json(&json!([set, pod]), &Rules::default()).reason,
                reason,
                "{container}"
            );
        }
    }
    let crashing = pod(&set, "app-1", CRASHING);
    assert_eq!(
        judged(&json!([set, pod(&set, "app-0", UNSCHEDULABLE), crashing])),
        "Degraded CrashLoopBackOff TFF"
    );
    for no_evidence in [
        "status: {phase: Failed}",
        "metadata: {deletionTimestamp: now}",
    ] {
        assert_eq!(
            judged(&json!([set, patched(&crashing, no_evidence)])),
            "Progressing WaitingForPods TFF"
        );
    }
}

#[test]
fn openkruise_workloads_follow_their_update_strategy() {
    for (kind, change, expected) in [
        ("CloneSet", "{}", "Healthy Settled TTT"),
        (
            "CloneSet",
            "{spec: {updateStrategy: {partition: 50%}}, status: {updatedReplicas: 1}}",
            "Suspended HeldAtPartition TFF",
        ),
        (
            "CloneSet",
            "{spec: {updateStrategy: {paused: true}}, status: {updatedReplicas: 2}}",
            "Suspended Paused TTF",
        ),
        (
            "CloneSet",
            "status: {conditions: [{type: FailedScale, status: 'True'}]}",
            "Degraded FailedScale TTF",
        ),
        (
            "StatefulSet",
            "{spec: {updateStrategy: {rollingUpdate: {partition: 2}}}, status: {updatedReplicas: 1}}",
            "Healthy Settled TTT",
        ),
        (
            "DaemonSet",
            "status: {numberReady: 2}",
            "Progressing WaitingForPods FFF",
        ),
    ] {
        assert_eq!(
            judged(&patched(&workload("apps.kruise.io/v1alpha1", kind), change)),
            expected,
            "{kind} {change}"
        );
    }
    assert_eq!(
        judged(&patched(
            &workload("example.test/v1", "DaemonSet"),
            "status: {phase: Failed}"
        )),
        "Degraded Failed FFF"
    );
}

#[test]
fn an_openkruise_rollout_is_named_with_its_furthest_batch() {
    let annotated = |value: &str| {
        let change =
            format!("metadata: {{annotations: {{rollouts.kruise.io/in-progressing: '{value}'}}}}");
        patched(&workload("apps.kruise.io/v1alpha1", "CloneSet"), &change)
    };
    assert_eq!(judged(&annotated("")), "Healthy Settled TTT");
    assert_eq!(
        judged(&annotated("{")),
        "Unknown InvalidRolloutAnnotation TTU"
    );
    let set = annotated(r#"{"rolloutName": "canary"}"#);
    let in_batch = |batch: u32| {
        let labels = format!(
            "{{apps.kruise.io/rollout-id: r7, apps.kruise.io/rollout-batch-id: '{batch}'}}"
        );
        patched(
            &pod(&set, &format!("app-{batch}"), "{}"),
            &format!("metadata: {{labels: {labels}}}"),
        )
    };
    assert_eq!(
        check_json(&json!([set, in_batch(9), in_batch(10)]), &Rules::default()).resources[0]
            .message,
        "rollout canary is in progress, rollout id r7, batch 10: 3 of 3 pods are ready"
    );
    assert_eq!(
        judged(&json!([set, pod(&set, "app-0", CRASHING)])),
        "Degraded CrashLoopBackOff TTF"
    );
}

#[test]
fn jobs_and_pods_show_faults_too() {
    let job = patched(&workload("batch/v1", "Job"), "status: {active: 1}");
    assert_eq!(
        judged(&json!([job, pod(&job, "app-x", CRASHING)])),
        "Degraded CrashLoopBackOff FFF"
    );
    for (status, expected) in [
        (CRASHING, "Degraded CrashLoopBackOff FFF"),
        (
            "{phase: Running, conditions: [{type: Ready, status: 'True'}]}",
            "Healthy Ready TTT",
        ),
        ("{phase: Running}", "Progressing NotReady FFF"),
        ("{phase: Succeeded}", "Healthy Complete TTT"),
        ("{phase: Failed, reason: Evicted}", "Degraded Evicted FFF"),
        ("{phase: Unknown}", "Unknown UnknownPhase UUU"),
    ] {
        assert_eq!(judged(&pod(&job, "app-x", status)), expected, "{status}");
    }
}

#[test]
fn an_addon_has_the_worst_of_its_resources_and_names_those_updating() {
    let named = |name: &str, change: &str| {
        let object = patched(&workload("apps/v1", "Deployment"), change);
        patched(&object, &format!("metadata: {{name: {name}, uid: {name}}}"))
    };
    let objects = json!([
        named("d", "status: {readyReplicas: 0}"),
        named("c", "{}"),
        named("b", "status: broken"),
        named("a", "status: {replicas: 4}"),
    ]);
    let verdict = check_json(&objects, &Rules::default());
    assert_eq!(crate::outline_of(&verdict), "Unknown Unreadable FFF");
    assert_eq!(
        verdict.conditions[0].message,
        "Deployment web/d: 0 of 3 pods are ready"
    );
    assert_eq!(
        verdict.conditions[2].message,
        "workloads are updating: a, d"
    );
    let healths: Vec<_> = verdict
        .resources
        .iter()
        .map(|resource| resource.health.to_string())
        .collect();
    assert_eq!(
        healths,
        ["Progressing", "Unknown", "Healthy", "Progressing"]
    );
}

#[test]
fn objects_that_own_each_other_are_still_judged() {
    let owned_by = |name: &str, owner: &str| {
        let metadata =
            format!("{{name: {name}, ownerReferences: [{{kind: Widget, name: {owner}}}]}}");
        patched(
            &crate::widget("phase: Failed"),
            &format!("metadata: {metadata}"),
        )
    };
    let objects = json!([
        owned_by("a", "b"),
        owned_by("b", "a"),
        workload("apps/v1", "Deployment")
    ]);
    assert_eq!(judged(&objects), "Degraded Failed FFF");
}
