//! Gateway API's routes and policies, whose status has an entry for each parent and controller.

use serde_json::Value;

use super::finding::{Finding, Sign, Source};
use crate::extract::read::{self, items, str_of};

/// Drops the entries of `status` that do not count, and tells of parents that have none.
/// `wanted` is `spec.parentRefs`.
pub fn reconcile(
    status: &mut Value,
    wanted: &[Value],
    namespace: &str,
    generation: Option<i64>,
) -> Vec<Finding> {
    if let Some(Value::Array(ancestors)) = status.get_mut("ancestors") {
        drop_bystanders(ancestors);
    }
    let Some(Value::Array(entries)) = status.get_mut("parents") else {
        return Vec::new();
    };
    let is_anonymous = |entry: &Value| entry["parentRef"]["name"].is_null();
    if wanted.is_empty() || entries.iter().any(is_anonymous) {
        return Vec::new();
    }
    let is_same_parent = |entry: &Value, other: &Value| {
        let defaults = [("name", ""), ("namespace", namespace), ("kind", "Gateway")];
        defaults.iter().all(|(key, default)| {
            let [a, b] =
                [&entry["parentRef"], other].map(|parent| parent[key].as_str().unwrap_or(default));
            a == b
        })
    };
    let is_current = |entry: &Value| {
        let mut seen = (items(&entry["conditions"]).iter())
            .filter_map(|each| each["observedGeneration"].as_i64());
        seen.any(|seen| Some(seen) == generation)
    };
    // Not every controller repeats the section and the port.
    let answers = |entry: &Value, wanted: &Value| {
        let is_same_part = ["sectionName", "port"]
            .iter()
            .all(|key| entry["parentRef"][key] == wanted[key]);
        is_same_parent(entry, wanted) && (is_same_part || is_current(entry))
    };
    let current: Vec<_> = entries
        .iter()
        .filter(|entry| is_current(entry))
        .cloned()
        .collect();
    let is_replaced = |entry: &Value| {
        let replaces = |later: &Value| {
            is_same_parent(entry, &later["parentRef"])
                && later["controllerName"] == entry["controllerName"]
        };
        !is_current(entry) && current.iter().any(replaces)
    };
    // Controllers leave behind the entries of parents that an earlier generation named.
    entries
        .retain(|entry| !is_replaced(entry) && wanted.iter().any(|wanted| answers(entry, wanted)));
    let unanswered =
        (wanted.iter()).filter(|wanted| !entries.iter().any(|entry| answers(entry, wanted)));
    let findings = unanswered.map(|wanted| {
        let message = format!("parent {} has not answered", str_of(&wanted["name"]));
        Finding::new(Sign::Busy, Source::Field, "NoStatus", message)
    });
    findings.collect()
}

/// A controller that does not know the kind of a policy's target cannot find it, though another has.
fn drop_bystanders(entries: &mut Vec<Value>) {
    let accepted = |entry: &Value, holds| {
        read::condition(items(&entry["conditions"]), "Accepted", holds).cloned()
    };
    let accepting = entries
        .iter()
        .filter(|entry| accepted(entry, true).is_some());
    let accepting: Vec<_> = accepting
        .map(|entry| entry["controllerName"].clone())
        .collect();
    entries.retain(|entry| {
        let finds_nothing =
            accepted(entry, false).is_some_and(|refusal| refusal["reason"] == "TargetNotFound");
        !finds_nothing || accepting.is_empty() || accepting.contains(&entry["controllerName"])
    });
}
