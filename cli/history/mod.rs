//! `vitals history`

mod fleet;
mod tables;

use vitals_common::api::History;

use crate::{
    client,
    error::Result,
    flags,
    output::{self, BOLD, Format, paint},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals history                         The fleet's incidents, each with its root, alerts and silences
  vitals history --cluster store-114     All that happened on a cluster
  vitals history ingress
  vitals history ingress --cluster store-114 --since 24h
  vitals history ingress -l region=eu --since 2027-01-05 --until 2027-01-06

It looks 7 days back unless told. The share is of observed time. Time in which Available was Unknown, the cluster was stale, or no hub ran, is counted apart.";

/// Show incidents, transitions, and the share of time that addons were available
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this addon, in more detail. Its history outlives it
    #[arg(value_parser = flags::name)]
    addon: Option<String>,
    /// Only this cluster
    #[arg(long, env = "VITALS_CLUSTER", value_name = "NAME", value_parser = flags::name)]
    cluster: Option<String>,
    #[command(flatten)]
    clusters: flags::Clusters,
    #[command(flatten)]
    times: flags::Times,
    /// The most rows in each list, or 0 for all. The figures cover everything [default: 30; 10000 for JSON and YAML]
    #[arg(long, env = "VITALS_LIMIT", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(..=10_000))]
    limit: Option<u16>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let client = args.hub.client()?;
    let usual_limit = if args.output.output == Format::Text {
        30
    } else {
        10_000
    };
    let request = match &args.addon {
        Some(addon) => client.get(&["addons", addon, "history"]),
        None => client.get(&["history"]),
    };
    let request = request
        .query("cluster", args.cluster.unwrap_or_default())
        .query("selector", args.clusters.selector())
        .queries(&args.times.parameters());
    let request = match args.limit.unwrap_or(usual_limit) {
        0 => request.query("all", true),
        limit => request.query("limit", limit),
    };
    match args.addon {
        Some(_) => (args.output).show(&runtime::on_this_thread(request.fetch())?, render),
        None => (args.output).show(&runtime::on_this_thread(request.fetch())?, fleet::render),
    }
}

fn render(history: &History) -> String {
    let (addon, period) = (
        paint(BOLD, &history.addon),
        tables::period(history.from, history.to),
    );
    if history.clusters.is_empty() {
        return format!("{addon} has no history {period}.\n");
    }
    let mut text = match history.availability.share {
        Some(share) => format!(
            "{addon} {period}: available {} of the observed time\n",
            output::percent(share)
        ),
        None => format!("{addon} {period}: never observed\n"),
    };
    let clusters = (history.clusters.iter()).map(|one| (&*one.cluster, one.availability));
    text += &format!("\n{}", tables::availability("CLUSTER", clusters));
    if !history.incidents.is_empty() {
        let incidents = history.incidents.iter().map(|one| (&*one.cluster, one));
        text += &format!("\n{}", tables::incidents("CLUSTER", incidents, history.to));
    }
    if !history.transitions.is_empty() {
        let table = tables::transitions("CLUSTER", &history.transitions, |row| &row.cluster);
        text += &format!("\n{table}");
    }
    text += &tables::image_changes("CLUSTER", &history.image_changes, |row| &row.cluster);
    text + &tables::footnotes(history.from, history.cut, history.truncated)
}
