//! Judges the kinds that run no pods: by their CRD's status check, a built-in rule or conventions.

use crate::{
    conventions,
    definition::Fault,
    extract::STATUS_CHECK_ANNOTATION,
    judgement::{Judgement, terminating, unreadable},
    moment::Moment,
    rule::{Rule, built_in::Library},
    verdict::{Feedback, Health, ResourceId},
    well_known::{self as name, Values, presence},
};

pub fn judge(
    libraries: &[&'static Library],
    id: &ResourceId,
    feedback: &Feedback,
    moment: &Moment,
) -> Judgement {
    let unknown = |reason, message: &str| Judgement::new(Health::Unknown, reason, message.into());
    if let Some(why) = feedback.text(name::STATUS_CHECK_ERROR) {
        return unknown(
            "InvalidStatusCheck",
            &format!("its CRD's {STATUS_CHECK_ANNOTATION}: {why}"),
        );
    }
    if let Some(declared) = feedback.get(name::DECLARED_STATUS) {
        return match declared.as_str() {
            Some(status) => conventions::declared(&id.kind, status),
            None => unknown("NoStatusMatches", "no status check of its CRD matches"),
        };
    }
    let Some(status) = feedback.text(name::STATUS_PRESENCE) else {
        return unreadable("its status was not reported");
    };
    let libraries = || libraries.iter();
    let by_built_in = || {
        let mut in_group = libraries().flat_map(|library| library.in_group(&id.group));
        let built_in = in_group.find(|rule| rule.spec.kind.eq_ignore_ascii_case(&id.kind))?;
        by_rule(built_in.rule(), feedback, moment)
    };
    let by_conventions = || conventions::judge(id, feedback);
    let found = by_built_in()
        .or_else(|| conventions::suspension(feedback))
        .or_else(by_conventions);
    found.unwrap_or_else(|| {
        let configures = libraries().any(|library| library.is_configuration(&id.group, &id.kind));
        if status == presence::NONE || configures {
            Judgement::new(Health::Healthy, "Exists", "it exists".into())
        } else if status == presence::EMPTY {
            Judgement::new(
                Health::Progressing,
                "NoStatus",
                "no controller has written its status".into(),
            )
        } else {
            unknown(
                "UnrecognisedStatus",
                "its status says nothing known: a HealthRule can read it",
            )
        }
    })
}

/// An older agent sends a path in braces whole, or fails on its size. Conventions do without it then.
/// Such paths sort last, so that failure hides no other.
pub fn why_unreadable(feedback: &Feedback) -> Option<&str> {
    (feedback.text(name::UNREADABLE)).filter(|why| !why.starts_with("{.status"))
}

/// Deletion, and a status that describes an earlier spec.
pub fn before_rules(id: &ResourceId, feedback: &Feedback) -> Option<Judgement> {
    if feedback.flag(name::DELETING) {
        return Some(terminating());
    }
    let observed = feedback.number(name::OBSERVED_GENERATION)?;
    let generation = feedback.number(name::GENERATION)?;
    if observed >= generation || conventions::is_suspended(feedback) {
        return None;
    }
    let mut message = format!("its controller has not finished with generation {generation}");
    // Some controllers record a generation only once it has succeeded.
    if let Some(last) =
        conventions::judge(id, feedback).filter(|last| last.health == Health::Degraded)
    {
        message = format!("{message}, and last said: {}", last.message());
    }
    Some(Judgement::new(Health::Progressing, "NotObserved", message))
}

pub fn by_rule(
    rule: &Result<Rule, Fault>,
    feedback: &Feedback,
    moment: &Moment,
) -> Option<Judgement> {
    match rule {
        Ok(rule) => rule.judge(feedback, moment),
        Err(Fault { field, message }) => {
            let message = format!("its rule does not compile: {field}: {message}");
            Some(Judgement::new(Health::Unknown, "RuleError", message))
        }
    }
}
