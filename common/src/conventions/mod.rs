//! How to read a kind that nobody wrote a rule for.
//!
//! Each convention gives findings, and the gravest finding decides, so that one good word never
//! hides a bad one.

mod conditions;
mod counts;
mod finding;
mod parents;
mod phases;
mod reported;
mod walk;

pub use reported::paths;
use serde_json::Value;

use self::{
    conditions::Condition,
    counts::counts,
    finding::{Finding, Sign, Source},
    reported::{CONDITIONS, MESSAGES, PARENT_REFS, READY, SUSPENSIONS, UPDATED, values},
    walk::Walk,
};
use crate::{
    extract::read,
    judgement::{Judgement, Progress},
    verdict::{Feedback, Health, ResourceId},
    vocabulary::words::Words,
    well_known::{self as name, Values},
};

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
    let conditions = own_conditions(feedback).unwrap_or_default();
    suspension(feedback).is_some() || conditions.iter().any(Condition::is_rest)
}

pub fn progress(feedback: &Feedback) -> Progress {
    let count = |paths| counts(feedback, paths).next().unwrap_or(0);
    Progress {
        revision: feedback.number(name::GENERATION).unwrap_or(0),
        updated: count(UPDATED),
        available: count(READY),
    }
}

/// Reads a status that the kind's CRD declared.
pub fn declared(kind: &str, status: &str) -> Judgement {
    let message = format!("its CRD's status check says {status}");
    Finding::new(phases::sign(kind, status), Source::Phase, status, message).judgement()
}

/// `None` where the status says nothing known.
pub fn judge(id: &ResourceId, feedback: &Feedback) -> Option<Judgement> {
    let unreadable =
        |why: &str| Finding::new(Sign::Unsure, Source::Summary, "Unreadable", why.into());
    let generation = feedback.number(name::GENERATION);
    let mut status = reported::status(feedback);
    let wanted = feedback.get(PARENT_REFS).map_or(&[][..], read::items);
    let mut findings = parents::reconcile(&mut status, wanted, &id.namespace, generation);
    let conditions = own_conditions(feedback).unwrap_or_else(|| {
        findings.push(unreadable("status.conditions is not a list of conditions"));
        Vec::new()
    });
    let summarised = conditions::are_summarised(&conditions, generation);
    findings.extend(conditions::findings(&conditions, generation, summarised));
    let mut explanations = values(feedback, MESSAGES).filter_map(|(_, text)| text.as_str());
    let mut walk = Walk {
        kind: &id.kind,
        generation,
        summarised,
        explanation: explanations.find(|text| !text.is_empty()),
        findings,
        errors: Vec::new(),
    };
    match &status {
        Value::Object(fields) => walk.status(fields),
        Value::Null => {}
        _ => walk
            .findings
            .push(unreadable("its status has too many parts that differ")),
    }
    let Walk {
        mut findings,
        errors,
        ..
    } = walk;
    let good = || {
        findings
            .iter()
            .filter(|found| matches!(found.sign, Sign::Well | Sign::Met))
    };
    let says = |words| {
        good().any(|found| found.source == Source::Phase && Words::of(&found.reason).any(words))
    };
    let vouched = good().next().is_some();
    let has_succeeded =
        says("succeeded successful") || conditions.iter().any(|each| each.holds("succeeded"));
    // `Running` says that it is up, and not that its last error is over.
    let is_over = has_succeeded
        || says("ready healthy available completed")
        || good().any(|found| matches!(found.source, Source::Summary | Source::Field));
    if has_succeeded && phases::is_finite(&id.kind) {
        // A run may succeed though some of its tries did not.
        findings.retain(|found| found.depth == 0 && found.sign != Sign::Failures);
    }
    let (stale, current): (Vec<_>, Vec<_>) = errors.into_iter().partition(|_| is_over);
    findings.extend(current);
    findings.extend(counts::finding(feedback, vouched));
    findings.extend(counts::short_of_size(feedback, &status));
    findings.extend(counts::behind_in_version(&status));
    let judgement = findings.into_iter().min()?.judgement();
    Some(match stale.first() {
        Some(error) => judgement.warned("ErrorInStatus", &error.message),
        None => judgement,
    })
}

fn own_conditions(feedback: &Feedback) -> Option<Vec<Condition<'_>>> {
    conditions::list(feedback.get(CONDITIONS).unwrap_or(&Value::Null))
}
