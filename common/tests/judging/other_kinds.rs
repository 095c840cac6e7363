//! Conventions, built-in rules and declared status checks.

use serde_json::json;

use crate::{judged, patched, widget, yaml};

/// `Type=Status/Reason`, parted by spaces.
pub fn conditions(written: &str) -> String {
    let conditions = written.split(' ').map(|condition| {
        let (r#type, rest) = condition.split_once('=').unwrap();
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        json!({"type": r#type, "status": status, "reason": reason})
    });
    json!({"conditions": conditions.collect::<Vec<_>>()}).to_string()
}

#[test]
fn conditions_are_read_by_their_polarity() {
    for (written, expected) in [
        ("Ready=True Sparkling=False", "Healthy Ready TTT"),
        ("Ready=Unknown/Failed", "Progressing Failed FFF"),
        ("Ready=False", "Degraded NotReady FFF"),
        ("Ready=False/Creating", "Progressing Creating FFF"),
        (
            "Ready=False/NotThere Reconciling=True",
            "Progressing Reconciling FFF",
        ),
        (
            "Ready=False/AuthFailed Reconciling=True",
            "Degraded AuthFailed FFF",
        ),
        (
            "Ready=True Synced=False/ReconcileError",
            "Degraded ReconcileError FFF",
        ),
        (
            "Ready=True Synced=False/ReconcilePaused",
            "Suspended ReconcilePaused FFF",
        ),
        ("Ready=True Stalled=True", "Degraded Stalled FFF"),
        (
            "Ready=True BackupSucceeded=False/BackupFailed",
            "Degraded BackupFailed FFF",
        ),
        (
            "Ready=True NoWarnings=True Warning=True NoErrors=True",
            "Healthy Ready TTT",
        ),
        (
            "Available=True Progressing=True/NewReplicaSetAvailable",
            "Healthy Available TTT",
        ),
        (
            "Available=True Progressing=True/Upgrading Degraded=False",
            "Progressing Upgrading FFF",
        ),
        (
            "ACK.ResourceSynced=True ACK.Terminal=True",
            "Degraded ACK.Terminal FFF",
        ),
        ("Ready=True Paused=True", "Suspended Paused FFF"),
        ("Degraded=False", "Unknown UnrecognisedStatus UUU"),
        ("Initialized=True", "Unknown UnrecognisedStatus UUU"),
    ] {
        assert_eq!(judged(&widget(&conditions(written))), expected, "{written}");
    }
}

#[test]
fn phases_counts_and_generations_are_read() {
    for (status, expected) in [
        ("{}", "Progressing NoStatus FFF"),
        ("phase: Running", "Healthy Running TTT"),
        ("{phase: Running, health: red}", "Degraded Red FFF"),
        (
            "{state: Frobbed, replicas: 1, readyReplicas: 1}",
            "Unknown Frobbed UUU",
        ),
        ("{replicas: 2, readyReplicas: 2}", "Healthy Ready TTT"),
        ("{replicas: 2}", "Progressing WaitingForReplicas FFF"),
        ("{replicas: 0}", "Unknown UnrecognisedStatus UUU"),
        ("{ready: true, failureMessage: gone}", "Degraded Failed FFF"),
        ("{phase: Ready, conditions: [7]}", "Unknown Unreadable UUU"),
        (
            "{phase: Failed, observedGeneration: '1'}",
            "Progressing NotObserved FFF",
        ),
        (
            "{phase: Ready, observedGeneration: 7bcd}",
            "Healthy Ready TTT",
        ),
        ("[]", "Unknown Unreadable UUU"),
    ] {
        assert_eq!(judged(&widget(status)), expected, "{status}");
    }
    let behind = widget("{phase: Running, observedGeneration: 1}");
    assert_eq!(
        judged(&patched(&behind, "spec: {suspend: true}")),
        "Suspended Suspended FFF"
    );
    assert_eq!(
        judged(&patched(&behind, "metadata: {deletionTimestamp: now}")),
        "Progressing Terminating FFF"
    );
    assert_eq!(
        judged(&patched(&widget("phase: Running"), "kind: Backup")),
        "Progressing Running FFF"
    );
}

#[test]
fn kubernetes_own_kinds_have_rules() {
    let at = |time| format!("'2027-01-05T0{time}:00:00Z'");
    let runs = |due, good| {
        format!(
            "{{lastScheduleTime: {}, lastSuccessfulTime: {}}}",
            at(due),
            at(good)
        )
    };
    let addressed = "loadBalancer: {ingress: [{ip: 192.0.2.1}]}";
    for (kind, spec, status, expected) in [
        (
            "batch/v1 CronJob",
            "schedule: '@daily'",
            &*runs(1, 2),
            "Healthy Scheduled TTT",
        ),
        (
            "batch/v1 CronJob",
            "schedule: '@daily'",
            &runs(2, 1),
            "Degraded LastRunFailed FFF",
        ),
        (
            "batch/v1 CronJob",
            "schedule: '@daily'",
            "{}",
            "Healthy Scheduled TTT",
        ),
        ("v1 Service", "{}", "loadBalancer: {}", "Healthy Exists TTT"),
        (
            "v1 Service",
            "type: LoadBalancer",
            addressed,
            "Healthy Exists TTT",
        ),
        (
            "networking.k8s.io/v1 Ingress",
            "{}",
            "loadBalancer: {}",
            "Progressing NoAddress FFF",
        ),
        (
            "networking.k8s.io/v1 Ingress",
            "{}",
            addressed,
            "Healthy HasAddress TTT",
        ),
        (
            "networking.k8s.io/v1 NetworkPolicy",
            "{}",
            "null",
            "Healthy Exists TTT",
        ),
        (
            "v1 PersistentVolumeClaim",
            "{}",
            "phase: Bound",
            "Healthy Bound TTT",
        ),
        (
            "v1 PersistentVolumeClaim",
            "{}",
            "phase: Pending",
            "Progressing Pending FFF",
        ),
        (
            "v1 PersistentVolumeClaim",
            "{}",
            "phase: Lost",
            "Degraded Lost FFF",
        ),
        (
            "policy/v1 PodDisruptionBudget",
            "{}",
            "{observedGeneration: 1, currentHealthy: 1, desiredHealthy: 2}",
            "Degraded InsufficientPods FFF",
        ),
        (
            "policy/v1 PodDisruptionBudget",
            "{}",
            "{currentHealthy: 0, desiredHealthy: 0}",
            "Progressing NotObserved FFF",
        ),
        (
            "autoscaling/v2 HorizontalPodAutoscaler",
            "{}",
            &conditions("AbleToScale=False/FailedGetScale"),
            "Degraded FailedGetScale FFF",
        ),
        (
            "autoscaling/v2 HorizontalPodAutoscaler",
            "{}",
            &conditions("ScalingActive=True/ValidMetricFound ScalingLimited=True"),
            "Healthy ValidMetricFound TTT",
        ),
        (
            "apiregistration.k8s.io/v1 APIService",
            "{}",
            &conditions("Available=False/MissingEndpoints"),
            "Degraded MissingEndpoints FFF",
        ),
        (
            "apiregistration.k8s.io/v1 APIService",
            "{}",
            &conditions("Available=True/Local"),
            "Healthy Local TTT",
        ),
        (
            "apiextensions.k8s.io/v1 CustomResourceDefinition",
            "{}",
            &conditions("Established=True"),
            "Healthy Established TTT",
        ),
        ("v1 Namespace", "{}", "phase: Active", "Healthy Active TTT"),
        (
            "v1 Node",
            "{}",
            &conditions("Ready=True DiskPressure=False"),
            "Healthy Ready TTT",
        ),
        (
            "v1 Node",
            "{}",
            &conditions("Ready=True DiskPressure=True/Full"),
            "Degraded Full TFF",
        ),
        (
            "v1 Node",
            "{}",
            &conditions("Ready=Unknown"),
            "Degraded NodeStatusUnknown FFF",
        ),
        (
            "v1 Node",
            "unschedulable: true",
            &conditions("Ready=True"),
            "Suspended Cordoned TFF",
        ),
        (
            "apps/v1 ReplicaSet",
            "replicas: 2",
            "{replicas: 2, readyReplicas: 1}",
            "Progressing WaitingForPods TFF",
        ),
        (
            "cert-manager.io/v1 Certificate",
            "{}",
            &conditions("Ready=True Issuing=True/Renewing"),
            "Progressing Renewing TFF",
        ),
    ] {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}, "spec": yaml(spec), "status": yaml(status)});
        assert_eq!(judged(&object), expected, "{object}");
    }
}

