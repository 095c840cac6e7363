//! From the judgements of an addon's resources to that of the addon.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    checks,
    evidence::workloads::{BELOW_MINIMUM, RESTARTING},
    judgement::Judgement,
    limits, text,
    verdict::{CONTROLLERS_STOPPED, Condition, ConditionType, Health, ResourceId, Status, Warning},
    workload::Family,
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
    pub notes: Notes,
}

/// What an addon's one reason would hide. Most addons have none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Notes {
    /// One for each reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// A workload's status is frozen.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub controllers_stopped: bool,
    /// The names of the checks that are Degraded, sorted.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failing_checks: Vec<String>,
    /// Of the checks that have not passed since the latest refresh, the one that is furthest
    /// behind: the last refresh after which it passed, and its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unconfirmed_check: Option<(i64, String)>,
}

type Judged<'a> = (&'a ResourceId, &'a Judgement);

/// The order of `resources` changes nothing, and an id may repeat.
pub fn summarise<'a>(resources: impl Iterator<Item = Judged<'a>> + Clone) -> Summary {
    let conditions = ConditionType::ALL.map(|r#type| condition(r#type, resources.clone()));
    let Some((id, worst)) = resources.clone().min_by_key(worst_first) else {
        return Summary {
            health: Health::Healthy,
            reason: "NothingRequired".into(),
            message: "no resource is required here, and none is present".into(),
            conditions,
            subject: String::new(),
            notes: Notes::default(),
        };
    };
    let health = worst.health;
    let (id, worst) = behind_check((id, worst), resources.clone());
    let subject = match worst.pod() {
        _ if worst.health == Health::Healthy => String::new(),
        Some(pod) if !pod.container.is_empty() && !pod.image.is_empty() => pod.image.clone(),
        _ => text::plain(&id.to_string(), limits::MESSAGE_CHARS),
    };
    Summary {
        health,
        reason: worst.reason().into(),
        message: about(id, worst.message()),
        conditions,
        subject,
        notes: notes(resources),
    }
}

/// A workload that is gone, or has a fault that is still tolerated, is why a check fails.
fn behind_check<'a>(worst: Judged<'a>, resources: impl Iterator<Item = Judged<'a>>) -> Judged<'a> {
    if worst.1.health != Health::Degraded || Role::of(worst.0) != Role::Check {
        return worst;
    }
    let failing = resources.filter(|(id, judgement)| {
        let is_tolerated = judgement.detail().is_some_and(|detail| detail.transient);
        Role::of(id) == Role::Workload && (judgement.health == Health::Missing || is_tolerated)
    });
    failing.min_by_key(worst_first).unwrap_or(worst)
}

fn notes<'a>(resources: impl Iterator<Item = Judged<'a>> + Clone) -> Notes {
    let failing = (resources.clone()).filter(|(id, judgement)| {
        judgement.health == Health::Degraded && Role::of(id) == Role::Check
    });
    let failing: BTreeSet<_> = failing.map(|(id, _)| id.name.clone()).collect();
    let unconfirmed = (resources.clone()).filter_map(|(id, judgement)| {
        Some((judgement.detail()?.passed_after_refresh?, id.name.clone()))
    });
    Notes {
        unconfirmed_check: unconfirmed.min(),
        controllers_stopped: (resources.clone())
            .any(|(_, judgement)| judgement.reason() == CONTROLLERS_STOPPED),
        failing_checks: failing.into_iter().collect(),
        warnings: warnings(resources),
    }
}

/// Causes come before their symptoms: a crash loop empties a Service, which fails a webhook and a check.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Workload,
    OtherRunner,
    Service,
    Other,
    Check,
}

impl Role {
    fn of(id: &ResourceId) -> Self {
        match (Family::of(&id.group, &id.kind), &*id.group, &*id.kind) {
            // The second stands for a probe of every workload kind that finds none.
            (Family::Counted(_), ..) | (_, "", "Workload") => Self::Workload,
            (Family::Job | Family::Pod, ..) => Self::OtherRunner,
            (_, "", "Service") => Self::Service,
            (_, checks::GROUP, checks::KIND) => Self::Check,
            _ => Self::Other,
        }
    }
}

fn warnings<'a>(resources: impl Iterator<Item = Judged<'a>> + Clone) -> Vec<Warning> {
    let mut by_reason = BTreeMap::<&str, BTreeMap<(Role, &ResourceId), &str>>::new();
    for (id, judgement) in resources.clone() {
        for Warning { reason, message } in judgement.warnings() {
            let of_reason = by_reason.entry(reason).or_default();
            of_reason.entry((Role::of(id), id)).or_insert(message);
        }
    }
    let warning = |reason: &str, message| Warning {
        reason: reason.into(),
        message,
    };
    let firsts = by_reason.iter().filter_map(|(reason, all)| {
        let ((_, id), message) = all.first_key_value()?;
        let message = match all.len() - 1 {
            0 => about(id, message),
            more => about(id, &format!("{message} (and {more} more)")),
        };
        Some(warning(reason, message))
    });
    let mut warnings: Vec<_> = firsts.collect();
    let workloads = resources.filter(|(id, _)| Role::of(id) == Role::Workload);
    let at_zero = workloads.map(|(_, judgement)| {
        judgement
            .detail()
            .is_some_and(|detail| detail.wants_no_pods)
    });
    if at_zero.min() == Some(true) {
        warnings.push(warning(
            "ScaledToZero",
            "none of its workloads wants a pod".into(),
        ));
    }
    warnings
}

fn worst_first<'a>(&(id, judgement): &Judged<'a>) -> impl Ord + use<'a> {
    (
        judgement.health,
        Role::of(id),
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
    let is_updating = |&(id, judgement): &Judged| {
        status(judgement) == Status::False
            && Role::of(id) <= Role::OtherRunner
            && ![RESTARTING, BELOW_MINIMUM].contains(&judgement.reason())
    };
    if r#type == ConditionType::Deployed && is_updating(&(id, lowest)) {
        let updating = short.filter(is_updating);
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
