//! `vitals version`

use serde::Serialize;
use vitals_cli::VERSION;
use vitals_common::api::HubVersion;

use crate::{client, error::Result, output, runtime};

const EXAMPLES: &str = "\
Examples:
  vitals version
  vitals get clusters        Shows the version of each agent";

/// Show the release of this program and, if one is named, of the hub
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

#[derive(Serialize)]
struct Versions {
    client: &'static str,
    hub: Option<String>,
}

pub fn run(args: Args) -> Result {
    let ask =
        || runtime::on_this_thread(args.hub.client()?.get(&["version"]).fetch::<HubVersion>());
    let answer = args.hub.names_a_hub().then(ask).transpose();
    let versions = Versions {
        client: VERSION,
        hub: answer
            .as_ref()
            .ok()
            .cloned()
            .flatten()
            .map(|hub| hub.version),
    };
    args.output.show(&versions, |Versions { client, hub }| {
        let hub = hub
            .iter()
            .map(|hub| format!("Hub: {}\n", output::plain(hub)));
        format!("Client: {client}\n{}", String::from_iter(hub))
    })?;
    answer.map(drop)
}
