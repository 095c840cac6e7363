//! HealthRules in CEL.

use serde_json::{Value, json};
use vitals_common::{
    Millis,
    definition::{self, HealthRuleSpec, Spec},
    judge::{Context, Judgement, Rules},
    time::{Timing, advance},
    verdict::Health,
};

use crate::{check_json, outline_of, patched, widget, workload, yaml};

/// A rule for Widgets, as `apply` would check it.
pub fn applied(spec: &Value) -> Result<HealthRuleSpec, String> {
    parsed(&patched(
        &yaml("{group: example.test, kind: Widget}"),
        &spec.to_string(),
    ))
}

fn parsed(spec: &Value) -> Result<HealthRuleSpec, String> {
    let document = json!({"apiVersion": "vitals.dev/v1", "kind": "HealthRule", "metadata": {"name": "r"}, "spec": spec});
    match definition::parse("r", &document.to_string())
        .map_err(|error| error.to_string())?
        .remove(0)
        .spec
    {
        Spec::HealthRule(spec) => Ok(spec),
        other => panic!("{other:?}"),
    }
}

fn by_rule(spec: &Value, object: &Value) -> String {
    outline_of(&check_json(object, &Rules::new([&applied(spec).unwrap()])))
}

pub fn healthy_when(when: &str) -> Value {
    json!({"cases": [{"when": when, "health": "Healthy"}]})
}

#[test]
fn the_first_case_that_matches_wins_and_absence_is_never_green() {
    let rule = yaml(
        r#"cases:
- {when: "status.phase == 'Broken'", health: Degraded, reason: Broken, message: status.lastError}
- {when: "status.phase == 'Renewing'", health: Progressing, available: true}
- {health: Healthy}"#,
    );
    for (status, expected) in [
        ("phase: Broken", "Degraded Broken FFF"),
        ("phase: Renewing", "Progressing Progressing TFF"),
        ("phase: Failed", "Healthy Healthy TTT"),
        ("other: 1", "Unknown FieldAbsent UUU"),
        ("phase: null", "Unknown FieldAbsent UUU"),
        (
            "{phase: Fine, observedGeneration: 1}",
            "Progressing NotObserved FFF",
        ),
    ] {
        assert_eq!(by_rule(&rule, &widget(status)), expected, "{status}");
    }
    let rules = Rules::new([&applied(&rule).unwrap()]);
    let verdict = check_json(
        &widget("{phase: Broken, lastError: \"disk\\e[2J full\"}"),
        &rules,
    );
    assert_eq!(verdict.message, "Widget web/app: disk [2J full");
    let fields = rules.kind_fields("example.test");
    let own = fields
        .iter()
        .find(|fields| fields.kind == "Widget")
        .unwrap();
    assert_eq!(own.paths, [".status.lastError", ".status.phase"]);
}

#[test]
fn expressions_mean_what_cel_says() {
    let object = widget(
        "{ready: 2, ratio: 0.5, name: Db-1, by.zone: {a: 1, b: 2}, list: [{n: 1}, {}, {n: 3}]}",
    );
    let (yes, no, error) = (
        "Healthy Healthy TTT",
        "Unknown NoCaseMatches UUU",
        "Unknown RuleError UUU",
    );
    for (when, expected) in [
        ("status.ready == spec.size - 1 && status.ratio < 1", yes),
        (
            "status['by.zone'].map(k, k) == ['a', 'b'] && 'a' in status['by.zone']",
            yes,
        ),
        (
            "status.list.exists(i, i.n == 3) && status.list.exists_one(i, !has(i.n))",
            yes,
        ),
        (
            "status.list.filter(i, has(i.n)).map(i, i.n * 2) == [2, 6]",
            yes,
        ),
        (
            "status.list.all(status, !has(status.n) || status.n > 0)",
            yes,
        ),
        ("status.absent == 1 || status.list[0].n == 1", yes),
        (
            "!has(status.a.b) && status.?a.b.orValue(4) == 4 && status.?ready.hasValue()",
            yes,
        ),
        (
            "status.name.lowerAscii().matches('^db-\\\\d$') && size(status.name) == 4",
            yes,
        ),
        ("{'a': 1}['a'] == 1 ? type(kind) == string : false", yes),
        ("duration('1h') > duration('5m') && 'ready' in status", yes),
        (
            "status['by.zone'][?'c'].orValue(0) + status['by.zone'].?d.orValue(0) == 0",
            yes,
        ),
        (
            "status.list.map(i, i.?n.orValue(0)).sum() == 4 && [].sum() == 0",
            yes,
        ),
        ("status.list.all(i, i.n > 0)", no),
        ("status.list[7].n == 1", no),
        ("status.absent != 'x'", no),
        ("status.ready / 0 == 1", error),
        ("status.name > 1", error),
        ("status.name", error),
        ("status.absent == 1 || status.name > 1", error),
    ] {
        assert_eq!(by_rule(&healthy_when(when), &object), expected, "{when}");
    }
}

