//! How long a cluster's verdicts stand once it is no longer heard.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Millis, api::Connection};

/// What a hub last wrote down about a cluster's stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    /// No snapshot has ever come.
    #[default]
    Never,
    /// The verdicts are current for as long as that hub renews its lease.
    Live,
    Stale,
    /// The grace has passed, and history says so.
    Lost,
}

/// A hub's promise that what it has heard is in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lease {
    pub renewed_at: Millis,
    pub valid_until: Millis,
}

impl Lease {
    pub fn holds(self, now: Millis) -> bool {
        now < self.valid_until
    }
}

/// A cluster's connection at `now`, and since when it has been heard or unheard. `since` is the
/// time of `link`. No grace runs out before it has run in full from `grace_from`.
pub fn connection(
    (link, since): (Link, Millis),
    lease: Lease,
    (grace, grace_from): (Duration, Millis),
    now: Millis,
) -> (Connection, Millis) {
    let last_heard = match link {
        Link::Never => return (Connection::NeverConnected, since),
        Link::Lost => return (Connection::Disconnected, since),
        Link::Live if lease.holds(now) => return (Connection::Connected, since),
        Link::Live => lease.renewed_at.max(since),
        Link::Stale => since,
    };
    if now < last_heard.max(grace_from).saturating_add(millis(grace)) {
        (Connection::Stale, last_heard)
    } else {
        (Connection::Disconnected, last_heard)
    }
}

/// Whether a cluster whose grace ended at `expired_at` may only be waiting for its turn, since
/// agents last queued at the hub at `crowded_at`. It reads `Unknown` meanwhile, but is not yet lost.
pub fn may_be_queueing(expired_at: Millis, crowded_at: Millis, now: Millis) -> bool {
    /// An agent that gave up waiting is back within this.
    const RETURN: Millis = 15_000;
    /// A crowd that never ends must not hide a loss.
    const LONGEST: Millis = 300_000;
    now < crowded_at.saturating_add(RETURN) && now < expired_at.saturating_add(LONGEST)
}

pub fn heartbeat_interval(grace: Duration) -> Duration {
    (grace / 4).clamp(Duration::from_millis(100), Duration::from_secs(15))
}

/// The silence that counts as the end of a stream. It is well within the grace.
pub fn silence_limit(grace: Duration) -> Duration {
    heartbeat_interval(grace) * 5 / 2
}

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRACE: Duration = Duration::from_millis(30);
    const LEASE: Lease = Lease {
        renewed_at: 100,
        valid_until: 105,
    };

    #[test]
    fn the_clusters_of_a_silent_hub_go_stale_and_then_unknown() {
        let at = |now| connection((Link::Live, 7), LEASE, (GRACE, 0), now);
        assert_eq!(at(104), (Connection::Connected, 7));
        assert_eq!(at(105), (Connection::Stale, 100));
        assert_eq!(at(130), (Connection::Disconnected, 100));
    }

    #[test]
    fn a_queue_of_agents_puts_a_loss_off_but_not_for_ever() {
        let expired_at = 1_000_000;
        let after =
            |crowded, now| may_be_queueing(expired_at, expired_at + crowded, expired_at + now);
        assert!(!after(-60_000, 0));
        assert!(after(20_000, 34_999));
        assert!(!after(20_000, 35_000));
        assert!(!after(300_000, 300_000));
    }

    #[test]
    fn a_start_gives_the_grace_to_all_but_lost_clusters() {
        let at = |link, now| connection((link, 7), LEASE, (GRACE, 1000), now).0;
        assert_eq!(at(Link::Live, 1029), Connection::Stale);
        assert_eq!(at(Link::Stale, 1030), Connection::Disconnected);
        assert_eq!(at(Link::Lost, 1001), Connection::Disconnected);
    }
}
