//! Conditions, by their polarity.

use serde_json::Value;

use super::{
    Finding, Sign,
    words::{Tone, Words},
};
use crate::{
    extract::read::{self, str_of},
    text::is_listed,
};

/// True, they speak for the whole object.
const SUMMARIES: &str = "ready available";
/// Not True, they count even beside a summary that is.
const ESSENTIALS: &str = "ready available healthy synced reconciled accepted admitted programmed \
    resolvedrefs valid established installed succeeded compliant";
/// Last words of types that should be True.
const GOOD_ENDINGS: &str = "ready available healthy synced synchronized reconciled accepted \
    admitted programmed valid established installed succeeded success successful compliant \
    applied uptodate deployed complete completed promoted provisioned bound connected resolved";
/// Last words of steps on the way, which prove nothing when True.
const STEP_ENDINGS: &str = "initialized scheduled created launched registered configured validated";

/// What `conditions` say. `generation` is the object's.
pub fn findings(conditions: &[&Value], generation: Option<i64>) -> Vec<Finding> {
    let is_outdated = |condition: &Value| {
        let observed = read::number(condition, "observedGeneration").ok().flatten();
        (observed.zip(generation)).is_some_and(|(seen, now)| (1..now).contains(&seen))
    };
    let summarised = conditions.iter().any(|condition| {
        is_listed(SUMMARIES, &str_of(&condition["type"]).to_ascii_lowercase())
            && read::truth(&condition["status"]) == Some(true)
            && !is_outdated(condition)
    });
    let findings = conditions.iter().filter_map(|condition| {
        Some(match sign(condition, summarised)? {
            Sign::Well if !summarised && is_outdated(condition) => Finding {
                reason: "NotObserved".into(),
                message: format!("{} is of an earlier generation", str_of(&condition["type"])),
                ..finding(condition, Sign::Busy)
            },
            sign => finding(condition, sign),
        })
    });
    findings.collect()
}

pub fn is_rest(condition: &Value) -> bool {
    sign(condition, false) == Some(Sign::Paused)
}

fn finding(condition: &Value, sign: Sign) -> Finding {
    let (r#type, status) = (str_of(&condition["type"]), &condition["status"]);
    let truth = read::truth(status);
    let state = match truth {
        Some(true) => "True",
        Some(false) => "False",
        None => status.as_str().unwrap_or("set"),
    };
    let is_summary = is_listed(SUMMARIES, &r#type.to_ascii_lowercase());
    Finding {
        sign,
        precedence: u8::from(!is_summary),
        reason: match str_of(&condition["reason"]) {
            "" if truth == Some(true) || status.is_null() => r#type.into(),
            "" => format!("Not{type}"),
            reason => reason.into(),
        },
        message: match str_of(&condition["message"]) {
            "" => format!("{type} is {state}"),
            message => format!("{type} is {state}: {message}"),
        },
    }
}

fn sign(condition: &Value, summarised: bool) -> Option<Sign> {
    let name = str_of(&condition["type"]);
    let (r#type, reason) = (Words::of(name), Words::of(str_of(&condition["reason"])));
    let truth = read::truth(&condition["status"]);
    let (severity, tone) = (str_of(&condition["severity"]), reason.tone());
    let essential = is_listed(ESSENTIALS, &name.to_ascii_lowercase());
    let should_hold = essential || r#type.ends_with(GOOD_ENDINGS) || r#type.ends_with(STEP_ENDINGS);

    if truth == Some(false) && severity == "Error" {
        return Some(Sign::Faulty);
    }
    if r#type.tone() == Some(Tone::Faulty) && (r#type.names_a_fault() || r#type.negated()) {
        // Some controllers list a fault with no status at all.
        let holds = truth == Some(true) || condition["status"].is_null();
        return holds.then_some(Sign::Faulty);
    }
    if r#type.negated() || r#type.any("partially") {
        let holds = should_hold && truth == Some(true) && (r#type.negated() || !summarised);
        return holds.then(|| shortfall(tone, severity, true));
    }
    if r#type.names_a_rest() {
        return (truth == Some(true)).then_some(Sign::Paused);
    }
    if r#type.names_work() {
        return match (truth, tone) {
            (Some(_), Some(Tone::Faulty)) if name == "Progressing" || truth == Some(true) => {
                Some(Sign::Faulty)
            }
            // A Deployment's `Progressing` stays True once it is done, and others copy that.
            (Some(true), Some(Tone::Well)) if name == "Progressing" => None,
            (Some(true), _) => Some(Sign::Busy),
            (None, Some(Tone::Resting)) => Some(Sign::Resting),
            _ => None,
        };
    }
    match truth {
        // Ansible's and Helm's operators tell of a good run in the reason of `Running`.
        Some(true) if name == "Running" && reason.any("successful") => Some(Sign::Well),
        _ if !should_hold => None,
        Some(true) if r#type.ends_with(STEP_ENDINGS) => None,
        Some(true) => Some(Sign::Well),
        Some(false) if essential || !summarised => {
            let tone = tone.or_else(|| Words::of(str_of(&condition["message"])).tone());
            // A part that is switched off on purpose is no fault of the whole.
            (essential || tone != Some(Tone::Resting)).then(|| shortfall(tone, severity, essential))
        }
        Some(false) => (reason.names_a_fault() && severity != "Info").then_some(Sign::Faulty),
        None => (essential || !summarised).then_some(Sign::Busy),
    }
}

/// What it means that something which should hold does not.
fn shortfall(tone: Option<Tone>, severity: &str, essential: bool) -> Sign {
    match (tone, severity) {
        (Some(Tone::Resting), _) => Sign::Resting,
        (_, "Info") => Sign::Busy,
        (Some(Tone::Faulty), _) => Sign::Faulty,
        (Some(Tone::Busy), _) => Sign::Busy,
        _ if essential => Sign::Unexplained,
        _ => Sign::Lacking,
    }
}
