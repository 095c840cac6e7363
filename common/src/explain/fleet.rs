//! What is wrong in the whole fleet, roots first.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{Sample, cause, causes, common_ground, order};
use crate::{
    Millis,
    api::{AddonSpread, Cause, Problem},
    definition::{AddonSpec, Severity},
    selector::Labels,
    verdict::{CLUSTER_UNREACHABLE, CONTROLLERS_STOPPED, Health, Muting},
};

const CAUSES_LISTED: usize = 20;

/// One addon, without the verdicts that only repeat what befalls their cluster.
pub struct Column<'a> {
    pub addon: &'a str,
    pub spec: &'a AddonSpec,
    /// Healthy ones too, against which the others are compared.
    pub samples: Vec<Sample<'a>>,
}

/// A cluster as a whole.
pub struct Site<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    pub kubernetes_version: &'a str,
    pub condition: Option<Condition>,
    pub message: String,
    pub since: Millis,
    pub muting: Muting,
}

/// What may befall a whole cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Lost,
    ControllersStopped,
    Stale,
    /// No hub was there to hear it, and it has its grace to return.
    Awaited,
    NeverConnected,
}

impl Condition {
    const ALL: [(Self, &str, Severity); 5] = [
        (Self::Lost, CLUSTER_UNREACHABLE, Severity::Critical),
        (
            Self::ControllersStopped,
            CONTROLLERS_STOPPED,
            Severity::Critical,
        ),
        (Self::Stale, "ClusterStale", Severity::Warning),
        (Self::Awaited, "ClusterAwaited", Severity::Info),
        (Self::NeverConnected, "NeverConnected", Severity::Info),
    ];
}

pub fn problems(columns: &[Column], sites: &[Site]) -> Vec<Problem> {
    let leaders = order::leaders(columns);
    let mut problems: Vec<_> = columns.iter().map(of_addon).collect();
    let (mut blocked, mut followers) = (BTreeMap::<_, BTreeMap<_, usize>>::new(), Vec::new());
    for ((column, leader), problem) in columns.iter().zip(leaders).zip(&mut problems) {
        for root in column.samples.iter().flat_map(|one| &one.muting.blocked_by) {
            *blocked
                .entry(&**root)
                .or_default()
                .entry(column.addon)
                .or_default() += 1;
        }
        if let Some((leader, problem)) = leader.zip(problem.as_mut()) {
            problem.follows = Some(columns[leader].addon.to_owned());
            followers.push((
                leader,
                spread((column.addon, problem.count - problem.blocked)),
            ));
        }
    }
    for (leader, follower) in followers {
        if let Some(problem) = &mut problems[leader] {
            problem.guess = true;
            problem.followers.push(follower);
        }
    }
    for (column, problem) in columns.iter().zip(&mut problems) {
        if let Some((problem, blocks)) = problem.as_mut().zip(blocked.remove(column.addon)) {
            problem.blocks = blocks.into_iter().map(spread).collect();
        }
    }
    problems.extend(Condition::ALL.map(|condition| of_sites(condition, sites)));
    let mut problems: Vec<_> = problems.into_iter().flatten().collect();
    problems.sort_by_cached_key(rank);
    problems
}

fn spread((addon, count): (&str, usize)) -> AddonSpread {
    AddonSpread {
        addon: addon.to_owned(),
        count,
    }
}

fn rank(problem: &Problem) -> impl Ord + use<> {
    let is_outage = problem.health.is_failing()
        || (problem.addon.is_none() && problem.severity == Severity::Critical);
    let affected = problem.blocks.iter().chain(&problem.followers);
    let reach = problem.count + affected.map(|addon| addon.count).sum::<usize>();
    let is_unsettled = problem.health > Health::Unknown;
    let is_victim = problem.blocked == problem.count;
    let is_silenced = problem.silenced == problem.count;
    (
        (
            is_unsettled,
            is_victim,
            problem.follows.is_some(),
            is_silenced,
        ),
        (!is_outage, problem.severity, Reverse(reach)),
        (problem.health, problem.since),
    )
}

fn of_addon(column: &Column) -> Option<Problem> {
    if column
        .samples
        .iter()
        .all(|one| one.health == Health::Healthy)
    {
        return None;
    }
    let (causes, more_causes) = causes(&column.samples, CAUSES_LISTED);
    Some(Problem {
        addon: Some(column.addon.to_owned()),
        owner: column.spec.owner.clone(),
        runbook: column.spec.runbook.clone(),
        more_causes,
        ..problem(
            &column.samples,
            causes,
            column.spec.severity.unwrap_or_default(),
        )?
    })
}

fn of_sites(
    (condition, reason, severity): (Condition, &str, Severity),
    sites: &[Site],
) -> Option<Problem> {
    sites
        .iter()
        .find(|site| site.condition == Some(condition))?;
    let compared = (sites.iter()).filter(|site| site.condition.is_none_or(|own| own == condition));
    let samples = compared.map(|site| Sample {
        cluster: site.name,
        labels: site.labels,
        kubernetes_version: site.kubernetes_version,
        health: site.condition.map_or(Health::Healthy, |_| Health::Unknown),
        reason,
        subject: "",
        message: &site.message,
        since: site.since,
        stale: false,
        images: &[],
        running: Default::default(),
        muting: &site.muting,
    });
    let samples: Vec<_> = samples.collect();
    let group: Vec<_> = samples
        .iter()
        .filter(|one| one.health != Health::Healthy)
        .collect();
    let heard = samples.len() - group.len();
    let cause = cause(group, |_, _| common_ground(&samples), heard)?;
    problem(&samples, vec![cause], severity)
}

fn problem(samples: &[Sample], causes: Vec<Cause>, severity: Severity) -> Option<Problem> {
    let affected = || samples.iter().filter(|one| one.health != Health::Healthy);
    Some(Problem {
        addon: None,
        owner: None,
        runbook: None,
        severity,
        health: affected().map(|one| one.health).min()?,
        count: affected().count(),
        blocked: affected().filter(|one| one.muting.is_blocked()).count(),
        silenced: affected().filter(|one| one.muting.is_silenced()).count(),
        muting: Muting::union(affected().map(|one| one.muting)),
        since: crate::timestamp(affected().map(|one| one.since).min()?),
        causes,
        more_causes: 0,
        blocks: Vec::new(),
        guess: false,
        followers: Vec::new(),
        follows: None,
    })
}
