//! `vitals ca`

use clap::ValueEnum;
use vitals_common::api::{AuthorityView, Page};

use crate::{
    client,
    error::Result,
    output::{self, Table},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals ca rotate     Add a new CA. Agents move to it as they are heard
  vitals ca list       See how many clusters each CA has
  vitals ca retire     Drop the old CA, once it has none";

/// Show and rotate the CA of hubs and agents
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[arg(default_value = "list", ignore_case = true)]
    action: Action,
    /// Retire the old CA though some clusters know no other. They must then join again
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    client: client::Args,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    List,
    Rotate,
    Retire,
}

pub fn run(args: Args) -> Result {
    runtime::on_this_thread(async {
        let client = args.client.client()?;
        let request = match args.action {
            Action::List => client.get(&["ca"]),
            Action::Rotate => client.post(&["ca", "rotate"]),
            Action::Retire => client.post(&["ca", "retire"]).query("force", args.force),
        };
        args.output.show(&request.fetch().await?, table)
    })
}

fn table(authorities: &Page<AuthorityView>) -> String {
    let mut table = Table::new(["HASH", "EXPIRES", "CLUSTERS"]);
    for ca in &authorities.items {
        table.row(
            [
                format!("{:.16}", ca.hash),
                output::moment(ca.expires),
                ca.clusters.to_string(),
            ]
            .map(Into::into),
        );
    }
    table.to_string()
}
