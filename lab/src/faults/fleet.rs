//! What the faults are aimed at.

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;
use vitals_common::definition::CLUSTER_LABEL;

use super::{GRACE, Store};
use crate::{Agent, Hub, Postgres, Proxy, Spoke, Vitals, eventually, workload};

/// Each addon is one workload of the same name.
pub const ADDONS: [(&str, &str); 3] = [
    ("web", "Deployment"),
    ("cache", "StatefulSet"),
    ("logs", "DaemonSet"),
];
pub const PLANES: usize = 2;
pub const SITES: usize = 4;

pub struct Fleet {
    pub vitals: Vitals,
    pub sites: Vec<Site>,
    pub hubs: Vec<Hub>,
    pub postgres: Option<Postgres>,
    /// The address that join tokens carry, before every hub.
    _balancer: Proxy,
}

/// A cluster as the hubs see it: a namespace, with its own agent and its own links.
pub struct Site {
    pub name: String,
    /// Site `plane` is the first on that control plane.
    pub plane: usize,
    pub spoke: Spoke,
    pub agent: Agent,
    pub hub_link: Proxy,
    pub api_link: Proxy,
}

impl Fleet {
    pub async fn start(vitals: &Vitals, store: Store) -> Result<Self> {
        let planes = try_join_all((0..PLANES).map(|_| Spoke::private())).await?;
        let balancer = Proxy::start(&[])?;
        let hub = || {
            let grace = humantime::format_duration(GRACE).to_string();
            vitals.hub().grace(&grace).advertise(balancer.address())
        };
        let (postgres, hubs) = match store {
            Store::Sqlite => (None, vec![hub().start().await?]),
            Store::Postgres => {
                let postgres = Postgres::start().await?;
                let url = postgres.database().await?;
                let hubs = try_join_all([(); 2].map(|()| hub().database(&url).start())).await?;
                (Some(postgres), hubs)
            }
        };
        let addresses: Vec<_> = hubs.iter().map(Hub::agent_address).collect();
        balancer.retarget(&addresses);
        let mut fleet = Self {
            vitals: vitals.clone(),
            sites: Vec::new(),
            hubs,
            postgres,
            _balancer: balancer,
        };
        for index in 0..SITES {
            let site = fleet.start_site(index, &planes).await?;
            fleet.sites.push(site);
        }
        for (addon, _) in ADDONS {
            fleet.hubs[0].apply(&fleet.definition(addon, 0)).await?;
        }
        Ok(fleet)
    }

    async fn start_site(&self, index: usize, planes: &[Spoke]) -> Result<Site> {
        let (name, plane) = (format!("site-{index}"), index % PLANES);
        let spoke = planes[plane].in_namespace(&name).await?;
        for (addon, kind) in ADDONS {
            spoke
                .put_workload(&workload(kind, addon, "app:1", 2))
                .await?;
        }
        let mut hubs: Vec<_> = self.hubs.iter().map(Hub::agent_address).collect();
        hubs.rotate_left(index / PLANES % self.hubs.len());
        let hub_link = Proxy::start(&hubs)?;
        let api_link = Proxy::start(&[spoke.plane.address()])?;
        let token = self.join_token(&name, &[("site", "true")]).await?;
        let kubeconfig = spoke.kubeconfig_through(api_link.address())?;
        let agent = self.vitals.agent_with(&token, &kubeconfig, |command| {
            command.args(["--hub", &hub_link.address().to_string()]);
        })?;
        Ok(Site {
            name,
            plane,
            spoke,
            agent,
            hub_link,
            api_link,
        })
    }

    pub async fn join_token(&self, cluster: &str, labels: &[(&str, &str)]) -> Result<String> {
        eventually(
            "a join token",
            || self.hubs[0].join_token(cluster, labels),
            |_| true,
        )
        .await
    }

    /// An agent that enrols while the faults are under way. No addon applies to it.
    pub fn start_newcomer(&self, token: &str) -> Result<Agent> {
        self.vitals.agent(token, self.sites[0].spoke.kubeconfig())
    }

    /// Each `edition` gives the agents another probe set, and the same verdicts.
    pub fn definition(&self, addon: &str, edition: u32) -> String {
        let probes = self.sites.iter().flat_map(|site| {
            let there = json!({"matchLabels": {CLUSTER_LABEL: site.name}});
            [
                json!({"clusters": there, "namespace": site.name, "selector": {"matchLabels": {"app": addon}}}),
                json!({"clusters": there, "namespace": site.name, "group": "batch", "resource": "jobs",
                       "name": format!("absent-{edition}"), "optional": true}),
            ]
        });
        let definition = json!({
            "apiVersion": "vitals.dev/v1",
            "kind": "Addon",
            "metadata": {"name": addon},
            "spec": {
                "clusters": {"matchLabels": {"site": "true"}},
                // `vitals check` has no clock, so the hub's must make no difference.
                "tolerance": "0s",
                "progressDeadline": "24h",
                "probes": probes.collect::<Vec<_>>(),
            },
        });
        definition.to_string()
    }
}
