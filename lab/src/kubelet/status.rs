//! The status that a real kubelet would write.

use k8s_openapi::{
    api::core::v1::{Container, Pod},
    jiff::{SignedDuration, Timestamp},
};
use serde_json::{Value, json};

/// What a container does. Unless it is steered, a word in its image's tag decides, as in `api:2.1-crash`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behaviour {
    /// Any other tag. It is ready or, in a Job, succeeds.
    Ok,
    /// `crash`: CrashLoopBackOff with exit code 1 or, where it is never restarted, a failed pod.
    Crash,
    /// `oom`: as `crash`, but OOMKilled with 137.
    Oom,
    /// `missing`: ImagePullBackOff.
    Missing,
    /// `config-error`: CreateContainerConfigError.
    ConfigError,
    /// `never-ready`: it runs, and neither becomes ready nor ends.
    NeverReady,
    /// `creating`: it waits in ContainerCreating, as for a volume.
    Creating,
    /// `restarting`: it is ready for the moment, and has just failed after running for ten minutes.
    Restarting,
}

impl Behaviour {
    pub(super) fn of_image(image: &str) -> Self {
        let tag = image.rsplit_once(':').map_or("", |(_, tag)| tag);
        let words = [
            ("crash", Self::Crash),
            ("oom", Self::Oom),
            ("missing", Self::Missing),
            ("config-error", Self::ConfigError),
            ("never-ready", Self::NeverReady),
            ("creating", Self::Creating),
            ("restarting", Self::Restarting),
        ];
        let found = words.into_iter().find(|(word, _)| tag.contains(word));
        found.map_or(Self::Ok, |(_, behaviour)| behaviour)
    }
}

/// Equal input gives an equal status: every time in it follows from the pod's creation.
pub(super) fn of<'a>(pod: &Pod, behaviour: impl Fn(&str) -> (Behaviour, Option<&'a str>)) -> Value {
    let spec = pod.spec.clone().unwrap_or_default();
    let time = json!(pod.metadata.creation_timestamp);
    let policy = spec.restart_policy.as_deref().unwrap_or("Always");
    // Containers wait for every init container before them.
    let mut initialised = true;
    let mut status_of = |container: &Container, init: bool| {
        let image = container.image.as_deref().unwrap_or_default();
        let (behaviour, message) = behaviour(image);
        let run = Run {
            image,
            message,
            time: &time,
            ends: init || policy != "Always",
            restarts: policy != "Never",
        };
        let mut status = if initialised {
            run.status(behaviour)
        } else {
            json!({"state": {"waiting": {"reason": "PodInitializing"}}})
        };
        initialised &= !init || behaviour == Behaviour::Ok;
        let running = status["state"].get("running").is_some();
        status["name"] = json!(container.name);
        status["image"] = json!(image);
        status["imageID"] = json!("");
        status["started"] = json!(running);
        status["ready"] = json!(
            initialised
                && matches!(behaviour, Behaviour::Ok | Behaviour::Restarting)
                && (running || init)
        );
        status["restartCount"] = json!(if status.get("lastState").is_some() {
            3
        } else {
            0
        });
        status
    };
    let inits = spec.init_containers.iter().flatten();
    let inits: Vec<_> = inits.map(|init| status_of(init, true)).collect();
    let mains = spec.containers.iter();
    let mains: Vec<_> = mains.map(|main| status_of(main, false)).collect();

    let ready = mains.iter().all(|status| status["ready"] == true);
    let condition = |name: &str, holds: bool| {
        let status = if holds { "True" } else { "False" };
        json!({"type": name, "status": status, "lastTransitionTime": time})
    };
    json!({
        "phase": phase(&inits, &mains),
        "startTime": time,
        "podIP": address(pod),
        "podIPs": [{"ip": address(pod)}],
        "conditions": [
            condition("PodScheduled", true),
            condition("Initialized", initialised),
            condition("ContainersReady", ready),
            condition("Ready", ready),
        ],
        "initContainerStatuses": inits,
        "containerStatuses": mains,
    })
}

/// In the range that is kept for benchmarks, so that it is nobody's. A pod needs one to be an endpoint.
fn address(pod: &Pod) -> String {
    let uid = pod.metadata.uid.as_deref().unwrap_or_default();
    let [high, low] = [0..2, 2..4].map(|digits| {
        uid.get(digits)
            .and_then(|hex| u8::from_str_radix(hex, 16).ok())
            .unwrap_or(1)
    });
    format!("198.18.{high}.{low}")
}

fn phase(inits: &[Value], mains: &[Value]) -> &'static str {
    let exit_code = |status: &Value| status["state"]["terminated"]["exitCode"].as_i64();
    let never_ran =
        |status: &Value| status["state"].get("waiting").is_some() && status["restartCount"] == 0;
    if inits
        .iter()
        .chain(mains)
        .filter_map(exit_code)
        .any(|code| code != 0)
    {
        "Failed"
    } else if mains.iter().all(|status| exit_code(status).is_some()) {
        "Succeeded"
    } else if mains.iter().any(never_ran) {
        "Pending"
    } else {
        "Running"
    }
}

/// One container's circumstances.
struct Run<'a> {
    image: &'a str,
    message: Option<&'a str>,
    time: &'a Value,
    /// It is meant to run to an end.
    ends: bool,
    /// It is started again when it fails.
    restarts: bool,
}

impl Run<'_> {
    fn status(&self, behaviour: Behaviour) -> Value {
        match behaviour {
            Behaviour::Ok if self.ends => json!({"state": self.terminated("Completed", 0)}),
            Behaviour::Ok | Behaviour::NeverReady => {
                json!({"state": {"running": {"startedAt": self.time}}})
            }
            Behaviour::Creating => json!({"state": {"waiting": {"reason": "ContainerCreating"}}}),
            Behaviour::Restarting => {
                let mut exit = self.terminated("Error", 1);
                let ended = self
                    .time
                    .as_str()
                    .and_then(|time| time.parse::<Timestamp>().ok());
                exit["terminated"]["startedAt"] =
                    json!(ended.map(|ended| ended - SignedDuration::from_mins(10)));
                json!({"state": {"running": {"startedAt": self.time}}, "lastState": exit})
            }
            Behaviour::Crash => self.failed("Error", 1),
            Behaviour::Oom => self.failed("OOMKilled", 137),
            Behaviour::Missing => {
                let message = format!("Back-off pulling image {:?}", self.image);
                json!({"state": self.waiting("ImagePullBackOff", &message)})
            }
            Behaviour::ConfigError => {
                let message = r#"secret "credentials" not found"#;
                json!({"state": self.waiting("CreateContainerConfigError", message)})
            }
        }
    }

    fn failed(&self, reason: &str, code: u8) -> Value {
        let exit = self.terminated(reason, code);
        if !self.restarts {
            return json!({"state": exit});
        }
        let message = "back-off 40s restarting failed container";
        json!({"state": self.waiting("CrashLoopBackOff", message), "lastState": exit})
    }

    fn waiting(&self, reason: &str, message: &str) -> Value {
        json!({"waiting": {"reason": reason, "message": self.message.unwrap_or(message)}})
    }

    fn terminated(&self, reason: &str, code: u8) -> Value {
        json!({"terminated": {
            "reason": reason, "exitCode": code, "message": self.message,
            "startedAt": self.time, "finishedAt": self.time,
        }})
    }
}
