//! Every addon of every cluster fails, and once the hub shows that, they all recover.

use std::time::Duration;

use anyhow::Result;
use vitals_common::verdict::Health;

use super::{
    measure::over,
    table::Column,
    testbed::Testbed,
    tracker::{self, Tracker},
};
use crate::simulated::{Change, State};

const SPREAD_OVER: Duration = Duration::from_secs(10);

pub async fn measure(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    for (load, state, health) in [
        ("Outage", State::Crashing, Health::Degraded),
        ("Recovery", State::Healthy, Health::Healthy),
    ] {
        let send = |turn, due, tracker: &Tracker| {
            let pair = bed.nth_pair(turn);
            tracker.expect(pair, health, due);
            bed.change(pair, 0, Change::Set(state));
            1
        };
        let ran = tracker::run(bed, bed.pairs(), SPREAD_OVER, send).await?;
        // Readable means in the event stream and in the fleet's counts.
        let last = match !ran.timed_out && bed.await_all(health).await {
            true => format!("{:.2?}", ran.ended_at.elapsed()),
            false => over(ran.ended_at.elapsed()),
        };
        out.put(
            &format!("{load}: the last verdict readable, after it was sent"),
            last,
        );
        bed.report(load, &ran, out).await?;
    }
    Ok(())
}
