//! `vitals report`

use clap::ValueEnum;
use vitals_common::{api::Report, report::csv};

use crate::{
    client,
    error::Result,
    flags,
    output::{self, Cell, Table, moment, percent},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals report                                    The last 30 days
  vitals report --month 2027-01 --by region
  vitals report --month 2027-01 -l env=prod -o csv > january.csv

Times are summed over clusters. SILENCED and BLOCKED are parts of UNAVAILABLE, and OWN SHARE leaves them out.";

/// Report each addon's availability, incidents and time to recover
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    times: flags::Times,
    #[command(flatten)]
    clusters: flags::Clusters,
    /// Give each value of this label of the clusters its own rows
    #[arg(long, value_name = "LABEL")]
    by: Option<String>,
    /// How to print the result
    #[arg(short, long, env = "VITALS_OUTPUT", value_name = "FORMAT")]
    #[arg(default_value = "text", ignore_case = true)]
    output: Format,
    #[command(flatten)]
    hub: client::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "table", alias = "wide")]
    Text,
    Csv,
    Json,
    Yaml,
}

pub fn run(args: Args) -> Result {
    let client = args.hub.client()?;
    let request = (client.get(&["report"]).queries(&args.times.parameters()))
        .query("by", args.by.unwrap_or_default())
        .query("selector", args.clusters.selector());
    let report: Report = runtime::on_this_thread(request.fetch())?;
    output::print(&match args.output {
        Format::Text => render(&report),
        Format::Csv => csv(&report),
        Format::Json => output::json(&report)?,
        Format::Yaml => output::yaml(&report)?,
    })
}

fn render(report: &Report) -> String {
    if report.items.is_empty() {
        let (from, to) = (moment(report.asked_from), moment(report.asked_to));
        return format!("Nothing is on record from {from} to {to}.\n");
    }
    let length = output::span(report.to.duration_since(report.from).as_secs());
    let mut text = format!(
        "From {} to {} ({length})\n",
        moment(report.from),
        moment(report.to)
    );
    if report.from > report.asked_from {
        text += &format!(
            "Nothing is on record from {} until then.\n",
            moment(report.asked_from)
        );
    }
    if report.from < report.asked_from || report.to > report.asked_to {
        text += "That is widened to whole days of UTC, since it comes from the daily sums.\n";
    }
    format!("{text}\n{}", table(report))
}

fn table(report: &Report) -> Table {
    let label = report.by.as_deref().map(str::to_uppercase);
    let mut table = Table::new(["ADDON"].into_iter().chain(label.as_deref()).chain([
        "CLUSTERS",
        "SHARE",
        "OWN SHARE",
        "UNAVAILABLE",
        "SILENCED",
        "BLOCKED",
        "UNOBSERVED",
        "INCIDENTS",
        "TIME TO RECOVER",
    ]));
    // Rounded up, so that a short outage does not read as none.
    let span = |seconds: f64| output::span(seconds.ceil() as i64);
    for row in &report.items {
        let value = label
            .as_ref()
            .map(|_| row.value.clone().unwrap_or_default());
        let figures = [
            row.clusters.to_string(),
            row.availability.share.map(percent).unwrap_or_default(),
            row.own_share.map(percent).unwrap_or_default(),
            span(row.availability.unavailable_seconds),
            span(row.silenced_seconds),
            span(row.blocked_seconds),
            span(row.availability.unobserved_seconds),
            row.incidents.to_string(),
            row.mean_seconds_to_recover.map(span).unwrap_or_default(),
        ];
        let cells = [row.addon.clone()].into_iter().chain(value).chain(figures);
        table.row(cells.map(Cell::from));
    }
    table
}
