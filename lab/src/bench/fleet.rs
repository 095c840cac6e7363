//! What hubs spend on a simulated fleet.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::sleep;
use vitals_common::api::Fleet;
use vitals_proto::v1::{Feedback, report_request::Body as Said};

use super::{
    Plan,
    load::Load,
    measure::{median_and_p99, mib, peak_kib, quantile},
    reads,
    rig::{ALERT_AFTER, Rig},
    table::Column,
};
use crate::{
    Hub, Postgres, Vitals, eventually,
    simulated::{Member, Simulated, State, hello, report},
};

const IDLE_FOR: Duration = Duration::from_secs(8);
const FLOOD_FOR: Duration = Duration::from_secs(5);
/// A scrape of a large fleet costs CPU too.
const SCRAPE_PAUSE: Duration = Duration::from_secs(2);
const QUIET_RATE: u32 = 200;
const SOAK_READINGS: u32 = 10;

pub async fn measure(
    vitals: &Vitals,
    plan: &Plan,
    clusters: usize,
    postgres: Option<&Postgres>,
    out: &mut Column,
) -> Result<()> {
    let rig = Rig::start(vitals, postgres, &[]).await?;
    let (empty, began) = (rig.resident_kib()?, Instant::now());
    let fleet = rig.enrol(clusters).await?;
    out.put(
        "Enrolling them all, to Healthy",
        format!("{:.1?}", began.elapsed()),
    );

    let before = rig.hub_cpu()?;
    sleep(IDLE_FOR).await;
    let idle = (rig.hub_cpu()? - before).div_duration_f64(IDLE_FOR);
    out.put(
        "Hub's CPU while idle",
        format!("{:.1}% of a core", idle * 100.0),
    );
    let per_cluster = |kib: f64| format!("{:.0} KiB", (kib - empty) / clusters as f64);
    out.put(
        "Hub's memory per cluster, at rest",
        per_cluster(rig.resident_kib()?),
    );

    let mut load = Load::new(&fleet, clusters);
    changes(&rig, plan, &mut load, out).await?;
    out.put(
        "Hub's memory per cluster, after the changes",
        per_cluster(rig.resident_kib()?),
    );
    out.put("Hub's memory in all", mib(rig.resident_kib()?));
    reads::measure(rig.hub(), out).await?;
    beside_a_flood(rig.hub(), &mut load, out).await?;

    load.heal().await;
    fleet.await_healthy(rig.hub()).await?;
    restart(&rig, &fleet, clusters, out).await
}

pub async fn soak(vitals: &Vitals, plan: &Plan, clusters: usize, out: &mut Column) -> Result<()> {
    // Few rows, so that pruning runs throughout.
    let rig = Rig::start(vitals, None, &["--history-rows", "100000"]).await?;
    let fleet = rig.enrol(clusters).await?;
    let (mut load, step) = (Load::new(&fleet, clusters), *plan.soak_for / SOAK_READINGS);
    for reading in 1..=SOAK_READINGS {
        let ran = load.run(rig.hub(), plan.rate, step).await?;
        let (resident, p99) = (mib(rig.resident_kib()?), quantile(&ran.delays, 0.99));
        let (sent, lost) = (ran.sent, ran.lost);
        out.put(
            &format!("After {}", humantime::format_duration(step * reading)),
            format!("{resident}; {sent} changes, p99 {p99:.0} ms, {lost} lost"),
        );
    }
    Ok(())
}

