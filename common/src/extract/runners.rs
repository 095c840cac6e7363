//! The well-known values of the kinds that run pods: workloads, Jobs and Pods.

use serde_json::Value;

use super::{
    pod::{self, PodFault},
    read::{self, Unreadable, at, brief, count, flag, str_of, word},
};
use crate::{
    evidence,
    verdict::Feedback,
    well_known::{self as name, Values},
    workload::{Counts, Shape},
};

const IN_PROGRESSING: &str = "rollouts.kruise.io/in-progressing";

/// Conditions that mean failure: the type, the status, and the reason to give where it has none.
const WORKLOAD_FAILURES: [(&str, bool, &str); 6] = [
    ("ReplicaFailure", true, "FailedCreate"),
    ("FailedCreatePod", true, "FailedCreate"),
    ("FailedScale", true, "FailedScale"),
    ("FailedUpdate", true, "FailedUpdate"),
    ("FailedUpdatePod", true, "FailedUpdate"),
    ("Progressing", false, "ProgressDeadlineExceeded"),
];
const JOB_FAILURES: [(&str, bool, &str); 2] = [
    ("Failed", true, "Failed"),
    ("FailureTarget", true, "Failed"),
];

/// Returns whether pods could tell more.
pub fn workload(shape: Shape, object: &Value, out: &mut Feedback) -> Result<bool, Unreadable> {
    let observed = read::number(object, "status.observedGeneration")?;
    let untouched = at(object, "status")?
        .as_object()
        .is_none_or(|s| s.is_empty());
    let generation = read::number(object, "metadata.generation")?;
    out.set(name::GENERATION, generation.unwrap_or(untouched.into()));
    out.set(name::OBSERVED_GENERATION, observed.unwrap_or(0));
    let pod_spec = at(object, "spec.template.spec")?;
    out.set(name::IMAGES, pod::images(pod_spec));
    let wanted = counts(shape, object, out)?;

    // OpenKruise's CloneSet had these fields one level up before v1beta1.
    let strategy = match shape {
        Shape::Deployment => at(object, "spec.strategy")?,
        _ => at(object, "spec.updateStrategy")?,
    };
    let rolling = match at(strategy, "rollingUpdate")? {
        Value::Null => strategy,
        rolling => rolling,
    };
    out.set_flag(name::ON_DELETE, word(strategy, "type")? == "OnDelete");
    let paused = flag(object, "spec.paused")? || flag(rolling, "paused")?;
    out.set_flag(name::PAUSED, paused);
    let partition = scaled(rolling, "partition", wanted, Round::Up)?;
    out.set_some(name::PARTITION, partition.filter(|pods| *pods > 0));
    failure(object, &WORKLOAD_FAILURES, out)?;
    rollout(object, out);

    let settled = Counts::read(shape, out).is_some_and(|counts| counts.settled());
    if settled && wanted > 0 {
        // While pods are lacking this condition only repeats the counts. Here it contradicts them.
        failure(object, &[("Available", false, "Unavailable")], out)?;
    }
    let settled = settled && !out.contains_key(name::FAILURE);
    if !settled && matches!(shape, Shape::Deployment | Shape::CloneSet) {
        let spare = match word(strategy, "type")? {
            "Recreate" if shape == Shape::Deployment => 0,
            _ => max_unavailable(shape, rolling, wanted)?,
        };
        out.set(name::MAX_UNAVAILABLE, spare);
    }
    Ok(!settled && !out.flag(name::DELETING))
}

/// Returns how many pods are wanted.
fn counts(shape: Shape, object: &Value, out: &mut Feedback) -> Result<i64, Unreadable> {
    let updated = match shape {
        Shape::ReplicaSet => "status.replicas",
        _ => "status.updatedReplicas",
    };
    let fields = match shape {
        Shape::DaemonSet => [
            (
                name::DESIRED_NUMBER_SCHEDULED,
                "status.desiredNumberScheduled",
            ),
            (name::NUMBER_READY, "status.numberReady"),
            (name::NUMBER_AVAILABLE, "status.numberAvailable"),
            (
                name::UPDATED_NUMBER_SCHEDULED,
                "status.updatedNumberScheduled",
            ),
        ],
        _ => [
            (name::REPLICAS, "status.replicas"),
            (name::READY_REPLICAS, "status.readyReplicas"),
            (name::AVAILABLE_REPLICAS, "status.availableReplicas"),
            (name::UPDATED_REPLICAS, updated),
        ],
    };
    for (name, path) in fields {
        out.set(name, count(object, path)?.unwrap_or(0));
    }
    if let Some(scheduled) = out.number(name::DESIRED_NUMBER_SCHEDULED) {
        return Ok(scheduled);
    }
    if shape == Shape::CloneSet {
        let ready = count(object, "status.updatedReadyReplicas")?;
        out.set(name::UPDATED_READY_REPLICAS, ready.unwrap_or(0));
    }
    let wanted = count(object, "spec.replicas")?.unwrap_or(1);
    out.set(name::DESIRED_REPLICAS, wanted);
    Ok(wanted)
}

#[derive(Clone, Copy)]
enum Round {
    Up,
    Down,
}