#[test]
fn fluxs_form_is_tried_in_fluxs_order() {
    let test = |r#type, status| {
        format!("status.conditions.filter(e, e.type == '{type}').all(e, e.status == '{status}')")
    };
    let rule = json!({"inProgress": test("Issuing", "True"), "failed": test("Ready", "False"), "current": test("Ready", "True")});
    for (conditions, expected) in [
        ("[{type: Ready, status: 'True'}]", "Healthy Current TTT"),
        ("[{type: Ready, status: 'False'}]", "Degraded Failed FFF"),
        (
            "[{type: Ready, status: 'False'}, {type: Issuing, status: 'True'}]",
            "Progressing InProgress FFF",
        ),
        (
            "[{type: Other, status: 'True'}]",
            "Progressing NotCurrent FFF",
        ),
        ("null", "Progressing NotCurrent FFF"),
    ] {
        assert_eq!(
            by_rule(&rule, &widget(&format!("conditions: {conditions}"))),
            expected,
            "{conditions}"
        );
    }
}

#[test]
fn a_rule_replaces_a_workloads_and_the_worst_of_two_counts() {
    let for_deployments = |when| patched(&healthy_when(when), "{group: apps, kind: deployment}");
    let deployment = patched(
        &workload("apps/v1", "Deployment"),
        "status: {readyReplicas: 1}",
    );
    let (lenient, strict) = (
        for_deployments("status.readyReplicas > 0"),
        for_deployments("status.readyReplicas > 2"),
    );
    assert_eq!(by_rule(&lenient, &deployment), "Healthy Healthy TTT");
    let both = [applied(&lenient).unwrap(), applied(&strict).unwrap()];
    assert_eq!(
        check_json(&deployment, &Rules::new(&both)).reason,
        "NoCaseMatches"
    );
    let unchecked = HealthRuleSpec {
        cases: Vec::new(),
        ..both[0].clone()
    };
    assert_eq!(
        check_json(&deployment, &Rules::new([&unchecked])).reason,
        "RuleError"
    );
}

#[test]
fn a_bad_expression_is_refused_when_applied() {
    let nested = |open: &str, close: &str, times| {
        format!("{}true{}", open.repeat(times), close.repeat(times))
    };
    for (when, complaint) in [
        ("status.phase ==".into(), "not CEL"),
        ("".into(), "empty"),
        ("status.phase == Ready".into(), "`Ready` is not known"),
        ("status.phase.frob()".into(), "`frob` is not a function"),
        ("'Ready'".into(), "true or false"),
        ("status.a.matches(status.b)".into(), "quoted text"),
        ("status.a.matches('(a{999}){999}')".into(), "refused"),
        (nested("(", ")", 13), "nest at most"),
        (nested("spec.a.all(x, ", ")", 4), "nest at most"),
        (nested("')'==''||(", ")", 150), "not CEL"),
        (nested("true?true:", "", 200), "not CEL"),
        (format!("status{}", ".a".repeat(900)), ""),
        (format!("1{} > 0", "+1".repeat(900)), ""),
        (nested("true && ", "", 300), "at most 2048 bytes"),
    ] {
        let error = applied(&healthy_when(&when)).unwrap_err();
        assert!(
            error.starts_with("r:1: spec.cases[0].when: ") && error.contains(complaint),
            "{when}: {error}"
        );
    }
}

#[test]
fn cost_is_bounded_whatever_the_object_holds() {
    let object = widget(&json!({"list": vec![1; 5000], "text": "a".repeat(30_000)}).to_string());
    for when in [
        "status.list.all(a, status.list.all(b, status.list.all(c, a == c))) || true".into(),
        "status.list.all(a, status.list == status.list)".into(),
        "status.list.all(a, status.text.matches('a*b?'))".into(),
        "status.text.replace('a', status.text) != ''".into(),
        format!("size([status.text]{}) > 0", ".map(x, x + x)".repeat(30)),
        format!("[status.list]{} != []", ".map(x, [x, x, x, x])".repeat(30)),
    ] {
        assert_eq!(
            by_rule(&healthy_when(&when), &object),
            "Unknown RuleTooCostly UUU",
            "{when}"
        );
    }
    let linear = healthy_when("size(status.list.map(a, a)) == 5000");
    assert_eq!(by_rule(&linear, &object), "Healthy Healthy TTT");
}

