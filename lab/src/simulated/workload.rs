//! The feedback of a Deployment that does not exist, by the agent's own extraction.

use std::sync::LazyLock;

use serde_json::json;
use vitals_common::{
    extract::{Extractor, KindFacts, PodFacts, ReplicaSetFacts, add_evidence},
    verdict::Feedback,
    well_known, wire,
};
use vitals_proto::v1::{
    FeedbackRule, FeedbackValue, Outcome, ProbeReport, Resource, WellKnownStatus,
    feedback_rule::Rule, feedback_value::Value as Typed,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Healthy,
    /// Every pod crashes.
    Crashing,
}

/// Extraction is done once, so that the simulation leaves the CPU to the hub.
static TEMPLATES: LazyLock<[Vec<FeedbackValue>; 2]> =
    LazyLock::new(|| [3, 0].map(|ready| wire::to_values(&extract(ready))));

/// Says that the probe at `probe` matches this one Deployment.
pub fn report(
    probe: usize,
    namespace: &str,
    name: &str,
    state: State,
    generation: i64,
) -> ProbeReport {
    let mut values = TEMPLATES[state as usize].clone();
    for FeedbackValue { name: named, value } in &mut values {
        *value = Some(match named.as_str() {
            well_known::GENERATION | well_known::OBSERVED_GENERATION => Typed::Integer(generation),
            well_known::IMAGES => Typed::Json(format!(r#"["registry.example/{name}:1.0"]"#)),
            _ => continue,
        });
    }
    let resource = Resource {
        namespace: namespace.into(),
        name: name.into(),
        values,
    };
    ProbeReport {
        probe: probe as u32,
        outcome: Outcome::Synced.into(),
        kind: "Deployment".into(),
        changed: vec![resource],
        ..ProbeReport::default()
    }
}

fn extract(ready: u32) -> Feedback {
    let image = "registry.example/app:1.0";
    let mut deployment = crate::workload("Deployment", "app", image, 3);
    deployment["metadata"] =
        json!({"name": "app", "namespace": "app", "uid": "deployment", "generation": 1});
    deployment["status"] = json!({
        "observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "readyReplicas": ready, "availableReplicas": ready,
    });
    let owner = |kind, uid| json!([{"controller": true, "kind": kind, "name": "app", "uid": uid}]);
    let replica_set = json!({
        "metadata": {"name": "app-5d8f", "uid": "replicas", "ownerReferences": owner("Deployment", "deployment")},
        "spec": deployment["spec"], "status": deployment["status"],
    });
    let pod = json!({
        "metadata": {"name": "app-5d8f-x7k2p", "ownerReferences": owner("ReplicaSet", "replicas")},
        "spec": {"nodeName": "node-1", "containers": [{"name": "app", "image": image}]},
        "status": {"phase": "Running", "containerStatuses": [{
            "name": "app", "image": image, "ready": false, "restartCount": 3,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": {"exitCode": 1}},
        }]},
    });
    let rules = [FeedbackRule {
        rule: Some(Rule::WellKnownStatus(WellKnownStatus {})),
    }];
    let mut extracted = Extractor::new("apps", "Deployment", &rules, &[], KindFacts::default())
        .extract(&deployment);
    if let Some(query) = &extracted.wants {
        let (pod, replica_set) = (PodFacts::of(&pod), ReplicaSetFacts::of(&replica_set));
        add_evidence(
            &mut extracted.feedback,
            query,
            Ok((&[&pod], &[&replica_set])),
        );
    }
    extracted.feedback
}
