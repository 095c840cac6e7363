//! How to read a kind that nobody wrote a rule for.
//!
//! Each convention gives findings, and the gravest finding decides, so that one good word never
//! hides a bad one.

mod conditions;
mod words;

use serde_json::Value;

use self::words::{Tone, Words};
use crate::{
    extract::read::{self, str_of},
    judgement::{Judgement, Progress},
    verdict::{Feedback, Health},
    well_known::{self as name, Values},
};

const SUSPENSIONS: &str = ".spec.suspend .spec.suspended .spec.paused .spec.pause";
const OWN_CONDITIONS: &str = ".status.conditions";
/// Gateway API's routes and policies, and OpenShift's routes, have conditions for each parent.
const PARTS_CONDITIONS: &str = ".status.parents[*].conditions .status.ancestors[*].conditions \
    .status.listeners[*].conditions .status.ingress[*].conditions";
const PHASES: &str = ".status.phase .status.state .status.status .status.health \
    .status.health.status .status.healthStatus .status.sync.status .status.syncStatus \
    .status.currentState .status.currentStatus .status.overallStatus .status.clusterStatus \
    .status.updateStatus .status.printableStatus .status.lifecycleState .status.provisioningState \
    .status.applicationState.state .status.jobStatus.state .status.compliant .status.result \
    .status.lastOperationStatus .status.reconcileStatus";
const FLAGS: &str = ".status.ready .status.readyToUse .status.healthy .status.available";
const ERRORS: &str =
    ".status.failureMessage .status.failureReason .status.errorMessage .status.error";
const MESSAGES: &str = ".status.message .status.reason .status.description .status.health.message";
const WANTED: &str =
    ".spec.replicas .status.desiredReplicas .status.desiredNumberScheduled .status.replicas";
const READY: &str = ".status.readyReplicas .status.availableReplicas .status.numberReady";
const UPDATED: &str = ".status.updatedReplicas .status.updatedNumberScheduled";
/// Last words of kinds that run to an end, for which `Running` is not yet success.
const FINITE_KINDS: &str = "job run workflow experiment backup restore migration task build test";

/// Every path that conventions read.
pub fn paths() -> impl Iterator<Item = &'static str> {
    let lists = [
        SUSPENSIONS,
        OWN_CONDITIONS,
        PARTS_CONDITIONS,
        PHASES,
        FLAGS,
        ERRORS,
        MESSAGES,
        WANTED,
        READY,
        UPDATED,
    ];
    lists.into_iter().flat_map(str::split_whitespace)
}

/// Ordered by which decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    /// A condition says that it is paused, so the others may be out of date.
    Paused,
    Faulty,
    Resting,
    Unsure,
    Busy,
    /// It is not ready, and nothing says that it is on its way.
    Unexplained,
    /// A part of it is not ready, with no word of a fault.
    Lacking,
    Well,
    /// A phase that is not in the tables. Counts alone do not outweigh it.
    Unrecognised,
    Counted,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Finding {
    sign: Sign,
    /// Of equal signs, the lowest explains best.
    precedence: u8,
    reason: String,
    message: String,
}

impl Finding {
    fn new(sign: Sign, precedence: u8, reason: &str, message: String) -> Self {
        let reason = reason.into();
        Self {
            sign,
            precedence,
            reason,
            message,
        }
    }

    fn judgement(self) -> Judgement {
        let health = match self.sign {
            Sign::Paused | Sign::Resting => Health::Suspended,
            Sign::Faulty | Sign::Unexplained => Health::Degraded,
            Sign::Unsure | Sign::Unrecognised => Health::Unknown,
            Sign::Busy | Sign::Lacking => Health::Progressing,
            Sign::Well | Sign::Counted => Health::Healthy,
        };
        Judgement::new(health, "Unrecognised", self.message).because(&self.reason)
    }
}

/// The values that were reported for a list of paths, each with its field's name.
fn values<'a>(
    feedback: &'a Feedback,
    paths: &'static str,
) -> impl Iterator<Item = (&'static str, &'a Value)> {
    (paths.split_whitespace()).filter_map(|path| Some((&path[1..], feedback.get(path)?)))
}

/// Set where the spec asks its controller to stop.
pub fn suspension(feedback: &Feedback) -> Option<Judgement> {
    let (field, _) =
        values(feedback, SUSPENSIONS).find(|(_, value)| read::truth(value) == Some(true))?;
    Some(Judgement::new(
        Health::Suspended,
        "Suspended",
        format!("{field} is true"),
    ))
}

pub fn is_suspended(feedback: &Feedback) -> bool {
    let mut conditions = values(feedback, OWN_CONDITIONS).flat_map(|(_, list)| read::items(list));
    suspension(feedback).is_some() || conditions.any(conditions::is_rest)
}

pub fn progress(feedback: &Feedback) -> Progress {
    let count = |paths| {
        values(feedback, paths)
            .find_map(|(_, count)| count.as_i64())
            .unwrap_or(0)
    };
    Progress {
        generation: feedback.number(name::GENERATION).unwrap_or(0),
        updated: count(UPDATED),
        available: count(READY),
    }
}

/// Reads a status that the kind's CRD declared.
pub fn declared(kind: &str, status: &str) -> Judgement {
    let message = format!("its CRD's status check says {status}");
    Finding::new(phase_sign(kind, status), 0, status, message).judgement()
}