#[test]
fn a_declared_check_is_never_guessed_at() {
    let crd = |annotation: serde_json::Value| {
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.example.test", "annotations": {"airshipit.org/status-check": annotation.to_string()}},
            "spec": {"group": "example.test", "names": {"kind": "Widget"}},
        })
    };
    let object = widget("{phase: Ready, errors: 2}");
    for (status, condition, expected) in [
        ("Failed", "@.status.errors>0", "Degraded Failed FFF"),
        ("Mauve", "@.status.errors", "Unknown Mauve UUU"),
        (
            "Stable",
            r#"@.status.absent!="x""#,
            "Unknown NoStatusMatches UUU",
        ),
        (
            "Stable",
            r#"@.status.errors==2 && @.a=="b""#,
            "Unknown InvalidStatusCheck UUU",
        ),
        (
            "Failed",
            "@.status.phase>0",
            "Unknown InvalidStatusCheck UUU",
        ),
        ("Stable", "", "Unknown InvalidStatusCheck UUU"),
    ] {
        let crd = crd(json!([{"status": status, "condition": condition}]));
        assert_eq!(judged(&json!([object, crd])), expected, "{condition}");
    }
}

#[test]
fn a_condition_of_an_earlier_generation_vouches_for_nothing() {
    let with = |available: u32, reconciled: u32| {
        let condition =
            |r#type, seen| json!({"type": r#type, "status": "True", "observedGeneration": seen});
        let conditions = [
            condition("Available", available),
            condition("Reconciled", reconciled),
        ];
        judged(&widget(&json!({"conditions": conditions}).to_string()))
    };
    assert_eq!(with(1, 1), "Progressing NotObserved FFF");
    assert_eq!(with(2, 1), "Healthy Available TTT");
}

#[test]
fn a_collector_needs_the_pods_that_it_asks_for() {
    for (spec, pods, expected) in [
        ("{replicas: 2}", "2/2", "Healthy Ready TTT"),
        ("{replicas: 2}", "1/1", "Progressing WaitingForPods TFF"),
        ("{mode: deployment}", "0/0", "Degraded NoPodReady FFF"),
        ("{replicas: 0}", "0/0", "Healthy Ready TTT"),
        ("{mode: daemonset}", "0/0", "Healthy Ready TTT"),
    ] {
        let status = widget(&format!("scale: {{statusReplicas: {pods}}}"));
        let kind = "apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector";
        let collector = patched(&status, &format!("{{{kind}, spec: {spec}}}"));
        assert_eq!(judged(&collector), expected, "{spec} {pods}");
    }
}
