//! Every addon rolls out across the fleet, as far as the load's time goes. A Deployment takes a new
//! image and replaces its pods one by one, a step each second. Its first and last steps are timed.

use std::time::Duration;

use anyhow::Result;
use vitals_common::verdict::Health;

use super::{
    table::Column,
    testbed::Testbed,
    tracker::{self, Tracker},
};
use crate::simulated::{Change, ROLLOUT_STEPS};

const STEPS: usize = ROLLOUT_STEPS as usize;

pub async fn measure(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    let each_second = (bed.plan.rate as usize).div_ceil(STEPS);
    let rollouts = (bed.plan.load_for.as_secs_f64() * each_second as f64) as usize;
    // In a small fleet the steps come sooner, so that a rollout ends well before that pair's next.
    let between_steps = each_second.min(bed.pairs() / (2 * STEPS));
    let turns = rollouts + between_steps * (STEPS - 1);
    let send = |turn: usize, due, tracker: &Tracker| {
        let mut sent = 0;
        for step in 0..ROLLOUT_STEPS {
            let rollout = turn.checked_sub(between_steps * usize::from(step));
            let Some(rollout) = rollout.filter(|rollout| *rollout < rollouts) else {
                continue;
            };
            let pair = bed.nth_pair(rollout);
            if step == 0 {
                tracker.expect(pair, Health::Progressing, due);
            } else if step == ROLLOUT_STEPS - 1 {
                tracker.expect(pair, Health::Healthy, due);
            }
            bed.change(pair, 0, Change::Roll(step));
            sent += 1;
        }
        sent
    };
    let lasting = Duration::from_secs_f64(turns as f64 / each_second as f64);
    let ran = tracker::run(bed, turns, lasting, send).await?;
    bed.report("Rollouts", &ran, out).await
}
