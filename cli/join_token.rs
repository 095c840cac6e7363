//! `vitals join-token`

use std::{
    io::{IsTerminal, stdout},
    time::Duration,
};

use vitals_common::{
    api::{JoinTokenRequest, JoinTokenView},
    definition::Span,
    selector,
};

use crate::{client, error::Result, flags, output, runtime};

const EXAMPLES: &str = "\
Examples:
  vitals join-token store-114 --label env=prod --label region=eu
  vitals join-token 'store-*' --uses 500 --ttl 30d      One token for many clusters
  vitals join-token store-114 --replace                 For a cluster that was rebuilt

`vitals get join-tokens` lists them, and `vitals delete join-token ID` revokes one.";

/// Print a token with which an agent joins the hub
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The cluster's name, or a pattern with * from which each agent takes its --cluster-name
    cluster: String,
    /// A label for each cluster that joins
    #[arg(short, long = "label", value_name = "KEY=VALUE", env = "VITALS_LABEL")]
    #[arg(value_delimiter = ',', value_parser = label)]
    labels: Vec<(String, String)>,
    /// How long the token lasts [default: 24h]
    #[arg(long, env = "VITALS_TTL", value_name = "DURATION", value_parser = flags::duration)]
    ttl: Option<Duration>,
    /// How many clusters may join by a pattern [default: 1]
    #[arg(long, env = "VITALS_USES", value_name = "N")]
    uses: Option<u32>,
    /// Let a rebuilt cluster take over the name, and keep its history
    #[arg(long)]
    replace: bool,
    /// Print the token's id and expiry too. No variable sets this, since scripts read the token
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    output: output::Format,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let request = JoinTokenRequest {
        cluster: args.cluster,
        labels: flags::distinct("--label", &args.labels)?,
        ttl: args.ttl.map(Span),
        uses: args.uses,
        replace: args.replace,
    };
    let client = args.hub.client()?;
    let made: JoinTokenView =
        runtime::on_this_thread(client.post(&["join-tokens"]).json(&request).fetch())?;
    let output = output::Args {
        output: args.output,
    };
    output.show(&made, |made| {
        output::plain(made.token.as_deref().unwrap_or_default()) + "\n"
    })?;
    if stdout().is_terminal() {
        let expires = output::moment(made.expires);
        output::note(&format!(
            "Until {expires}, join with: vitals agent --join TOKEN --state-dir DIR"
        ));
    }
    Ok(())
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = flags::pair(text)?;
    selector::check_label(&key, &value).map(|()| (key, value))
}
