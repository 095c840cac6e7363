//! What the hub writes back to a custom resource, and how seldom.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use vitals_common::{
    api::Counts,
    verdict::{self, Health},
};

const COUNT_AT_MOST_EVERY: SignedDuration = SignedDuration::from_secs(10);
/// So that a reader can tell counts that stand from counts that no hub keeps.
const COUNT_AT_LEAST_EVERY: SignedDuration = SignedDuration::from_mins(5);

/// Written by the hub. It has nothing of any one cluster.
// It is sent as a merge patch, in which `null` removes a field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    observed_generation: Option<i64>,
    /// `Ready` says whether the hub accepted this generation.
    conditions: Vec<Acceptance>,
    /// Of an Addon: its healthy clusters out of all, as text.
    summary: Option<String>,
    /// Of an Addon: how many of its clusters are Healthy, and not stale.
    healthy_clusters: Option<u32>,
    /// Of an Addon: how many clusters it applies to.
    total_clusters: Option<u32>,
    /// Of an Addon: the worst health among its clusters.
    health: Option<Health>,
    /// Of an Addon: when its clusters were counted. While a hub runs, that is within five minutes.
    #[schema(value_type = Option<String>, format = DateTime)]
    counted_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
struct Acceptance {
    r#type: String,
    status: verdict::Status,
    reason: String,
    #[serde(default)]
    message: String,
}

impl Status {
    /// `counts` are of the Addon in force, which after a bad edit is the one before.
    pub fn new(
        generation: Option<i64>,
        error: Option<&str>,
        counts: Option<Counts>,
        now: Timestamp,
    ) -> Self {
        let (status, reason) = match error {
            None => (verdict::Status::True, "Accepted"),
            Some(_) => (verdict::Status::False, "Invalid"),
        };
        Self {
            observed_generation: generation,
            conditions: vec![Acceptance {
                r#type: "Ready".into(),
                status,
                reason: reason.into(),
                message: error.unwrap_or_default().into(),
            }],
            summary: counts.map(|counts| format!("{}/{}", counts.healthy, counts.total())),
            healthy_clusters: counts.map(|counts| counts.healthy),
            total_clusters: counts.map(Counts::total),
            health: counts.and_then(Counts::worst),
            counted_at: counts.and(Timestamp::from_second(now.as_second()).ok()),
        }
    }

    /// Whether it is time to write this over `written`. The answer to an edit never waits.
    pub fn supersedes(&self, written: &Self) -> bool {
        if (self.observed_generation, &self.conditions)
            != (written.observed_generation, &written.conditions)
        {
            return true;
        }
        let (Some(now), Some(then)) = (self.counted_at, written.counted_at) else {
            return self != written;
        };
        let changed = (&self.summary, self.health) != (&written.summary, written.health);
        now.duration_since(then).abs()
            >= if changed {
                COUNT_AT_MOST_EVERY
            } else {
                COUNT_AT_LEAST_EVERY
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(generation: i64, error: Option<&str>, healthy: u32, second: i64) -> Status {
        let counts = Counts {
            healthy,
            degraded: 3 - healthy,
            ..Counts::default()
        };
        Status::new(
            Some(generation),
            error,
            Some(counts),
            Timestamp::from_second(second).unwrap(),
        )
    }

    #[test]
    fn counts_wait_their_turn_and_edits_do_not() {
        let written = status(1, None, 3, 0);
        assert!(!status(1, None, 2, 9).supersedes(&written));
        assert!(status(1, None, 2, 10).supersedes(&written));
        assert!(!status(1, None, 3, 299).supersedes(&written));
        assert!(status(1, None, 3, 300).supersedes(&written));
        assert!(status(2, None, 3, 0).supersedes(&written));
        assert!(status(1, Some("a bad label"), 3, 0).supersedes(&written));
    }
}
