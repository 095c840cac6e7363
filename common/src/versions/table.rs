use std::collections::BTreeMap;

use super::Images;
use crate::{Millis, api::VersionView, limits::CLUSTERS_NAMED, timestamp, verdict::Health};

/// An addon on one cluster.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub cluster: &'a str,
    /// Its value of the label that rows are split by.
    pub value: Option<&'a str>,
    pub images: Images<'a>,
    pub stale: bool,
    /// Its images are the last that were known.
    pub lost: bool,
}

/// One row for each image and value, in that order. `sightings` come in the order of their clusters.
pub fn table<'a>(addon: &str, sightings: impl Iterator<Item = Sighting<'a>>) -> Vec<VersionView> {
    let mut rows = BTreeMap::<_, (VersionView, Millis, Millis)>::new();
    for one in sightings {
        for (running, health, since) in one.images.running() {
            let empty = || VersionView {
                addon: addon.to_owned(),
                image: running.image.clone(),
                value: one.value.map(String::from),
                count: 0,
                clusters: Vec::new(),
                counts: Default::default(),
                stale_counts: Default::default(),
                since: Default::default(),
                latest: Default::default(),
            };
            let row = rows.entry((&running.image, one.value));
            let (row, first, last) = row.or_insert_with(|| (empty(), since, since));
            (*first, *last) = (since.min(*first), since.max(*last));
            row.count += 1;
            if row.count <= CLUSTERS_NAMED {
                row.clusters.push(one.cluster.to_owned());
            }
            let health = if one.lost { Health::Unknown } else { health };
            row.counts.add(health);
            if one.stale && health != Health::Unknown {
                row.stale_counts.add(health);
            }
        }
    }
    let timed = |(row, first, last)| VersionView {
        since: timestamp(first),
        latest: timestamp(last),
        ..row
    };
    rows.into_values().map(timed).collect()
}
