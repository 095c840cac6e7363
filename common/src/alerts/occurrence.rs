//! One cluster's part in an alert.

use serde::{Deserialize, Serialize};

use super::Resolution;
use crate::Millis;

/// What a cluster shows of an alert's topic, at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Sign {
    Failing,
    /// Neither failure nor recovery can be told, so no clock runs.
    Unclear,
    Over(Resolution),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occurrence {
    sign: Sign,
    since: Millis,
    /// Time spent failing before `since`. It adds up, so that what never stops flapping is told.
    failed: Millis,
    /// Its clock runs on under a silence, and it is neither told nor counted.
    #[serde(
        default,
        rename = "silenced",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub(super) is_silenced: bool,
}

impl Occurrence {
    pub(super) fn beginning(now: Millis) -> Self {
        Self {
            sign: Sign::Failing,
            since: now,
            failed: 0,
            is_silenced: false,
        }
    }

    /// Time before `watched_since` is time in which no hub ran, and counts for nothing.
    pub(super) fn see(&mut self, sign: Sign, watched_since: Millis, now: Millis) {
        self.since = self.since.max(watched_since);
        if sign == self.sign {
            return;
        }
        if sign == Sign::Over(Resolution::Blocked) {
            // Once its root is mended, it gets the whole patience to recover.
            self.failed = 0;
        } else if self.sign == Sign::Failing {
            self.failed += now - self.since;
        }
        (self.sign, self.since) = (sign, now);
    }

    pub(super) fn has_lasted(&self, patience: Millis, now: Millis) -> bool {
        self.sign == Sign::Failing && self.failed + (now - self.since) >= patience
    }

    pub(super) fn is_over(&self) -> bool {
        matches!(self.sign, Sign::Over(_))
    }

    /// How it ended, once it has been over for `patience`.
    pub(super) fn ended(&self, patience: Millis, now: Millis) -> Option<Resolution> {
        match self.sign {
            Sign::Over(resolution) if now - self.since >= patience => Some(resolution),
            _ => None,
        }
    }
}
