//! Agents with no cluster behind them. They speak the real protocol over mTLS, each on a
//! connection of its own, and report a Deployment for each probe that names one.

mod agent;
mod call;
mod cluster;
mod member;
mod probes;
mod workload;

use std::sync::{Arc, atomic::Ordering::Relaxed};

use anyhow::{Context, Result};
pub use cluster::Workload;
use futures::{StreamExt, stream};
pub use member::{Member, Stream, hello};
use serde_json::json;
use tokio::{task::JoinSet, time::timeout};
use vitals_agent::{Backoff, link};
use vitals_common::{
    api::{Fleet, JoinTokenRequest, JoinTokenView},
    definition::Span,
    join_token::JoinToken,
};
pub use workload::{Change, ROLLOUT_STEPS, State, report};

use self::{
    agent::{Agent, Shared},
    cluster::Cluster,
};
use crate::{Hub, PATIENCE, eventually};

/// As many clusters as a pipeline might install agents on at once.
const JOINING_AT_ONCE: usize = 64;

/// Clusters named `sim-00000` and so on. Dropping it ends their agents.
pub struct Simulated {
    clusters: Vec<Arc<Cluster>>,
    shared: Arc<Shared>,
    tokens: Vec<JoinToken>,
    unenrolled: Vec<Member>,
    agents: JoinSet<()>,
}

impl Simulated {
    /// Enrols `count` clusters with the first of `hubs`, and starts their agents, which spread
    /// over all of them. A quarter has each `region` of `eu`, `us`, `ap` and `sa`, in turn.
    pub async fn join(hubs: &[&Hub], count: usize) -> Result<Self> {
        let mut fleet = Self::prepare(hubs, count).await?;
        timeout(PATIENCE, fleet.enrol())
            .await
            .context("enrolling a fleet")??;
        Ok(fleet)
    }

    /// The first half of [`Self::join`]: makes the join tokens and the keys.
    pub async fn prepare(hubs: &[&Hub], count: usize) -> Result<Self> {
        let mut tokens = Vec::<JoinToken>::new();
        for region in ["eu", "us", "ap", "sa"] {
            let request = JoinTokenRequest {
                cluster: "sim-*".into(),
                labels: [("region".into(), region.into())].into(),
                ttl: Some(Span(std::time::Duration::from_secs(3600))),
                uses: Some(count.try_into()?),
                replace: false,
            };
            let made: JoinTokenView = hubs[0].post("/api/v1/join-tokens", &request).await?;
            tokens.push(made.token.context("the hub gave no token")?.parse()?);
        }
        let shared = Shared {
            catalog: Default::default(),
            hubs: hubs
                .iter()
                .map(|hub| (hub.agent_address(), 0.into()))
                .collect(),
        };
        Ok(Self {
            clusters: (0..count).map(|_| Arc::default()).collect(),
            shared: Arc::new(shared),
            unenrolled: (0..count)
                .map(|_| Member::new(&tokens[0]))
                .collect::<Result<_>>()?,
            tokens,
            agents: JoinSet::new(),
        })
    }

    /// The second half. Like a real agent, each tries until it is enrolled or refused.
    pub async fn enrol(&mut self) -> Result<()> {
        let tokens = &self.tokens;
        let join = |(index, mut member): (usize, Member)| async move {
            let (token, name) = (&tokens[index % tokens.len()], Self::name(index));
            let (uid, mut backoff) = (hello(&name).cluster_uid, Backoff::for_hub());
            loop {
                match member.join(token, &name, &uid).await {
                    Err(link::Error::Unreachable(..)) => backoff.wait().await,
                    outcome => return outcome.map(|()| (index, member)),
                }
            }
        };
        let unenrolled = std::mem::take(&mut self.unenrolled).into_iter().enumerate();
        let mut members = stream::iter(unenrolled)
            .map(join)
            .buffer_unordered(JOINING_AT_ONCE);
        while let Some((index, member)) = members.next().await.transpose()? {
            let agent = Agent {
                member,
                cluster: self.clusters[index].clone(),
                shared: self.shared.clone(),
            };
            self.agents.spawn(agent.run(index));
        }
        Ok(())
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

    /// Changes a Deployment on one cluster, and gives its agent a turn. Each call also raises its generation.
    pub async fn set(&self, cluster: usize, workload: &str, state: State) {
        self.change(cluster, self.workload(workload), Change::Set(state));
        tokio::task::yield_now().await;
    }

    pub fn workload(&self, name: &str) -> Workload {
        self.shared.catalog.workload(name)
    }

    /// Gives the Deployment's generation. Each change is a message, unless the agent has to wait.
    pub fn change(&self, cluster: usize, workload: Workload, change: Change) -> i64 {
        self.clusters[cluster].change(workload, change)
    }

    /// How many changes no hub has heard, since a later one overtook them while an agent waited.
    pub fn merged(&self) -> usize {
        self.clusters.iter().map(|cluster| cluster.merged()).sum()
    }

    /// How many agents have a stream to the first hub, and have sent their snapshot on it.
    pub fn streams_to_first_hub(&self) -> usize {
        self.shared.hubs[0].1.load(Relaxed)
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
