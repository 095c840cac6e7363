//! `vitals explain`

use vitals_common::{
    api::{Cause, Explanation, Version},
    explain::predicate,
    image::Reference,
    verdict::Health,
};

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
  vitals explain ingress
  vitals explain ingress -l env=prod -o json

A label, image or Kubernetes version is named only where chance would not explain the link.";

/// Group an addon's failing clusters by cause, and say what sets them apart
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The Addon's name
    #[arg(value_parser = flags::name)]
    addon: String,
    #[command(flatten)]
    clusters: flags::Clusters,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let client = args.hub.client()?;
    let request = client.get(&["addons", &args.addon, "explain"]);
    let request = request.query("selector", args.clusters.selector());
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
            output::counts_with_stale(counts, explanation.stale)
        ),
    };
    if explanation.causes.is_empty() {
        return text;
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
    text + &mixed_versions(&explanation.versions)
}

fn describe(cause: &Cause, healthy: u32) -> String {
    let style = output::health_style(cause.health);
    let since = (output::moment(cause.since), output::age(cause.since));
    let mut details = vec![
        format!("{} since {} ({} ago)", cause.health, since.0, since.1),
        format!("On {}", output::some_of(&cause.clusters, cause.count)),
    ];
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
        table.row([Cell::from(&version.image), version.counts.into()]);
    }
    format!("\n{table}")
}
