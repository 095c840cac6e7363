//! The sums of one day, in the form in which they are stored: Protobuf, with all that clusters
//! have alike written once. A month of a large fleet is then read in a moment.

use std::{collections::HashMap, hash::Hash};

use prost::Message;

use super::Sums;
use crate::{definition::CLUSTER_LABEL, selector::Labels};

#[derive(Clone, PartialEq, Message)]
pub struct Day {
    /// Names of addons, and the keys and values of labels. The rest refers to them by position.
    #[prost(string, repeated, tag = "1")]
    pub(super) texts: Vec<String>,
    /// Each lists addons, each followed by its sums.
    #[prost(message, repeated, tag = "2")]
    profiles: Vec<Numbers>,
    /// A cluster that was relabelled is here once for each set of labels.
    #[prost(message, repeated, tag = "3")]
    pub(super) clusters: Vec<Cluster>,
}

#[derive(Clone, PartialEq, Message)]
struct Numbers {
    #[prost(uint64, repeated, tag = "1")]
    values: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Cluster {
    #[prost(string, tag = "1")]
    pub name: String,
    /// Keys and values in turn, without the label of its name.
    #[prost(uint32, repeated, tag = "2")]
    labels: Vec<u32>,
    #[prost(uint32, tag = "3")]
    profile: u32,
}

impl Day {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.encode_to_vec()
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, prost::DecodeError> {
        Self::decode(bytes)
    }

    pub(super) fn label<'a>(&'a self, cluster: &'a Cluster, key: &str) -> Option<&'a str> {
        match key {
            CLUSTER_LABEL => Some(&cluster.name),
            _ => self
                .labels(cluster)
                .find_map(|(own, value)| (own == key).then_some(value)),
        }
    }

    /// Each addon's position in `texts`, and its sums.
    pub(super) fn sums(
        &self,
        cluster: &Cluster,
    ) -> impl Iterator<Item = (usize, [u64; Sums::WIDTH])> {
        let profile = self.profiles.get(cluster.profile as usize);
        let numbers = profile.map_or(&[][..], |profile| &profile.values);
        let (addons, _) = numbers.as_chunks::<{ Sums::WIDTH + 1 }>();
        addons
            .iter()
            .map(|&[addon, sums @ ..]| (addon as usize, sums))
    }

    fn labels<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = (&'a str, &'a str)> {
        let (pairs, _) = cluster.labels.as_chunks();
        (pairs.iter()).map(|&[key, value]| (self.text(key as usize), self.text(value as usize)))
    }

    pub(super) fn text(&self, position: usize) -> &str {
        self.texts.get(position).map_or("", String::as_str)
    }
}

/// Addons with their sums, in the order of their positions.
type Profile = Vec<(u32, Sums)>;

/// Adds sums up into a [`Day`].
#[derive(Default)]
pub struct DayBuilder {
    texts: HashMap<String, u32>,
    /// By name and labels.
    clusters: HashMap<(String, Vec<u32>), Profile>,
}

impl DayBuilder {
    pub fn add_day(&mut self, day: &Day) {
        for cluster in &day.clusters {
            let sums = day
                .sums(cluster)
                .map(|(addon, sums)| (day.text(addon), sums));
            self.add_numbers(&cluster.name, day.labels(cluster), sums);
        }
    }

    pub fn add<'a>(
        &mut self,
        cluster: &str,
        labels: &Labels,
        sums: impl Iterator<Item = (&'a str, Sums)>,
    ) {
        let labels = labels.iter().filter(|(key, _)| *key != CLUSTER_LABEL);
        let labels = labels.map(|(key, value)| (key.as_str(), value.as_str()));
        let sums = sums.filter(|(_, sums)| *sums != Sums::default());
        self.add_numbers(
            cluster,
            labels,
            sums.map(|(addon, sums)| (addon, sums.to_array())),
        );
    }

    pub fn finish(self) -> Day {
        let mut profiles = HashMap::new();
        let mut clusters: Vec<_> = self.clusters.into_iter().collect();
        // In order, they compress better.
        clusters.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        clusters.retain(|(_, addons)| !addons.is_empty());
        let clusters = clusters.into_iter().map(|((name, labels), addons)| {
            let next = profiles.len() as u32;
            let profile = *profiles.entry(addons).or_insert(next);
            Cluster {
                name,
                labels,
                profile,
            }
        });
        let clusters = clusters.collect();
        let numbers =
            |(addon, sums): (u32, Sums)| [u64::from(addon)].into_iter().chain(sums.to_array());
        let profiles = by_position(profiles).map(|addons| Numbers {
            values: addons.into_iter().flat_map(numbers).collect(),
        });
        Day {
            texts: by_position(self.texts).collect(),
            profiles: profiles.collect(),
            clusters,
        }
    }

    fn add_numbers<'a, 'b>(
        &mut self,
        cluster: &str,
        labels: impl Iterator<Item = (&'a str, &'a str)>,
        sums: impl Iterator<Item = (&'b str, [u64; Sums::WIDTH])>,
    ) {
        let texts = &mut self.texts;
        let labels = labels.flat_map(|(key, value)| [key, value]);
        let labels = labels.map(|text| position(texts, text)).collect();
        let known = self
            .clusters
            .entry((cluster.to_owned(), labels))
            .or_default();
        for (addon, numbers) in sums {
            let addon = position(texts, addon);
            let at = known.binary_search_by_key(&addon, |(addon, _)| *addon);
            let at = at.unwrap_or_else(|at| {
                known.insert(at, (addon, Sums::default()));
                at
            });
            known[at].1.add(numbers);
        }
    }
}

/// Numbers each text in the order in which they first come.
pub(super) fn position(texts: &mut HashMap<String, u32>, text: &str) -> u32 {
    let next = texts.len() as u32;
    texts.get(text).copied().unwrap_or_else(|| {
        texts.insert(text.to_owned(), next);
        next
    })
}

pub(super) fn by_position<T: Hash>(positions: HashMap<T, u32>) -> impl Iterator<Item = T> {
    let mut all: Vec<_> = positions.into_iter().collect();
    all.sort_unstable_by_key(|(_, position)| *position);
    all.into_iter().map(|(item, _)| item)
}
