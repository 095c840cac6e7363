//! The rules for the kinds that run pods: workloads, Jobs and Pods.

use serde::Deserialize;

use crate::{
    evidence::{self, workloads::NODE_NOT_READY},
    extract::pod::{self, PodFault},
    judgement::{Judgement, Progress, terminating, unreadable},
    moment::Moment,
    verdict::{Feedback, Health},
    well_known::{self as name, Values},
    workload::{Counts, Shape},
};

pub fn workload(shape: Shape, feedback: &Feedback, moment: &Moment) -> Judgement {
    let Some(counts) = Counts::read(shape, feedback) else {
        return unreadable("its counts were not reported");
    };
    if counts.settled() {
        let message = match (counts.wanted, shape) {
            (0, Shape::DaemonSet) => "no node is meant to run it".into(),
            (0, _) => "it is scaled to zero".into(),
            _ => ready_pods(&counts),
        };
        return Judgement::new(Health::Healthy, "Settled", message);
    }
    let judgement = unsettled(&counts, moment);
    let health = judgement.health;
    let judgement = judgement.standing(counts.serves(), counts.wanted_version_serves());
    judgement.with(|detail| {
        detail.shortfall = (!counts.serves()).then(|| ready_pods(&counts));
        detail.progress = progress(shape, feedback);
        let faultless =
            detail.transient || matches!(health, Health::Progressing | Health::Suspended);
        detail.partly_serving = shape == Shape::DaemonSet && counts.ready > 0 && faultless;
    })
}

pub fn progress(shape: Shape, feedback: &Feedback) -> Progress {
    // Until the new generation is observed, the counts are the last one's highs.
    let counts = Counts::read(shape, feedback).filter(|counts| counts.observed);
    let template = feedback.number(evidence::name::TEMPLATE);
    let (updated, available) = counts.map_or((0, 0), |counts| match template {
        // Pods that an autoscaler adds raise the updated count, and bring the end no nearer.
        Some(_) => (i64::MAX - counts.distance(), counts.available),
        None => (counts.updated, counts.available),
    });
    Progress {
        // Of an old agent's values, only the generation tells of a new template.
        revision: template.or(feedback.number(name::GENERATION)).unwrap_or(0),
        updated,
        available,
    }
}

fn unsettled(counts: &Counts, moment: &Moment) -> Judgement {
    let feedback = counts.feedback;
    if feedback.flag(name::DELETING) {
        return terminating();
    }
    let state = describe(counts);
    let own = own_failure(feedback, &state);
    match (pod_fault(feedback, &state, moment), own) {
        // The workload's own failure is not excused while a pod's passing one is.
        (Some(fault), Some(_)) => return fault.with(|detail| detail.transient = false),
        (Some(fault), None) | (None, Some(fault)) => return fault,
        (None, None) => {}
    }
    if let Some(why) = feedback.text(name::ROLLOUT_ERROR) {
        return Judgement::new(Health::Unknown, "InvalidRolloutAnnotation", why.into());
    }
    if let Some(rollout) = feedback.text(name::ROLLOUT) {
        let id = |name, label| feedback.text(name).map(|id| format!(", {label} {id}"));
        let message = format!(
            "rollout {rollout} is in progress{}{}: {state}",
            id(name::ROLLOUT_ID, "rollout id").unwrap_or_default(),
            id(name::ROLLOUT_BATCH_ID, "batch").unwrap_or_default(),
        );
        return Judgement::new(Health::Progressing, "RolloutInProgress", message)
            .with(|detail| detail.no_deadline = true);
    }
    if counts.left_to_roll_out() {
        if feedback.flag(name::PAUSED) {
            return Judgement::new(
                Health::Suspended,
                "Paused",
                format!("it is paused: {state}"),
            );
        }
        let reached = counts.observed && counts.updated >= counts.above_partition();
        if feedback.contains_key(name::PARTITION) && reached && counts.all_available() {
            let message = format!("it is held at its partition: {state}");
            return Judgement::new(Health::Suspended, "HeldAtPartition", message);
        }
    }
    let reason = match counts {
        Counts {
            observed: false, ..
        } => "NotObserved",
        _ if counts.left_to_roll_out() => "Updating",
        _ => "WaitingForPods",
    };
    Judgement::new(
        Health::Progressing,
        reason,
        noting_blindness(feedback, state),
    )
}

fn ready_pods(counts: &Counts) -> String {
    match counts.shape {
        Shape::DaemonSet if !counts.ever_observed() => {
            "its controller has not looked at it yet".into()
        }
        _ => format!("{} of {} pods are ready", counts.ready, counts.wanted),
    }
}

/// The count that keeps it from being settled.
fn describe(counts: &Counts) -> String {
    let Counts {
        wanted,
        existing,
        ready,
        available,
        updated,
        ..
    } = *counts;
    let surges = matches!(counts.shape, Shape::Deployment | Shape::CloneSet);
    if !counts.observed && counts.ever_observed() {
        let pods = ready_pods(counts);
        format!("its controller has not seen the latest change, and {pods}")
    } else if surges && existing > updated && counts.updated_ready() < wanted {
        format!(
            "{} of {wanted} updated pods are ready",
            counts.updated_ready()
        )
    } else if ready < wanted || !counts.serves() {
        ready_pods(counts)
    } else if updated < counts.to_update() {
        format!("{updated} of {} pods are updated", counts.to_update())
    } else if available < wanted {
        format!("{available} of {wanted} pods are available")
    } else if existing > wanted {
        format!("{existing} pods exist and {wanted} are wanted")
    } else {
        ready_pods(counts)
    }
}

