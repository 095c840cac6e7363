use super::{Outcome, Policy};
use crate::{
    api::{Gate, GateCluster, Readiness},
    verdict::{ConditionType, Health},
};

/// Flagger copies the answer into an Event.
const HOLDOUTS_LISTED: usize = 100;

/// Judges one look. A call is too short to watch for stability, so it goes by the hub's record.
pub fn readiness(addon: &str, condition: ConditionType, policy: Policy, gate: &Gate) -> Readiness {
    let standing = policy.standing(gate, |cluster| cluster.steady_since);
    let health = |cluster: &GateCluster| match cluster.unheard {
        true => Health::Unknown,
        false => cluster.health,
    };
    let mut holdouts = standing.ranked();
    holdouts.truncate(HOLDOUTS_LISTED);
    Readiness {
        passes: standing.outcome == Outcome::Holds,
        summary: match standing.total {
            0 => format!("{addon} applies to no matching cluster"),
            _ => format!("{addon} is {condition} {}", standing.score()),
        },
        counts: gate.clusters.iter().map(health).collect(),
        total: standing.total,
        passing: standing.passing,
        needed: standing.needed,
        unheard: standing.unheard.len(),
        holdouts,
    }
}
