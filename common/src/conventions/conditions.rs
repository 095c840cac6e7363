//! Conditions, by their polarity.

use serde_json::Value;

use super::finding::{Finding, Sign, Source};
use crate::{
    extract::read::{self, str_of},
    text::is_listed,
    vocabulary::words::{List, Listed, Tone, Words},
};

/// True, they speak for the whole object.
const SUMMARIES: &str = "ready available";
/// Not True, they count even beside a summary that is.
const ESSENTIALS: &str = "ready available healthy synced reconciled accepted admitted programmed \
    resolvedrefs valid established installed succeeded compliant";
/// Last words of types that should be True.
static GOOD_ENDINGS: List = List::new(
    "ready available healthy synced synchronized reconciled accepted admitted programmed valid \
     established installed succeeded success successful compliant applied uptodate deployed \
     complete completed promoted provisioned bound connected resolved operational online reachable \
     ok passed enforced insync serving balanced consistent quorate authenticated \
     stable formed imported",
);
/// Last words of steps on the way, which prove nothing when True.
const STEP_ENDINGS: &str =
    "initialized scheduled created launched registered configured validated satisfied updated";
/// Last words of types that count beside a summary too, since it may be of the version before.
const OWED_ENDINGS: &str = "healthy updated uptodate applied reconciled";
/// Words of types that tell of the thing itself, like `ReplicasReady`, and not of an extra.
const CORE: &str = "replica replicas members nodes pods workers instances shards \
    cluster stateful statefulset daemon set sets components resources storage database leader primary";
/// Last words of types that tell what is switched on or was noticed, for which False is no lack.
const SWITCH_ENDINGS: &str = "managed enabled supported required requested needed detected allowed";
/// Types that some controllers append for each state that they pass through, and never clear.
const PASSING: &str =
    "error failed initializing pending creating provisioning updating stopping paused";

pub struct Condition<'a> {
    name: &'a str,
    fields: &'a Value,
    truth: Option<bool>,
}

/// Reads a list, or a mapping by type. `None` if it is neither.
pub fn list(value: &Value) -> Option<Vec<Condition<'_>>> {
    let entries: Vec<(&str, &Value)> = match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(|item| ("", item)).collect(),
        Value::Object(by_type) => (by_type.iter())
            .map(|(key, item)| (key.as_str(), item))
            .collect(),
        _ => return None,
    };
    let conditions = entries.into_iter().map(|(key, fields)| {
        let name = fields["type"].as_str().unwrap_or(key);
        let truth = read::truth(&fields["status"]);
        fields.is_object().then_some(Condition {
            name,
            fields,
            truth,
        })
    });
    conditions.collect::<Option<_>>().map(without_superseded)
}

/// Some lists are logs, in which an entry stands only until a later one.
fn without_superseded(mut conditions: Vec<Condition>) -> Vec<Condition> {
    let mut latest = std::collections::HashMap::new();
    for condition in &conditions {
        let time = latest.entry(condition.name).or_insert(None);
        *time = condition.time().max(*time);
    }
    let is_log = conditions
        .iter()
        .all(|condition| condition.truth == Some(true));
    let ready = conditions
        .iter()
        .filter(|condition| is_log && condition.is("ready"));
    let ready_since = ready.filter_map(Condition::time).max();
    conditions.retain(|condition| {
        let until = latest[condition.name].max(ready_since.filter(|_| condition.is(PASSING)));
        condition.time().is_none() || condition.time() >= until
    });
    conditions
}

/// Whether a summary such as `Ready` is True of `generation`.
pub fn are_summarised(conditions: &[Condition], generation: Option<i64>) -> bool {
    (conditions.iter()).any(|each| each.holds(SUMMARIES) && !each.is_outdated(generation))
}

/// What `conditions` say. `generation` is the object's.
pub fn findings(
    conditions: &[Condition],
    generation: Option<i64>,
    summarised: bool,
) -> Vec<Finding> {
    let findings = conditions.iter().filter_map(|condition| {
        Some(match condition.sign(summarised)? {
            Sign::Well | Sign::Met if !summarised && condition.is_outdated(generation) => Finding {
                reason: "NotObserved".into(),
                message: format!("{} is of an earlier generation", condition.name),
                ..condition.finding(Sign::Busy)
            },
            Sign::Begun => Finding {
                message: format!(
                    "{} is True, and nothing says that it is ready",
                    condition.name
                ),
                ..condition.finding(Sign::Begun)
            },
            sign => condition.finding(sign),
        })
    });
    findings.collect()
}

