//! Token buckets.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::Mutex,
    time::{Duration, Instant},
};

use crate::sync::lock;

const MAX_CALLERS: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Rate {
    pub per_second: u32,
    pub burst: u32,
}

/// Holds the time at which all that was taken will have been paid back.
#[derive(Clone, Copy)]
pub struct Bucket(Instant);

impl Bucket {
    pub fn full(now: Instant) -> Self {
        Self(now)
    }

    /// Takes `amount`, and gives how long the taker must now wait to be within `rate`.
    pub fn take(&mut self, amount: usize, rate: Rate, now: Instant) -> Duration {
        let each = Duration::from_secs(1) / rate.per_second;
        self.0 = self.0.max(now) + each.saturating_mul(amount.try_into().unwrap_or(u32::MAX));
        self.0.saturating_duration_since(now + each * rate.burst)
    }

    /// Takes one, unless that is beyond `rate`.
    pub fn admits(&mut self, rate: Rate, now: Instant) -> bool {
        let mut after = *self;
        let admitted = after.take(1, rate, now).is_zero();
        if admitted {
            *self = after;
        }
        admitted
    }
}

/// A bucket for each caller, so that one cannot use up the others' share.
pub struct Limiter<K> {
    rate: Rate,
    buckets: Mutex<HashMap<K, Bucket>>,
}

impl<K: Eq + Hash> Limiter<K> {
    pub fn new(rate: Rate) -> Self {
        Self {
            rate,
            buckets: Mutex::default(),
        }
    }

    pub fn admits(&self, caller: K, now: Instant) -> bool {
        let mut buckets = lock(&self.buckets);
        if buckets.len() >= MAX_CALLERS {
            buckets.retain(|_, bucket| bucket.0 > now);
        }
        if buckets.len() >= MAX_CALLERS && !buckets.contains_key(&caller) {
            return false;
        }
        let bucket = buckets.entry(caller).or_insert(Bucket::full(now));
        bucket.admits(self.rate, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_gets_its_burst_and_then_its_rate() {
        let limiter = Limiter::new(Rate {
            per_second: 10,
            burst: 3,
        });
        let start = Instant::now();
        let admitted = |caller, at| (0..20).filter(|_| limiter.admits(caller, at)).count();
        assert_eq!(admitted("a", start), 3);
        assert_eq!(admitted("b", start), 3);
        assert_eq!(admitted("a", start + Duration::from_millis(200)), 2);
    }
}
