//! A few changes, alone and then beside an agent that sends all that the hub takes.

use std::time::Duration;

use anyhow::Result;
use vitals_common::verdict::Health;
use vitals_proto::v1::{Feedback, report_request::Body as Said};

use super::{steady::Steady, table::Column, testbed::Testbed};
use crate::{
    Hub,
    simulated::{Member, State, hello, report},
};

const RATE: u32 = 200;
const LASTING: Duration = Duration::from_secs(4);

pub async fn measure(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    let hub = bed.rig.hub();
    let calm = Steady::new(bed).run(RATE, LASTING).await?;
    out.put(
        "At 200 changes a second: median and p99",
        calm.median_and_p99(),
    );
    bed.await_all(Health::Healthy).await;
    let mut load = Steady::new(bed);
    let flooded = tokio::select! {
        failed = flood(hub) => return failed,
        ran = load.run(RATE, LASTING) => ran?,
    };
    out.put("The same beside a flooding agent", flooded.median_and_p99());
    hub.delete("/api/v1/clusters/flood").await
}

/// Ends only if it fails.
async fn flood(hub: &Hub) -> Result<()> {
    let member = Member::enrol(&hub.join_token("flood", &[]).await?, "flood").await?;
    let mut stream = member.open(hub.agent_address(), hello("flood")).await?;
    let revision = stream.probe_set().await?.revision;
    let reports = [1, 2].map(|generation| {
        let each = (0..8).map(|probe| report(probe, "flood", "flood", State::Healthy, generation));
        each.collect::<Vec<_>>()
    });
    for (sent, reports) in reports.iter().cycle().enumerate() {
        let feedback = Feedback {
            revision,
            snapshot: sent == 0,
            reports: reports.clone(),
            ..Feedback::default()
        };
        stream.send(Said::Feedback(feedback)).await?;
    }
    Ok(())
}
