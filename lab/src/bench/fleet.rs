//! What hubs spend on a simulated fleet.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use vitals_common::api::Fleet;
use vitals_proto::v1::{Feedback, report_request::Body as Said};

use super::{
    Plan,
    load::{ADDONS, Load, WORKLOADS, addon_name},
    measure::{cpu, median_and_p99, metric, mib, quantile, resident_kib},
    table::Column,
};
use crate::{
    Hub, Postgres, Vitals, eventually,
    simulated::{Member, Simulated, State, hello, report},
};

const READS: usize = 9;
const IDLE_FOR: Duration = Duration::from_secs(8);
const FLOOD_FOR: Duration = Duration::from_secs(5);
const QUIET_RATE: u32 = 200;
const SOAK_READINGS: u32 = 10;

pub async fn measure(
    vitals: &Vitals,
    plan: &Plan,
    clusters: usize,
    postgres: Option<&Postgres>,
    out: &mut Column,
) -> Result<()> {
    let mut hubs = Vec::new();
    match postgres {
        None => hubs.push(vitals.hub().start().await?),
        Some(postgres) => {
            let url = postgres.database().await?;
            for _ in 0..2 {
                hubs.push(vitals.hub().database(&url).start().await?);
            }
        }
    }
    let hubs: Vec<_> = hubs.iter().collect();
    let resident = || {
        hubs.iter()
            .map(|hub| resident_kib(&hub.process))
            .sum::<Result<f64>>()
    };
    let hub_cpu = || {
        hubs.iter()
            .map(|hub| cpu(hub.process.id()))
            .sum::<Result<Duration>>()
    };
    let total = async |name| {
        anyhow::Ok(
            try_join_all(hubs.iter().map(|hub| metric(hub, name)))
                .await?
                .iter()
                .sum::<f64>(),
        )
    };

    define(hubs[0]).await?;
    let (empty, began) = (resident()?, Instant::now());
    let fleet = Simulated::join(&hubs, clusters).await?;
    fleet.await_healthy(hubs[0]).await?;
    out.put(
        "Enrolling them all, to Healthy",
        format!("{:.1?}", began.elapsed()),
    );
    let before = hub_cpu()?;
    tokio::time::sleep(IDLE_FOR).await;
    let idle = (hub_cpu()? - before).as_secs_f64() / IDLE_FOR.as_secs_f64();
    out.put(
        "Hub's CPU while idle",
        format!("{:.1}% of a core", idle * 100.0),
    );
    let per_cluster = |kib: f64| format!("{:.0} KiB", (kib - empty) / clusters as f64);
    out.put(
        "Hub's memory per cluster, at rest",
        per_cluster(resident()?),
    );

    let mut load = Load::new(&fleet, clusters);
    let database_cpu =
        || postgres.map_or(Ok(Duration::ZERO), |postgres| cpu(postgres.process.id()));
    let before = (
        hub_cpu()?,
        database_cpu()?,
        total("vitals_hub_changes_total").await?,
    );
    let ran = load.run(hubs[0], plan.rate, *plan.load_for).await?;
    let spent = (
        hub_cpu()? - before.0,
        database_cpu()?.saturating_sub(before.1),
    );
    let stored = total("vitals_hub_changes_total").await? - before.2;
    let each_second = |count: f64| count / plan.load_for.as_secs_f64();
    out.put(
        "Changes a second: sent, stored",
        format!(
            "{:.0}, {:.0}",
            each_second(ran.sent as f64),
            each_second(stored)
        ),
    );
    out.put(
        "Transitions a second, and how many were lost",
        format!("{:.0}, {}", each_second(ran.delays.len() as f64), ran.lost),
    );
    out.put("Agent to API: median, p99", median_and_p99(&ran.delays));
    let per_change = |cpu: Duration| format!("{:.3} ms", cpu.as_secs_f64() * 1e3 / stored);
    out.put("Hub's CPU per stored change", per_change(spent.0));
    if postgres.is_some() {
        out.put("PostgreSQL's CPU per stored change", per_change(spent.1));
    }
    out.put(
        "Hub's memory per cluster, after the changes",
        per_cluster(resident()?),
    );
    out.put("Hub's memory in all", mib(resident()?));

    let explain = format!("/api/v1/addons/{}/explain", addon_name(0));
    for (row, path) in [
        ("Fleet summary", "/api/v1/addons"),
        ("Explain", &explain),
        ("Grid of 500 rows", "/api/v1/fleet"),
    ] {
        out.put(row, format!("{:.0} ms", time_read(hubs[0], path).await?));
    }
    let calm = load.run(hubs[0], QUIET_RATE, FLOOD_FOR).await?;
    let flooded = tokio::select! {
        failed = flood(hubs[0]) => return failed,
        ran = load.run(hubs[0], QUIET_RATE, FLOOD_FOR) => ran?,
    };
    out.put(
        "At 200 changes a second: median, p99",
        median_and_p99(&calm.delays),
    );
    out.put(
        "The same beside a flooding agent",
        median_and_p99(&flooded.delays),
    );
    hubs[0].delete("/api/v1/clusters/flood").await?;

    load.heal().await;
    fleet.await_healthy(hubs[0]).await?;
    restart(&hubs, &fleet, clusters, out).await
}

