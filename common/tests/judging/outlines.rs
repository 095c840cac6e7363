//! What agents send of a whole status.

use serde_json::{Value, json};
use vitals_common::{
    extract::{Extractor, KindFacts},
    judge::Rules,
    verdict::{Feedback, Health, ResourceId},
};
use vitals_proto::v1::{FeedbackRule, WellKnownStatus, feedback_rule::Rule};

use crate::{cases, check_json, operators, widget};

const WHOLE: &str = "{.status}";

fn feedback(id: &ResourceId, object: &Value, outlines: bool) -> Feedback {
    let rules = [FeedbackRule {
        rule: Some(Rule::WellKnownStatus(WellKnownStatus {})),
    }];
    let fields = Rules::default().kind_fields_for(&id.group, outlines);
    let extractor = Extractor::new(&id.group, &id.kind, &rules, &fields, KindFacts::default());
    extractor.extract(object).feedback
}

fn id_of(object: &Value) -> ResourceId {
    check_json(object, &Rules::default()).resources.remove(0).id
}

#[test]
fn times_measures_and_rising_counts_change_nothing() {
    let at = |tick: u32| {
        let object = widget(&json!({
            "phase": "Running", "reconciledAt": format!("2027-01-05T12:00:{tick}Z"), "bytesUsed": tick, "size": tick,
            "failures": tick, "lastError": format!("try {tick}"), "history": [{"id": tick, "phase": "Failed"}],
            "members": [{
                "name": "a", "state": "Ready", "lag": tick, "message": format!("seen {tick}s ago"),
                "conditions": [{"type": "Ready", "status": "True", "message": format!("checked at {tick}"), "lastTransitionTime": tick}],
            }],
        }).to_string());
        feedback(&id_of(&object), &object, true)
    };
    assert_eq!(at(11), at(42));
}

#[test]
fn a_large_status_stays_readable_and_its_one_bad_item_is_found() {
    let item = |index: usize, sick| {
        let health = if index == sick { "Degraded" } else { "Healthy" };
        json!({"name": format!("item-{index}"), "kind": "Service", "health": {"status": health}})
    };
    for (sick, expected) in [
        (5000, "status.phase is Ready"),
        (4321, "[item-4321].health.status is Degraded"),
    ] {
        let items: Vec<_> = (0..5000).map(|index| item(index, sick)).collect();
        let mut object = widget("phase: Ready");
        object["status"]["images"] = json!(vec![
            json!({"names": ["x".repeat(200)], "sizeBytes": 1});
            500
        ]);
        object["status"]["resources"] = items.into();
        let verdict = check_json(&object, &Rules::default());
        assert!(verdict.message.ends_with(expected), "{}", verdict.message);
        assert!(verdict.resources[0].feedback[WHOLE].to_string().len() < 500);
    }
    let mut object = widget("phase: Ready");
    object["status"]["parts"] = (0..5000)
        .map(|index| json!({"state": format!("S{index}")}))
        .collect();
    assert_eq!(
        check_json(&object, &Rules::default()).health,
        Health::Unknown
    );
}

#[test]
fn an_older_agent_that_sends_a_status_whole_gets_the_same_verdict() {
    let rules = Rules::default();
    for (kind, _, status) in operators::statuses() {
        let object = operators::object(&kind, &status);
        let id = id_of(&object);
        let outlined = feedback(&id, &object, true);
        let mut whole = outlined.clone();
        whole.insert(WHOLE.into(), object["status"].clone());
        assert_eq!(
            rules.judge(&id, &whole),
            rules.judge(&id, &outlined),
            "{status}"
        );
    }
    let object = widget("phase: Ready");
    let mut too_large = feedback(&id_of(&object), &object, false);
    too_large.insert(
        "Unreadable".into(),
        "{.status} is larger than 32 KiB".into(),
    );
    assert_eq!(
        rules.judge(&id_of(&object), &too_large).health,
        Health::Healthy
    );
}

#[test]
fn the_reported_cases_need_no_outline() {
    let rules = Rules::default();
    for object in cases::in_folder("reported")
        .iter()
        .map(|case| case.objects().remove(0))
    {
        let id = id_of(&object);
        let [narrow, whole] =
            [false, true].map(|outlines| rules.judge(&id, &feedback(&id, &object, outlines)));
        assert_eq!(
            (narrow.health, narrow.reason()),
            (whole.health, whole.reason()),
            "{object}"
        );
    }
}
