//! The real agent on a real API server.

mod idle;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use kube::{
    Api,
    api::{ApiResource, DynamicObject, WatchParams},
};
use serde_json::json;
use tokio::time::sleep;

use super::{
    measure::{cpu, median_and_p99, mib, quantile, resident_kib},
    table::Column,
};
use crate::{Agent, Hub, Spoke, Vitals, simulated::Simulated, workload};

const ADDONS: usize = 20;
const WORKLOADS_EACH: usize = 5;
const UNPROBED: usize = 10_000;
const SAMPLES: usize = 300;
const BETWEEN_SAMPLES: Duration = Duration::from_millis(60);
const IDLE_FOR: Duration = Duration::from_secs(60);

pub async fn measure(vitals: &Vitals, out: &mut Column) -> Result<()> {
    let spoke = Spoke::private().await?;
    // The benchmark writes the statuses itself, so that it knows when each changed.
    spoke
        .plane
        .controllers
        .iter()
        .try_for_each(crate::Process::kill)?;
    let hub = vitals.hub().start().await?;
    for addon in 0..ADDONS {
        let name = format!("addon-{addon}");
        let spoke = spoke.in_namespace(&name).await?;
        for index in 0..WORKLOADS_EACH {
            let name = format!("{name}-{index}");
            spoke.deploy(&name, "app:ok", 3).await?;
            set_ready(&spoke, &name, 3).await?;
        }
        hub.apply(&Simulated::addon(&name, WORKLOADS_EACH)).await?;
    }
    let spoke = spoke.in_namespace("addon-0").await?;
    let alone = idle::costs(vitals, &hub, &spoke, out).await?;
    idle::spread_in_a_fleet(vitals, &spoke, out).await?;

    // So that its memory is not that of the agents before.
    hub.restart().await?;
    let agent = hub.attach("real", &[], spoke.kubeconfig()).await?;
    await_agent(&hub).await?;
    delays(&hub, &spoke, out).await?;
    out.put(
        "Hub's memory with this cluster",
        mib(resident_kib(&hub.process)?),
    );
    beside_unprobed(&hub, &spoke, &agent, alone, out).await
}

async fn await_agent(hub: &Hub) -> Result<()> {
    hub.cli(&["wait", "addon-0"]).await?.success().map(drop)
}

async fn delays(hub: &Hub, spoke: &Spoke, out: &mut Column) -> Result<()> {
    let kind = ApiResource::from_gvk(&kube::core::GroupVersionKind::gvk(
        "apps",
        "v1",
        "Deployment",
    ));
    let api = Api::<DynamicObject>::default_namespaced_with(spoke.client.clone(), &kind);
    let version = api
        .list(&Default::default())
        .await?
        .metadata
        .resource_version
        .unwrap_or_default();
    let mut watch = api.watch(&WatchParams::default(), &version).await?.boxed();
    let mut events = hub.events(None).await?;
    let (mut bare, mut through_hub) = (Vec::new(), Vec::new());
    for sample in 0..SAMPLES {
        sleep(BETWEEN_SAMPLES).await;
        let began = Instant::now();
        let watched = async {
            watch
                .try_next()
                .await?
                .context("the watch ended")
                .map(|_| began.elapsed())
        };
        let judged = async { events.transition().await.map(|_| began.elapsed()) };
        let ready = if sample % 2 == 0 { 0 } else { 3 };
        let ((), watched, judged) =
            tokio::try_join!(set_ready(spoke, "addon-0-0", ready), watched, judged)?;
        bare.push(watched);
        through_hub.push(judged);
    }
    out.put("Change to a bare watch: median, p99", median_and_p99(&bare));
    out.put(
        "Change to the hub's API: median, p99",
        median_and_p99(&through_hub),
    );
    let added = |share| quantile(&through_hub, share) - quantile(&bare, share);
    out.put(
        "Added by Vitals: median, p99",
        format!("{:+.1}, {:+.1} ms", added(0.5), added(0.99)),
    );
    Ok(())
}

async fn beside_unprobed(
    hub: &Hub,
    spoke: &Spoke,
    agent: &Agent,
    alone: f64,
    out: &mut Column,
) -> Result<()> {
    let plane_cpu = || anyhow::Ok(cpu(spoke.plane.api_server.id())? + cpu(spoke.plane.etcd.id())?);
    let (before, path) = (
        plane_cpu()?,
        format!("/apis/apps/v1/namespaces/{}/deployments", spoke.namespace),
    );
    let create = async |index| {
        spoke
            .post(
                &path,
                &workload("Deployment", &format!("other-{index}"), "app:ok", 1),
            )
            .await
            .map(drop)
    };
    stream::iter(0..UNPROBED)
        .map(create)
        .buffer_unordered(8)
        .try_collect::<()>()
        .await?;
    let each = (plane_cpu()? - before).as_secs_f64() * 1e3 / UNPROBED as f64;
    out.put(
        "Baseline: CPU of kube-apiserver and etcd per stored object",
        format!("{each:.2} ms"),
    );

    // Started anew, so that it has to list past them.
    agent.process.restart()?;
    await_agent(hub).await?;
    sleep(IDLE_FOR / 6).await;
    let crowded = resident_kib(&agent.process)?;
    let row = "Agent's memory beside 10,000 more Deployments in a probed namespace";
    out.put(
        row,
        format!(
            "{} ({:+.1}%)",
            mib(crowded),
            (crowded / alone - 1.0) * 100.0
        ),
    );
    Ok(())
}

async fn set_ready(spoke: &Spoke, name: &str, ready: u32) -> Result<()> {
    let status = json!({"status": {
        "observedGeneration": 1, "replicas": 3, "updatedReplicas": 3, "readyReplicas": ready, "availableReplicas": ready,
    }});
    spoke
        .patch(
            &spoke.path("apps/v1", "deployments", &format!("{name}/status")),
            &status,
        )
        .await
        .map(drop)
}
