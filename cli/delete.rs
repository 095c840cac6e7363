//! `vitals delete`

use vitals_common::api::Applied;

use crate::{
    apply, client,
    collection::Collection,
    error::{Error, Result},
    flags, output, runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals delete addon cert-manager
  vitals delete cluster store-114        Also ends its agent's stream and voids its key
  vitals delete silence eu-upgrade       Ends it now
  vitals delete join-token ID            `vitals get join-tokens` shows the ids";

/// Remove definitions, or revoke join tokens
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Singular or plural
    #[arg(ignore_case = true)]
    kind: Collection,
    /// The names, or the ids of join tokens
    #[arg(required = true, value_name = "NAME", value_parser = flags::name)]
    names: Vec<String>,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    if args.kind == Collection::Alerts {
        return Err(Error::usage(
            "an alert ends with its cause: `vitals silence` holds it back",
        ));
    }
    let client = args.hub.client()?;
    runtime::on_this_thread(async {
        for name in &args.names {
            let request = client.delete(&[args.kind.segment(), name]);
            let done = if args.kind == Collection::JoinTokens {
                request.send().await?;
                format!("join-token/{name} revoked")
            } else {
                apply::describe(&request.fetch::<Applied>().await?)
            };
            output::print(&format!("{done}\n"))?;
        }
        Ok(())
    })
}
