//! What hubs spend on a simulated fleet, from its enrolment through each load.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::{sleep, timeout};
use vitals_common::verdict::Health;

use super::{
    Load, Plan, flood, gate,
    measure::{mib, over, quantile},
    outage, reads, restart,
    rig::Rig,
    rollout,
    steady::Steady,
    table::Column,
    testbed::Testbed,
};
use crate::{Postgres, Vitals};

/// One heartbeat of every agent.
const IDLE_FOR: Duration = Duration::from_secs(15);
const REST_FOR: Duration = Duration::from_secs(2);
const SOAK_READINGS: u32 = 10;

pub async fn measure(
    vitals: &Vitals,
    plan: &Plan,
    clusters: usize,
    postgres: Option<&Postgres>,
    out: &mut Column,
) -> Result<()> {
    let rig = Rig::start(vitals, postgres, &[]).await?;
    let empty = rig.resident_kib()?;
    let mut bed = Testbed::prepare(rig, plan, clusters).await?;
    if !enrol(&mut bed, out).await? {
        return Ok(());
    }
    let memory = || {
        let kib = bed.rig.resident_kib()?;
        anyhow::Ok(format!(
            "{:.0} KiB, {}",
            (kib - empty) / clusters as f64,
            mib(kib)
        ))
    };
    out.put("Hubs' memory at rest: per cluster, in all", memory()?);

    for load in &plan.loads {
        if !bed.await_all(Health::Healthy).await {
            out.put("Stopped", format!("not Healthy again in {}", plan.patience));
            return Ok(());
        }
        match load {
            Load::Idle => idle(&bed, out).await?,
            Load::Steady => Steady::new(&bed).measure(out).await?,
            Load::Reads => reads::routes(&bed, out).await?,
            Load::Page => reads::page(&bed, out).await?,
            Load::Flood => flood::measure(&bed, out).await?,
            Load::Rollout => rollout::measure(&bed, out).await?,
            Load::Outage => outage::measure(&bed, out).await?,
            Load::Wait => gate::measure(&bed, out).await?,
            Load::Restart => {
                out.put(
                    "Hubs' memory after the loads: per cluster, in all",
                    memory()?,
                );
                restart::measure(&bed, out).await?;
            }
        }
    }
    if !plan.loads.contains(&Load::Restart) {
        out.put(
            "Hubs' memory after the loads: per cluster, in all",
            memory()?,
        );
    }
    Ok(())
}

pub async fn soak(vitals: &Vitals, plan: &Plan, clusters: usize, out: &mut Column) -> Result<()> {
    // Few rows, so that pruning runs throughout.
    let rig = Rig::start(vitals, None, &["--history-rows", "100000"]).await?;
    let mut bed = Testbed::prepare(rig, plan, clusters).await?;
    if !enrol(&mut bed, out).await? {
        return Ok(());
    }
    let (mut load, step) = (Steady::new(&bed), *plan.soak_for / SOAK_READINGS);
    for reading in 1..=SOAK_READINGS {
        let ran = load.run(plan.rate, step).await?;
        let (resident, p99) = (mib(bed.rig.resident_kib()?), quantile(&ran.delays, 0.99));
        let (sent, unshown) = (ran.sent, ran.unshown);
        out.put(
            &format!("After {}", humantime::format_duration(step * reading)),
            format!("{resident}; {sent} changes, p99 {p99:.0} ms, {unshown} never shown"),
        );
    }
    Ok(())
}

/// Gives whether that ended in time.
async fn enrol(bed: &mut Testbed<'_>, out: &mut Column) -> Result<bool> {
    const ROW: &str = "Enrolling them all, to Healthy";
    let (before, began, limit) = (bed.rig.cpu()?, Instant::now(), *bed.plan.patience * 3);
    let enrolled = timeout(limit, bed.fleet.enrol()).await.ok().transpose()?;
    if enrolled.is_none() || !bed.await_all(Health::Healthy).await {
        out.put(ROW, over(began.elapsed()));
        return Ok(false);
    }
    out.put(ROW, format!("{:.1?}", began.elapsed()));
    let spent = bed.rig.cpu()? - before;
    out.put("Enrolling: CPU per cluster", spent.each(bed.clusters));
    out.put(
        "Enrolling: the load's own CPU per cluster",
        spent.load_each(bed.clusters),
    );
    sleep(REST_FOR).await;
    bed.resting_cores.set(bed.rig.cores_over(REST_FOR).await?);
    Ok(true)
}

async fn idle(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    let cores = bed.rig.cores_over(IDLE_FOR).await?;
    bed.resting_cores.set(cores);
    out.put(
        "CPU while idle, of one core",
        format!("{:.1}%", cores * 100.0),
    );
    Ok(())
}
