//! Tolerance and the deadline, with their defaults of 2 and 10 minutes.

use serde_json::{Value, json};
use vitals_common::{
    Millis,
    judge::Rules,
    time::{Clock, Timing, advance},
};

use crate::{CRASHING, UNSCHEDULABLE, cases, check_json, outline, patched, pod, widget, workload};

const MINUTE: Millis = 60_000;

/// A hub that restarts before every judgement, so that only what it stored carries over.
#[derive(Default)]
struct Hub {
    stored: Option<String>,
    wake_at: Option<Millis>,
    since: Millis,
}

impl Hub {
    fn at(&mut self, minute: Millis, objects: &Value) -> String {
        let rules = Rules::default();
        let resource = check_json(objects, &rules).resources.remove(0);
        let judgement = rules.judge(&resource.id, &resource.feedback);
        let before: Option<Clock> = self
            .stored
            .as_ref()
            .map(|json| serde_json::from_str(json).unwrap());
        let timed = advance(
            before.as_ref(),
            judgement.clone(),
            Timing::default(),
            minute * MINUTE,
        );
        let again = advance(
            Some(&timed.clock),
            judgement,
            Timing::default(),
            minute * MINUTE + 1,
        );
        assert_eq!(again, timed, "a moment later nothing has changed");
        self.stored = Some(serde_json::to_string(&timed.clock).unwrap());
        self.wake_at = timed.wake_at.map(|at| at / MINUTE);
        self.since = timed.clock.since() / MINUTE;
        outline(
            timed.judgement.health,
            timed.judgement.reason(),
            timed.judgement.statuses(),
        )
    }
}

#[test]
fn a_node_joining_does_not_make_a_daemon_set_unavailable() {
    let settled = workload("apps/v1", "DaemonSet");
    let joining = patched(
        &settled,
        "status: {desiredNumberScheduled: 4, updatedNumberScheduled: 4}",
    );
    let mut hub = Hub::default();
    assert_eq!(hub.at(0, &settled), "Healthy Settled TTT");
    assert_eq!(hub.wake_at, None);
    assert_eq!(hub.at(5, &joining), "Progressing WaitingForPods TFF");
    assert_eq!(hub.wake_at, Some(7));
    assert_eq!(hub.at(7, &joining), "Progressing WaitingForPods FFF");
    assert_eq!((hub.since, hub.wake_at), (5, Some(15)));
    let progressed = patched(
        &joining,
        "status: {desiredNumberScheduled: 5, updatedNumberScheduled: 5}",
    );
    assert_eq!(hub.at(8, &progressed), "Progressing WaitingForPods FFF");

    for (objects, expected) in [
        (
            json!([joining, pod(&joining, "a", UNSCHEDULABLE)]),
            "Progressing Unschedulable TFF",
        ),
        (
            json!([joining, pod(&joining, "a", CRASHING)]),
            "Degraded CrashLoopBackOff FFF",
        ),
        (
            patched(&joining, "status: {numberReady: 0}"),
            "Progressing WaitingForPods FFF",
        ),
    ] {
        hub.at(20, &settled);
        assert_eq!(hub.at(21, &objects), expected);
    }
    assert_eq!(
        Hub::default().at(0, &joining),
        "Progressing WaitingForPods FFF"
    );
}

#[test]
fn a_long_rollout_that_keeps_moving_never_stalls() {
    let counts = "{desiredNumberScheduled: 99, numberReady: 99, numberAvailable: 99, updatedNumberScheduled: 99}";
    let settled = patched(
        &workload("apps/v1", "DaemonSet"),
        &format!("status: {counts}"),
    );
    let changed = patched(&settled, "metadata: {generation: 2}");
    let mut hub = Hub::default();
    hub.at(0, &settled);
    assert_eq!(hub.at(0, &changed), "Progressing NotObserved TFF");
    for updated in 1..99 {
        let status = format!(
            "{{observedGeneration: 2, numberReady: 98, numberAvailable: 98, updatedNumberScheduled: {updated}}}"
        );
        assert_eq!(
            hub.at(updated, &patched(&changed, &format!("status: {status}"))),
            "Progressing Updating TFF"
        );
    }
    assert_eq!(hub.since, 0);
}

#[test]
fn a_stuck_stateful_set_stalls_and_flapping_is_no_progress() {
    let with_available = |count: u32| {
        let status = format!("status: {{readyReplicas: {count}, availableReplicas: {count}}}");
        patched(&workload("apps/v1", "StatefulSet"), &status)
    };
    let mut hub = Hub::default();
    hub.at(0, &with_available(2));
    hub.at(4, &with_available(1));
    assert_eq!(
        hub.at(9, &with_available(2)),
        "Progressing WaitingForPods TFF"
    );
    assert_eq!(hub.wake_at, Some(10));
    assert_eq!(hub.at(10, &with_available(2)), "Degraded Stalled TFF");
    assert_eq!(hub.at(60, &with_available(1)), "Degraded Stalled TFF");
    assert_eq!((hub.since, hub.wake_at), (10, None));
    let mended = "{metadata: {generation: 2}, spec: {template: {spec: {containers: [{name: app, image: 'app:1', env: [{name: A}]}]}}}}";
    let mended = patched(&with_available(1), mended);
    assert_eq!(hub.at(61, &mended), "Progressing NotObserved TFF");
}

