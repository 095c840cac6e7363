//! `vitals history`

use std::time::Duration;

use vitals_common::api::{Availability, History, Incident, Transition};

use crate::{
    client,
    error::Result,
    flags,
    output::{self, BOLD, Cell, Format, Table, paint},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals history ingress
  vitals history ingress --cluster store-114 --since 24h

The share is of observed time. Time in which Available was Unknown, or no hub ran, is counted apart.";

/// Show an addon's transitions, its incidents, and the share of time that it was available
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The Addon's name. Its history outlives it
    #[arg(value_parser = flags::name)]
    addon: String,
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
    let request = client
        .get(&["addons", &args.addon, "history"])
        .query("cluster", args.cluster.unwrap_or_default())
        .query("since", humantime::format_duration(args.since))
        .query("limit", args.limit.unwrap_or(usual_limit));
    args.output
        .show(&runtime::on_this_thread(request.fetch())?, render)
}

fn render(history: &History) -> String {
    let (addon, from) = (paint(BOLD, &history.addon), output::moment(history.from));
    if history.clusters.is_empty() {
        return format!("{addon} has no history since {from}.\n");
    }
    let mut text = match history.availability.share {
        Some(share) => format!(
            "{addon} since {from}: available {} of the observed time\n",
            percent(share)
        ),
        None => format!("{addon} since {from}: never observed\n"),
    };
    let mut table = Table::new(["CLUSTER", "SHARE", "AVAILABLE", "UNAVAILABLE", "UNOBSERVED"]);
    for cluster in &history.clusters {
        table.row(availability(&cluster.cluster, cluster.availability));
    }
    text += &format!("\n{table}");
    if !history.incidents.is_empty() {
        text += &format!("\n{}", incidents(history));
    }
    if !history.transitions.is_empty() {
        text += &format!("\n{}", transitions(&history.transitions));
    }
    if history.cut {
        text += &format!(
            "\nHistory before {from} is not counted, since it has too many rows: see the hub's --history-rows.\n"
        );
    }
    if history.truncated {
        text +=
            "\nThese are the least available and the latest: --limit or --cluster shows others.\n";
    }
    text
}

fn availability(cluster: &str, of: Availability) -> [Cell; 5] {
    // Rounded up, so that a short outage does not read as none.
    let span = |seconds: f64| output::span(seconds.ceil() as i64).into();
    [
        cluster.into(),
        of.share.map(percent).unwrap_or_default().into(),
        span(of.available_seconds),
        span(of.unavailable_seconds),
        span(of.unobserved_seconds),
    ]
}

/// Rounded down, so that only a spotless record reads 100%.
fn percent(share: f64) -> String {
    format!("{}%", (share * 100_000.0).floor() / 1_000.0)
}

fn incidents(history: &History) -> Table {
    let lasted = |incident: &Incident| {
        let end = incident.end.unwrap_or(history.to);
        let span = output::span(end.duration_since(incident.start).as_secs().max(1));
        if incident.end.is_some() {
            span
        } else {
            span + " so far"
        }
    };
    let mut table = Table::new([
        "INCIDENT", "CLUSTER", "LASTED", "WORST", "REASON", "MESSAGE",
    ]);
    for incident in &history.incidents {
        table.row([
            output::moment(incident.start).into(),
            Cell::from(&incident.cluster),
            lasted(incident).into(),
            incident.health.into(),
            Cell::from(&incident.reason),
            Cell::from(&incident.message),
        ]);
    }
    table
}

fn transitions(transitions: &[Transition]) -> Table {
    let headings = [
        "TRANSITION",
        "CLUSTER",
        "FROM",
        "TO",
        "AVAILABLE",
        "READY",
        "REASON",
    ];
    let mut table = Table::new(headings);
    for transition in transitions {
        table.row([
            output::moment(transition.at).into(),
            Cell::from(&transition.cluster),
            transition.from.map_or("".into(), Cell::from),
            transition.health.map_or("removed".into(), Cell::from),
            transition.available.into(),
            transition.ready.into(),
            Cell::from(&transition.reason),
        ]);
    }
    table
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_spotless_record_reads_a_hundred_percent() {
        let shown = [1.0, 0.999_999_9, 0.5, 0.0].map(super::percent);
        assert_eq!(shown, ["100%", "99.999%", "50%", "0%"]);
    }
}
