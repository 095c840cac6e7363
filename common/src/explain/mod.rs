//! Groups an addon's failing clusters by cause, and finds what sets each group apart.

mod fleet;
mod links;
mod order;
mod significance;
#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

pub use self::fleet::{Column, Condition, Site, problems};
use self::links::Census;
use crate::{
    Millis,
    api::{Cause, Counts, Explanation, Link, LinkKind, Upgrade, Version},
    definition::AddonSpec,
    limits,
    selector::Labels,
    text, timestamp,
    verdict::{CLUSTER_UNREACHABLE, Health, Muting},
    versions::Images,
};

const VERSIONS_LISTED: usize = 500;

/// An addon on one cluster.
#[derive(Clone, Copy, Debug)]
pub struct Sample<'a> {
    pub cluster: &'a str,
    pub labels: &'a Labels,
    pub kubernetes_version: &'a str,
    pub health: Health,
    pub reason: &'a str,
    /// What is at fault, alike across clusters: an image or a resource.
    pub subject: &'a str,
    pub message: &'a str,
    pub since: Millis,
    pub stale: bool,
    /// What its workloads are meant to run, and what their pods do.
    pub images: &'a [String],
    pub running: Images<'a>,
    pub muting: &'a Muting,
}

pub fn explain(addon: &str, spec: &AddonSpec, samples: &[Sample<'_>]) -> Explanation {
    let stale = samples.iter().filter(|sample| sample.stale);
    let stale_counts: Counts = stale.map(|sample| sample.health).collect();
    Explanation {
        addon: addon.to_owned(),
        owner: spec.owner.clone(),
        runbook: spec.runbook.clone(),
        counts: samples.iter().map(|sample| sample.health).collect(),
        stale: stale_counts.total(),
        stale_counts,
        causes: causes(samples, usize::MAX).0,
        versions: versions(samples),
        lingering_alerts: Vec::new(),
    }
}

/// What sets apart those of `clusters` that are not Healthy, which share one fate.
pub(crate) fn common_ground(clusters: &[Sample<'_>]) -> Vec<Link> {
    let group: Vec<_> = clusters
        .iter()
        .filter(|one| one.health != Health::Healthy)
        .collect();
    let links = Census::new(clusters, [group.len()].into_iter()).links(&group, "");
    match links.is_empty() {
        true => links::exclusive_labels(&group, clusters),
        false => links,
    }
}

/// The first `most` causes, and how many more there are. What is blocked comes last.
fn causes(samples: &[Sample<'_>], most: usize) -> (Vec<Cause>, usize) {
    let mut groups: BTreeMap<_, Vec<&Sample>> = BTreeMap::new();
    for sample in samples.iter().filter(|one| one.health != Health::Healthy) {
        let cause = (sample.health, sample.reason, sample.subject);
        groups.entry(cause).or_default().push(sample);
    }
    let census = Census::new(samples, groups.values().map(Vec::len));
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_cached_key(|((health, ..), group)| {
        let is_blocked = group.iter().all(|sample| sample.muting.is_blocked());
        (is_blocked, *health, Reverse(group.len()))
    });
    let more = groups.len().saturating_sub(most);
    let described = groups.into_iter().take(most).filter_map(|(_, group)| {
        cause(
            group,
            |group, subject| census.links(group, subject),
            census.healthy(),
        )
    });
    (described.collect(), more)
}

fn cause<'a>(
    mut group: Vec<&Sample<'a>>,
    find_links: impl Fn(&[&Sample<'a>], &str) -> Vec<Link>,
    healthy: usize,
) -> Option<Cause> {
    group.sort_unstable_by_key(|sample| sample.cluster);
    let first = group.first()?;
    let links = find_links(&group, first.subject);
    let upgrade = upgrade(&group);
    let named = group.iter().take(limits::CLUSTERS_NAMED);
    Some(Cause {
        health: first.health,
        reason: first.reason.to_owned(),
        subject: first.subject.to_owned(),
        summary: summary(first, group.len(), &links, upgrade.as_ref(), healthy),
        count: group.len(),
        clusters: named.map(|sample| sample.cluster.to_owned()).collect(),
        since: timestamp(group.iter().map(|sample| sample.since).min()?),
        message: first.message.to_owned(),
        links,
        upgrade,
        stale: group.iter().filter(|sample| sample.stale).count(),
        muting: Muting::union(group.iter().map(|sample| sample.muting)),
    })
}

fn upgrade(group: &[&Sample]) -> Option<Upgrade> {
    let mut found = BTreeMap::<_, (usize, Millis)>::new();
    for sample in group.iter().filter(|sample| sample.health.is_failing()) {
        if let Some((from, to, at)) = sample.running.upgrade_before(sample.health, sample.since) {
            let (count, first) = found.entry((from, to)).or_insert((0, at));
            (*count, *first) = (*count + 1, at.min(*first));
        }
    }
    let ((from, to), (count, at)) = found.into_iter().max_by_key(|(_, (count, _))| *count)?;
    (count * 2 >= group.len()).then(|| Upgrade {
        from: from.to_owned(),
        to: to.to_owned(),
        count,
        at: timestamp(at),
    })
}

fn summary(
    first: &Sample,
    count: usize,
    links: &[Link],
    upgrade: Option<&Upgrade>,
    healthy: usize,
) -> String {
    let mut line = format!("{}: {}", text::counted(count, "cluster"), first.reason);
    if !first.subject.is_empty() {
        line += &format!(" of {}", first.subject);
    }
    if let Some(link) = links.first() {
        let failing = match link.failing {
            all if all == count => "all".to_owned(),
            some => some.to_string(),
        };
        let others = match link.healthy {
            0 => "no healthy one does".to_owned(),
            1 => format!("1 of {healthy} healthy ones does"),
            some => format!("{some} of {healthy} healthy ones do"),
        };
        line += &format!("; {failing} {}, and {others}", predicate(link));
    }
    if let Some(Upgrade {
        from,
        to,
        count: some,
        ..
    }) = upgrade
    {
        let on = if *some < count {
            format!(" on {some}")
        } else {
            String::new()
        };
        line += &format!("; it began{on} with the upgrade from {from} to {to}");
    }
    text::plain(&line, limits::MESSAGE_CHARS)
}

/// What several clusters do to have the link, such as `have region=eu`.
pub fn predicate(link: &Link) -> String {
    match link.kind {
        LinkKind::Label => format!("have {}", link.value),
        LinkKind::Image => format!("run {}", link.value),
        LinkKind::KubernetesVersion => format!("run Kubernetes {}", link.value),
    }
}

/// The images most in use, by name.
fn versions(samples: &[Sample]) -> Vec<Version> {
    let mut counts: HashMap<&str, (Counts, Counts)> = HashMap::new();
    for sample in samples {
        for (one, health, _) in sample.running.running() {
            let (all, stale) = counts.entry(&one.image).or_default();
            let is_lost = sample.reason == CLUSTER_UNREACHABLE;
            all.add(if is_lost { Health::Unknown } else { health });
            if sample.stale && !is_lost {
                stale.add(health);
            }
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(image, (counts, _))| (Reverse(counts.total()), image));
    counts.truncate(VERSIONS_LISTED);
    counts.sort_unstable_by_key(|&(image, _)| image);
    let version = |(image, (counts, stale_counts)): (&str, _)| Version {
        image: image.to_owned(),
        counts,
        stale_counts,
    };
    counts.into_iter().map(version).collect()
}

fn distinct_images<'a>(sample: &Sample<'a>) -> Vec<&'a str> {
    let mut images: Vec<_> = sample.images.iter().map(String::as_str).collect();
    images.sort_unstable();
    images.dedup();
    images
}
