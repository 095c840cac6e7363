use std::{
    collections::{HashMap, HashSet},
    str::FromStr,
    time::Duration,
};

use jiff::Timestamp;

use crate::{
    api::{Gate, GateCluster, Holdout},
    text::counted,
    verdict::Health,
};

/// How long a gate waits for a first cluster, so that one that is just enrolling is no failure.
const WAIT_FOR_ANY_CLUSTER: Duration = Duration::from_secs(10);

/// When a fleet has passed. By default every cluster must, and there must be one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// So many must pass. Without either allowance, that is enough.
    pub min_clusters: Option<usize>,
    pub max_unavailable: Option<Allowance>,
    /// With it, `max_unavailable` is for the clusters that are heard, and this for the others.
    pub max_unheard: Option<Allowance>,
    /// How long a cluster must be seen to pass before it counts.
    pub stable: Duration,
    /// How long the expected version must be Degraded on a cluster before it is given up.
    pub fail_fast: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Allowance {
    Clusters(usize),
    /// Of the matching clusters, rounded down.
    Percent(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Waiting,
    Holds,
    /// Too many clusters have been given up for the rest to be enough.
    Degraded,
    NoCluster,
}

/// Where a fleet stands after one look.
#[derive(Clone, Debug, PartialEq)]
pub struct Standing {
    pub outcome: Outcome,
    pub total: usize,
    pub passing: usize,
    pub needed: usize,
    /// Each cluster that does not count yet, and why.
    pub holdouts: Vec<(String, String)>,
    /// Those of them that are unheard.
    pub unheard: HashSet<String>,
    /// How many may be, if the policy says.
    pub max_unheard: Option<usize>,
}

/// What has been seen over successive looks. All times are the store's.
#[derive(Default)]
pub struct Progress {
    policy: Policy,
    runs: HashMap<String, Run>,
    empty_since: Option<Timestamp>,
}

/// An unbroken time in which a cluster has been passing, or Degraded.
struct Run {
    passes: bool,
    /// The hub's own mark of the state, which moves if it flapped between two looks.
    mark: Timestamp,
    first_seen: Timestamp,
}

impl Progress {
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            ..Self::default()
        }
    }

    pub fn observe(&mut self, gate: &Gate) -> Standing {
        let mut before = std::mem::take(&mut self.runs);
        for cluster in &gate.clusters {
            let Some(mark) = mark(cluster) else { continue };
            let run = before
                .remove(&cluster.cluster)
                .filter(|run| run.passes == cluster.passes && run.mark == mark)
                .unwrap_or(Run {
                    passes: cluster.passes,
                    mark,
                    first_seen: gate.now,
                });
            self.runs.insert(cluster.cluster.clone(), run);
        }
        let empty_since = self.empty_since.unwrap_or(gate.now);
        self.empty_since = gate.clusters.is_empty().then_some(empty_since);
        self.assess(gate)
    }

    /// Where the fleet stands by `gate`, which changes nothing of what has been seen.
    pub fn assess(&self, gate: &Gate) -> Standing {
        let lasted = |since| Duration::try_from(gate.now.duration_since(since)).unwrap_or_default();
        let mut standing = self.policy.standing(gate, |cluster| {
            let run = self.runs.get(&cluster.cluster)?;
            let is_unbroken = run.passes == cluster.passes && Some(run.mark) == mark(cluster);
            is_unbroken.then_some(run.first_seen)
        });
        let long_empty = self.empty_since.map(lasted) >= Some(WAIT_FOR_ANY_CLUSTER);
        if long_empty && standing.outcome == Outcome::Waiting && self.policy.min_clusters.is_none()
        {
            standing.outcome = Outcome::NoCluster;
        }
        standing
    }

    /// The hub was lost. Time that nobody observed shows neither stability nor a lasting fault.
    pub fn interrupt(&mut self) {
        *self = Self::new(self.policy);
    }
}

fn mark(cluster: &GateCluster) -> Option<Timestamp> {
    if cluster.passes {
        return Some(cluster.condition_since);
    }
    let is_this_version = cluster.fresh && cluster.expected && !cluster.superseded;
    let faulty = is_this_version && cluster.health == Health::Degraded;
    faulty.then_some(cluster.since)
}