impl Condition<'_> {
    fn is(&self, types: &str) -> bool {
        is_listed(types, &self.name.to_ascii_lowercase())
    }

    /// Whether it is True, and of one of `types`, which are in lower case.
    pub fn holds(&self, types: &str) -> bool {
        self.truth == Some(true) && self.is(types)
    }

    pub fn is_rest(&self) -> bool {
        self.sign(false) == Some(Sign::Paused)
    }

    fn text(&self, field: &str) -> &str {
        str_of(&self.fields[field])
    }

    fn time(&self) -> Option<jiff::Timestamp> {
        self.text("lastTransitionTime").parse().ok()
    }

    pub fn is_outdated(&self, generation: Option<i64>) -> bool {
        let observed = read::number(self.fields, "observedGeneration")
            .ok()
            .flatten();
        (observed.zip(generation)).is_some_and(|(seen, now)| (1..now).contains(&seen))
    }

    fn finding(&self, sign: Sign) -> Finding {
        let (name, status) = (self.name, &self.fields["status"]);
        let state = match self.truth {
            Some(true) => "True",
            Some(false) => "False",
            None => status.as_str().unwrap_or("set"),
        };
        let source = if self.is(SUMMARIES) {
            Source::Summary
        } else {
            Source::Condition
        };
        let reason = match self.text("reason") {
            "" if self.truth == Some(true) || status.is_null() => name.into(),
            "" => format!("Not{name}"),
            reason => reason.into(),
        };
        let message = match (self.text("message"), self.text("reason")) {
            ("", reason) if reason.is_empty() || sign != Sign::Faulty => {
                format!("{name} is {state}")
            }
            ("", why) | (why, _) => format!("{name} is {state}: {why}"),
        };
        Finding::new(sign, source, &reason, message)
    }

    fn sign(&self, summarised: bool) -> Option<Sign> {
        // The domain in `cilium.io/PoolConflict` is no part of its meaning.
        let r#type = Words::of(self.name.rsplit('/').next().unwrap_or(self.name));
        let reason = Words::of(self.text("reason"));
        let (truth, severity) = (self.truth, self.text("severity"));
        let ends_well = r#type.ends_with(&GOOD_ENDINGS)
            || r#type.says_it_is_up()
            || (r#type.starts_with("ready") && r#type.any("for in"));
        let is_set = truth == Some(true) || self.fields["status"].is_null();

        if truth == Some(false) && severity == "Error" {
            return Some(Sign::Faulty);
        }
        if is_set && is_listed("Critical Error", self.text("category")) {
            return Some(Sign::Faulty);
        }
        if r#type.any("warning warnings deprecated") {
            return None;
        }
        if r#type.denies_a_fault() {
            return (truth == Some(false)).then_some(Sign::Faulty);
        }
        // `DeadLetterSinkResolved` should hold, and `FailedToBecomeReady` should not.
        let names_a_good = ends_well && !r#type.negated() && !r#type.any("failed unable cannot");
        let is_bad = match r#type.tone() {
            Some(Tone::Faulty) => !names_a_good,
            Some(Tone::Undone) => {
                !r#type.any("protected protection allowed enabled ready available")
            }
            Some(Tone::Warned) => r#type.ends_with("down") && !r#type.any("shut cool drain spin"),
            _ => false,
        };
        if is_bad {
            // Some controllers list a fault with no status at all.
            return is_set.then_some(Sign::Faulty);
        }
        if r#type.negated() || r#type.any("partially unready outofsync drifted outdated") {
            let is_shortfall = ends_well
                || r#type.ends_with(STEP_ENDINGS)
                || r#type.ends_with("unready outofsync drifted outdated running");
            let counts =
                is_shortfall && truth == Some(true) && !(summarised && r#type.any("partially"));
            return counts.then(|| shortfall(reason.tone(), severity, true));
        }
        if r#type.names_a_rest() {
            return (truth == Some(true)).then_some(Sign::Paused);
        }
        // What `Upgradeable` says is of a later day.
        let is_ability = !ends_well && self.name.ends_with("able") && !r#type.any("schedulable");
        let has_failed = reason.names_a_failure() && severity != "Info" && (is_set || !is_ability);
        if has_failed && truth.is_some() {
            return Some(Sign::Faulty);
        }
        let says_it_failed =
            self.holds(ESSENTIALS) && Words::of(self.text("message")).opens_with_a_failure();
        if says_it_failed {
            return Some(Sign::Faulty);
        }
        if r#type.names_work() {
            return self.sign_of_work(&reason);
        }
        let essential = self.is(ESSENTIALS);
        let should_hold = essential || ends_well || r#type.ends_with(STEP_ENDINGS);
        // Such as `AllMembersReady` and `Connected`, which a summary does not imply.
        let is_core = (ends_well || r#type.ends_with("initialized"))
            && (r#type.starts_with("all every")
                || self.is("connected initialized")
                || (r#type.starts_with(CORE)
                    && r#type.iter().filter(|word| !CORE.has(word)).count() == 1));
        let blames = reason.names_a_fault() && severity != "Info";
        match truth {
            // Ansible's and Helm's operators tell of a good run in the reason of `Running`.
            Some(true) if self.name == "Running" && reason.any("successful") => Some(Sign::Well),
            // Where the type does not tell which way is good, the reason may.
            Some(true) if !should_hold && reason.is("ready healthy") => Some(Sign::Met),
            Some(false) if !should_hold && !summarised && reason.iter().eq(["in", "progress"]) => {
                Some(Sign::Busy)
            }
            Some(false) if !should_hold => {
                let is_blamed = blames || (!summarised && reason.names_an_absence());
                (is_blamed && !is_ability && !r#type.ends_with(SWITCH_ENDINGS))
                    .then_some(Sign::Faulty)
            }
            None if Words::of(self.text("status")).names_a_fault() => Some(Sign::Faulty),
            None if Words::of(self.text("status")).tone() == Some(Tone::Busy) => Some(Sign::Busy),
            _ if !should_hold => None,
            Some(true) if r#type.ends_with(STEP_ENDINGS) => None,
            // It says that the spec was passed on, and not what came of that.
            Some(true) if self.is("synced") => (!summarised).then_some(Sign::Begun),
            Some(true) if self.is(SUMMARIES) && reason.names_a_rest() && !reason.negated() => {
                Some(Sign::Resting)
            }
            Some(true) if r#type.ends_with("ready available healthy succeeded") => Some(Sign::Well),
            Some(true) => Some(Sign::Met),
            Some(false)
                if essential || !summarised || is_core || r#type.ends_with(OWED_ENDINGS) =>
            {
                let message = Words::of(self.text("message"));
                // Some reasons name the step that failed.
                let tone = match reason.tone() {
                    Some(Tone::Busy | Tone::Early) if message.starts_with("error failed") => {
                        Some(Tone::Faulty)
                    }
                    tone => tone.or_else(|| message.tone()),
                };
                // A part that is switched off on purpose is no fault of the whole.
                (essential || tone != Some(Tone::Resting))
                    .then(|| shortfall(tone, severity, essential))
            }
            Some(false) if blames => Some(Sign::Faulty),
            // An extra that is merely not there is no fault, but one that is there and not up is.
            Some(false) => {
                let is_down = (reason.any("ready running connected") && reason.any("not"))
                    || (r#type.ends_with("ready") && reason.is("progressing"));
                let message = Words::of(self.text("message"));
                let counts = severity != "Info" && (is_down || message.names_a_failure());
                counts.then_some(Sign::Lacking)
            }
            // Some controllers keep a count in the message of a condition that is always Unknown.
            None if self.text("message").parse::<u128>().is_ok() => None,
            None => (essential || !summarised || (is_core && r#type.ends_with("healthy")))
                .then_some(Sign::Busy),
        }
    }

    fn sign_of_work(&self, reason: &Words) -> Option<Sign> {
        let is_progressing = self.name == "Progressing";
        // A Deployment's `Progressing` stays True once it is done, and others copy that.
        let is_done = is_progressing
            && reason.ends_with("available running complete completed succeeded successful ready deployed done finished reconciled")
            && matches!(reason.tone(), None | Some(Tone::Well | Tone::Early))
            && !reason.negated();
        match (self.truth, reason.tone()) {
            (Some(holds), Some(Tone::Faulty)) if is_progressing || holds => Some(Sign::Faulty),
            (Some(true), _) => (!is_done).then_some(Sign::Busy),
            (None, Some(Tone::Resting)) => Some(Sign::Resting),
            (None, _) if is_progressing && self.text("status") == "Unknown" => Some(Sign::Busy),
            _ => None,
        }
    }
}

/// What it means that something which should hold does not.
fn shortfall(tone: Option<Tone>, severity: &str, essential: bool) -> Sign {
    match (tone, severity) {
        (Some(Tone::Resting), _) => Sign::Resting,
        (_, "Info") => Sign::Busy,
        (Some(Tone::Faulty | Tone::Warned | Tone::Undone), _) => Sign::Faulty,
        (Some(Tone::Busy | Tone::Early), _) => Sign::Busy,
        _ if essential => Sign::Unexplained,
        _ => Sign::Lacking,
    }
}
