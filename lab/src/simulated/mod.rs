//! Agents with no cluster behind them. They speak the real protocol over mTLS, each on a
//! connection of its own, and report a Deployment for each probe that names one.

mod agent;
mod member;
mod workload;

use std::{net::SocketAddr, sync::Arc};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
pub use member::{Member, Stream, hello};
use serde_json::json;
use tokio::{sync::mpsc, task::JoinSet};
use vitals_common::{
    api::{Fleet, JoinTokenRequest, JoinTokenView},
    definition::Span,
};
pub use workload::{State, report};

use crate::{Hub, eventually};

const JOINING_AT_ONCE: usize = 8;

/// Clusters named `sim-00000` and so on. Dropping it ends their agents.
pub struct Simulated {
    clusters: Vec<mpsc::Sender<agent::Order>>,
    _agents: JoinSet<()>,
}

impl Simulated {
    /// Enrols `count` clusters with the first of `hubs`, and starts their agents, which spread
    /// over all of them. A quarter has each `region` of `eu`, `us`, `ap` and `sa`, in turn.
    pub async fn join(hubs: &[&Hub], count: usize) -> Result<Self> {
        let mut tokens = Vec::new();
        for region in ["eu", "us", "ap", "sa"] {
            let request = JoinTokenRequest {
                cluster: "sim-*".into(),
                labels: [("region".into(), region.into())].into(),
                ttl: Some(Span(std::time::Duration::from_secs(3600))),
                uses: Some(count.try_into()?),
                replace: false,
            };
            let made: JoinTokenView = hubs[0].post("/api/v1/join-tokens", &request).await?;
            tokens.push(made.token.context("the hub gave no token")?);
        }
        let addresses: Arc<[SocketAddr]> = hubs.iter().map(|hub| hub.agent_address()).collect();
        let join = |index: usize| {
            let (token, name) = (&tokens[index % tokens.len()], Self::name(index));
            async move { eventually("an enrolment", || Member::enrol(token, &name), |_| true).await }
        };
        let mut members = stream::iter(0..count).map(join).buffered(JOINING_AT_ONCE);
        let (mut clusters, mut agents) = (Vec::new(), JoinSet::new());
        while let Some(member) = members.try_next().await? {
            let (orders, inbox) = mpsc::channel(64);
            agents.spawn(agent::run(member, addresses.clone(), clusters.len(), inbox));
            clusters.push(orders);
        }
        Ok(Self {
            clusters,
            _agents: agents,
        })
    }

    pub fn name(cluster: usize) -> String {
        format!("sim-{cluster:05}")
    }

    /// The definition of an Addon of `workloads` Deployments, named `NAME-0` and so on.
    pub fn addon(name: &str, workloads: usize) -> String {
        let probe = |index| json!({"group": "apps", "resource": "deployments", "namespace": name, "name": format!("{name}-{index}")});
        let spec = json!({"probes": (0..workloads).map(probe).collect::<Vec<_>>()});
        json!({"apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": {"name": name}, "spec": spec}).to_string()
    }

    /// Changes a Deployment on one cluster. Each call also raises its generation.
    pub async fn set(&self, cluster: usize, workload: &str, state: State) {
        // It fails only if the agent's task has panicked, which the caller's wait will show.
        let _ = self.clusters[cluster]
            .send(agent::Order {
                workload: workload.into(),
                state,
            })
            .await;
    }

    /// Waits until `hub` shows every cluster as Healthy, and none as stale.
    pub async fn await_healthy(&self, hub: &Hub) -> Result<()> {
        let (count, path) = (self.clusters.len(), "/api/v1/fleet?limit=1");
        let fresh = |fleet: &Fleet| fleet.counts.healthy as usize == count && fleet.stale == 0;
        eventually("a healthy fleet", || hub.get(path), fresh)
            .await
            .map(drop)
    }
}
