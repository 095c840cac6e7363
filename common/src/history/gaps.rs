use std::{collections::HashMap, ops::Range};

use crate::Millis;

/// Times in which nothing was observed.
#[derive(Clone, Debug, Default)]
pub struct Unobserved {
    /// No hub ran.
    pub everywhere: Vec<(Millis, Millis)>,
    /// A cluster was stale or lost, by its name.
    pub by_cluster: HashMap<String, Vec<(Millis, Millis)>>,
}

impl Unobserved {
    pub(crate) fn of(&self, cluster: &str) -> Gaps {
        let own = self.by_cluster.get(cluster).map_or(&[][..], Vec::as_slice);
        Gaps::new([&self.everywhere, own].concat())
    }
}

/// Those of one cluster: sorted, and with no overlap.
pub(crate) struct Gaps(Vec<Range<Millis>>);

impl Gaps {
    fn new(mut sorted: Vec<(Millis, Millis)>) -> Self {
        sorted.sort_unstable();
        let mut merged: Vec<Range<Millis>> = Vec::new();
        for (start, end) in sorted.into_iter().filter(|(start, end)| start < end) {
            match merged.last_mut() {
                Some(last) if start <= last.end => last.end = last.end.max(end),
                _ => merged.push(start..end),
            }
        }
        Self(merged)
    }

    /// How much of `time` lies in a gap.
    pub fn overlap(&self, time: &Range<Millis>) -> Millis {
        let first = self.0.partition_point(|gap| gap.end <= time.start);
        let touching = self.0[first..]
            .iter()
            .take_while(|gap| gap.start < time.end);
        touching
            .map(|gap| gap.end.min(time.end) - gap.start.max(time.start))
            .sum()
    }
}
