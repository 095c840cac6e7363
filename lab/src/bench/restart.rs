//! SIGKILL of the last hub. A lone one is started again; of two, the other takes its agents.

use std::time::Instant;

use anyhow::Result;
use tokio::time::{sleep, timeout};
use vitals_common::verdict::Health;

use super::{
    measure::{mib, over, peak_kib},
    rig::ALERT_AFTER,
    table::Column,
    testbed::Testbed,
};

pub async fn measure(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    const ROW: &str = "Restart: all fresh after SIGKILL of a hub";
    let (rig, hub) = (&bed.rig, bed.rig.hub());
    // So that the alerts of earlier loads are not put down to the restart.
    for gauge in ["vitals_alerts_firing", "vitals_alerts_waiting"] {
        bed.until(async || hub.metric(gauge).await.is_ok_and(|count| count == 0.0))
            .await;
    }
    let written = async || {
        anyhow::Ok((
            bed.summary().await?.last_event_id,
            rig.webhook.taken().len(),
        ))
    };
    let (before, began) = (written().await?, Instant::now());
    let recovering = async {
        match &rig.hubs[..] {
            [_, killed] => killed.process.kill()?,
            _ => hub.restart().await?,
        }
        // Until its lease ends, a killed hub's clusters look fresh to the other.
        let all_back = async || bed.fleet.streams_to_first_hub() == bed.clusters;
        anyhow::Ok(bed.until(all_back).await && bed.await_all(Health::Healthy).await)
    };
    if !timeout(*bed.plan.patience, recovering)
        .await
        .unwrap_or(Ok(false))?
    {
        out.put(ROW, over(began.elapsed()));
        return Ok(());
    }
    out.put(ROW, format!("{:.1?}", began.elapsed()));

    sleep(ALERT_AFTER * 6 / 5).await;
    let after = written().await?;
    out.put(
        "Restart: transitions and alerts that it made",
        format!("{}, {}", after.0 - before.0, after.1 - before.1),
    );
    out.put(
        "Restart: the peak memory of the hub that is left",
        mib(peak_kib(&hub.process)?),
    );
    Ok(())
}
