//! What a probe says when it has no resources to judge.

use vitals_common::{
    judge::Judgement,
    limits::MESSAGE_CHARS,
    text::plain,
    verdict::{Health, ResourceId},
};
use vitals_proto::v1::{Outcome, ResourceIdentifier};

/// The verdict of a probe that the agent could not answer. `None` if it could.
pub fn unanswered(outcome: Outcome, cause: &str) -> Option<Judgement> {
    let (reason, otherwise) = match outcome {
        Outcome::Synced | Outcome::NotServed | Outcome::PassedOver => return None,
        Outcome::Unspecified | Outcome::Pending => ("Pending", "the agent has not read it yet"),
        Outcome::Forbidden => ("Forbidden", "the agent may not read it"),
        Outcome::Unreachable => ("Unreachable", "the agent could not ask for it"),
        Outcome::OverLimit => ("OverLimit", "it matches more than an agent reports"),
    };
    Some(judgement(
        Health::Unknown,
        reason,
        if cause.is_empty() { otherwise } else { cause },
    ))
}

/// The verdict of a required probe that matches nothing.
pub fn missing(probe: &ResourceIdentifier, served: bool) -> Judgement {
    match (served, probe.label_selector.as_str()) {
        (false, _) => judgement(
            Health::Missing,
            "KindNotServed",
            "the cluster does not serve this kind",
        ),
        (true, "") => judgement(Health::Missing, "NotFound", "not found"),
        (true, labels) => judgement(
            Health::Missing,
            "NotFound",
            &format!("none found with {labels}"),
        ),
    }
}

pub fn agent_too_old(feature: &str) -> Judgement {
    judgement(
        Health::Unknown,
        "AgentTooOld",
        &format!("the agent lacks the feature {feature}: upgrade it"),
    )
}

pub fn too_large() -> Judgement {
    judgement(
        Health::Unknown,
        "OverLimit",
        "its feedback is larger than a hub takes",
    )
}

/// Stands for the resources that `probe` would match. `kind` is what it resolved to, or empty.
pub fn stand_in(probe: &ResourceIdentifier, kind: &str) -> ResourceId {
    let first_given = |texts: &[&str]| {
        texts
            .iter()
            .find(|t| !t.is_empty())
            .map(|t| (*t).to_owned())
    };
    ResourceId {
        group: probe.group.clone(),
        kind: first_given(&[kind, &probe.kind, &probe.resource]).unwrap_or_default(),
        namespace: probe.namespace.clone(),
        name: first_given(&[&probe.name, "*"]).unwrap_or_default(),
    }
}

fn judgement(health: Health, reason: &'static str, why: &str) -> Judgement {
    Judgement::new(health, reason, plain(why, MESSAGE_CHARS))
}
