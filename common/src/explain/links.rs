//! Which label, image or Kubernetes version sets a group of failing clusters apart.

use std::collections::HashMap;

use super::{
    Sample, distinct_images,
    significance::{Fisher, Share},
};
use crate::{
    api::{Link, LinkKind},
    definition::CLUSTER_LABEL,
    image::Reference,
    verdict::Health,
};

/// At most this share of explanations claims any link where failures fall by chance.
const FALSE_CLAIMS: f64 = 0.02;
/// A link covers most of the group, and is far rarer among the healthy. In a large fleet a slight
/// leaning is significant too, and sets nothing apart.
const MIN_COVERED: f64 = 0.75;
const MIN_CONTRAST: f64 = 0.5;
const MIN_GROUP: usize = 2;
const LINKS_LISTED: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Trait<'a> {
    kind: LinkKind,
    /// A label's key, else empty.
    key: &'a str,
    value: &'a str,
}

#[derive(Default)]
struct Holders {
    all: usize,
    healthy: usize,
}

/// Who has each trait, across the fleet.
pub struct Census<'a> {
    holders: HashMap<Trait<'a>, Holders>,
    healthy: usize,
    fisher: Fisher,
    /// The logarithm of the largest chance that counts as significant.
    threshold: f64,
}

impl<'a> Census<'a> {
    pub fn new(samples: &[Sample<'a>], group_sizes: impl Iterator<Item = usize>) -> Self {
        let groups = group_sizes.filter(|&size| size >= MIN_GROUP).count();
        let mut holders: HashMap<_, Holders> = HashMap::new();
        if groups > 0 {
            for sample in samples {
                for held in traits(sample) {
                    let holders = holders.entry(held).or_default();
                    holders.all += 1;
                    holders.healthy += usize::from(sample.health == Health::Healthy);
                }
            }
        }
        // What one cluster has, or all have, can never be claimed, so it is no candidate.
        holders.retain(|_, holders| (MIN_GROUP..samples.len()).contains(&holders.all));
        // Bonferroni's correction: each candidate is tried on each group.
        let trials = (holders.len() * groups).max(1);
        let healthy = samples
            .iter()
            .filter(|sample| sample.health == Health::Healthy);
        Self {
            holders,
            healthy: healthy.count(),
            fisher: Fisher::new(samples.len()),
            threshold: (FALSE_CLAIMS / trials as f64).ln(),
        }
    }

    pub fn healthy(&self) -> usize {
        self.healthy
    }

    /// Strongest first.
    pub fn links(&self, group: &[&Sample<'a>], subject: &str) -> Vec<Link> {
        if group.len() < MIN_GROUP || self.healthy == 0 {
            return Vec::new();
        }
        let mut held_by: HashMap<Trait, usize> = HashMap::new();
        for held in group.iter().flat_map(|sample| traits(sample)) {
            *held_by.entry(held).or_default() += 1;
        }
        let mut found: Vec<_> = held_by
            .into_iter()
            .filter(|(held, _)| !held.is_image(subject))
            .filter_map(|(held, with)| {
                let failing = Share {
                    with,
                    of: group.len(),
                };
                let (chance, link) = self.test(held, failing)?;
                Some((chance, held, link))
            })
            .collect();
        found.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));

        // A release and its patch version say the same, so the stronger alone stays.
        let mut versions = 0;
        let links = found.into_iter().map(|(_, _, link)| link).filter(|link| {
            let is_version = link.kind == LinkKind::KubernetesVersion;
            versions += usize::from(is_version);
            !is_version || versions == 1
        });
        links.take(LINKS_LISTED).collect()
    }

    fn test(&self, held: Trait<'a>, failing: Share) -> Option<(f64, Link)> {
        let healthy = Share {
            with: self.holders.get(&held)?.healthy,
            of: self.healthy,
        };
        let contrast = failing.fraction() - healthy.fraction();
        if failing.fraction() < MIN_COVERED || contrast < MIN_CONTRAST {
            return None;
        }
        let chance = self.fisher.log_chance(failing, healthy);
        let link = Link {
            kind: held.kind,
            value: match held.kind {
                LinkKind::Label => format!("{}={}", held.key, held.value),
                _ => held.value.to_owned(),
            },
            failing: failing.with,
            healthy: healthy.with,
        };
        (chance <= self.threshold).then_some((chance, link))
    }
}

/// Labels that all of `group` have and no healthy cluster has. A small fleet has too few
/// clusters to rule chance out, and where a region is dark its name is still what one needs.
pub fn exclusive_labels(group: &[&Sample], all: &[Sample]) -> Vec<Link> {
    let healthy = || all.iter().filter(|sample| sample.health == Health::Healthy);
    if group.len() < MIN_GROUP || healthy().next().is_none() {
        return Vec::new();
    }
    let exclusive = group[0].labels.iter().filter(|(key, value)| {
        let has_it = |sample: &Sample| sample.labels.get(*key) == Some(value);
        group.iter().all(|sample| has_it(sample)) && !healthy().any(has_it)
    });
    let link = |(key, value)| Link {
        kind: LinkKind::Label,
        value: format!("{key}={value}"),
        failing: group.len(),
        healthy: 0,
    };
    exclusive.take(LINKS_LISTED).map(link).collect()
}

impl Trait<'_> {
    fn is_image(&self, image: &str) -> bool {
        self.kind == LinkKind::Image && Reference::new(self.value).is_met_by(&Reference::new(image))
    }
}

fn traits<'a>(sample: &Sample<'a>) -> impl Iterator<Item = Trait<'a>> + use<'a> {
    let unkeyed = |kind| {
        move |value| Trait {
            kind,
            key: "",
            value,
        }
    };
    let labels = sample
        .labels
        .iter()
        .filter(|(key, _)| *key != CLUSTER_LABEL);
    let labels = labels.map(|(key, value)| Trait {
        kind: LinkKind::Label,
        key,
        value,
    });
    let images = distinct_images(sample).into_iter();
    let version = sample.kubernetes_version;
    let release = version
        .match_indices('.')
        .nth(1)
        .map(|(dot, _)| &version[..dot]);
    let versions = release.into_iter().chain([version]);
    let versions = versions.filter(|version| !version.is_empty());
    labels
        .chain(images.map(unkeyed(LinkKind::Image)))
        .chain(versions.map(unkeyed(LinkKind::KubernetesVersion)))
}