pub async fn soak(vitals: &Vitals, plan: &Plan, clusters: usize, out: &mut Column) -> Result<()> {
    let hub = vitals
        .hub()
        .args(&["--history-rows", "100000"])
        .start()
        .await?;
    define(&hub).await?;
    let fleet = Simulated::join(&[&hub], clusters).await?;
    fleet.await_healthy(&hub).await?;
    let (mut load, step) = (Load::new(&fleet, clusters), *plan.soak_for / SOAK_READINGS);
    for reading in 1..=SOAK_READINGS {
        let ran = load.run(&hub, plan.rate, step).await?;
        let (resident, p99) = (
            mib(resident_kib(&hub.process)?),
            quantile(&ran.delays, 0.99),
        );
        let row = format!("After {}", humantime::format_duration(step * reading));
        out.put(
            &row,
            format!(
                "{resident}; {} changes, p99 {p99:.0} ms, {} lost",
                ran.sent, ran.lost
            ),
        );
    }
    Ok(())
}

async fn define(hub: &Hub) -> Result<()> {
    let addons: Vec<_> = (0..ADDONS)
        .map(|addon| Simulated::addon(&addon_name(addon), WORKLOADS))
        .collect();
    hub.apply(&addons.join("\n---\n")).await.map(drop)
}

/// The median, in milliseconds.
async fn time_read(hub: &Hub, path: &str) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..READS {
        let began = Instant::now();
        hub.text(path).await?;
        times.push(began.elapsed());
    }
    Ok(quantile(&times, 0.5))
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
    hubs: &[&Hub],
    fleet: &Simulated,
    clusters: usize,
    out: &mut Column,
) -> Result<()> {
    let last_event = async || {
        anyhow::Ok(
            hubs[0]
                .get::<Fleet>("/api/v1/fleet?limit=0")
                .await?
                .last_event_id,
        )
    };
    let (before, began) = (last_event().await?, Instant::now());
    match hubs {
        [_, killed] => killed.process.kill()?,
        _ => hubs[0].restart().await?,
    }
    let all_connected = |streams: &f64| *streams >= clusters as f64;
    eventually(
        "every agent",
        || metric(hubs[0], "vitals_hub_streams"),
        all_connected,
    )
    .await?;
    fleet.await_healthy(hubs[0]).await?;
    out.put(
        "All fresh again after SIGKILL of a hub",
        format!("{:.1?}", began.elapsed()),
    );
    out.put("Transitions that this wrote", last_event().await? - before);
    out.put(
        "That hub's memory then",
        mib(resident_kib(&hubs[0].process)?),
    );
    Ok(())
}
