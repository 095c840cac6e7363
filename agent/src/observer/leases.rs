//! Times the renewals of Leases on the agent's own monotonic clock, since a holder's may be wrong.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::time::Instant;
use vitals_common::{Millis, extract::LeaseFacts, staleness::millis};

use super::tasks::CacheId;

/// How long a Lease that looks abandoned when it is first seen is given to show a renewal.
const DOUBT: Duration = Duration::from_secs(5);

/// The namespace, the name, and whether it is timed as the controller manager's.
type Key = (String, String, bool);

#[derive(Default)]
pub struct Leases(BTreeMap<Key, Timer>);

struct Timer {
    cache: CacheId,
    renewed_at: Option<Millis>,
    lifetime: Duration,
    /// `None` while it is in doubt.
    expired: Option<bool>,
    wait: Wait,
}

#[derive(Clone, Copy, PartialEq)]
enum Wait {
    Until(Instant),
    /// A watch may have gone silent, so only a new list proves that no renewal came.
    ForList,
    Over,
}

fn key(lease: &LeaseFacts) -> Key {
    (
        lease.namespace.clone(),
        lease.name.clone(),
        lease.is_control_plane,
    )
}

impl Leases {
    pub fn has_expired(&self, lease: &LeaseFacts) -> Option<bool> {
        self.0
            .get(&key(lease))
            .map_or(Some(false), |timer| timer.expired)
    }

    pub fn any_in_doubt(&self) -> bool {
        self.0.values().any(|timer| timer.expired.is_none())
    }

    /// Takes in a Lease as `cache` has it now, and returns whether [`Self::has_expired`] changed.
    pub fn observe(
        &mut self,
        cache: CacheId,
        lease: &LeaseFacts,
        (now, wall): (Instant, Millis),
    ) -> bool {
        let before = self.has_expired(lease);
        let known = self.0.remove(&key(lease));
        let Some(lifetime) = lease.lifetime else {
            return before != Some(false);
        };
        let last_sign = lease.renewed_at.max(lease.written_at);
        let looks_held =
            last_sign.is_some_and(|sign| wall.saturating_sub(sign) <= millis(lifetime));
        let (expired, wait) = match known {
            Some(timer) if (timer.renewed_at, timer.lifetime) == (lease.renewed_at, lifetime) => {
                match timer.wait {
                    Wait::ForList if timer.cache == cache => (Some(true), Wait::Over),
                    Wait::ForList => (timer.expired, Wait::Until(now)),
                    wait => (timer.expired, wait),
                }
            }
            None if !looks_held => (None, Wait::Until(now + lifetime.min(DOUBT))),
            _ => (Some(false), Wait::Until(now + lifetime)),
        };
        let renewed_at = lease.renewed_at;
        self.0.insert(
            key(lease),
            Timer {
                cache,
                renewed_at,
                lifetime,
                expired,
                wait,
            },
        );
        before != expired
    }

    /// Takes in all the Leases that `cache` has listed.
    pub fn replace(&mut self, cache: CacheId, listed: &[&LeaseFacts], time: (Instant, Millis)) {
        let keys: BTreeSet<_> = listed.iter().map(|lease| key(lease)).collect();
        self.0
            .retain(|key, timer| timer.cache != cache || keys.contains(key));
        for lease in listed {
            self.observe(cache, lease, time);
        }
    }

    pub fn forget(&mut self, lease: &LeaseFacts) {
        self.0.remove(&key(lease));
    }

    pub fn retain(&mut self, is_watched: impl Fn(CacheId) -> bool) {
        self.0.retain(|_, timer| is_watched(timer.cache));
    }

    /// Nobody could renew while the API server was lost, so each holder gets its time anew.
    pub fn resume(&mut self, now: Instant) {
        for timer in self
            .0
            .values_mut()
            .filter(|timer| timer.expired == Some(false))
        {
            timer.wait = Wait::Until(now + timer.lifetime);
        }
    }

    /// When [`Self::take_due`] next has something, of the caches that `is_current`.
    pub fn next_due(&self, is_current: impl Fn(CacheId) -> bool) -> Option<Instant> {
        let timers = self.0.values().filter(|timer| is_current(timer.cache));
        let ends = timers.filter_map(|timer| match timer.wait {
            Wait::Until(end) => Some(end),
            Wait::ForList | Wait::Over => None,
        });
        ends.min()
    }

    /// The caches that must be listed anew, since time is up for a Lease of theirs.
    pub fn take_due(&mut self, now: Instant, is_current: impl Fn(CacheId) -> bool) -> Vec<CacheId> {
        let mut caches = Vec::new();
        for timer in self.0.values_mut().filter(|timer| is_current(timer.cache)) {
            if matches!(timer.wait, Wait::Until(end) if end <= now) {
                timer.wait = Wait::ForList;
                caches.push(timer.cache);
            }
        }
        caches.sort_unstable();
        caches.dedup();
        caches
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use vitals_common::timestamp;

    use super::*;

    const WALL: Millis = 1_800_000_000_000;

    /// A Lease of 15 s, and an agent whose clock reads `WALL` at second 0.
    struct Watcher {
        leases: Leases,
        start: Instant,
    }

    impl Watcher {
        fn new() -> Self {
            Self {
                leases: Leases::default(),
                start: Instant::now(),
            }
        }

        fn at(&self, second: u64) -> Instant {
            self.start + Duration::from_secs(second)
        }

        fn sees(&mut self, second: u64, renewed_at: Millis) -> Option<bool> {
            let spec = json!({"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": timestamp(renewed_at)});
            let lease = LeaseFacts::of(&json!({"spec": spec}));
            self.leases.observe(
                1,
                &lease,
                (self.at(second), WALL + second.cast_signed() * 1000),
            );
            self.leases.has_expired(&lease)
        }

        fn must_list(&mut self, second: u64) -> bool {
            !self.leases.take_due(self.at(second), |_| true).is_empty()
        }
    }

    #[test]
    fn a_lease_expires_only_once_a_list_after_its_duration_shows_no_renewal() {
        let mut watcher = Watcher::new();
        assert_eq!(watcher.sees(0, WALL), Some(false));
        assert_eq!(watcher.sees(14, WALL), Some(false));
        assert!(!watcher.must_list(14) && watcher.must_list(15));
        assert_eq!(
            watcher.sees(15, WALL + 1),
            Some(false),
            "the watch was silent"
        );
        assert!(!watcher.must_list(29) && watcher.must_list(30));
        assert_eq!(watcher.sees(30, WALL + 1), Some(true));
        assert_eq!(watcher.sees(31, WALL + 2), Some(false));
    }

    #[test]
    fn a_lease_that_looks_old_is_in_doubt_until_it_is_renewed_or_is_not() {
        let (mut skewed, mut dead) = (Watcher::new(), Watcher::new());
        assert_eq!([skewed.sees(0, 1000), dead.sees(0, 1000)], [None, None]);
        assert_eq!(skewed.sees(2, 3000), Some(false));
        assert!(!skewed.must_list(5) && dead.must_list(5));
        assert_eq!(dead.sees(5, 1000), Some(true));
    }

    #[test]
    fn time_without_an_api_server_is_not_held_against_a_holder() {
        let mut watcher = Watcher::new();
        watcher.sees(0, WALL);
        watcher.leases.resume(watcher.at(60));
        assert_eq!(watcher.sees(60, WALL), Some(false));
        assert!(!watcher.must_list(74) && watcher.must_list(75));
    }
}
