//! The built-in rules of kinds that are peculiar.

use serde_json::json;
use vitals_common::{
    judge::{Context, Rules},
    time::{Timing, advance},
    verdict::{Health, Verdict},
};

use crate::{cases, operators::object, outline_of, patched, yaml};

const NOON: i64 = 1_799_150_400_000;

/// `kind` is an API group and a kind, and `rest` is laid over the object.
fn at_noon(kind: &str, rest: &str, status: &str) -> Verdict {
    let (group, kind) = kind.split_once(' ').unwrap();
    let mut object = patched(&object(kind, &yaml(status)), rest);
    object["apiVersion"] = json!(format!("{group}/v1").trim_start_matches("core/"));
    cases::check_as_of(&object.to_string(), &Rules::default(), Some(NOON))
}

fn assert_each(kind: &str, rows: &[(&str, &str, &str)]) {
    for (rest, status, expected) in rows {
        let verdict = at_noon(kind, rest, status);
        assert_eq!(
            outline_of(&verdict),
            *expected,
            "{rest} {status}: {}",
            verdict.message
        );
    }
}

#[test]
fn a_kuberhealthy_check_needs_a_recent_pass() {
    let (kind, spec) = (
        "kuberhealthy.github.io HealthCheck",
        "spec: {runInterval: 5m, timeout: 1m}",
    );
    let ran = |ago: i64, rest: &str| format!("{{lastRunUnix: {}, {rest}}}", NOON / 1000 - ago);
    let failed = ran(10, "ok: false, errors: [no answer, wrong address]");
    assert_each(
        kind,
        &[
            (spec, "{}", "Progressing NeverRun FFF"),
            (
                spec,
                "{ok: true, lastRunUnix: 0}",
                "Progressing NeverRun FFF",
            ),
            (spec, &ran(400, "ok: true"), "Healthy Passed TTT"),
            (spec, &ran(421, "ok: true"), "Unknown ResultTooOld UUU"),
            (spec, &ran(10, "errors: []"), "Degraded CheckFailed FFF"),
            (spec, &failed, "Degraded CheckFailed FFF"),
        ],
    );
    assert!(
        at_noon(kind, spec, &failed)
            .message
            .ends_with(": no answer; wrong address")
    );
}

#[test]
fn an_advanced_cron_job_that_has_stopped_starting_runs_is_degraded() {
    let last = |time| format!("{{type: Job, lastScheduleTime: '2027-01-{time}:00:00Z'}}");
    let (hourly, daily) = (
        "spec: {schedule: '*/5 * * * *'}",
        "spec: {schedule: '0 3 * * *'}",
    );
    let made =
        |day| format!("{{{daily}, metadata: {{creationTimestamp: '2027-01-{day}T04:00:00Z'}}}}");
    assert_each(
        "apps.kruise.io AdvancedCronJob",
        &[
            (hourly, &last("05T11"), "Healthy Scheduled TTT"),
            (hourly, &last("05T09"), "Degraded MissedSchedule FFF"),
            (daily, &last("05T03"), "Healthy Scheduled TTT"),
            (daily, &last("04T03"), "Degraded MissedSchedule FFF"),
            (
                "spec: {schedule: '0 3 * * 5'}",
                &last("01T03"),
                "Healthy Scheduled TTT",
            ),
            (&made("05"), "type: Job", "Healthy Scheduled TTT"),
            (&made("01"), "type: Job", "Degraded MissedSchedule FFF"),
        ],
    );
}

#[test]
fn a_subscription_at_the_latest_version_may_not_be_installed() {
    let at_latest = |rest| format!("{{state: AtLatestKnown, currentCSV: v2, {rest}}}");
    assert_each(
        "operators.coreos.com Subscription",
        &[
            (
                "{}",
                &at_latest("installedCSV: v2"),
                "Healthy AtLatestKnown TTT",
            ),
            (
                "{}",
                &at_latest("installedCSV: v1"),
                "Progressing Installing FFF",
            ),
            (
                "{}",
                &at_latest("installedCSV: ''"),
                "Progressing Installing FFF",
            ),
            (
                "{}",
                &at_latest("installedCSV: v2, conditions: InstallPlanPending=True/Installing"),
                "Progressing Installing FFF",
            ),
        ],
    );
}

