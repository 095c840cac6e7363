//! The images that pods really run, and how they follow each other.

mod table;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::table::{Sighting, table};
use crate::{
    Millis, evidence,
    extract::read,
    image::Reference,
    judge,
    verdict::{Feedback, Health, ResourceId},
    well_known::{self as name, Values},
    workload::{Counts, Family, Shape},
};

/// Of one addon on one cluster.
pub const MOST_IMAGES: usize = 100;
/// Those that a transition names.
const IMAGES_NAMED: usize = 10;
/// A failure that begins this soon after an image came began with it. A rollout's deadline is shorter.
const UPGRADE_WINDOW: Millis = 15 * 60_000;

/// An image of an addon on a cluster. Its field names are short, since the store holds very many.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Running {
    #[serde(rename = "i")]
    pub image: String,
    /// The worst of the workloads that run it. `None` while no pod has it or another of its
    /// repository: it is kept for the next one to be compared with.
    #[serde(rename = "h")]
    pub health: Option<Health>,
    /// The image that it came after.
    #[serde(rename = "r", default, skip_serializing_if = "Option::is_none")]
    pub replaced: Option<String>,
}

/// The images of an addon on a cluster, by name, and when each was first seen there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Images<'a> {
    pub list: &'a [Running],
    pub since: &'a [Millis],
}

/// What [`Images::follow`] comes to.
#[derive(Debug, Default, PartialEq)]
pub struct Followed {
    pub list: Vec<Running>,
    pub since: Vec<Millis>,
    /// From one image, or none, to another.
    pub changes: Vec<(Option<String>, String)>,
}

/// The images that a resource's pods have now.
pub fn of_resource<'a>(id: &ResourceId, feedback: &'a Feedback) -> Vec<&'a str> {
    let own = |runs: bool| judge::images(feedback).filter(|_| runs).collect();
    match (
        Family::of(&id.group, &id.kind),
        feedback.get(evidence::name::RUNNING),
    ) {
        (_, Some(seen)) => (read::items(seen).iter().filter_map(|image| image.as_str())).collect(),
        (Family::Counted(shape), None) => inferred(shape, feedback).collect(),
        (Family::Job, None) => own(feedback.number(name::JOB_ACTIVE) > Some(0)),
        (Family::Pod, None) => own(!matches!(
            feedback.text(name::POD_PHASE),
            Some("Succeeded" | "Failed")
        )),
        (Family::Other, None) => Vec::new(),
    }
}

/// Those of a workload's template, if its counts say that some pod was made from that.
pub(crate) fn inferred(shape: Shape, feedback: &Feedback) -> impl Iterator<Item = &str> {
    let counts = Counts::read(shape, feedback);
    let runs = counts.is_some_and(|counts| counts.observed && counts.updated > 0);
    judge::images(feedback).filter(move |_| runs)
}

/// From each image of each workload, with that workload's health.
pub fn gather<'a>(images: impl Iterator<Item = (&'a str, Health)>) -> Vec<Running> {
    let mut worst = BTreeMap::new();
    for (image, health) in images {
        let known = worst.entry(image).or_insert(health);
        *known = health.min(*known);
    }
    let running = |(image, health): (&str, _)| Running {
        image: image.to_owned(),
        health: Some(health),
        replaced: None,
    };
    worst.into_iter().take(MOST_IMAGES).map(running).collect()
}

impl<'a> Images<'a> {
    /// Each that some pod has, with its health and when it was first seen.
    pub fn running(self) -> impl Iterator<Item = (&'a Running, Health, Millis)> + Clone {
        self.all()
            .filter_map(|(one, since)| Some((one, one.health?, since)))
    }

    /// Those of the workloads that give the addon its `health`, or else all.
    pub fn named(self, health: Health) -> Vec<String> {
        let is_any_own = self.running().any(|(_, own, _)| own == health);
        let named = self
            .running()
            .filter(|(_, own, _)| *own == health || !is_any_own);
        named
            .take(IMAGES_NAMED)
            .map(|(one, ..)| one.image.clone())
            .collect()
    }

    /// The image before, the new one and its time, if a failure with `health` `began` just after it.
    /// Where some workloads have that health, only their images are blamed.
    pub fn upgrade_before(
        self,
        health: Health,
        began: Millis,
    ) -> Option<(&'a str, &'a str, Millis)> {
        let is_any_own = self.running().any(|(_, own, _)| own == health);
        let recent = self.running().filter_map(|(one, own, since)| {
            let is_recent = (0..=UPGRADE_WINDOW).contains(&began.saturating_sub(since));
            let replaced = one.replaced.as_deref()?;
            (is_recent && (own == health || !is_any_own)).then_some((replaced, &*one.image, since))
        });
        recent.max_by_key(|(.., since)| *since)
    }

    /// Takes in what [`gather`] finds `now`. A rollout is one change, when its first pod is seen.
    pub fn follow(self, seen: &[Running], now: Millis) -> Followed {
        let is_seen = |image: &str| seen.iter().any(|one| one.image == image);
        let (mut entries, mut changes) = (Vec::new(), Vec::new());
        for one in seen {
            let (replaced, since) = match self.all().find(|(known, _)| known.image == one.image) {
                Some((known, since)) => (known.replaced.clone(), since),
                None => {
                    let from = self
                        .newest_like(&one.image, |_| true)
                        .map(|(from, _)| from.to_owned());
                    changes
                        .extend((!self.list.is_empty()).then(|| (from.clone(), one.image.clone())));
                    (from, now)
                }
            };
            entries.push((
                Running {
                    replaced,
                    ..one.clone()
                },
                since,
            ));
        }
        for (gone, since) in self.all().filter(|(known, _)| !is_seen(&known.image)) {
            let is_newest = self
                .newest_like(&gone.image, |_| true)
                .is_some_and(|(newest, _)| newest == gone.image);
            let has_successor = changes.iter().any(|(_, to)| is_like(to, &gone.image));
            if !is_newest || has_successor {
                continue;
            }
            match self.newest_like(&gone.image, is_seen) {
                Some((older, at)) if at < since => {
                    changes.push((Some(gone.image.clone()), older.to_owned()))
                }
                None if entries.len() < MOST_IMAGES => entries.push((
                    Running {
                        health: None,
                        ..gone.clone()
                    },
                    since,
                )),
                _ => {}
            }
        }
        entries.sort_by(|a, b| a.0.image.cmp(&b.0.image));
        let (list, since) = entries.into_iter().unzip();
        Followed {
            list,
            since,
            changes,
        }
    }

    fn all(self) -> impl Iterator<Item = (&'a Running, Millis)> + Clone {
        self.list.iter().zip(self.since.iter().copied())
    }

    fn newest_like(self, image: &str, counts: impl Fn(&str) -> bool) -> Option<(&'a str, Millis)> {
        let all = self.all().map(|(known, since)| (&*known.image, since));
        let alike = all.filter(|(known, _)| is_like(known, image) && counts(known));
        alike.max_by_key(|(_, since)| *since)
    }
}

fn is_like(one: &str, other: &str) -> bool {
    Reference::new(one).shares_repository(&Reference::new(other))
}
