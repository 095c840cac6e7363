//! `vitals explain`

mod fleet;

use vitals_common::{
    api::{Cause, Explanation, Version},
    definition::CLUSTER_LABEL,
    explain::predicate,
    image::Reference,
    verdict::Health,
};

pub use self::fleet::hint;
use crate::{
    client,
    error::Result,
    flags,
    output::{self, BOLD, Cell, Table, paint, plain},
    runtime,
};

const CAUSES_SHOWN: usize = 20;
const VERSIONS_SHOWN: usize = 20;

const EXAMPLES: &str = "\
Examples:
  vitals explain                          The whole fleet, roots first
  vitals explain --cluster store-114
  vitals explain ingress
  vitals explain ingress -l env=prod -o json

A label, image or Kubernetes version is named only where chance would not explain the link.";

/// Say what is wrong and why: failing clusters by cause, and what sets them apart
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only this addon, in more detail
    #[arg(value_parser = flags::name)]
    addon: Option<String>,
    /// Only this cluster
    #[arg(long, value_name = "NAME", value_parser = flags::name)]
    cluster: Option<String>,
    #[command(flatten)]
    clusters: flags::Clusters,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let client = args.hub.client()?;
    let selector = args.clusters.selector();
    let Some(addon) = &args.addon else {
        let request = client.get(&["explain"]).query("selector", selector);
        let request = request.query("cluster", args.cluster.unwrap_or_default());
        return (args.output).show(&runtime::on_this_thread(request.fetch())?, fleet::render);
    };
    let named = args.cluster.map(|name| format!("{CLUSTER_LABEL}={name}"));
    let terms = named
        .into_iter()
        .chain([selector])
        .filter(|term| !term.is_empty());
    let request = client.get(&["addons", addon, "explain"]);
    let request = request.query("selector", Vec::from_iter(terms).join(","));
    args.output
        .show(&runtime::on_this_thread(request.fetch())?, render)
}

fn render(explanation: &Explanation) -> String {
    let (addon, counts) = (paint(BOLD, &explanation.addon), explanation.counts);
    let clusters = output::counted(counts.total() as usize, "cluster");
    let mut text = match counts.total() {
        0 => return format!("{addon} applies to no such cluster.\n"),
        _ => format!(
            "{addon} on {clusters}: {}\n",
            output::counts(counts, explanation.stale_counts)
        ),
    };
    let lingering = output::lingering(&explanation.lingering_alerts);
    if explanation.causes.is_empty() {
        return text + &lingering;
    }
    for (name, value) in [
        ("Owner", &explanation.owner),
        ("Runbook", &explanation.runbook),
    ] {
        if let Some(value) = value {
            text += &format!("{name}: {}\n", plain(value));
        }
    }
    for cause in explanation.causes.iter().take(CAUSES_SHOWN) {
        text += &format!("\n{}", describe(cause, counts.get(Health::Healthy)));
    }
    if let Some(more @ 1..) = explanation.causes.len().checked_sub(CAUSES_SHOWN) {
        let more = output::counted(more, "more cause");
        text += &format!("\nAnd {more}, which -o json lists.\n");
    }
    text + &lingering + &mixed_versions(&explanation.versions)
}

fn describe(cause: &Cause, healthy: u32) -> String {
    let style = output::health_style(cause.health);
    let since = (output::moment(cause.since), output::age(cause.since));
    let mut details = vec![
        format!("{} since {} ({} ago)", cause.health, since.0, since.1),
        format!("On {}", output::some_of(&cause.clusters, cause.count)),
    ];
    if cause.stale > 0 {
        details.push(format!(
            "Stale on {}",
            output::counted(cause.stale, "cluster")
        ));
    }
    if cause.muting != Default::default() {
        details.push(format!(
            "On some or all of them, {}",
            output::muting(&cause.muting)
        ));
    }
    // The summary has the first link.
    details.extend(cause.links.iter().skip(1).map(|link| {
        let (failing, has) = (link.failing, predicate(link));
        format!(
            "Also, {failing} {has}, against {} of {healthy} healthy",
            link.healthy
        )
    }));
    if let Some(first) = cause.clusters.first().filter(|_| !cause.message.is_empty()) {
        details.push(format!("{first}: {}", cause.message));
    }
    let details: String = details
        .iter()
        .map(|line| format!("  {}\n", plain(line)))
        .collect();
    format!("{}\n{details}", paint(style, &cause.summary))
}

/// The images of which the fleet runs more than one version.
fn mixed_versions(versions: &[Version]) -> String {
    let references: Vec<_> = versions
        .iter()
        .map(|version| Reference::new(&version.image))
        .collect();
    let is_mixed = |one: &Reference| {
        let mut others = references.iter();
        others.any(|other| other != one && other.shares_repository(one))
    };
    let mixed = versions
        .iter()
        .zip(&references)
        .filter(|(_, one)| is_mixed(one));
    let mixed: Vec<_> = mixed.take(VERSIONS_SHOWN).collect();
    if mixed.is_empty() {
        return String::new();
    }
    let mut table = Table::new(["IMAGE", "CLUSTERS"]);
    for (version, _) in mixed {
        table.row([
            Cell::from(&version.image),
            Cell::counts(version.counts, version.stale_counts),
        ]);
    }
    format!("\n{table}")
}
