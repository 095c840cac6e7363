//! Why a pod is not ready, where its own status does not say: its Events, and its node.

use serde_json::Value;

use super::{
    pod::{
        FAILED_ATTACH, FAILED_CREATE, FAILED_MOUNT, FAILED_SANDBOX, PROBE_FAILING, PodFault,
        containers, statuses,
    },
    read::{self, brief, items, str_of},
};
use crate::{Millis, evidence::workloads::NODE_NOT_READY, verdict::FailingPod};

/// A sandbox is tried only once volumes are mounted, and a volume that is not attached cannot be.
const BEFORE_START: [&str; 3] = [FAILED_SANDBOX, FAILED_ATTACH, FAILED_MOUNT];

/// A pod that should be ready and is not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Unready {
    uid: String,
    /// With the container that runs and is not ready, if there is one.
    pub pod: FailingPod,
    stage: Stage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// No container has been created.
    Preparing,
    /// A container has run since then, and is not ready.
    Probing(Option<Millis>),
    Other,
}

/// An Event that may explain a pod or a Job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventFacts {
    kind: String,
    name: String,
    uid: String,
    reason: &'static str,
    last_seen: Option<Millis>,
    message: String,
}

impl Unready {
    pub fn of(pod: &Value) -> Option<Self> {
        if read::condition(items(&pod["status"]["conditions"]), "Ready", true).is_some() {
            return None;
        }
        let is_created = |status: &Value| {
            status["state"]["waiting"].is_null() || status["restartCount"].as_i64() > Some(0)
        };
        let probing = statuses(pod)
            .find(|status| status["state"]["running"].is_object() && status["ready"] != true);
        let spec = containers(&pod["spec"])
            .find(|spec| probing.is_none_or(|status| spec["name"] == status["name"]));
        Some(Self {
            uid: str_of(&pod["metadata"]["uid"]).into(),
            pod: FailingPod {
                name: brief(&pod["metadata"]["name"]),
                node: brief(&pod["spec"]["nodeName"]),
                container: probing
                    .map(|status| brief(&status["name"]))
                    .unwrap_or_default(),
                image: spec.map(|spec| brief(&spec["image"])).unwrap_or_default(),
                exit_code: None,
            },
            stage: match probing {
                Some(status) => {
                    Stage::Probing(read::time(&status["state"]["running"]["startedAt"]))
                }
                None if statuses(pod).any(is_created) => Stage::Other,
                None => Stage::Preparing,
            },
        })
    }

    pub fn is_preparing(&self) -> bool {
        self.stage == Stage::Preparing
    }

    pub fn on_lost_node(&self) -> PodFault {
        let mut fault = self.fault(NODE_NOT_READY, "");
        fault.pod.container.clear();
        fault
    }

    /// Events outlast what they tell of, so only those count that fit the stage that the pod is at.
    pub fn by_events(&self, events: &[&EventFacts]) -> Option<PodFault> {
        let (reasons, since): (&[&str], _) = match self.stage {
            Stage::Preparing => (&BEFORE_START, None),
            Stage::Probing(since) => (&[PROBE_FAILING], since),
            Stage::Other => return None,
        };
        let event = reasons.iter().find_map(|reason| {
            let latest = latest(events, ("Pod", &self.pod.name, &self.uid), reason)?;
            (latest.last_seen.is_none() || latest.last_seen >= since).then_some(latest)
        })?;
        Some(self.fault(event.reason, &event.message))
    }

    fn fault(&self, reason: &str, message: &str) -> PodFault {
        PodFault {
            reason: reason.into(),
            pod: self.pod.clone(),
            message: message.into(),
        }
    }
}

/// Why a Job's controller cannot make its pods, which only an Event tells.
pub(super) fn refusal(events: &[&EventFacts], name: &str, uid: &str) -> Option<PodFault> {
    Some(PodFault {
        reason: FAILED_CREATE.into(),
        message: latest(events, ("Job", name, uid), FAILED_CREATE)?
            .message
            .clone(),
        ..PodFault::default()
    })
}

fn latest<'a>(
    events: &[&'a EventFacts],
    (kind, name, uid): (&str, &str, &str),
    reason: &str,
) -> Option<&'a EventFacts> {
    // A StatefulSet's next pod has the name of its last. Saved objects may lack their UIDs.
    let is_about = |event: &&EventFacts| {
        (&*event.kind, &*event.name, event.reason) == (kind, name, reason)
            && (event.uid == uid || event.uid.is_empty() || uid.is_empty())
    };
    let about = events.iter().copied().filter(is_about);
    about.max_by_key(|event| (event.last_seen, &event.message))
}

impl EventFacts {
    /// It reads the core group's form, and that of `events.k8s.io`.
    pub(super) fn of(event: &Value) -> Option<Self> {
        let either = |core: &str, newer: &str| match &event[core] {
            Value::Null => &event[newer],
            value => value,
        };
        let (about, message) = (
            either("involvedObject", "regarding"),
            either("message", "note"),
        );
        let reason = match str_of(&event["reason"]) {
            // A startup probe is meant to fail until a slow container is up.
            "Unhealthy" if !str_of(message).starts_with("Startup probe") => PROBE_FAILING,
            reason => BEFORE_START
                .into_iter()
                .chain([FAILED_CREATE])
                .find(|known| *known == reason)?,
        };
        let times = [
            either("lastTimestamp", "deprecatedLastTimestamp"),
            &event["series"]["lastObservedTime"],
            &event["eventTime"],
        ];
        Some(Self {
            kind: brief(&about["kind"]),
            name: brief(&about["name"]),
            uid: brief(&about["uid"]),
            reason,
            last_seen: times.into_iter().filter_map(read::time).max(),
            message: brief(message),
        })
    }
}