/// `None` where the status says nothing known.
pub fn judge(kind: &str, feedback: &Feedback) -> Option<Judgement> {
    let mut findings = Vec::new();
    findings.extend(condition_findings(feedback));
    findings.extend(phase_findings(kind, feedback));
    findings.extend(field_findings(feedback));
    findings.extend(count_finding(
        feedback,
        findings.iter().any(|found| found.sign == Sign::Well),
    ));
    findings.into_iter().min().map(Finding::judgement)
}

fn condition_findings(feedback: &Feedback) -> Vec<Finding> {
    let generation = feedback.number(name::GENERATION);
    let mut findings = Vec::new();
    for (field, value) in values(feedback, OWN_CONDITIONS).chain(values(feedback, PARTS_CONDITIONS))
    {
        let is_own = field == &OWN_CONDITIONS[1..];
        // Several parts give a list of lists.
        let lists = match read::items(value) {
            lists @ [Value::Array(_), ..] if !is_own => lists,
            _ => std::slice::from_ref(value),
        };
        for list in lists {
            let conditions: Vec<&Value> = match list {
                Value::Array(conditions) => conditions.iter().collect(),
                Value::Object(by_name) => by_name.values().collect(),
                other => vec![other],
            };
            if !conditions.iter().all(|condition| condition.is_object()) {
                let message = format!("{field} is not a list of conditions");
                findings.push(Finding::new(Sign::Unsure, 0, "Unreadable", message));
            } else if conditions.is_empty() && !is_own {
                findings.push(Finding::new(
                    Sign::Busy,
                    2,
                    "NoStatus",
                    format!("{field} is empty"),
                ));
            }
            findings.extend(conditions::findings(&conditions, generation));
        }
    }
    findings
}

fn phase_sign(kind: &str, phase: &str) -> Sign {
    let words = Words::of(phase);
    let unfinished =
        words.any("running active started created") && Words::of(kind).ends_with(FINITE_KINDS);
    match words.tone() {
        Some(Tone::Faulty) => Sign::Faulty,
        Some(Tone::Resting) => Sign::Resting,
        Some(Tone::Busy) => Sign::Busy,
        Some(Tone::NotYet) => Sign::Lacking,
        _ if words.any("unknown inconclusive") => Sign::Unsure,
        Some(Tone::Well) if unfinished => Sign::Busy,
        Some(Tone::Well) => Sign::Well,
        None => Sign::Unrecognised,
    }
}

fn phase_findings<'a>(kind: &'a str, feedback: &'a Feedback) -> impl Iterator<Item = Finding> + 'a {
    let explanation = values(feedback, MESSAGES)
        .find_map(|(_, text)| text.as_str().filter(|text| !text.is_empty()));
    values(feedback, PHASES).filter_map(move |(field, phase)| {
        let phase = phase.as_str().filter(|phase| !phase.is_empty())?;
        let sign = phase_sign(kind, phase);
        let message = match explanation {
            Some(explanation) if sign != Sign::Well => format!("{field} is {phase}: {explanation}"),
            _ => format!("{field} is {phase}"),
        };
        Some(Finding::new(sign, 2, &as_reason(phase), message))
    })
}

/// `Setting up primary` becomes `SettingUpPrimary`.
fn as_reason(phase: &str) -> String {
    let words = phase
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    let capitalised = words.take(6).flat_map(|word| {
        let mut chars = word.chars();
        chars
            .next()
            .map(|first| first.to_ascii_uppercase())
            .into_iter()
            .chain(chars)
    });
    capitalised.collect()
}

fn field_findings(feedback: &Feedback) -> impl Iterator<Item = Finding> {
    let flags = values(feedback, FLAGS).filter_map(|(field, value)| {
        // Some operators write `2/3`.
        let ratio = str_of(value).split_once('/');
        let ratio =
            ratio.and_then(|(some, all)| some.parse::<u32>().ok().zip(all.parse::<u32>().ok()));
        let holds = read::truth(value).or(ratio.map(|(some, all)| some >= all && all > 0))?;
        let (sign, reason) = if holds {
            (Sign::Well, "Ready")
        } else {
            (Sign::Lacking, "NotReady")
        };
        Some(Finding::new(sign, 3, reason, format!("{field} is {value}")))
    });
    let errors = values(feedback, ERRORS).filter_map(|(_, error)| {
        let message = error
            .as_str()
            .or(error["message"].as_str())
            .filter(|text| !text.is_empty())?;
        Some(Finding::new(Sign::Faulty, 3, "Failed", message.into()))
    });
    flags.chain(errors)
}

/// `vouched` is whether a condition or a phase says that it is well.
fn count_finding(feedback: &Feedback, vouched: bool) -> Option<Finding> {
    let counts = |paths| values(feedback, paths).filter_map(|(_, count)| count.as_i64());
    let wanted = counts(WANTED).next()?;
    let existing = feedback.number(".status.replicas");
    // A count of 0 is often left out, but so are counts that a kind does not keep.
    let ready = counts(READY)
        .min()
        .or((!vouched && existing.is_some()).then_some(0))?;
    let updated = counts(UPDATED).next();
    let message = format!("{ready} of {wanted} replicas are ready");
    Some(match updated {
        _ if ready < wanted => Finding::new(Sign::Lacking, 4, "WaitingForReplicas", message),
        Some(updated) if updated < wanted.max(existing.unwrap_or(0)) => {
            let message = format!(
                "{updated} of {} replicas are updated",
                wanted.max(existing.unwrap_or(0))
            );
            Finding::new(Sign::Lacking, 4, "Updating", message)
        }
        // With no spec to say so, 0 of 0 may be a status that nobody has filled in.
        _ if wanted == 0 && !feedback.contains_key(".spec.replicas") => return None,
        _ => Finding::new(Sign::Counted, 4, "Ready", message),
    })
}