#[test]
fn extreme_values_give_a_verdict_and_no_panic() {
    let object = widget("{least: -9223372036854775808, most: 9223372036854775807, text: héllo}");
    let far = "duration('2562047h')";
    let last = "timestamp('9999-12-31T23:59:59Z')";
    for value in [
        "-status.least".into(),
        "status.least / -1".into(),
        "status.least % -1".into(),
        "status.most + 1".into(),
        "int(1e308)".into(),
        "timestamp(status.most)".into(),
        "status.text.substring(status.most, status.least)".into(),
        "status.text.substring(3, 2)".into(),
        "status.text.charAt(status.least)".into(),
        "status.text.indexOf('', status.most)".into(),
        "status.text.lastIndexOf('é', status.least)".into(),
        "status.text.split('', status.least).size() / 0".into(),
        "duration('99999999999999999999999999999h').getHours() / 0".into(),
        format!("{last} + {far}"),
        format!("{last}.getHours('+99999999999:99')"),
        format!("{last}.getHours('é1:00')"),
        format!("({far} + {far} - duration('-2562047h')).getSeconds() / 0"),
        format!("string({far} + {far}).size() / 0"),
    ] {
        let verdict = by_rule(&healthy_when(&format!("{value} == 'never'")), &object);
        assert!(verdict.starts_with("Unknown"), "{value}: {verdict}");
    }
}

#[test]
fn a_condition_that_is_not_known_does_not_lead_to_a_catch_all_healthy() {
    let rule = yaml(
        "cases: [{condition: Stalled=True, health: Degraded}, {condition: Ready=False, health: Degraded}, {health: Healthy}]",
    );
    for (conditions, expected) in [
        ("{type: Ready, status: 'True'}", "Healthy Healthy TTT"),
        ("{type: Ready, status: Unknown}", "Unknown FieldAbsent UUU"),
        (
            "{type: Initialized, status: 'True'}",
            "Unknown FieldAbsent UUU",
        ),
        (
            "{type: Ready, status: 'True'}, {type: Stalled, status: Unknown}",
            "Unknown FieldAbsent UUU",
        ),
    ] {
        let object = widget(&format!("conditions: [{conditions}]"));
        assert_eq!(by_rule(&rule, &object), expected, "{conditions}");
    }
}

#[test]
fn a_misspelt_field_in_fluxs_form_is_not_taken_for_false() {
    let object = widget("{phase: Ready, errors: 2, conditions: [{type: Stalled, status: 'True'}]}");
    for (field, test, absent) in [
        (
            "failed",
            "status.erors > 0",
            "status.erors, which is absent",
        ),
        (
            "inProgress",
            "status.phaze == 'Busy'",
            "status.phaze, which is absent",
        ),
        (
            "failed",
            "status.conditions.filter(e, e.tpye == 'Stalled').all(e, e.status == 'True')",
            "a field that is absent",
        ),
    ] {
        let rule = applied(&json!({field: test, "current": "status.phase == 'Ready'"})).unwrap();
        let verdict = check_json(&object, &Rules::new([&rule]));
        assert_eq!(outline_of(&verdict), "Unknown FieldAbsent UUU");
        assert_eq!(
            verdict.message,
            format!("Widget web/app: {field} of its rule reads {absent}")
        );
    }
}

