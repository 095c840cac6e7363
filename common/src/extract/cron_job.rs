//! What tells when a CronJob's runs are due.

use serde_json::Value;

use super::{
    read::{self, brief, items, str_of},
    redact::written_at,
};
use crate::{Millis, evidence::cron_job::Runs};

/// `None` while it is suspended, when nothing comes due.
pub(super) fn runs(object: &Value) -> Option<Runs> {
    let (spec, status) = (&object["spec"], &object["status"]);
    if read::truth(&spec["suspend"]) == Some(true) {
        return None;
    }
    let created = read::time(&object["metadata"]["creationTimestamp"]);
    let last_scheduled = read::time(&status["lastScheduleTime"]);
    let (active, forbids) = (
        items(&status["active"]),
        spec["concurrencyPolicy"] == "Forbid",
    );
    let mut owed_after = last_scheduled.or(created);
    if !spec["startingDeadlineSeconds"].is_null() {
        // A run that came due while it was suspended or held back is dropped, and rightly so.
        let last_ended = read::time(&status["lastSuccessfulTime"]).filter(|_| forbids);
        owed_after = owed_after.max(written_at(object)).max(last_ended);
    }
    let due = |job: &Value| {
        let plausible =
            |due: &Millis| created <= Some(due + 60_000) && Some(*due) <= last_scheduled;
        due_by_name(str_of(&job["name"]))
            .filter(plausible)
            .or(last_scheduled)
    };
    Some(Runs {
        schedule: spec["schedule"].as_str()?.into(),
        time_zone: spec["timeZone"]
            .is_string()
            .then(|| brief(&spec["timeZone"])),
        last_scheduled,
        owed_after: owed_after.filter(|_| active.is_empty() || !forbids),
        oldest_active: active.iter().filter_map(due).min(),
    })
}

/// The controller ends the name of a Job with the minute at which it was due.
fn due_by_name(job: &str) -> Option<Millis> {
    let minutes: u32 = job.rsplit_once('-')?.1.parse().ok()?;
    Some(Millis::from(minutes) * 60_000)
}