impl Policy {
    /// `since` gives the start of the unbroken time in which a cluster has passed, or been Degraded.
    pub(super) fn standing(
        &self,
        gate: &Gate,
        since: impl Fn(&GateCluster) -> Option<Timestamp>,
    ) -> Standing {
        let lasted = |since| Duration::try_from(gate.now.duration_since(since)).unwrap_or_default();
        let (mut holdouts, mut given_up) = (Vec::new(), 0);
        for cluster in &gate.clusters {
            let has_lasted = |long| since(cluster).is_some_and(|since| lasted(since) >= long);
            if !cluster.passes {
                given_up += usize::from(self.fail_fast.is_some_and(has_lasted));
                holdouts.push((cluster.cluster.clone(), cluster.why.clone()));
            } else if !has_lasted(self.stable) {
                let stable = humantime::format_duration(self.stable);
                let why = format!("passes, but has not yet done so for {stable}");
                holdouts.push((cluster.cluster.clone(), why));
            }
        }
        let unheard = gate.clusters.iter().filter(|cluster| cluster.unheard);
        let unheard: HashSet<_> = unheard.map(|cluster| cluster.cluster.clone()).collect();
        let total = gate.clusters.len();
        let max_unheard = self.max_unheard.map(|allowance| allowance.of(total));
        let counted = total - max_unheard.unwrap_or(0).min(unheard.len());
        let excused = match (self.max_unavailable, self.min_clusters, max_unheard) {
            (Some(allowance), ..) => allowance.of(total),
            (None, Some(_), None) => total,
            (None, ..) => 0,
        };
        let floor = self.min_clusters.unwrap_or(0).max(1);
        let (passing, needed) = (
            total - holdouts.len(),
            counted.saturating_sub(excused).max(floor),
        );
        let outcome = if passing >= needed && max_unheard.is_none_or(|most| unheard.len() <= most) {
            Outcome::Holds
        } else if given_up > 0 && counted.saturating_sub(given_up) < needed {
            Outcome::Degraded
        } else {
            Outcome::Waiting
        };
        Standing {
            outcome,
            total,
            passing,
            needed,
            holdouts,
            unheard,
            max_unheard,
        }
    }
}

impl Standing {
    /// Such as `on 8 of 10 clusters (7 needed; 2 unheard, 1 allowed)`.
    pub fn score(&self) -> String {
        let score = format!("on {} of {}", self.passing, counted(self.total, "cluster"));
        match (self.needed, self.max_unheard) {
            (all, None) if all == self.total => score,
            (needed, None) => format!("{score} ({needed} needed)"),
            (needed, Some(most)) => {
                let unheard = self.unheard.len();
                format!("{score} ({needed} needed; {unheard} unheard, {most} allowed)")
            }
        }
    }

    /// The holdouts: those that are heard, and then the others.
    pub fn ranked(&self) -> Vec<Holdout> {
        let holdout = |(cluster, why): &(String, String)| Holdout {
            cluster: cluster.clone(),
            why: why.clone(),
            unheard: self.unheard.contains(cluster),
        };
        let mut holdouts: Vec<_> = self.holdouts.iter().map(holdout).collect();
        holdouts.sort_by_key(|holdout| holdout.unheard);
        holdouts
    }
}

impl Allowance {
    fn of(self, total: usize) -> usize {
        match self {
            Self::Clusters(count) => count,
            Self::Percent(percent) => total * percent / 100,
        }
    }
}

impl FromStr for Allowance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let allowance = match text.trim().strip_suffix('%') {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|&n| n <= 100)
                .map(Self::Percent),
            None => text.trim().parse().ok().map(Self::Clusters),
        };
        allowance.ok_or("give a whole number of clusters, or a whole percentage up to 100%")
    }
}

#[cfg(test)]
mod tests {
    use super::{Outcome::*, *};
    use crate::timestamp;

    /// One cluster a letter: passing, flapped and passing, degraded, old and degraded,
    /// replacing degraded pods, stale and degraded, unknown.
    fn gate(second: i64, clusters: &str) -> Gate {
        let cluster = |(index, state): (usize, char)| GateCluster {
            cluster: format!("c{index}"),
            fresh: !"su".contains(state),
            unheard: "su".contains(state),
            steady_since: None,
            expected: state != 'o',
            passes: "pf".contains(state),
            health: match state {
                'p' | 'f' => Health::Healthy,
                'u' => Health::Unknown,
                _ => Health::Degraded,
            },
            superseded: state == 'r',
            since: timestamp(0),
            condition_since: timestamp(i64::from(state == 'f')),
            why: state.to_string(),
        };
        Gate {
            now: timestamp((1_000 + second) * 1_000),
            clusters: clusters.chars().enumerate().map(cluster).collect(),
        }
    }

    fn last(policy: Policy, looks: &[(i64, &str)]) -> Outcome {
        let mut progress = Progress::new(policy);
        let looks = looks
            .iter()
            .map(|&(second, clusters)| gate(second, clusters));
        let outcomes: Vec<_> = looks.map(|gate| progress.observe(&gate).outcome).collect();
        outcomes[outcomes.len() - 1]
    }

    fn policy(min_clusters: Option<usize>, max_unavailable: Option<&str>) -> Policy {
        Policy {
            min_clusters,
            max_unavailable: max_unavailable.map(|text| text.parse().unwrap()),
            ..Policy::default()
        }
    }

