//! From the judgements of an addon's resources to that of the addon.

use std::collections::BTreeSet;

use crate::{
    judgement::Judgement,
    limits, text,
    verdict::{Condition, ConditionType, Health, ResourceId, Status, Warning},
};

const NAMES_SHOWN: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    pub health: Health,
    pub reason: String,
    pub message: String,
    pub conditions: [Condition; 3],
    /// What is at fault, alike across clusters: an image or a resource. Empty if Healthy.
    pub subject: String,
    /// One for each reason.
    pub warnings: Vec<Warning>,
}

type Judged<'a> = (&'a ResourceId, &'a Judgement);

/// The order of `resources` changes nothing, and an id may repeat.
pub fn summarise<'a>(resources: impl Iterator<Item = Judged<'a>> + Clone) -> Summary {
    let conditions = ConditionType::ALL.map(|r#type| condition(r#type, resources.clone()));
    let Some((id, worst)) = resources.min_by_key(worst_first) else {
        return Summary {
            health: Health::Healthy,
            reason: "NothingRequired".into(),
            message: "no resource is required here, and none is present".into(),
            conditions,
            subject: String::new(),
            warnings: Vec::new(),
        };
    };
    let subject = match worst.pod() {
        _ if worst.health == Health::Healthy => String::new(),
        Some(pod) if !pod.container.is_empty() && !pod.image.is_empty() => pod.image.clone(),
        _ => text::plain(&id.to_string(), limits::MESSAGE_CHARS),
    };
    Summary {
        health: worst.health,
        reason: worst.reason().into(),
        message: about(id, worst.message()),
        conditions,
        subject,
        warnings: Vec::new(),
    }
}

fn worst_first<'a>(&(id, judgement): &Judged<'a>) -> impl Ord + use<'a> {
    (
        judgement.health,
        id,
        judgement.reason(),
        judgement.message(),
    )
}

fn about(id: &ResourceId, message: &str) -> String {
    let line = match message {
        "" => id.to_string(),
        message => format!("{id}: {message}"),
    };
    text::plain(&line, limits::MESSAGE_CHARS)
}

fn condition<'a>(
    r#type: ConditionType,
    resources: impl Iterator<Item = Judged<'a>> + Clone,
) -> Condition {
    let status = |judgement: &Judgement| judgement.statuses()[r#type as usize];
    let short = resources.filter(|(_, judgement)| status(judgement) != Status::True);
    let lowest = (short.clone()).min_by_key(|judged| (status(judged.1), worst_first(judged)));
    let Some((id, lowest)) = lowest else {
        return Condition {
            r#type,
            status: Status::True,
            reason: String::new(),
            message: String::new(),
        };
    };
    let mut condition = lowest.condition(r#type);
    if r#type == ConditionType::Deployed && condition.status == Status::False {
        let updating = short.filter(|(_, judgement)| status(judgement) == Status::False);
        condition.reason = "WorkloadsUpdating".into();
        condition.message = workloads_updating(updating.map(|(id, _)| id));
    } else {
        condition.message = about(id, &condition.message);
    }
    condition
}

fn workloads_updating<'a>(ids: impl Iterator<Item = &'a ResourceId>) -> String {
    let names: BTreeSet<&str> = ids
        .map(|id| {
            if id.name.is_empty() {
                &*id.kind
            } else {
                &*id.name
            }
        })
        .collect();
    let shown: Vec<_> = names.iter().copied().take(NAMES_SHOWN).collect();
    let mut message = format!("workloads are updating: {}", shown.join(", "));
    if names.len() > NAMES_SHOWN {
        message += &format!(" and {} more", names.len() - NAMES_SHOWN);
    }
    text::plain(&message, limits::MESSAGE_CHARS)
}
