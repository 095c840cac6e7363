//! `vitals versions`

use vitals_common::api::{Page, VersionView};

use crate::{
    client,
    error::Result,
    flags,
    output::{self, Cell, Table},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals versions
  vitals versions ingress --by region
  vitals versions ingress --by vitals.dev/kubernetes-version

These are the images that pods have, so a rollout shows both. Each has the health of the workloads that run it.";

/// Show which images run where, since when, and how healthy they are
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this addon
    #[arg(value_parser = flags::name)]
    addon: Option<String>,
    /// Give each value of this label of the clusters its own rows
    #[arg(long, value_name = "LABEL")]
    by: Option<String>,
    #[command(flatten)]
    clusters: flags::Clusters,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let (client, by) = (args.hub.client()?, args.by.as_deref());
    let request = (client.get(&["versions"]))
        .query("addon", args.addon.unwrap_or_default())
        .query("by", by.unwrap_or_default())
        .query("selector", args.clusters.selector());
    let page = runtime::on_this_thread(request.fetch())?;
    args.output.show(&page, |page| table(page, by))
}

fn table(page: &Page<VersionView>, by: Option<&str>) -> String {
    if page.items.is_empty() {
        return "No pod is known to run.\n".into();
    }
    let label = by.map(str::to_uppercase);
    let headings = ["ADDON", "IMAGE"].into_iter().chain(label.as_deref());
    let mut table = Table::new(headings.chain(["HEALTH", "SINCE", "CLUSTERS"]));
    for row in &page.items {
        let value = by.map(|_| row.value.as_deref().unwrap_or_default().into());
        let names = [Cell::from(&row.addon), Cell::from(&row.image)];
        table.row(names.into_iter().chain(value).chain([
            Cell::counts(row.counts, row.stale_counts),
            output::moment(row.since).into(),
            output::some_of(&row.clusters, row.count).into(),
        ]));
    }
    table.to_string()
}
