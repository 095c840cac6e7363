//! What is wrong with one pod.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::read::{self, brief, items, str_of};
use crate::{
    Millis,
    evidence::{
        name,
        workloads::{NODE_NOT_READY, Restarts},
    },
    verdict::{FailingPod, Feedback},
    well_known::{self, Values},
};

pub(crate) const OUT_OF_MEMORY: &str = "OOMKilled";
pub(crate) const CRASH_LOOP: &str = "CrashLoopBackOff";
pub(crate) const IMAGE_PULL: &str = "ImagePullBackOff";
pub(crate) const UNSCHEDULABLE: &str = "Unschedulable";
pub(crate) const FAILED_SANDBOX: &str = "FailedCreatePodSandBox";
pub(crate) const FAILED_ATTACH: &str = "FailedAttachVolume";
pub(crate) const FAILED_MOUNT: &str = "FailedMount";
pub(crate) const PROBE_FAILING: &str = "ProbeFailing";
pub(crate) const FAILED_CREATE: &str = "FailedCreate";

/// The most specific first.
const LASTING: [&str; 12] = [
    OUT_OF_MEMORY,
    CRASH_LOOP,
    IMAGE_PULL,
    "InvalidImageName",
    "ErrImageNeverPull",
    "ImageInspectError",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    "PreCreateHookError",
    "PreStartHookError",
    "PostStartHookError",
];
/// Faults that often pass by themselves, and so come after the others.
pub(crate) const TRANSIENT: [&str; 7] = [
    NODE_NOT_READY,
    UNSCHEDULABLE,
    FAILED_SANDBOX,
    FAILED_ATTACH,
    FAILED_MOUNT,
    FAILED_CREATE,
    PROBE_FAILING,
];

const MINUTE: Millis = 60_000;
/// A container that failed after running for longer is in no loop.
const SHORT_RUN: Millis = 30 * MINUTE;
const MANY_RESTARTS: i64 = 3;

/// It holds nothing that changes from one back-off to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PodFault {
    pub reason: String,
    pub pod: FailingPod,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// How a container's latest run failed, where that was soon after it started.
struct Failure {
    out_of_memory: bool,
    exit_code: Option<i64>,
    /// When the run that followed will have lasted twice as long, and a minute.
    outlived_at: Option<Millis>,
}

impl Failure {
    fn of(status: &Value) -> Option<Self> {
        let exit = latest_exit(status);
        let (out_of_memory, exit_code) =
            (exit["reason"] == OUT_OF_MEMORY, exit["exitCode"].as_i64());
        // A container that could not be started at all is said to have started in 1970.
        let started = read::time(&exit["startedAt"]).filter(|started| *started > 0);
        let finished = read::time(&exit["finishedAt"]);
        let run = started
            .zip(finished)
            .map_or(0, |(started, finished)| (finished - started).max(0));
        let restarted = read::time(&status["state"]["running"]["startedAt"])
            .or(finished.filter(|_| status["state"]["waiting"].is_object()));
        let failed = out_of_memory || exit_code.is_some_and(|code| code != 0);
        (failed && run <= SHORT_RUN).then(|| Self {
            out_of_memory,
            exit_code,
            outlived_at: restarted.map(|restarted| restarted + 2 * run + MINUTE),
        })
    }
}

fn latest_exit(status: &Value) -> &Value {
    match &status["state"]["terminated"] {
        Value::Null => &status["lastState"]["terminated"],
        ended => ended,
    }
}

