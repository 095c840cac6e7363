//! Conventions alone, on statuses written after those of well-known operators.

use serde_json::{Value, json};
use vitals_common::{judge::Rules, verdict::Verdict};

use crate::{check_json, other_kinds::conditions, patched, widget, yaml};

const STATUSES: &str = include_str!("../cases/statuses.yml");

/// In `statuses.yml`, any `conditions` may be written as `Type=Status/Reason`, parted by spaces.
fn expand(value: &mut Value) {
    if let Some(written) = value["conditions"].as_str() {
        value["conditions"] = yaml(&conditions(written))["conditions"].take();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(expand),
        Value::Object(fields) => fields.values_mut().for_each(expand),
        _ => {}
    }
}

pub fn object(kind: &str, status: &Value) -> Value {
    let mut object = widget("{}");
    (object["kind"], object["status"]) = (kind.into(), status.clone());
    expand(&mut object["status"]);
    object
}

fn verdict(status: &str) -> Verdict {
    check_json(&object("Widget", &yaml(status)), &Rules::default())
}

/// Each is a kind, the health that it must get, and a status.
pub fn statuses() -> Vec<(String, String, Value)> {
    serde_json::from_value(yaml(STATUSES)).unwrap()
}

#[test]
fn statuses_of_kinds_that_have_no_rule_are_read_rightly() {
    let rules = Rules::default();
    let mistakes = statuses().into_iter().filter_map(|(kind, health, status)| {
        let verdict = check_json(&object(&kind, &status), &rules);
        let is_wrong = verdict.health.to_string() != health;
        is_wrong.then(|| format!("{status}: {}: {}", verdict.health, verdict.message))
    });
    let mistakes: Vec<_> = mistakes.collect();
    assert!(mistakes.is_empty(), "{mistakes:#?}");
}

#[test]
fn a_size_is_short_only_if_every_count_of_what_is_ready_is() {
    for (leaders, health) in [(1, "Progressing"), (3, "Healthy")] {
        let status =
            format!("{{state: Ready, readyLeaderReplicas: {leaders}, readyFollowerReplicas: 0}}");
        assert_eq!(verdict(&status).health.to_string(), health, "{status}");
    }
}

#[test]
fn the_worst_item_decides_and_is_named() {
    for (status, message) in [
        (
            "{phase: Running, members: [{name: a, state: Ready}, {name: b, state: Failed, message: disk full}]}",
            "status.members[b].state is Failed: disk full",
        ),
        (
            "{components: {api: Ready, db: Failed}}",
            "status.components.db is Failed",
        ),
        (
            "{zones: {east: {conditions: Ready=True}, west: {conditions: Ready=False/QuotaExceeded}}}",
            "status.zones.west: Ready is False: QuotaExceeded",
        ),
        (
            "{conditions: Programmed=True, listeners: [{name: http, conditions: Programmed=True}, {name: https, conditions: ResolvedRefs=False/InvalidCertificateRef}]}",
            "status.listeners[https]: ResolvedRefs is False: InvalidCertificateRef",
        ),
        (
            "{byPod: [{id: audit, enforced: true}, {id: webhook, errors: [{message: no such function}]}]}",
            "status.byPod[webhook].errors: no such function",
        ),
        (
            "{replicas: 3}",
            "it wants 3 replicas, and does not say that any is ready",
        ),
    ] {
        assert_eq!(
            verdict(status).message,
            format!("Widget web/app: {message}")
        );
    }
}

#[test]
fn an_error_beside_a_good_state_is_a_warning() {
    let verdict = verdict("{readyToUse: true, error: {message: the first try timed out}}");
    assert_eq!(verdict.reason, "Ready");
    assert_eq!(
        verdict.resources[0].warnings[0].message,
        "the first try timed out"
    );
}

#[test]
fn only_the_parents_that_the_spec_names_count() {
    let entry =
        |parent: &str, written: &str| json!({"parentRef": yaml(parent), "conditions": written});
    let (accepted, refused) = ("Accepted=True", "Accepted=False/NotAllowedByListeners");
    for (wanted, entries, expected) in [
        (
            "{name: a}",
            [("name: a", accepted), ("name: b", refused)],
            "Healthy",
        ),
        (
            "{name: a}",
            [("name: a", refused), ("name: b", accepted)],
            "Degraded",
        ),
        (
            "{name: a}, {name: c}",
            [("name: a", accepted), ("name: b", accepted)],
            "Progressing",
        ),
        (
            "{name: a}",
            [
                ("{name: a, namespace: web}", accepted),
                ("{name: a, namespace: old}", refused),
            ],
            "Healthy",
        ),
        (
            "{name: a, sectionName: https}",
            [
                ("{name: a, sectionName: http}", accepted),
                ("name: b", accepted),
            ],
            "Progressing",
        ),
    ] {
        let parents = entries.map(|(parent, written)| entry(parent, written));
        let route = object("TLSRoute", &json!({"parents": parents}));
        let route = patched(&route, &format!("spec: {{parentRefs: [{wanted}]}}"));
        let health = check_json(&route, &Rules::default()).health;
        assert_eq!(health.to_string(), expected, "{route}");
    }
}
