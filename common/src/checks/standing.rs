//! From the runs of a check to its outcome, which changes far more seldom.

use std::borrow::Cow;

use super::{
    Run, Validity,
    outcome::{Outcome, State},
};
use crate::verdict::Feedback;

const UNDECIDED: &str = "it has neither passed nor reached its threshold yet";

#[derive(Clone, Debug)]
pub struct Standing {
    threshold: u32,
    /// What a pass is reported to have seen.
    success: String,
    outcome: Outcome,
    /// Of a failure. While it stays, so does the message, whatever its addresses and values.
    cause: Cow<'static, str>,
    failures: u32,
    /// The cause of the latest failure, and how many in a row have had it.
    latest: (Cow<'static, str>, u32),
    inconclusive: u32,
}

impl Standing {
    pub fn new(threshold: u32, success: String) -> Self {
        Self {
            threshold,
            success,
            outcome: Outcome {
                state: State::Pending,
                seen: UNDECIDED.into(),
                certificate: None,
            },
            cause: "".into(),
            failures: 0,
            latest: Default::default(),
            inconclusive: 0,
        }
    }

    /// Returns whether the outcome has changed.
    pub fn record(&mut self, run: Run, certificate: Option<Validity>) -> bool {
        (self.failures, self.inconclusive) = match run {
            Run::Failed { .. } => (self.failures.saturating_add(1), 0),
            Run::Inconclusive(_) => (self.failures, self.inconclusive.saturating_add(1)),
            _ => (0, 0),
        };
        if let Run::Failed { cause, .. } = &run {
            let before = if self.latest.0 == *cause {
                self.latest.1
            } else {
                0
            };
            self.latest = (cause.clone(), before.saturating_add(1));
        }
        // Replicas that fail in different ways would otherwise make news of every run.
        let has_failed_enough = match self.outcome.state {
            State::Failed => self.latest.1 >= self.threshold,
            _ => self.failures >= self.threshold,
        };
        let (state, cause, seen) = match run {
            Run::Passed => (State::Passed, "".into(), self.success.clone()),
            Run::Failed { cause, seen } if has_failed_enough => (State::Failed, cause, seen),
            Run::Inconclusive(why) if self.inconclusive >= self.threshold => {
                (State::Pending, "inconclusive".into(), why)
            }
            Run::Failed { .. } | Run::Inconclusive(_) => return self.await_threshold(),
            Run::NeedsSecondRun => {
                let why = "a rate needs two runs, an interval apart";
                (State::Pending, "rate".into(), why.into())
            }
            Run::NotAllowed(why) => (State::NotAllowed, why.clone().into(), why),
            Run::Forbidden(why) => (State::Forbidden, why.clone().into(), why),
            Run::Unsupported(why) => (State::Unsupported, "".into(), why),
        };
        let is_news = (state, &cause, certificate)
            != (self.outcome.state, &self.cause, self.outcome.certificate);
        if is_news {
            self.cause = cause;
            self.outcome = Outcome {
                state,
                seen,
                certificate,
            };
        }
        is_news
    }

    /// A pass or a failure stands meanwhile. A refusal does not, since the check did run.
    fn await_threshold(&mut self) -> bool {
        let was_refused = matches!(self.outcome.state, State::NotAllowed | State::Forbidden);
        if was_refused {
            self.outcome.state = State::Pending;
            self.outcome.seen = UNDECIDED.into();
        }
        was_refused
    }

    pub fn has_passed(&self) -> bool {
        self.outcome.state == State::Passed
    }

    /// It has an outcome, or has said why it can have none.
    pub fn is_settled(&self) -> bool {
        self.outcome.state != State::Pending || self.inconclusive >= self.threshold
    }

    /// `passed_after_refresh` is for a pass that is older than the latest refresh.
    pub fn to_feedback(&self, passed_after_refresh: Option<u64>) -> Feedback {
        (self.outcome).to_feedback(passed_after_refresh.filter(|_| self.has_passed()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Millis, checks::judge, judgement::Judgement, moment::Moment};

    const DAY: Millis = 24 * 3_600_000;

    fn judged(standing: &Standing, now: Millis) -> Judgement {
        judge(&standing.to_feedback(None), &Moment::new(Some(now)))
    }

    /// One run a letter, and the reason after each that is news.
    fn news(runs: &str) -> Vec<String> {
        let mut standing = Standing::new(3, String::new());
        let news = runs.chars().enumerate().filter_map(|(at, letter)| {
            let run = match letter {
                'p' => Run::Passed,
                'f' => Run::failed("refused", format!("from port {at}")),
                't' => Run::failed("timeout", format!("after {at} ms")),
                'i' => Run::Inconclusive("no API server".into()),
                _ => Run::Forbidden("no role".into()),
            };
            let is_news = standing.record(run, None);
            is_news.then(|| format!("{at} {}", judged(&standing, 0).reason()))
        });
        news.collect()
    }

    #[test]
    fn only_a_pass_the_threshold_or_another_cause_is_news() {
        assert_eq!(news("ffppffpffp"), ["2 Passed"]);
        assert_eq!(news("ftftftffff"), ["2 CheckFailed"]);
        assert_eq!(
            news("pffftttp"),
            ["0 Passed", "3 CheckFailed", "6 CheckFailed", "7 Passed"]
        );
        assert_eq!(news("xxff"), ["0 Forbidden", "2 Pending"]);
    }

    #[test]
    fn a_pass_does_not_stand_while_the_check_cannot_run() {
        assert_eq!(news("piiii"), ["0 Passed", "3 Pending"]);
        assert_eq!(news("pfifif"), ["0 Passed", "5 CheckFailed"]);
    }

    #[test]
    fn a_certificate_that_never_ends_has_not_expired() {
        let mut standing = Standing::new(3, String::new());
        let validity = Validity {
            not_before: 0,
            not_after: 253_402_300_799_000,
        };
        standing.record(Run::Passed, Some(validity));
        assert_eq!(judged(&standing, 20_000 * DAY).reason(), "Passed");
    }

    #[test]
    fn the_dates_of_a_certificate_are_judged_with_no_further_run() {
        let mut standing = Standing::new(3, "a.svc:443 answers".into());
        let validity = Validity {
            not_before: DAY,
            not_after: 91 * DAY,
        };
        standing.record(Run::Passed, Some(validity));
        let on = |day| {
            let judgement = judged(&standing, day * DAY);
            format!("{} {}", judgement.reason(), judgement.warnings().len())
        };
        assert_eq!(
            [0, 1, 80, 91].map(on),
            [
                "CheckFailed 0",
                "Passed 0",
                "Passed 1",
                "CertificateExpired 0"
            ]
        );
    }
}
