//! Evidence beyond status, on saved objects. Each fault stands beside its innocent twin.

mod cron_jobs;
mod pods;
mod serving;

use serde_json::{Value, json};
use vitals_common::{
    Millis,
    check::check_at,
    judge::{Context, Rules},
    manifest,
    time::{Timing, advance},
    timestamp,
    verdict::Verdict,
};

use crate::{outline, outline_of, patched, workload, yaml};

/// Noon of the fifth of January 2027, a Tuesday.
const NOON: Millis = 1_799_150_400_000;
const MINUTE: Millis = 60_000;
const HOUR: Millis = 60 * MINUTE;
const DAY: Millis = 24 * HOUR;

fn ago(span: Millis) -> String {
    timestamp(NOON - span).to_string()
}

fn verdict_at(now: Millis, objects: &Value) -> Verdict {
    let objects = manifest::parse("test", &objects.to_string()).unwrap();
    check_at(objects, &Rules::default(), now).unwrap()
}

fn at_noon(objects: &Value) -> String {
    outline_of(&verdict_at(NOON, objects))
}

fn warnings(objects: &Value) -> Vec<String> {
    let warnings = verdict_at(NOON, objects).warnings.into_iter();
    warnings.map(|warning| warning.reason).collect()
}

/// What a hub makes of the first resource as it hears of it at noon, and how soon it looks again.
fn on_a_hub(objects: &Value, min_ready: Option<u32>) -> (String, Option<Millis>) {
    let resource = verdict_at(NOON, objects).resources.remove(0);
    let context = Context {
        now: Some(NOON),
        min_ready,
        ..Context::default()
    };
    let judgement = Rules::default().judge_in(context, &resource.id, &resource.feedback);
    let timed = advance(None, judgement, Timing::default(), NOON);
    let judgement = timed.judgement;
    (
        outline(judgement.health, judgement.reason(), judgement.statuses()),
        timed.wake_at.map(|at| at - NOON),
    )
}

fn scaled_to_zero(kind: &str) -> Value {
    let counts = "{replicas: 0, readyReplicas: 0, availableReplicas: 0, updatedReplicas: 0}";
    patched(
        &workload("apps/v1", kind),
        &format!("{{spec: {{replicas: 0}}, status: {counts}}}"),
    )
}

fn lease(namespace: &str, name: &str, holder: &str, renewed: Millis) -> Value {
    json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": ago(renewed)},
    })
}

#[test]
fn a_saved_lease_is_judged_by_its_last_renewal() {
    assert_eq!(
        at_noon(&lease("web", "leader", "a", 15_000)),
        "Healthy Held TTT"
    );
    for lapsed in [
        lease("web", "leader", "a", 16_000),
        lease("web", "leader", "", 0),
    ] {
        assert_eq!(at_noon(&lapsed), "Degraded LeaseExpired FFF");
        assert_eq!(
            on_a_hub(&lapsed, None),
            ("Progressing LeaseExpired FFF".into(), Some(2 * MINUTE))
        );
    }
}

#[test]
fn workloads_are_unknown_once_the_controller_manager_is_past_handing_over() {
    let with = |holder, renewed| {
        json!([
            workload("apps/v1", "Deployment"),
            lease("kube-system", "kube-controller-manager", holder, renewed)
        ])
    };
    assert_eq!(at_noon(&with("a", 20_000)), "Healthy Settled TTT");
    assert_eq!(at_noon(&with("", 2_000)), "Healthy Settled TTT");
    assert_eq!(
        at_noon(&with("a", MINUTE)),
        "Unknown ControllersStopped UUU"
    );
}

#[test]
fn a_minimum_is_owed_even_by_what_is_scaled_to_zero() {
    let (settled, zero) = (
        workload("apps/v1", "Deployment"),
        scaled_to_zero("Deployment"),
    );
    let starting = patched(&settled, "status: {readyReplicas: 1, availableReplicas: 1}");
    for (object, least, expected) in [
        (&zero, None, "Healthy Settled TTT"),
        (&zero, Some(1), "Degraded BelowMinimum FFF"),
        (&settled, Some(3), "Healthy Settled TTT"),
        (&settled, Some(4), "Degraded BelowMinimum FFF"),
        (&starting, Some(1), "Progressing WaitingForPods TFF"),
        (&starting, Some(2), "Progressing BelowMinimum FFF"),
    ] {
        assert_eq!(on_a_hub(object, least).0, expected, "{least:?}");
    }
    assert_eq!(
        warnings(&json!([zero, scaled_to_zero("StatefulSet")])),
        ["ScaledToZero"]
    );
    assert_eq!(
        warnings(&json!([zero, workload("apps/v1", "StatefulSet")])),
        [""; 0]
    );
}

#[test]
fn evidence_in_a_form_that_is_not_known_is_not_taken_for_none() {
    let mut resource = verdict_at(NOON, &workload("apps/v1", "Deployment"))
        .resources
        .remove(0);
    resource
        .feedback
        .insert("Evidence/Restarts".into(), yaml("[1]"));
    assert_eq!(
        Rules::default()
            .judge(&resource.id, &resource.feedback)
            .reason(),
        "Unreadable"
    );
}