fn percent_of(total: i64, percent: u16, round: Round) -> i64 {
    let slack = match round {
        Round::Up => 99,
        Round::Down => 0,
    };
    (total * i64::from(percent) + slack) / 100
}

/// A field that is a count, or a percentage of `total`.
fn scaled(parent: &Value, key: &str, total: i64, round: Round) -> Result<Option<i64>, Unreadable> {
    let Some(written) = at(parent, key)?.as_str() else {
        return count(parent, key);
    };
    match written.strip_suffix('%').map(str::parse) {
        Some(Ok(percent)) => Ok(Some(percent_of(total, percent, round))),
        _ => Err(format!("{key} is not a count or a percentage")),
    }
}

fn max_unavailable(shape: Shape, rolling: &Value, wanted: i64) -> Result<i64, Unreadable> {
    let (surge_percent, unavailable_percent) = match shape {
        Shape::CloneSet => (0, 20),
        _ => (25, 25),
    };
    let pods = |key, default, round| {
        let given = scaled(rolling, key, wanted, round);
        given.map(|given| given.unwrap_or(percent_of(wanted, default, round)))
    };
    let surge = pods("maxSurge", surge_percent, Round::Up)?;
    let unavailable = pods("maxUnavailable", unavailable_percent, Round::Down)?;
    Ok(if surge + unavailable == 0 {
        1
    } else {
        unavailable
    }
    .min(wanted))
}

fn failure(
    object: &Value,
    failures: &[(&str, bool, &str)],
    out: &mut Feedback,
) -> Result<(), Unreadable> {
    let conditions = read::conditions(object)?;
    let found = failures.iter().find_map(|(r#type, status, default)| {
        Some((read::condition(conditions, r#type, *status)?, default))
    });
    if let Some((condition, default)) = found {
        set_failure(condition, default, out);
    }
    Ok(())
}

fn set_failure(source: &Value, default_reason: &str, out: &mut Feedback) {
    match brief(&source["reason"]).as_str() {
        "" => out.set(name::FAILURE, default_reason),
        reason => out.set(name::FAILURE, reason),
    }
    out.set(name::FAILURE_MESSAGE, brief(&source["message"]));
}

fn rollout(object: &Value, out: &mut Feedback) {
    let state = match &object["metadata"]["annotations"][IN_PROGRESSING] {
        Value::Null => return,
        Value::String(text) if text.trim().is_empty() => return,
        other => serde_json::from_str::<Value>(str_of(other)).unwrap_or_default(),
    };
    match brief(&state["rolloutName"]).as_str() {
        "" => out.set(
            name::ROLLOUT_ERROR,
            format!("the annotation {IN_PROGRESSING} is not JSON with a rolloutName"),
        ),
        rollout => out.set(name::ROLLOUT, rollout),
    }
}

/// Returns whether pods could tell more.
pub fn job(object: &Value, out: &mut Feedback) -> Result<bool, Unreadable> {
    let complete = read::condition(read::conditions(object)?, "Complete", true).is_some();
    out.set(name::JOB_COMPLETE, if complete { "True" } else { "False" });
    for (name, path) in [
        (name::JOB_SUCCEEDED, "status.succeeded"),
        (name::JOB_ACTIVE, "status.active"),
    ] {
        out.set(name, count(object, path)?.unwrap_or(0));
    }
    out.set(name::IMAGES, pod::images(at(object, "spec.template.spec")?));
    let suspended = flag(object, "spec.suspend")?;
    out.set_flag(name::PAUSED, suspended);
    failure(object, &JOB_FAILURES, out)?;
    let over = complete || out.contains_key(name::FAILURE) || out.flag(name::DELETING);
    Ok(!over && !suspended)
}

pub fn pod(object: &Value, out: &mut Feedback) -> Result<(), Unreadable> {
    let conditions = read::conditions(object)?;
    let ready = |holds| read::condition(conditions, "Ready", holds).is_some();
    let is_ready = ready(true) && !ready(false);
    out.set(name::POD_READY, if is_ready { "True" } else { "False" });
    let phase = word(object, "status.phase")?;
    out.set(name::POD_PHASE, phase);
    out.set(name::IMAGES, pod::images(at(object, "spec")?));
    let faults = PodFault::all_of(object);
    pod::report(faults.iter(), out);
    let lasting = faults.iter().find(|(_, until)| until.is_none());
    let may_lapse = out.contains_key(evidence::name::POD_FAULT_UNTIL);
    out.set_json(
        evidence::name::POD_CAUSE,
        lasting.filter(|_| may_lapse).map(|(fault, _)| fault),
    );
    out.set_json(evidence::name::RESTARTS, pod::restarts(object));
    if phase == "Failed" {
        let status = &object["status"];
        let exits = read::items(&status["containerStatuses"]).iter();
        let out_of_memory = (exits.map(|container| &container["state"]["terminated"]))
            .any(|exit| exit["reason"] == pod::OUT_OF_MEMORY);
        set_failure(
            status,
            if out_of_memory {
                pod::OUT_OF_MEMORY
            } else {
                "Failed"
            },
            out,
        );
    }
    Ok(())
}
