//! What an agent reports of a check, and how a hub judges that.

use jiff::Timestamp;

use super::Validity;
use crate::{
    evidence::certificate,
    judgement::{Judgement, unreadable},
    limits,
    moment::Moment,
    parse_time, text, timestamp,
    verdict::{Feedback, Health},
    well_known::Values,
};

const RESULT: &str = "Result";
const SEEN: &str = "Seen";
const NOT_BEFORE: &str = "NotBefore";
const NOT_AFTER: &str = "NotAfter";
const PASSED_AFTER_REFRESH: &str = "PassedAfterRefresh";

/// Each travels as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Passed,
    Failed,
    Pending,
    NotAllowed,
    Forbidden,
    Unsupported,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Outcome {
    pub state: State,
    pub seen: String,
    pub certificate: Option<Validity>,
}

impl Outcome {
    pub fn to_feedback(&self, passed_after_refresh: Option<u64>) -> Feedback {
        let seen = text::plain(&self.seen, limits::MESSAGE_CHARS);
        let mut feedback = Feedback::from([
            (RESULT.into(), format!("{:?}", self.state).into()),
            (SEEN.into(), seen.into()),
        ]);
        if let Some(dates) = self.certificate {
            for (name, time) in [(NOT_BEFORE, dates.not_before), (NOT_AFTER, dates.not_after)] {
                // A certificate that never ends has a date past the last that can be written.
                let time = Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX);
                feedback.set(name, format!("{time:.0}"));
            }
        }
        if let Some(refresh) = passed_after_refresh {
            feedback.insert(PASSED_AFTER_REFRESH.into(), refresh.into());
        }
        feedback
    }
}

pub(crate) fn judge(feedback: &Feedback, moment: &Moment) -> Judgement {
    let (health, reason) = match feedback.text(RESULT) {
        Some("Passed") => (Health::Healthy, "Passed"),
        Some("Failed") => (Health::Degraded, "CheckFailed"),
        Some("Pending") => (Health::Unknown, "Pending"),
        Some("NotAllowed") => (Health::Unknown, "CheckNotAllowed"),
        Some("Forbidden") => (Health::Unknown, "Forbidden"),
        Some("Unsupported") => (Health::Unknown, "AgentTooOld"),
        _ => return unreadable("it has no result that this hub knows"),
    };
    let seen = feedback.text(SEEN).unwrap_or_default();
    let judgement = Judgement::new(health, reason, seen.into())
        .last_passed_after(feedback.number(PASSED_AFTER_REFRESH));
    let time = |name| parse_time(feedback.text(name)?);
    let (Some(not_before), Some(not_after)) = (time(NOT_BEFORE), time(NOT_AFTER)) else {
        return judgement;
    };
    if health == Health::Healthy && moment.is_before(not_before) {
        let start = timestamp(not_before);
        let message = format!("{seen}, but its certificate is not valid until {start:.0}");
        return Judgement::new(Health::Degraded, "CheckFailed", message);
    }
    let validity = Validity {
        not_before,
        not_after,
    };
    let what = match health {
        Health::Healthy => format!("{seen}, but its certificate"),
        _ => format!("{seen}; it"),
    };
    certificate::judge(validity, &what, judgement, moment)
}