#[test]
fn elasticsearch_needs_the_nodes_of_all_its_sets() {
    let sets = "spec: {nodeSets: [{count: 3}, {count: 2}]}";
    let green = |nodes| format!("{{health: green, phase: Ready, availableNodes: {nodes}}}");
    assert_each(
        "elasticsearch.k8s.elastic.co Elasticsearch",
        &[
            (sets, &green(4), "Progressing WaitingForNodes TFF"),
            (sets, &green(5), "Healthy Green TTT"),
        ],
    );
}

#[test]
fn resting_states_are_no_trouble() {
    let pool = "spec: {replicas: 3}";
    assert_each(
        "kafka.strimzi.io KafkaNodePool",
        &[
            (
                pool,
                "{replicas: 3, conditions: []}",
                "Healthy Assigned TTT",
            ),
            (pool, "{replicas: 2}", "Progressing Scaling FFF"),
            (
                pool,
                "{replicas: 3, conditions: NotReady=True/InvalidResource}",
                "Degraded InvalidResource FFF",
            ),
        ],
    );
    assert_each(
        "apps.kruise.io SidecarSet",
        &[
            (
                "{}",
                "{matchedPods: 0, updatedPods: 0, readyPods: 0}",
                "Healthy NoPods TTT",
            ),
            (
                "{}",
                "{matchedPods: 2, updatedPods: 2, readyPods: 0}",
                "Progressing Updating FFF",
            ),
        ],
    );
    assert_each(
        "longhorn.io Volume",
        &[(
            "{}",
            "{state: detached, robustness: unknown}",
            "Healthy Detached TTT",
        )],
    );
    assert_each(
        "helm.toolkit.fluxcd.io HelmRelease",
        &[(
            "{}",
            "{conditions: Ready=True/UpgradeSucceeded, upgradeFailures: 1}",
            "Healthy UpgradeSucceeded TTT",
        )],
    );
    let unsynced = "{syncedResourceVersion: 1-abc, conditions: Ready=True}";
    assert_each(
        "external-secrets.io ExternalSecret",
        &[
            ("{}", unsynced, "Progressing NotObserved TFF"),
            (
                "spec: {refreshPolicy: CreatedOnce}",
                unsynced,
                "Healthy Ready TTT",
            ),
        ],
    );
    assert_each(
        "core PersistentVolumeClaim",
        &[
            (
                "spec: {storageClassName: late}",
                "phase: Pending",
                "Healthy WaitForFirstConsumer TTT",
            ),
            (
                "spec: {storageClassName: ''}",
                "phase: Pending",
                "Progressing Pending FFF",
            ),
            (
                "spec: {storageClassName: late, volumeName: a}",
                "phase: Pending",
                "Progressing Pending FFF",
            ),
        ],
    );
}

#[test]
fn a_gap_in_an_autoscalers_metrics_is_transient() {
    for status in [
        "conditions: Ready=True HPAActive=False/HPAMetricsUnavailable",
        "conditions: Ready=False/TriggerError",
        "{conditions: Ready=True, health: {s0: {status: Failing, numberOfFailures: 1}}}",
    ] {
        let resource = at_noon("keda.sh ScaledObject", "{}", status)
            .resources
            .remove(0);
        let judgement =
            Rules::default().judge_in(Context::default(), &resource.id, &resource.feedback);
        assert_eq!(judgement.health, Health::Degraded, "{status}");
        let timed = advance(None, judgement, Timing::default(), NOON);
        assert_eq!(timed.judgement.health, Health::Progressing, "{status}");
    }
}

#[test]
fn a_message_names_the_cause() {
    for (case, cause) in [
        (
            "metrics-api-down-pods-ready",
            "its API is not served: the backend does not answer",
        ),
        (
            "gateway-listener-without-certificate",
            "status.listeners[https]: ",
        ),
        ("service-pool-exhausted", "no pool has an address left"),
        (
            "service-monitor-rejected",
            "status.bindings[main]: Accepted is False: a secret",
        ),
    ] {
        let message = crate::check_text(&cases::named(case).text, &Rules::default()).message;
        assert!(message.contains(cause), "{message}");
    }
}
