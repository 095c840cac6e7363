//! Sums of how each addon fared on each cluster, and the report that adds them up.

mod csv;
mod ledger;
mod replay;
#[cfg(test)]
mod tests;
mod totals;

pub use self::{
    csv::csv,
    ledger::{Day, DayBuilder},
    replay::{ClusterPast, PastSilence, Replay, Step},
    totals::{Selection, Totals},
};

/// Of one addon on one cluster, or added up. Times are in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sums {
    pub available: u64,
    pub unavailable: u64,
    pub unobserved: u64,
    /// Parts of `unavailable`, which do not overlap.
    pub silenced: u64,
    pub blocked: u64,
    pub incidents: u64,
    pub recovered: u64,
    /// How long the recovered incidents lasted in all.
    pub recovering: u64,
}

impl Sums {
    const WIDTH: usize = 8;

    /// In the order in which a [`Day`] stores them.
    fn to_array(self) -> [u64; Self::WIDTH] {
        [
            self.available,
            self.unavailable,
            self.unobserved,
            self.silenced,
            self.blocked,
            self.incidents,
            self.recovered,
            self.recovering,
        ]
    }

    fn add(&mut self, numbers: [u64; Self::WIDTH]) {
        let own = [
            &mut self.available,
            &mut self.unavailable,
            &mut self.unobserved,
            &mut self.silenced,
            &mut self.blocked,
            &mut self.incidents,
            &mut self.recovered,
            &mut self.recovering,
        ];
        for (sum, number) in own.into_iter().zip(numbers) {
            *sum = sum.saturating_add(number);
        }
    }
}
