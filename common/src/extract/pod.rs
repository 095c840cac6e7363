//! What is wrong with one pod.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::read::{self, brief, items, str_of};
use crate::verdict::FailingPod;

pub(crate) const OUT_OF_MEMORY: &str = "OOMKilled";
pub(crate) const CRASH_LOOP: &str = "CrashLoopBackOff";
pub(crate) const IMAGE_PULL: &str = "ImagePullBackOff";
pub(crate) const UNSCHEDULABLE: &str = "Unschedulable";

/// The most specific first.
const REASONS: [&str; 9] = [
    OUT_OF_MEMORY,
    CRASH_LOOP,
    IMAGE_PULL,
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
    "CreateContainerError",
    "RunContainerError",
    UNSCHEDULABLE,
];

/// It holds nothing that changes from one back-off to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct PodFault {
    pub reason: String,
    pub pod: FailingPod,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

impl PodFault {
    pub fn of(pod: &Value) -> Option<Self> {
        let status = &pod["status"];
        let finished = matches!(str_of(&status["phase"]), "Succeeded" | "Failed");
        if finished || !pod["metadata"]["deletionTimestamp"].is_null() {
            return None;
        }
        let statuses = [
            &status["initContainerStatuses"],
            &status["containerStatuses"],
        ];
        let mut fault = (statuses.into_iter().flat_map(items))
            .filter_map(|status| Self::of_container(pod, status))
            .chain(Self::of_scheduling(pod))
            .min_by(|a, b| a.order().cmp(&b.order()))?;
        fault.pod.name = brief(&pod["metadata"]["name"]);
        fault.pod.node = brief(&pod["spec"]["nodeName"]);
        Some(fault)
    }

    /// The least is the one to report.
    pub fn order(&self) -> impl Ord + '_ {
        let rank = REASONS.iter().position(|reason| *reason == self.reason);
        (rank, &self.pod.name, &self.pod.container, &self.message)
    }

    fn of_container(pod: &Value, status: &Value) -> Option<Self> {
        if status["ready"] == true {
            return None;
        }
        let (ended, waiting) = (&status["state"]["terminated"], &status["state"]["waiting"]);
        let exit = match ended {
            Value::Null => &status["lastState"]["terminated"],
            ended => ended,
        };
        let exit_code = exit["exitCode"].as_i64();
        let restarted = status["restartCount"].as_i64() > Some(0);
        let out_of_memory = exit["reason"] == OUT_OF_MEMORY;
        let failed = out_of_memory || exit_code.is_some_and(|code| code != 0);
        let looping = waiting["reason"] == CRASH_LOOP || (restarted && failed);
        let (reason, message) = match str_of(&waiting["reason"]) {
            _ if out_of_memory && (looping || !ended.is_null()) => (OUT_OF_MEMORY, String::new()),
            _ if looping => (CRASH_LOOP, String::new()),
            // The kubelet goes back and forth between these, with a different message for each.
            IMAGE_PULL | "ErrImagePull" | "RegistryUnavailable" | "SignatureValidationFailed" => {
                (IMAGE_PULL, String::new())
            }
            reason if REASONS.contains(&reason) => (reason, brief(&waiting["message"])),
            _ => return None,
        };
        let spec = containers(&pod["spec"]).find(|spec| spec["name"] == status["name"]);
        Some(Self {
            reason: reason.into(),
            pod: FailingPod {
                container: brief(&status["name"]),
                image: brief(&spec.unwrap_or(status)["image"]),
                exit_code: exit_code.filter(|_| matches!(reason, OUT_OF_MEMORY | CRASH_LOOP)),
                ..FailingPod::default()
            },
            message,
        })
    }

    fn of_scheduling(pod: &Value) -> Option<Self> {
        let conditions = items(&pod["status"]["conditions"]);
        let condition = read::condition(conditions, "PodScheduled", false)?;
        (condition["reason"] == UNSCHEDULABLE).then(|| Self {
            reason: UNSCHEDULABLE.into(),
            pod: FailingPod {
                image: brief(&pod["spec"]["containers"][0]["image"]),
                ..FailingPod::default()
            },
            message: brief(&condition["message"]),
        })
    }

    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }
}

fn containers(pod_spec: &Value) -> impl Iterator<Item = &Value> {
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