#[test]
fn fluxs_entries_apply_as_pasted() {
    let pasted = |entry: &str| parsed(&patched(&yaml("current: status.fine"), entry));
    let whole_group = pasted("apiVersion: example.test/v1").unwrap();
    let own = pasted("{apiVersion: example.test/v2, kind: Gadget, current: status.good}").unwrap();
    let rules = Rules::new([&whole_group, &own]);
    let object = widget("{fine: true, good: false}");
    assert_eq!(check_json(&object, &rules).reason, "Current");
    assert_eq!(
        check_json(&patched(&object, "kind: Gadget"), &rules).reason,
        "NotCurrent"
    );
    assert_eq!(
        check_json(&patched(&object, "apiVersion: other.test/v1"), &rules).reason,
        "UnrecognisedStatus"
    );

    let of_apps = pasted("{apiVersion: apps/v1, current: status.replicas == 3}").unwrap();
    assert_eq!(
        check_json(&workload("apps/v1", "Deployment"), &Rules::new([&of_apps])).reason,
        "Current"
    );
    assert_eq!(pasted("{apiVersion: v1, kind: Service}").unwrap().group, "");

    // What is stored has the released form, and reads back the same.
    assert_eq!(
        json!(own),
        yaml("{group: example.test, kind: Gadget, current: status.good}")
    );
    for spec in [own, whole_group] {
        assert_eq!(
            serde_json::from_value::<HealthRuleSpec>(json!(spec)).unwrap(),
            spec
        );
    }
    for (entry, complaint) in [
        ("{}", "needs `kind`, `group` or `apiVersion`"),
        ("{apiVersion: a.test/v1, group: b.test}", "different groups"),
        ("apiVersion: v1beta1", "is not an API group"),
        ("{group: a.test, kind: ''}", "`kind` is empty"),
    ] {
        let error = pasted(entry).unwrap_err();
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_message_tells_what_the_object_says_and_never_quotes_the_rule() {
    let object = widget(
        "{phase: Broken, items: [1], conditions: [{type: Ready, status: 'False', message: disk full}, {type: Safe, status: 'False'}]}",
    );
    for (rule, message) in [
        (
            "{failed: status.phase == 'Broken', current: 'false'}",
            "status.phase is Broken",
        ),
        ("current: status.phase == 'Ready'", "status.phase is Broken"),
        (
            "current: status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
            "Ready is False: disk full",
        ),
        (
            "cases: [{condition: Safe=False, health: Degraded}]",
            "Safe is False",
        ),
        (
            "cases: [{when: size(status.items) > 0, health: Degraded, message: status.absent}]",
            "cases[0] of its rule matches",
        ),
    ] {
        let rules = Rules::new([&applied(&yaml(rule)).unwrap()]);
        assert_eq!(
            check_json(&object, &rules).message,
            format!("Widget web/app: {message}")
        );
    }
}

const NOON: Millis = 1_799_150_400_000;

/// The judgement of a Widget whose last run was at noon, and how long after noon it may change.
fn after_noon(case: &Value, elapsed: Millis) -> (Judgement, Option<Millis>) {
    let rule = json!({"cases": [case, {"health": "Healthy"}]});
    let rules = Rules::new([&applied(&rule).unwrap()]);
    let object = widget(&format!(
        "{{ran: '2027-01-05T12:00:00Z', unix: {}}}",
        NOON / 1000
    ));
    let resource = check_json(&object, &rules).resources.remove(0);
    let context = Context {
        now: Some(NOON + elapsed),
        ..Context::default()
    };
    let judgement = rules.judge_in(context, &resource.id, &resource.feedback);
    let timed = advance(None, judgement, Timing::default(), NOON + elapsed);
    (timed.judgement, timed.wake_at.map(|at| at - NOON))
}

#[test]
fn a_rule_that_reads_now_is_asked_again_when_its_answer_turns() {
    const HOUR: Millis = 3_600_000;
    for (when, turns_at, wakes) in [
        ("now - timestamp(status.ran) > duration('1h')", HOUR + 1, 2),
        ("now >= timestamp(status.ran) + duration('1h')", HOUR, 1),
        ("timestamp(status.unix) < now - duration('1h')", HOUR + 1, 2),
        ("int(now) - status.unix > 3600", HOUR + 1000, 2),
        (
            "(now - timestamp(status.ran)).getMinutes() >= 3",
            180_000,
            3,
        ),
    ] {
        let case = json!({"when": when, "health": "Degraded"});
        let (mut elapsed, mut woken) = (1234, 0);
        while let (
            Judgement {
                health: Health::Healthy,
                ..
            },
            wake_at,
        ) = after_noon(&case, elapsed)
        {
            (elapsed, woken) = (wake_at.unwrap(), woken + 1);
        }
        assert_eq!((elapsed, woken), (turns_at, wakes), "{when}");
        let untimed = json!({"cases": [case, {"health": "Healthy"}]});
        assert_eq!(
            by_rule(&untimed, &widget("{ran: '2027-01-05T12:00:00Z', unix: 1}")),
            "Unknown FieldAbsent UUU"
        );
    }
}

#[test]
fn a_message_that_reads_now_does_not_tick() {
    let case = json!({"health": "Degraded", "message": "'idle for ' + string(int(now) - status.unix) + 's'"});
    let (judgement, wake_at) = after_noon(&case, 61_000);
    assert_eq!((judgement.message(), wake_at), ("idle for 60s", None));
    assert_eq!(after_noon(&case, 119_000).0, judgement);
}
