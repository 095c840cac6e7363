//! Groups an addon's failing clusters by cause, and finds what sets each group apart.

mod links;
mod significance;
#[cfg(test)]
mod tests;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
};

use self::links::Census;
use crate::{
    Millis,
    api::{Cause, Counts, Explanation, Link, LinkKind, Version},
    definition::AddonSpec,
    limits,
    selector::Labels,
    text, timestamp,
    verdict::Health,
};

const CLUSTERS_NAMED: usize = 20;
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
    pub images: &'a [String],
}

pub fn explain(addon: &str, spec: &AddonSpec, samples: &[Sample<'_>]) -> Explanation {
    let mut groups: BTreeMap<_, Vec<&Sample>> = BTreeMap::new();
    for sample in samples
        .iter()
        .filter(|sample| sample.health != Health::Healthy)
    {
        let cause = (sample.health, sample.reason, sample.subject);
        groups.entry(cause).or_default().push(sample);
    }
    let census = Census::new(samples, groups.values().map(Vec::len));
    let mut causes: Vec<_> = groups
        .into_values()
        .filter_map(|group| cause(group, &census))
        .collect();
    causes.sort_by_key(|cause| (cause.health, Reverse(cause.count)));
    Explanation {
        addon: addon.to_owned(),
        owner: spec.owner.clone(),
        runbook: spec.runbook.clone(),
        counts: samples.iter().map(|sample| sample.health).collect(),
        stale: samples.iter().map(|sample| u32::from(sample.stale)).sum(),
        causes,
        versions: versions(samples),
    }
}

fn cause(mut group: Vec<&Sample>, census: &Census) -> Option<Cause> {
    group.sort_unstable_by_key(|sample| sample.cluster);
    let first = group.first()?;
    let links = census.links(&group, first.subject);
    let named = group.iter().take(CLUSTERS_NAMED);
    Some(Cause {
        health: first.health,
        reason: first.reason.to_owned(),
        subject: first.subject.to_owned(),
        summary: summary(first, group.len(), &links, census.healthy()),
        count: group.len(),
        clusters: named.map(|sample| sample.cluster.to_owned()).collect(),
        since: timestamp(group.iter().map(|sample| sample.since).min()?),
        message: first.message.to_owned(),
        links,
    })
}

fn summary(first: &Sample, count: usize, links: &[Link], healthy: usize) -> String {
    let plural = if count == 1 { "" } else { "s" };
    let mut line = format!("{count} cluster{plural}: {}", first.reason);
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
    let mut counts: HashMap<&str, Counts> = HashMap::new();
    for sample in samples {
        for image in distinct_images(sample) {
            counts.entry(image).or_default().add(sample.health);
        }
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_unstable_by_key(|&(image, counts)| (Reverse(counts.total()), image));
    counts.truncate(VERSIONS_LISTED);
    counts.sort_unstable_by_key(|&(image, _)| image);
    let version = |(image, counts): (&str, _)| Version {
        image: image.to_owned(),
        counts,
    };
    counts.into_iter().map(version).collect()
}

fn distinct_images<'a>(sample: &Sample<'a>) -> Vec<&'a str> {
    let mut images: Vec<_> = sample.images.iter().map(String::as_str).collect();
    images.sort_unstable();
    images.dedup();
    images
}