/// Finished and deleting pods tell nothing of their workload.
pub(super) fn is_live(pod: &Value) -> bool {
    pod["metadata"]["deletionTimestamp"].is_null()
        && !matches!(str_of(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

/// Of the running containers that have restarted often, the one that will be doubted longest.
pub(super) fn restarts(pod: &Value) -> Option<Restarts> {
    let running =
        statuses(pod).filter(|status| is_live(pod) && status["state"]["running"].is_object());
    let often = running.filter_map(|status| {
        let count = status["restartCount"]
            .as_i64()
            .filter(|count| *count >= MANY_RESTARTS)?;
        let failure = Failure::of(status)?;
        Some(Restarts {
            pod: failing(pod, status, failure.exit_code),
            count,
            out_of_memory: failure.out_of_memory,
            until: failure.outlived_at?,
        })
    });
    often.max_by_key(|restarts| (restarts.until, restarts.pod.container.clone()))
}

fn failing(pod: &Value, status: &Value, exit_code: Option<i64>) -> FailingPod {
    let spec = containers(&pod["spec"]).find(|spec| spec["name"] == status["name"]);
    FailingPod {
        name: brief(&pod["metadata"]["name"]),
        node: brief(&pod["spec"]["nodeName"]),
        container: brief(&status["name"]),
        image: brief(&spec.unwrap_or(status)["image"]),
        exit_code,
    }
}

impl PodFault {
    /// The faults of a pod, each with the time at which it lapses, if it does.
    pub fn all_of(pod: &Value) -> Vec<(Self, Option<Millis>)> {
        let mut faults: Vec<_> = statuses(pod)
            .filter_map(|status| Self::of_container(pod, status))
            .chain(Self::of_scheduling(pod).map(|fault| (fault, None)))
            .filter(|_| is_live(pod))
            .collect();
        faults.sort_by(|a, b| a.0.order().cmp(&b.0.order()));
        faults
    }

    /// The least is the one to report.
    pub fn order(&self) -> impl Ord + '_ {
        (
            self.rank(),
            &self.pod.name,
            &self.pod.container,
            &self.message,
        )
    }

    fn rank(&self) -> Option<usize> {
        (LASTING.iter().chain(&TRANSIENT)).position(|reason| *reason == self.reason)
    }

    fn of_container(pod: &Value, status: &Value) -> Option<(Self, Option<Millis>)> {
        if status["ready"] == true {
            return None;
        }
        let (waiting, exit) = (&status["state"]["waiting"], latest_exit(status));
        let out_of_memory = exit["reason"] == OUT_OF_MEMORY;
        let crash = if out_of_memory {
            OUT_OF_MEMORY
        } else {
            CRASH_LOOP
        };
        let (reason, message, until) = match str_of(&waiting["reason"]) {
            CRASH_LOOP => (crash, String::new(), None),
            // The kubelet goes back and forth between these, with a different message for each.
            IMAGE_PULL | "ErrImagePull" | "RegistryUnavailable" | "SignatureValidationFailed" => {
                (IMAGE_PULL, String::new(), None)
            }
            reason if LASTING.contains(&reason) => (reason, brief(&waiting["message"]), None),
            _ if out_of_memory && status["state"]["terminated"].is_object() => {
                (crash, String::new(), None)
            }
            // Between two back-offs a container runs, and is not ready.
            _ if status["restartCount"].as_i64() > Some(0) => {
                (crash, String::new(), Failure::of(status)?.outlived_at)
            }
            _ => return None,
        };
        let fault = Self {
            reason: reason.into(),
            pod: failing(
                pod,
                status,
                exit["exitCode"].as_i64().filter(|_| reason == crash),
            ),
            message,
        };
        Some((fault, until))
    }

    fn of_scheduling(pod: &Value) -> Option<Self> {
        let conditions = items(&pod["status"]["conditions"]);
        let condition = read::condition(conditions, "PodScheduled", false)?;
        (condition["reason"] == UNSCHEDULABLE).then(|| Self {
            reason: UNSCHEDULABLE.into(),
            pod: FailingPod {
                name: brief(&pod["metadata"]["name"]),
                image: brief(&pod["spec"]["containers"][0]["image"]),
                ..FailingPod::default()
            },
            message: brief(&condition["message"]),
        })
    }
}

pub(super) fn statuses(pod: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["initContainerStatuses", "containerStatuses"];
    lists
        .into_iter()
        .flat_map(|list| items(&pod["status"][list]))
}

pub(super) fn containers(pod_spec: &Value) -> impl Iterator<Item = &Value> {
    (items(&pod_spec["containers"]).iter()).chain(items(&pod_spec["initContainers"]))
}

/// Sorted, and each once.
pub(super) fn images(pod_spec: &Value) -> Vec<&str> {
    let mut images: Vec<_> = containers(pod_spec)
        .filter_map(|container| container["image"].as_str())
        .collect();
    images.sort_unstable();
    images.dedup();
    images
}

/// Reports the worst of `faults`.
pub(super) fn report<'a>(
    faults: impl Iterator<Item = &'a (PodFault, Option<Millis>)>,
    out: &mut Feedback,
) {
    // Of equal reasons, the one that lapses last.
    let rank = |(fault, until): &'a (PodFault, Option<Millis>)| {
        (fault.rank(), until.map(std::cmp::Reverse), fault.order())
    };
    if let Some((fault, until)) = faults.min_by_key(|fault| rank(fault)) {
        out.set_json(well_known::POD_FAULT, Some(fault));
        out.set_some(name::POD_FAULT_UNTIL, *until);
    }
}
