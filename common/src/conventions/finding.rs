//! What one convention makes of one field.

use crate::{judgement::Judgement, verdict::Health};

/// Ordered by which decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// A condition says that it is paused, so the others may be out of date.
    Paused,
    Faulty,
    /// What it stands for does not exist.
    Absent,
    Resting,
    Unsure,
    Busy,
    /// It is not ready, and nothing says that it is on its way.
    Unexplained,
    /// It counts failures, which are to be expected while it is at work.
    Failures,
    /// A part of it is not ready, with no word of a fault.
    Lacking,
    Well,
    /// A phase that is not in the tables. Parts and counts do not outweigh it.
    Unrecognised,
    /// It has taken a step, such as `Created`, and nothing says that it works.
    Begun,
    /// A part warns, or is gone, and nothing speaks for the whole.
    PartAmiss,
    /// A condition such as `Applied` holds, which is short of a summary.
    Met,
    /// A part's state is not known. Parts that are well do not outweigh it.
    PartUnsure,
    PartWell,
    Counted,
}

/// Of equal signs, the one from the first source explains best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Summary,
    Condition,
    Phase,
    Field,
    Count,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub sign: Sign,
    /// How far inside the status it was found.
    pub depth: usize,
    pub source: Source,
    pub reason: String,
    pub message: String,
}

impl Finding {
    pub fn new(sign: Sign, source: Source, reason: &str, message: String) -> Self {
        Self {
            sign,
            depth: 0,
            source,
            reason: reason.into(),
            message,
        }
    }

    pub fn judgement(self) -> Judgement {
        let health = match self.sign {
            Sign::Paused | Sign::Resting => Health::Suspended,
            Sign::Faulty | Sign::Unexplained | Sign::Failures | Sign::PartAmiss => Health::Degraded,
            Sign::Absent => Health::Missing,
            Sign::Unsure | Sign::Unrecognised | Sign::PartUnsure => Health::Unknown,
            Sign::Busy | Sign::Lacking | Sign::Begun => Health::Progressing,
            Sign::Well | Sign::Met | Sign::PartWell | Sign::Counted => Health::Healthy,
        };
        Judgement::new(health, "Unrecognised", self.message).because(&self.reason)
    }
}

/// `Setting up primary` becomes `SettingUpPrimary`.
pub fn as_reason(phase: &str) -> String {
    let words = phase
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let capitalised = words.take(6).flat_map(|word| {
        let mut chars = word.chars();
        let first = chars.next().map(|first| first.to_ascii_uppercase());
        first.into_iter().chain(chars)
    });
    capitalised.collect()
}