    #[test]
    fn enough_clusters_must_pass_and_one_at_least() {
        for (min, max, clusters, outcome) in [
            (None, None, "pp", Holds),
            (None, None, "pu", Waiting),
            (None, Some("1"), "pu", Holds),
            (None, Some("1"), "pud", Waiting),
            (None, Some("33%"), "ppu", Waiting),
            (None, Some("34%"), "ppu", Holds),
            (None, Some("100%"), "uu", Waiting),
            (None, Some("5"), "", Waiting),
            (Some(0), None, "u", Waiting),
            (Some(2), None, "ppuu", Holds),
            (Some(3), None, "pp", Waiting),
            (Some(2), Some("1"), "ppuu", Waiting),
            (Some(2), Some("1"), "pu", Waiting),
        ] {
            let found = last(policy(min, max), &[(0, clusters)]);
            assert_eq!(found, outcome, "{min:?} {max:?} {clusters}");
        }
        for bad in ["", "-1", "101%", "1.5", "%"] {
            assert!(bad.parse::<Allowance>().is_err(), "{bad}");
        }
    }

    #[test]
    fn the_unheard_have_a_budget_of_their_own_which_excuses_no_failure() {
        for (min, max, unheard, clusters, outcome) in [
            (None, None, "2", "ppus", Holds),
            (None, None, "50%", "ppus", Holds),
            (None, None, "1", "ppus", Waiting),
            (None, None, "2", "pppd", Waiting),
            (None, None, "2", "uu", Waiting),
            (None, Some("1"), "1", "ppud", Holds),
            (None, Some("1"), "2", "pudd", Waiting),
            (None, Some("2"), "1", "ppuu", Waiting),
            (Some(1), None, "2", "pud", Waiting),
            (Some(2), None, "2", "puu", Waiting),
        ] {
            let policy = Policy {
                max_unheard: unheard.parse().ok(),
                ..policy(min, max)
            };
            assert_eq!(
                last(policy, &[(0, clusters)]),
                outcome,
                "{policy:?} {clusters}"
            );
        }
        let fast = Policy {
            max_unheard: "3".parse().ok(),
            fail_fast: Some(Duration::ZERO),
            ..Policy::default()
        };
        assert_eq!(last(fast, &[(0, "ppuud")]), Degraded);
    }

    #[test]
    fn no_cluster_is_a_failure_unless_some_are_awaited() {
        assert_eq!(last(policy(None, None), &[(0, ""), (10, "")]), NoCluster);
        assert_eq!(
            last(policy(None, None), &[(0, ""), (5, "u"), (10, "")]),
            Waiting
        );
        assert_eq!(last(policy(Some(1), None), &[(0, ""), (99, "")]), Waiting);
    }

    #[test]
    fn stability_counts_only_unbroken_time_that_was_seen() {
        let stable = Policy {
            stable: Duration::from_secs(60),
            ..Policy::default()
        };
        assert_eq!(last(stable, &[(0, "p"), (59, "p")]), Waiting);
        assert_eq!(last(stable, &[(0, "p"), (60, "p")]), Holds);
        assert_eq!(last(stable, &[(0, "p"), (30, "u"), (60, "p")]), Waiting);
        assert_eq!(last(stable, &[(0, "p"), (60, "f")]), Waiting);
        assert_eq!(last(stable, &[(0, "p"), (60, "pp")]), Waiting);

        let mut progress = Progress::new(stable);
        progress.observe(&gate(0, "p"));
        assert_eq!(progress.assess(&gate(60, "u")).outcome, Waiting);
        assert_eq!(progress.assess(&gate(60, "f")).outcome, Waiting);
        assert_eq!(progress.assess(&gate(60, "p")).outcome, Holds);
        progress.interrupt();
        assert_eq!(progress.observe(&gate(61, "p")).outcome, Waiting);
    }

    #[test]
    fn only_a_lasting_fault_of_the_expected_version_fails_fast() {
        let fast = |policy| Policy {
            fail_fast: Some(Duration::from_secs(15)),
            ..policy
        };
        let all = fast(Policy::default());
        assert_eq!(last(all, &[(0, "pd"), (15, "pd")]), Degraded);
        assert_eq!(last(all, &[(0, "pd"), (14, "pd")]), Waiting);
        assert_eq!(last(all, &[(0, "po"), (15, "pd")]), Waiting);
        assert_eq!(last(all, &[(0, "orsu"), (99, "orsu")]), Waiting);
        assert_eq!(last(Policy::default(), &[(0, "d"), (99, "d")]), Waiting);

        let one_excused = fast(policy(None, Some("1")));
        assert_eq!(last(one_excused, &[(0, "pdu"), (15, "pdu")]), Waiting);
        assert_eq!(last(one_excused, &[(0, "pdd"), (15, "pdd")]), Degraded);
    }
}