#[test]
fn what_is_only_touched_or_scaled_stalls() {
    let stuck = patched(
        &workload("apps/v1", "Deployment"),
        "status: {readyReplicas: 1, availableReplicas: 1}",
    );
    let (mut scaled, mut touched) = (Hub::default(), Hub::default());
    for minute in 0..=10 {
        let (generation, pods) = (minute + 1, minute + 3);
        let counts = format!(
            "{{observedGeneration: {generation}, replicas: {pods}, updatedReplicas: {pods}}}"
        );
        let changes = format!(
            "{{metadata: {{generation: {generation}}}, spec: {{replicas: {pods}}}, status: {counts}}}"
        );
        let application = patched(
            &widget("phase: Pending"),
            &format!("metadata: {{generation: {generation}}}"),
        );
        for outline in [
            scaled.at(minute, &patched(&stuck, &changes)),
            touched.at(minute, &application),
        ] {
            assert_eq!(
                outline.starts_with("Degraded Stalled"),
                minute == 10,
                "{minute}: {outline}"
            );
        }
    }
}

#[test]
fn a_job_that_never_gets_a_pod_started_stalls() {
    let job = |active: u32| {
        let job = patched(&workload("batch/v1", "Job"), "status: null");
        patched(&job, &format!("status: {{active: {active}}}"))
    };
    let creating = pod(
        &job(1),
        "a",
        "containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]",
    );
    for objects in [job(0), json!([job(1), creating])] {
        let mut hub = Hub::default();
        assert_eq!(hub.at(0, &objects), "Progressing Running FFF");
        assert_eq!(hub.at(10, &objects), "Degraded Stalled FFF");
        assert_eq!(hub.at(11, &job(1)), "Progressing Running FFF");
        assert_eq!(hub.wake_at, None);
    }
}

#[test]
fn passing_faults_are_tolerated_and_crashes_are_not() {
    let case = |name| json!(cases::named(name).objects());
    for (name, reason) in [
        ("deployment-unschedulable", "Unschedulable"),
        ("autoscaler-good-condition-first", "FailedGetObjectMetric"),
    ] {
        let mut hub = Hub::default();
        assert_eq!(hub.at(0, &case(name)), format!("Progressing {reason} FFF"));
        assert_eq!(hub.wake_at, Some(2));
        assert_eq!(hub.at(2, &case(name)), format!("Degraded {reason} FFF"));
        assert_eq!(hub.at(30, &case(name)), format!("Degraded {reason} FFF"));
    }
    assert_eq!(
        Hub::default().at(0, &case("deployment-image-missing")),
        "Degraded ImagePullBackOff FFF"
    );
}

#[test]
fn jobs_and_openkruise_rollouts_have_no_deadline() {
    for name in ["job-running", "deployment-in-kruise-rollout"] {
        let (mut hub, objects) = (Hub::default(), json!(cases::named(name).objects()));
        let first = hub.at(0, &objects);
        assert!(first.starts_with("Progressing") && hub.wake_at.is_none());
        assert_eq!(hub.at(1000, &objects), first);
    }
}

#[test]
fn a_cron_job_that_failed_is_mended_by_a_success_and_not_by_its_next_run() {
    let cron_job = |active: bool, due: u32, succeeded: Option<u32>| {
        let at = |hour| format!("2027-01-05T0{hour}:00:00Z");
        let status = json!({
            "active": active.then(|| json!([{"name": "run"}])),
            "lastScheduleTime": at(due),
            "lastSuccessfulTime": succeeded.map(at),
        });
        let object = json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "a"}, "status": {}});
        patched(
            &object,
            &json!({"spec": {"schedule": "@hourly"}, "status": status}).to_string(),
        )
    };
    let mut hub = Hub::default();
    for (hour, (object, expected)) in (0..).zip([
        (cron_job(true, 1, None), "Progressing Running TFF"),
        (cron_job(true, 1, None), "Progressing Running TFF"),
        (cron_job(false, 1, None), "Degraded LastRunFailed FFF"),
        (cron_job(true, 2, None), "Degraded LastRunFailed FFF"),
        (cron_job(true, 3, Some(2)), "Healthy Running TTT"),
        (cron_job(false, 3, Some(2)), "Degraded LastRunFailed FFF"),
        (cron_job(true, 4, Some(2)), "Degraded LastRunFailed FFF"),
        (cron_job(false, 4, Some(4)), "Healthy Scheduled TTT"),
        (cron_job(true, 5, Some(4)), "Healthy Running TTT"),
    ]) {
        assert_eq!(hub.at(hour * 60, &object), expected, "{object}");
    }
}
