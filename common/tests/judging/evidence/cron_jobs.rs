//! Missed and overdue runs.

use serde_json::{Value, json};
use vitals_common::{
    Millis,
    judge::{Context, Rules},
    time::{Clock, Timing, advance},
};

use super::{DAY, HOUR, MINUTE, NOON, ago, at_noon, on_a_hub, verdict_at, warnings};
use crate::patched;

/// It runs at ten past each hour, and its last run, which succeeded, was due `last` ago.
fn hourly(last: Millis) -> Value {
    json!({
        "apiVersion": "batch/v1", "kind": "CronJob",
        "metadata": {"name": "backup", "creationTimestamp": ago(30 * DAY)},
        "spec": {"schedule": "10 * * * *"},
        "status": {"lastScheduleTime": ago(last), "lastSuccessfulTime": ago(last - 1000)},
    })
}

fn running(object: &Value, due: Millis) -> Value {
    patched(
        object,
        &format!(
            "status: {{active: [{{name: backup-{}}}]}}",
            (NOON - due) / MINUTE
        ),
    )
}

#[test]
fn a_run_is_missed_unless_something_excuses_it() {
    let (on_time, late) = (hourly(50 * MINUTE), hourly(110 * MINUTE));
    let new = |age| {
        patched(
            &late,
            &format!(
                "{{status: null, metadata: {{creationTimestamp: '{}'}}}}",
                ago(age)
            ),
        )
    };
    let with_deadline = patched(&late, "spec: {startingDeadlineSeconds: 30}");
    let written = |subresource| {
        let writers = json!([{"time": ago(MINUTE), "subresource": subresource}]);
        patched(
            &with_deadline,
            &json!({"metadata": {"managedFields": writers}}).to_string(),
        )
    };
    for (object, is_missed) in [
        (on_time.clone(), false),
        (late.clone(), true),
        (patched(&late, "spec: {suspend: true}"), false),
        (new(40 * MINUTE), false),
        (new(HOUR), true),
        (running(&late, 110 * MINUTE), true),
        (
            running(
                &patched(&late, "spec: {concurrencyPolicy: Forbid}"),
                110 * MINUTE,
            ),
            false,
        ),
        (written("status"), true),
        (written(""), false),
    ] {
        let outline = at_noon(&object);
        assert_eq!(
            outline == "Degraded MissedSchedule FFF",
            is_missed,
            "{object}"
        );
        assert_eq!(outline.starts_with("Healthy"), !is_missed, "{object}");
    }
    assert_eq!(on_a_hub(&on_time, None).1, Some(10 * MINUTE + 15_000));
    assert_eq!(on_a_hub(&late, None).0, "Progressing MissedSchedule FFF");
    assert!(
        verdict_at(NOON, &late)
            .message
            .ends_with("due at 2027-01-05T11:10:00Z has not started")
    );
}

#[test]
fn a_schedule_is_read_in_its_own_zone_or_in_the_one_that_its_last_run_shows() {
    let daily = |last, zone: &str| {
        patched(
            &hourly(last),
            &format!("spec: {{schedule: '0 9 * * *', timeZone: {zone}}}"),
        )
    };
    for (object, reason) in [
        (daily(22 * HOUR, "America/New_York"), "Scheduled"),
        (daily(28 * HOUR, "Europe/Berlin"), "MissedSchedule"),
        (daily(27 * HOUR, "null"), "MissedSchedule"),
        (daily(22 * HOUR, "null"), "Scheduled"),
        (daily(46 * HOUR, "null"), "MissedSchedule"),
    ] {
        assert_eq!(verdict_at(NOON, &object).reason, reason, "{object}");
    }
    assert_eq!(warnings(&daily(HOUR, "Mars/Base")), ["EvidenceMissing"]);
}

#[test]
fn a_run_is_overdue_once_two_later_ones_have_come_due_and_that_is_no_failed_run() {
    let punctual = hourly(50 * MINUTE);
    assert_eq!(
        on_a_hub(&running(&punctual, 110 * MINUTE), None),
        ("Healthy Running TTT".into(), Some(10 * MINUTE))
    );
    let hung = running(&punctual, 170 * MINUTE);
    assert!(at_noon(&patched(&hung, "spec: {suspend: true}")).starts_with("Healthy"));

    let mut clock: Option<Clock> = None;
    for (object, reason) in [
        (hung, "RunOverdue"),
        (running(&punctual, 50 * MINUTE), "Running"),
    ] {
        let resource = verdict_at(NOON, &object).resources.remove(0);
        let context = Context {
            now: Some(NOON),
            ..Context::default()
        };
        let judgement = Rules::default().judge_in(context, &resource.id, &resource.feedback);
        let timed = advance(clock.as_ref(), judgement, Timing::default(), NOON);
        assert_eq!(timed.judgement.reason(), reason);
        clock = Some(timed.clock);
    }
}
