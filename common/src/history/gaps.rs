use std::ops::Range;

use crate::Millis;

/// Times in which no hub ran: sorted, and with no overlap.
pub struct Gaps(Vec<Range<Millis>>);

impl Gaps {
    pub fn new(gaps: &[(Millis, Millis)]) -> Self {
        let mut sorted = gaps.to_vec();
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
