//! `vitals silence`

use std::time::Duration;

use vitals_common::{
    api::{Page, SilenceRequest, SilenceView},
    definition::{SilenceSpec, Span},
};

use crate::{
    client,
    error::Result,
    flags,
    output::{self, plain},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals silence ingress -l region=eu --for 2h --comment 'node upgrade'
  vitals silence --cluster store-114 --for 3d --comment 'shop is being rebuilt'
  vitals get silences
  vitals delete silence NAME           End one early

A silence changes no health and passes no gate. What still fails when it ends, alerts then.
For one that begins later or recurs, give `vitals apply` a Silence.";

/// Hold back the alerts of some addons or clusters for a time
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Left out, every addon, and the loss of the cluster
    #[arg(value_name = "ADDON", value_parser = flags::name)]
    addons: Vec<String>,
    /// Only this cluster
    #[arg(long, env = "VITALS_CLUSTER", value_name = "NAME", value_parser = flags::name)]
    cluster: Option<String>,
    #[command(flatten)]
    clusters: flags::Clusters,
    /// How long it lasts
    #[arg(long = "for", value_name = "DURATION", value_parser = flags::duration)]
    lasts: Duration,
    /// Why, for whoever is on call next
    #[arg(long, value_name = "TEXT")]
    comment: String,
    /// Left out, the hub makes one up
    #[arg(long, value_parser = flags::name)]
    name: Option<String>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let client = args.hub.client()?;
    let request = SilenceRequest {
        name: args.name,
        addons: args.addons,
        cluster: args.cluster,
        selector: args.clusters.selector(),
        r#for: Span(args.lasts),
        comment: args.comment,
    };
    let made: SilenceView = runtime::on_this_thread(async {
        let made = client.post(&["silences"]).json(&request).fetch().await?;
        let matching = client
            .get(&["clusters"])
            .query("selector", &request.selector);
        let matching = matching
            .query("limit", 1)
            .fetch::<Page<serde_json::Value>>()
            .await;
        if matching.is_ok_and(|page| page.items.is_empty()) {
            output::note("warning: it covers no cluster now");
        }
        Ok(made)
    })?;
    args.output.show(&made, |made| {
        let until = made.status.ends_at.map(output::moment).unwrap_or_default();
        let [addons, clusters] = scope(&made.spec);
        let name = &made.metadata.name;
        plain(&format!(
            "silence/{name} created: {addons} on {clusters}, until {until}"
        )) + "\n"
    })
}

/// Its addons and its clusters, in words.
pub fn scope(spec: &SilenceSpec) -> [String; 2] {
    let addons = spec
        .addons
        .as_ref()
        .map(|addons| output::some_of(addons, addons.len()));
    let clusters = spec.clusters.clone().unwrap_or_default().to_string();
    let clusters = Some(clusters).filter(|text| !text.is_empty());
    [
        addons.unwrap_or("every addon".into()),
        clusters.unwrap_or("every cluster".into()),
    ]
}