fn noting_blindness(feedback: &Feedback, state: String) -> String {
    match feedback.text(name::EVIDENCE_ERROR) {
        Some(why) => format!("{state}, and its pods cannot be read for a cause: {why}"),
        None => state,
    }
}

fn own_failure(feedback: &Feedback, state: &str) -> Option<Judgement> {
    let reason = feedback.text(name::FAILURE)?;
    let message = match feedback.text(name::FAILURE_MESSAGE) {
        None | Some("") => state.into(),
        Some(message) => format!("{state}: {message}"),
    };
    Some(Judgement::new(Health::Degraded, "Failed", message).because(reason))
}

fn pod_fault(feedback: &Feedback, state: &str, moment: &Moment) -> Option<Judgement> {
    let until = feedback.number(evidence::name::POD_FAULT_UNTIL);
    let own = (feedback.get(name::POD_FAULT))
        .filter(|_| !until.is_some_and(|until| moment.has_reached(until)));
    let Ok(fault) = PodFault::deserialize(own.or(feedback.get(evidence::name::POD_CAUSE))?) else {
        return Some(unreadable("a pod's fault was reported in an unknown form"));
    };
    let pod = fault.pod.printable();
    let container = &pod.container;
    let cause = match (fault.reason.as_str(), pod.exit_code) {
        (pod::OUT_OF_MEMORY, _) => format!("container {container} runs out of memory"),
        (pod::CRASH_LOOP, Some(code)) => format!("container {container} exits with code {code}"),
        (pod::CRASH_LOOP, None) => format!("container {container} keeps exiting"),
        (pod::IMAGE_PULL, _) => format!("container {container} cannot pull its image"),
        (pod::UNSCHEDULABLE, _) => "a pod cannot be scheduled".into(),
        (pod::FAILED_SANDBOX, _) => "a pod cannot get its sandbox or network".into(),
        (pod::FAILED_ATTACH, _) => "a pod's volume cannot be attached".into(),
        (pod::FAILED_MOUNT, _) => "a pod's volume cannot be mounted".into(),
        (pod::FAILED_CREATE, _) => "its pods cannot be created".into(),
        (pod::PROBE_FAILING, _) => format!("container {container} fails its probe"),
        (NODE_NOT_READY, _) => "a pod's node is not ready".into(),
        _ => format!("container {container} cannot start"),
    };
    let mut message = match pod.place().as_str() {
        "" => format!("{state}: {cause}"),
        place => format!("{state}: {cause} ({place})"),
    };
    if !fault.message.is_empty() {
        message = format!("{message}: {}", fault.message);
    }
    let judgement = Judgement::new(Health::Degraded, "PodFailing", message).because(&fault.reason);
    Some(judgement.with(|detail| {
        detail.transient = pod::TRANSIENT.contains(&fault.reason.as_str());
        detail.pod = Some(pod).filter(|pod| !pod.name.is_empty());
    }))
}

pub fn job(feedback: &Feedback, moment: &Moment) -> Judgement {
    let Some(complete) = feedback.text(name::JOB_COMPLETE) else {
        return unreadable("its state was not reported");
    };
    if let Some(failed) = own_failure(feedback, "it has failed") {
        return failed;
    }
    if complete == "True" {
        return Judgement::new(Health::Healthy, "Complete", "it ran to its end".into());
    }
    if feedback.flag(name::PAUSED) {
        return Judgement::new(
            Health::Suspended,
            "Suspended",
            "it waits to be resumed".into(),
        );
    }
    let count = |name| feedback.number(name).unwrap_or(0);
    let (active, succeeded) = (count(name::JOB_ACTIVE), count(name::JOB_SUCCEEDED));
    let lack = match feedback.flag(evidence::name::NOT_STARTED) {
        true => "no pod of it has started",
        false => "it has not finished",
    };
    let state = format!("{lack} ({active} active, {succeeded} succeeded)");
    pod_fault(feedback, &state, moment).unwrap_or_else(|| {
        Judgement::new(
            Health::Progressing,
            "Running",
            noting_blindness(feedback, state),
        )
    })
}

pub fn pod(feedback: &Feedback, moment: &Moment) -> Judgement {
    let failure = own_failure(feedback, "it has failed");
    if let Some(fault) = failure.or_else(|| pod_fault(feedback, "it is not ready", moment)) {
        return fault;
    }
    let ready = feedback.text(name::POD_READY) == Some("True");
    let (health, reason, message) = match feedback.text(name::POD_PHASE) {
        Some("Succeeded") => (Health::Healthy, "Complete", "it ran to its end"),
        Some("Running") if ready => (Health::Healthy, "Ready", "it is ready"),
        Some("Running") => (Health::Progressing, "NotReady", "it runs and is not ready"),
        Some("Pending" | "") => (Health::Progressing, "Pending", "it has not started"),
        _ => (
            Health::Unknown,
            "UnknownPhase",
            "its node does not say how it is",
        ),
    };
    Judgement::new(health, reason, message.into())
}

/// A CronJob's progress: when a run last succeeded.
pub fn last_success(feedback: &Feedback) -> Progress {
    let time = feedback.text(".status.lastSuccessfulTime");
    let time = time.and_then(|time| time.parse::<jiff::Timestamp>().ok());
    Progress {
        updated: time.map_or(0, jiff::Timestamp::as_second),
        ..Progress::default()
    }
}
