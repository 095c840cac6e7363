//! `vitals status`

pub mod render;
mod watch;

use serde::Serialize;
use vitals_common::{
    api::{ClusterView, Counts, Fleet, FleetExplanation, VerdictSummary},
    verdict::{Health, Verdict},
};

use crate::{
    client::{self, Client},
    error::{Error, Result},
    explain, flags,
    output::{self, Format},
    runtime,
};

pub const USUAL_ROWS: usize = 50;
const FLEET_PAGE: usize = 10_000;

const EXAMPLES: &str = "\
Examples:
  vitals status                                  The fleet, worst first
  vitals status -l env=prod --health Degraded,Missing
  vitals status ingress                          An addon on each cluster
  vitals status --cluster store-114              Each addon on a cluster
  vitals status ingress --cluster store-114      Its resources there, down to the failing pod
  vitals status --watch                          Then each transition, as it happens";

/// Show the fleet, an addon, a cluster, or an addon's resources on a cluster
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this addon, in more detail
    #[arg(value_parser = flags::name)]
    addon: Option<String>,
    /// Only this cluster, in more detail
    #[arg(long, env = "VITALS_CLUSTER", value_name = "NAME", value_parser = flags::name)]
    cluster: Option<String>,
    #[command(flatten)]
    clusters: flags::Clusters,
    /// Only rows with one of these healths
    #[arg(long, env = "VITALS_HEALTH", value_delimiter = ',', value_parser = flags::health)]
    health: Vec<Health>,
    /// The most clusters to list, or 0 for all [default: 50; all for JSON and YAML]
    #[arg(long, env = "VITALS_LIMIT", value_name = "N")]
    limit: Option<usize>,
    /// Go on to print each transition, and miss none if the connection breaks
    #[arg(short, long)]
    watch: bool,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

#[derive(Serialize)]
#[serde(untagged)]
enum View {
    Fleet(Fleet),
    Addon(AddonAcrossFleet),
    Cluster(Box<ClusterWithAddons>),
    Verdict(Verdict),
}

#[derive(Serialize)]
struct AddonAcrossFleet {
    addon: String,
    /// Of the clusters that the label selector matches.
    counts: Counts,
    /// Those whose verdict still stands but is not current.
    #[serde(rename = "staleCounts")]
    stale_counts: Counts,
    /// How many clusters pass every filter.
    total: usize,
    /// Worst first.
    items: Vec<VerdictSummary>,
}

#[derive(Serialize)]
struct ClusterWithAddons {
    cluster: ClusterView,
    /// Worst first.
    items: Vec<Verdict>,
}

pub fn run(args: Args) -> Result {
    let client = args.hub.client()?;
    runtime::on_this_thread(async {
        if args.watch {
            return watch::follow(&args, &client).await;
        }
        let (view, advice) = (args.view(&client).await?, args.advice(&client).await);
        args.output.show(&view, |view| view.render() + &advice)
    })
}

impl Args {
    async fn view(&self, client: &Client) -> Result<View> {
        Ok(match (&self.addon, &self.cluster) {
            (None, None) => View::Fleet(self.fleet(client).await?),
            (Some(addon), None) => View::Addon(self.addon(client, addon).await?),
            (None, Some(cluster)) => View::Cluster(Box::new(self.cluster(client, cluster).await?)),
            (Some(addon), Some(cluster)) => {
                let request = client.get(&["addons", addon, "clusters", cluster]);
                View::Verdict(request.fetch().await?)
            }
        })
    }

    /// What follows the view for a person: where to look first, and alerts that it does not show.
    async fn advice(&self, client: &Client) -> String {
        if self.output.output != Format::Text {
            return String::new();
        }
        let request = (client.get(&["explain"]))
            .query("addon", self.addon.as_deref().unwrap_or_default())
            .query("cluster", self.cluster.as_deref().unwrap_or_default());
        let request = match self.cluster {
            Some(_) => request,
            None => request.query("selector", self.clusters.selector()),
        };
        // An older hub has no such route.
        match request.fetch::<FleetExplanation>().await {
            Ok(explanation) if self.addon.is_none() => explain::hint(&explanation),
            Ok(explanation) => output::lingering(&explanation.lingering_alerts),
            Err(_) => String::new(),
        }
    }

    async fn fleet(&self, client: &Client) -> Result<Fleet> {
        let healths: Vec<_> = self.health.iter().map(Health::to_string).collect();
        let page = |offset: usize| {
            client
                .get(&["fleet"])
                .query("selector", self.clusters.selector())
                .query("health", healths.join(","))
                .query("offset", offset)
                .query("limit", (self.rows() - offset).min(FLEET_PAGE))
                .fetch::<Fleet>()
        };
        let mut fleet = page(0).await?;
        while fleet.clusters.len() < fleet.total.min(self.rows()) {
            let next = page(fleet.clusters.len()).await?;
            // If an addon came or went between two pages, their cells would not line up.
            let names = |of: &Fleet| {
                of.addons
                    .iter()
                    .map(|addon| addon.name.clone())
                    .collect::<Vec<_>>()
            };
            if next.clusters.is_empty() || names(&next) != names(&fleet) {
                fleet = page(0).await?;
            } else {
                fleet.clusters.extend(next.clusters);
            }
        }
        Ok(fleet)
    }

    async fn addon(&self, client: &Client, addon: &str) -> Result<AddonAcrossFleet> {
        let selector = self.clusters.selector();
        let path = ["addons", addon, "clusters"];
        let listed = client.list(&path, &[("selector", &selector)]).await;
        let mut items: Vec<VerdictSummary> = match listed {
            Err(Error::Usage(why)) if client.get(&["clusters", addon]).send().await.is_ok() => {
                let hint = format!("for that cluster, run `vitals status --cluster {addon}`");
                return Err(Error::Usage(format!("{why}: {hint}")));
            }
            listed => listed?,
        };
        let counts = items.iter().map(|item| item.health).collect();
        let stale = items
            .iter()
            .filter(|item| item.stale && item.health != Health::Unknown);
        let stale_counts = stale.map(|item| item.health).collect();
        items.retain(|item| self.wants(item.health));
        items.sort_by_key(|item| (item.health, !item.stale));
        let total = items.len();
        items.truncate(self.rows());
        Ok(AddonAcrossFleet {
            addon: addon.to_owned(),
            counts,
            stale_counts,
            total,
            items,
        })
    }

    async fn cluster(&self, client: &Client, name: &str) -> Result<ClusterWithAddons> {
        let cluster = client.get(&["clusters", name]).fetch().await?;
        let mut items: Vec<Verdict> = client.list(&["clusters", name, "addons"], &[]).await?;
        items.retain(|item| self.wants(item.health));
        items.sort_by_key(|item| (item.health, item.muting.is_blocked()));
        Ok(ClusterWithAddons { cluster, items })
    }

    fn wants(&self, health: Health) -> bool {
        self.health.is_empty() || self.health.contains(&health)
    }

    fn rows(&self) -> usize {
        match (self.limit, self.output.output) {
            (Some(limit @ 1..), _) => limit,
            (None, Format::Text) => USUAL_ROWS,
            _ => usize::MAX,
        }
    }
}

impl View {
    fn render(&self) -> String {
        match self {
            Self::Fleet(fleet) => render::fleet(fleet),
            Self::Addon(addon) => render::addon(addon),
            Self::Cluster(cluster) => render::cluster(cluster),
            Self::Verdict(verdict) => output::verdict::render(verdict),
        }
    }
}
