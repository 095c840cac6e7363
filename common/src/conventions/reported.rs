//! The paths that conventions ask agents for, and the status that they rebuild from the answers.

use serde_json::{Map, Value, json};

use crate::{
    extract::read,
    verdict::Feedback,
    vocabulary::outline::{WHOLE_STATUS, outline},
};

pub const SUSPENSIONS: &str = ".spec.suspend .spec.suspended .spec.paused .spec.pause";
pub const CONDITIONS: &str = ".status.conditions";
pub const PARENT_REFS: &str = ".spec.parentRefs";
/// These speak for the whole object.
pub const PHASES: &str = ".status.phase .status.state .status.status .status.health \
    .status.health.status .status.healthStatus .status.sync.status .status.syncStatus \
    .status.currentState .status.currentStatus .status.overallStatus .status.clusterStatus \
    .status.updateStatus .status.printableStatus .status.lifecycleState .status.provisioningState \
    .status.applicationState.state .status.jobStatus.state .status.compliant .status.result \
    .status.lastOperationStatus .status.reconcileStatus .status.robustness";
pub const FLAGS: &str = ".status.ready .status.readyToUse .status.healthy .status.available";
const ERRORS: &str =
    ".status.failureMessage .status.failureReason .status.errorMessage .status.error";
pub const MESSAGES: &str =
    ".status.message .status.reason .status.description .status.health.message";
pub const WANTED: &str =
    ".spec.replicas .status.desiredReplicas .status.desiredNumberScheduled .status.replicas";
/// What some specs have in place of `replicas`.
pub const SIZES: &str = ".spec.size .spec.clusterSize";
pub const READY: &str =
    ".status.readyReplicas .status.availableReplicas .status.numberReady .status.readyCount";
/// A pool counts as ready only what is still free.
pub const IN_USE: &str = ".status.allocatedReplicas .status.reservedReplicas";
pub const UPDATED: &str =
    ".status.updatedReplicas .status.updatedNumberScheduled .status.upToDateReplicas";
/// Gateway API's routes and policies, and OpenShift's routes, have conditions for each parent.
const PARTS_CONDITIONS: &str = ".status.parents[*].conditions .status.ancestors[*].conditions \
    .status.listeners[*].conditions .status.ingress[*].conditions";
/// Parts of a status that do not tick, for agents that cannot outline the whole.
const QUIET_PARTS: &str = "{.status.parents} {.status.ancestors} {.status.listeners} \
    {.status.bindings} {.status.byPod} {.status.conditionStatus} {.status.validationMessages}";

/// Every path that conventions read. `outlines` is whether the agent can outline a whole status.
pub fn paths(outlines: bool) -> impl Iterator<Item = &'static str> {
    let deep = if outlines { WHOLE_STATUS } else { QUIET_PARTS };
    let lists = [
        SUSPENSIONS,
        CONDITIONS,
        PARENT_REFS,
        PHASES,
        FLAGS,
        ERRORS,
        MESSAGES,
        WANTED,
        SIZES,
        READY,
        IN_USE,
        UPDATED,
        PARTS_CONDITIONS,
        deep,
    ];
    lists.into_iter().flat_map(str::split_whitespace)
}

/// The values that were reported for a list of paths, each with its field's name.
pub fn values<'a>(
    feedback: &'a Feedback,
    paths: &'static str,
) -> impl Iterator<Item = (&'static str, &'a Value)> {
    (paths.split_whitespace()).filter_map(|path| Some((&path[1..], feedback.get(path)?)))
}

/// The outline of the status, or of as much of it as was reported.
pub fn status(feedback: &Feedback) -> Value {
    if let Some(whole) = feedback.get(WHOLE_STATUS) {
        return outline(whole);
    }
    let mut status = Map::new();
    for (path, value) in [PHASES, FLAGS, ERRORS]
        .into_iter()
        .flat_map(|paths| values(feedback, paths))
    {
        let key = path.trim_start_matches("status.");
        let (key, value) = match key.split_once('.') {
            Some((outer, inner)) => (outer, json!({inner: value})),
            None => (key, value.clone()),
        };
        status.entry(key).or_insert(value);
    }
    for (path, value) in values(feedback, PARTS_CONDITIONS) {
        // Several parts give a list of lists.
        let lists = match read::items(value) {
            lists @ [Value::Array(_), ..] => lists,
            _ => std::slice::from_ref(value),
        };
        let key = path
            .trim_start_matches("status.")
            .trim_end_matches("[*].conditions");
        status.insert(
            key.into(),
            lists
                .iter()
                .map(|list| json!({"conditions": list}))
                .collect(),
        );
    }
    for (path, value) in values(feedback, QUIET_PARTS) {
        status.insert(
            path.trim_start_matches(".status.")
                .trim_end_matches('}')
                .into(),
            value.clone(),
        );
    }
    outline(&status.into())
}
