//! The feedback of a Deployment that does not exist, by the agent's own extraction.

use serde_json::json;
use vitals_common::{
    extract::{Extractor, KindFacts, PodFacts, ReplicaSetFacts, add_evidence},
    verdict::Feedback,
    wire,
};
use vitals_proto::v1::{
    FeedbackRule, Outcome, ProbeReport, Resource, WellKnownStatus, feedback_rule::Rule,
};

/// How the name of a crashing pod ends, until a cluster puts in an ending of its own.
pub(super) const POD_SUFFIX: &str = "x7k2p";
/// The new spec, one step for each of three pods, and the end.
pub const ROLLOUT_STEPS: u8 = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum State {
    #[default]
    Healthy,
    /// Every pod crashes.
    Crashing,
}

#[derive(Clone, Copy, Debug)]
pub enum Change {
    /// Also raises the generation.
    Set(State),
    /// One of [`ROLLOUT_STEPS`]. The first gives it the next image, and after the last it is Healthy.
    Roll(u8),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Deployment {
    state: State,
    pub generation: i64,
    /// The image's tag is `1.VERSION`.
    version: u32,
    /// While it rolls out, how many of its pods are new.
    updated: Option<u8>,
}

/// Says that the probe at `probe` matches this one Deployment.
pub fn report(
    probe: usize,
    namespace: &str,
    name: &str,
    state: State,
    generation: i64,
) -> ProbeReport {
    let deployment = Deployment {
        state,
        generation,
        ..Deployment::FIRST
    };
    deployment.report(probe, namespace, name)
}

impl Deployment {
    pub const FIRST: Self = Self {
        state: State::Healthy,
        generation: 1,
        version: 0,
        updated: None,
    };

    pub fn apply(&mut self, change: Change) {
        (self.state, self.updated) = match change {
            Change::Set(state) => (state, None),
            Change::Roll(step) => (State::Healthy, (step + 1 < ROLLOUT_STEPS).then_some(step)),
        };
        self.generation += i64::from(matches!(change, Change::Set(_) | Change::Roll(0)));
        self.version += u32::from(matches!(change, Change::Roll(0)));
    }

    pub fn report(self, probe: usize, namespace: &str, name: &str) -> ProbeReport {
        let resource = Resource {
            namespace: namespace.into(),
            name: name.into(),
            values: wire::to_values(&self.extract(name)),
        };
        ProbeReport {
            probe: probe as u32,
            outcome: Outcome::Synced.into(),
            kind: "Deployment".into(),
            changed: vec![resource],
            ..ProbeReport::default()
        }
    }

    fn extract(self, name: &str) -> Feedback {
        let image = format!("registry.example/{name}:1.{}", self.version);
        let crashes = self.state == State::Crashing;
        let ready = if crashes { 0 } else { 3 };
        // The newest pod of a rollout is one too many, and is not ready yet.
        let (observed, pods, updated, updated_ready) = match self.updated {
            None => (self.generation, 3, 3, ready),
            Some(0) => (self.generation - 1, 3, 3, 0),
            Some(updated) => (self.generation, 4, updated, updated - 1),
        };
        let mut deployment = crate::workload("Deployment", name, &image, 3);
        deployment["metadata"] =
            json!({"name": name, "uid": "deployment", "generation": self.generation});
        deployment["status"] = json!({
            "observedGeneration": observed, "replicas": pods, "updatedReplicas": updated, "readyReplicas": ready, "availableReplicas": ready,
        });
        let rules = [FeedbackRule {
            rule: Some(Rule::WellKnownStatus(WellKnownStatus {})),
        }];
        let mut extracted = Extractor::new("apps", "Deployment", &rules, &[], KindFacts::default())
            .extract(&deployment);
        let Some(query) = &extracted.wants else {
            return extracted.feedback;
        };

        let owner =
            |kind, uid| json!([{"controller": true, "kind": kind, "name": name, "uid": uid}]);
        let set_name = format!("{name}-{:x}", 0x5d8f + self.version);
        let set = ReplicaSetFacts::of(&json!({
            "metadata": {"name": set_name, "uid": "replicas", "ownerReferences": owner("Deployment", "deployment")},
            "spec": deployment["spec"], "status": {"readyReplicas": updated_ready},
        }));
        let pod = PodFacts::of(&json!({
            "metadata": {"name": format!("{set_name}-{POD_SUFFIX}"), "ownerReferences": owner("ReplicaSet", "replicas")},
            "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": image}]},
            "status": {"phase": "Running", "containerStatuses": [{
                "name": "app", "image": image, "ready": false, "restartCount": 3,
                "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}},
            }]},
        }));
        let (pods, sets) = (
            crashes.then_some(&pod),
            (self.updated != Some(0)).then_some(&set),
        );
        add_evidence(
            &mut extracted.feedback,
            query,
            Ok((pods.as_slice(), sets.as_slice())),
        );
        extracted.feedback
    }
}