async fn changes(rig: &Rig<'_>, plan: &Plan, load: &mut Load<'_>, out: &mut Column) -> Result<()> {
    let before = (
        rig.hub_cpu()?,
        rig.database_cpu()?,
        rig.stored_changes().await?,
    );
    let ran = load.run(rig.hub(), plan.rate, *plan.load_for).await?;
    // What a hub puts off is still part of the cost.
    let deferred = async || {
        sleep(SCRAPE_PAUSE).await;
        rig.hub().metric("vitals_hub_deferred_bytes").await
    };
    eventually("every value to be written", &deferred, |bytes| {
        *bytes == 0.0
    })
    .await?;
    let hub_cpu = rig.hub_cpu()? - before.0;
    let database_cpu = rig.database_cpu()?.saturating_sub(before.1);
    let stored = rig.stored_changes().await? - before.2;

    let each_second = |count: f64| (count / plan.load_for.as_secs_f64()).round();
    out.put(
        "Changes a second: sent, stored",
        format!("{}, {}", each_second(ran.sent as f64), each_second(stored)),
    );
    out.put(
        "Transitions a second, and how many were lost",
        format!("{}, {}", each_second(ran.delays.len() as f64), ran.lost),
    );
    out.put(
        "Transition to API: median, p99",
        median_and_p99(&ran.delays),
    );
    out.put(
        "Other change to API: median, p99",
        median_and_p99(&ran.value_delays),
    );
    let per_change = |cpu: Duration| {
        let millis = cpu.as_secs_f64() * 1e3;
        format!("{:.3}, {:.3} ms", millis / ran.sent as f64, millis / stored)
    };
    out.put("Hub's CPU per change: sent, stored", per_change(hub_cpu));
    if rig.postgres.is_some() {
        out.put(
            "PostgreSQL's CPU per change: sent, stored",
            per_change(database_cpu),
        );
    }
    Ok(())
}

async fn beside_a_flood(hub: &Hub, load: &mut Load<'_>, out: &mut Column) -> Result<()> {
    let calm = load.run(hub, QUIET_RATE, FLOOD_FOR).await?;
    let flooded = tokio::select! {
        failed = flood(hub) => return failed,
        ran = load.run(hub, QUIET_RATE, FLOOD_FOR) => ran?,
    };
    out.put(
        "At 200 changes a second: median, p99",
        median_and_p99(&calm.delays),
    );
    out.put(
        "The same beside a flooding agent",
        median_and_p99(&flooded.delays),
    );
    hub.delete("/api/v1/clusters/flood").await
}

/// Sends changes as fast as the hub takes them, and ends only if it fails.
async fn flood(hub: &Hub) -> Result<()> {
    let member = Member::enrol(&hub.join_token("flood", &[]).await?, "flood").await?;
    let mut stream = member.open(hub.agent_address(), hello("flood")).await?;
    let revision = stream.probe_set().await?.revision;
    let sending = tokio::spawn(async move {
        for generation in 1.. {
            let reports = (0..8)
                .map(|probe| report(probe, "flood", "flood", State::Healthy, generation))
                .collect();
            stream
                .send(Said::Feedback(Feedback {
                    revision,
                    snapshot: generation == 1,
                    reports,
                    ..Feedback::default()
                }))
                .await?;
        }
        Ok(())
    });
    tokio_util::task::AbortOnDropHandle::new(sending).await?
}

/// Kills the last hub. A lone one is started again; of two, the other takes its agents.
async fn restart(
    rig: &Rig<'_>,
    fleet: &Simulated,
    clusters: usize,
    out: &mut Column,
) -> Result<()> {
    let hub = rig.hub();
    for gauge in ["vitals_alerts_firing", "vitals_alerts_waiting"] {
        eventually("alerts to end", || hub.metric(gauge), |count| *count == 0.0).await?;
    }
    let written = async || {
        let fleet: Fleet = hub.get("/api/v1/fleet?limit=0").await?;
        anyhow::Ok((fleet.last_event_id, rig.webhook.taken().len()))
    };
    let (before, began) = (written().await?, Instant::now());
    match &rig.hubs[..] {
        [_, killed] => killed.process.kill()?,
        _ => hub.restart().await?,
    }
    let streams = || hub.metric("vitals_hub_streams");
    eventually("every agent", streams, |count| *count >= clusters as f64).await?;
    fleet.await_healthy(hub).await?;
    out.put(
        "All fresh again after SIGKILL of a hub",
        format!("{:.1?}", began.elapsed()),
    );

    sleep(ALERT_AFTER * 3 / 2).await;
    let after = written().await?;
    out.put(
        "Transitions and alerts that this made",
        format!("{}, {}", after.0 - before.0, after.1 - before.1),
    );
    out.put("That hub's peak memory", mib(peak_kib(&hub.process)?));
    Ok(())
}
