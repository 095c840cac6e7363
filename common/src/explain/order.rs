//! A guess at which failures follow from which, by the order in which they came.

use std::collections::HashMap;

use super::Column;
use crate::Millis;

/// A failure that began longer before another is not taken for its root.
const FOLLOWS_WITHIN: Millis = 10 * 60_000;

/// For each column, the one that failed first on most of the clusters where it fails unblocked.
pub fn leaders(columns: &[Column]) -> Vec<Option<usize>> {
    let mut by_cluster: HashMap<&str, Vec<(Millis, usize)>> = HashMap::new();
    let mut failures = vec![0; columns.len()];
    for (at, column) in columns.iter().enumerate() {
        let own = column.samples.iter().filter(|one| !one.muting.is_blocked());
        for sample in own.filter(|sample| sample.health.is_failing()) {
            (by_cluster.entry(sample.cluster).or_default()).push((sample.since, at));
            failures[at] += 1;
        }
    }
    let mut votes: HashMap<(usize, usize), usize> = HashMap::new();
    for failed in by_cluster.values_mut() {
        failed.sort_unstable();
        for &(since, follower) in failed.iter() {
            let first = failed.partition_point(|(other, _)| *other < since - FOLLOWS_WITHIN);
            let (earliest, leader) = failed[first];
            if earliest < since {
                *votes.entry((follower, leader)).or_default() += 1;
            }
        }
    }
    let mut leaders = vec![None; columns.len()];
    for ((follower, leader), votes) in votes {
        if votes * 2 > failures[follower] {
            leaders[follower] = Some(leader);
        }
    }
    leaders
}
