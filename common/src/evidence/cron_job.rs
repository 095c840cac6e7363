//! Runs of a CronJob that did not start, or do not end.

use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::{EVIDENCE_MISSING, Judged, name, read, transient};
use crate::{
    Millis,
    judgement::Judgement,
    moment::Moment,
    schedule::Schedule,
    timestamp,
    verdict::{Feedback, Health},
};

/// A run is not missed while a controller that works may still be starting it, or its clock differs.
const START_ALLOWANCE: Millis = 15_000;
const HOUR: Millis = 3_600_000;

/// A CronJob that is not suspended.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Runs {
    pub schedule: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_scheduled: Option<Millis>,
    /// The first run after this is owed. None is while a run under way holds the others back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owed_after: Option<Millis>,
    /// When the oldest run that is still going was due.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oldest_active: Option<Millis>,
}

pub(super) fn judge(feedback: &Feedback, base: Judgement, moment: &Moment) -> Judged {
    let Some(runs) = read::<Runs>(feedback, name::SCHEDULE)? else {
        return Ok(base);
    };
    let schedule = match Schedule::parse(&runs.schedule, runs.time_zone.as_deref()) {
        Ok(schedule) => schedule,
        Err(why) => {
            let message = format!("missed runs cannot be told: {why}");
            return Ok(base.warned(EVIDENCE_MISSING, &message));
        }
    };
    // When the run that is `count` after `start` is due, by the latest of the zones that may hold.
    let zones = runs.possible_zones(&schedule);
    let due = |start: Millis, count: usize| {
        let in_zone = |zone| (0..count).try_fold(start, |after, _| schedule.next(after, zone));
        zones.iter().map(in_zone).max().flatten()
    };
    if let Some(began) = runs.oldest_active
        && due(began, 2).is_some_and(|second| moment.has_reached(second))
    {
        let began = timestamp(began);
        let message =
            format!("the run of {began:.0} is still going, and two later ones have come due");
        return Ok(late(
            base,
            Judgement::new(Health::Degraded, "RunOverdue", message),
        ));
    }
    Ok(match runs.owed_after.and_then(|after| due(after, 1)) {
        Some(due) if moment.has_reached(due.saturating_add(START_ALLOWANCE)) => {
            let message = format!(
                "the run that was due at {:.0} has not started",
                timestamp(due)
            );
            late(base, transient("MissedSchedule", message))
        }
        _ => base,
    })
}

fn late(base: Judgement, fault: Judgement) -> Judgement {
    base.overruled_by(fault.with(|detail| detail.late = true))
}

impl Runs {
    /// With no zone of its own it runs in the controller manager's, which no object tells. That is
    /// taken for UTC, unless the last run was at a time that only another zone explains.
    fn possible_zones(&self, schedule: &Schedule) -> Vec<TimeZone> {
        let fits = |last: Millis, zone: &TimeZone| schedule.next(last - 1, zone) == Some(last);
        let last = match (&schedule.zone, self.last_scheduled.filter(|last| *last > 0)) {
            (Some(zone), _) => return vec![zone.clone()],
            (None, Some(last)) if !fits(last, &TimeZone::UTC) => last,
            (None, _) => return vec![TimeZone::UTC],
        };
        let zone = |offset: Millis| {
            Some(
                Offset::from_seconds((offset / 1000) as i32)
                    .ok()?
                    .to_time_zone(),
            )
        };
        let offsets = (-48..=56).map(|quarters| quarters * HOUR / 4);
        let fitting = offsets.filter(|offset| zone(*offset).is_some_and(|zone| fits(last, &zone)));
        // Summer time may have ended since, which puts the next run off by an hour.
        let summer_ended = |offset| Some(offset - HOUR).filter(|_| schedule.names_hours());
        let zones = fitting.flat_map(|offset| [Some(offset), summer_ended(offset)]);
        zones
            .flatten()
            .filter_map(zone)
            .chain([TimeZone::UTC])
            .collect()
    }
}
