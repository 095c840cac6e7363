//! What a clock adds to a judgement: tolerance of routine churn, and a deadline for progress.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    Millis,
    judgement::{Judgement, Progress},
    verdict::{Health, Status},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    pub tolerance: Duration,
    pub deadline: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            tolerance: Duration::from_secs(2 * 60),
            deadline: Duration::from_secs(10 * 60),
        }
    }
}

/// When a resource's present states began. It is stored, so that a restart resets nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    #[serde(rename = "h")]
    health: Health,
    #[serde(rename = "s")]
    since: Millis,
    /// `None` while it is Healthy.
    #[serde(rename = "u", default, skip_serializing_if = "Option::is_none")]
    unsettled: Option<Box<Unsettled>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
struct Unsettled {
    /// The revision, and the highs of its updated and available counts.
    #[serde(rename = "m")]
    marks: (i64, i64, i64),
    #[serde(rename = "a")]
    available: bool,
    /// Each of these is when the state began, or the last progress since.
    #[serde(rename = "p", skip_serializing_if = "Option::is_none")]
    progressing: Option<Millis>,
    #[serde(rename = "t", skip_serializing_if = "Option::is_none")]
    transient: Option<Millis>,
    #[serde(rename = "d", skip_serializing_if = "Option::is_none")]
    partly_serving: Option<Millis>,
    /// A CronJob is late, which tells nothing of how its last run ended.
    #[serde(rename = "l", skip_serializing_if = "std::ops::Not::not")]
    late: bool,
}

impl Clock {
    /// When the health that [`advance`] gave began.
    pub fn since(&self) -> Millis {
        self.since
    }

    /// A CronJob whose run failed is not mended by beginning the next, but by a success.
    fn recall_failed_run(&self, judgement: Judgement) -> Judgement {
        let failed = self
            .unsettled
            .as_ref()
            .filter(|state| self.health == Health::Degraded && !state.late);
        match (failed, judgement.detail()) {
            (Some(failed), Some(now)) if now.mid_run && now.progress.updated <= failed.marks.1 => {
                let message = "a run is under way, and none has succeeded since one failed";
                Judgement::new(Health::Degraded, "LastRunFailed", message.into())
                    .mid_run(now.progress)
            }
            _ => judgement,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Timed {
    pub judgement: Judgement,
    pub clock: Clock,
    /// When time alone may change the judgement.
    pub wake_at: Option<Millis>,
}

/// Applies time to a judgement fresh from the rules.
pub fn advance(before: Option<&Clock>, judgement: Judgement, timing: Timing, now: Millis) -> Timed {
    let wake_at = judgement.detail().and_then(|detail| detail.changes_at);
    let mut timers = Timers { now, wake_at };
    let judgement = match before {
        Some(clock) => clock.recall_failed_run(judgement),
        None => judgement,
    };
    let (judgement, unsettled) = match judgement.health {
        Health::Healthy => (judgement, None),
        _ => {
            let settled = Unsettled {
                available: before.is_some(),
                ..Unsettled::default()
            };
            let state = before.and_then(|clock| clock.unsettled.as_deref());
            let mut state = state.copied().unwrap_or(settled);
            let judgement = state.apply(judgement, timing, &mut timers);
            (judgement, Some(Box::new(state)))
        }
    };
    let health = judgement.health;
    let same = before.filter(|clock| clock.health == health);
    let since = same.map_or(now, |clock| clock.since);
    Timed {
        judgement,
        clock: Clock {
            health,
            since,
            unsettled,
        },
        wake_at: timers.wake_at,
    }
}

struct Timers {
    now: Millis,
    wake_at: Option<Millis>,
}

impl Timers {
    /// Keeps `began` while `holds`, and tells whether `span` has yet to pass since then.
    fn within(&mut self, began: &mut Option<Millis>, holds: bool, span: Duration) -> Option<bool> {
        *began = holds.then(|| began.unwrap_or(self.now));
        let span = Millis::try_from(span.as_millis()).unwrap_or(Millis::MAX);
        let end = (*began)?.saturating_add(span);
        if self.now < end {
            self.wake_at = Some(self.wake_at.map_or(end, |earlier| earlier.min(end)));
        }
        Some(self.now < end)
    }
}

impl Unsettled {
    fn apply(
        &mut self,
        mut judgement: Judgement,
        timing: Timing,
        timers: &mut Timers,
    ) -> Judgement {
        let detail = judgement.detail();
        self.late = detail.is_some_and(|detail| detail.late);
        let transient = detail.is_some_and(|detail| detail.transient);
        let has_deadline = detail.is_none_or(|detail| !detail.no_deadline);
        let partly_serving = detail.is_some_and(|detail| detail.partly_serving);
        if detail.is_some_and(|detail| self.note(detail.progress)) {
            (self.progressing, self.transient, self.partly_serving) = (None, None, None);
        }

        if timers.within(&mut self.transient, transient, timing.tolerance) == Some(true) {
            judgement.health = Health::Progressing;
        }

        let serves = judgement.statuses()[0] == Status::True;
        let excusable =
            partly_serving && self.available && !serves && judgement.health != Health::Degraded;
        if timers.within(&mut self.partly_serving, excusable, timing.tolerance) == Some(true) {
            judgement = judgement.standing(true, false);
        } else {
            self.partly_serving = None;
        }
        self.available = judgement.statuses()[0] == Status::True;

        let progressing = has_deadline && judgement.health == Health::Progressing;
        if timers.within(&mut self.progressing, progressing, timing.deadline) == Some(false) {
            let deadline = humantime::format_duration(timing.deadline);
            let message = format!("no progress for {deadline}: {}", judgement.message());
            judgement = judgement.because("Stalled").reworded(message);
            judgement.health = Health::Degraded;
        }
        judgement
    }

    /// Records the marks, and tells whether they are progress.
    fn note(&mut self, now: Progress) -> bool {
        let (revision, updated, available) = self.marks;
        let marks = match now.revision == revision || now.revision == 0 {
            true => (
                revision,
                updated.max(now.updated),
                available.max(now.available),
            ),
            false => (now.revision, now.updated, now.available),
        };
        std::mem::replace(&mut self.marks, marks) != marks
    }
}
