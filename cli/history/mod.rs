//! `vitals history`

mod fleet;
mod tables;

use std::time::Duration;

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

The share is of observed time. Time in which Available was Unknown, the cluster was stale, or no hub ran, is counted apart.";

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
    /// How far back to look
    #[arg(
        long,
        env = "VITALS_SINCE",
        value_name = "DURATION",
        default_value = "7d"
    )]
    #[arg(value_parser = flags::duration)]
    since: Duration,
    /// The most rows in each list. The figures cover everything [default: 30; 10000 for JSON and YAML]
    #[arg(long, env = "VITALS_LIMIT", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=10_000))]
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
        .query("since", humantime::format_duration(args.since))
        .query("limit", args.limit.unwrap_or(usual_limit));
    match args.addon {
        Some(_) => (args.output).show(&runtime::on_this_thread(request.fetch())?, render),
        None => (args.output).show(&runtime::on_this_thread(request.fetch())?, fleet::render),
    }
}

fn render(history: &History) -> String {
    let (addon, from) = (paint(BOLD, &history.addon), output::moment(history.from));
    if history.clusters.is_empty() {
        return format!("{addon} has no history since {from}.\n");
    }
    let mut text = match history.availability.share {
        Some(share) => format!(
            "{addon} since {from}: available {} of the observed time\n",
            tables::percent(share)
        ),
        None => format!("{addon} since {from}: never observed\n"),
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
    text + &tables::footnotes(history.from, history.cut, history.truncated)
}
