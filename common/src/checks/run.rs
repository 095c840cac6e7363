//! What one run of a check saw.

use std::borrow::Cow;

use super::Refusal;

/// No text here quotes a body or a label's value, since it goes to the hub.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Run {
    Passed,
    Failed {
        /// Equal for failures of one kind, whatever their addresses and values.
        cause: Cow<'static, str>,
        seen: String,
    },
    /// A rate has nothing to be measured from yet.
    NeedsSecondRun,
    /// The agent could not ask its API server, which says nothing of the addon.
    Inconclusive(String),
    NotAllowed(String),
    Forbidden(String),
    /// A newer hub sent what this agent cannot run.
    Unsupported(String),
}

impl Run {
    pub fn failed(cause: impl Into<Cow<'static, str>>, seen: String) -> Self {
        let cause = cause.into();
        Self::Failed { cause, seen }
    }
}

impl From<Refusal> for Run {
    fn from(refusal: Refusal) -> Self {
        Self::NotAllowed(refusal.to_string())
    }
}
