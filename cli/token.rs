//! `vitals token`

use clap::{Subcommand, ValueEnum};
use vitals_common::api::{Caller, Page, Role, TokenView};

use crate::{
    client,
    error::Result,
    output::{self, Table},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals token create prometheus            Print a new viewer token
  vitals token create deployer --role admin
  vitals token revoke deployer";

/// Make, list and revoke operators' tokens
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Print a new token, alone. It is never shown again
    Create {
        /// Names its holder in the audit log
        name: String,
        /// A viewer reads the fleet and may wait on it; an admin does everything
        #[arg(long, default_value = "viewer", ignore_case = true)]
        role: RoleName,
        #[command(flatten)]
        client: client::Args,
    },
    /// List the tokens
    List {
        #[command(flatten)]
        output: output::Args,
        #[command(flatten)]
        client: client::Args,
    },
    /// Revoke a token, on every hub at once
    Revoke {
        name: String,
        #[command(flatten)]
        client: client::Args,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum RoleName {
    Viewer,
    Admin,
}

pub fn run(args: Args) -> Result {
    runtime::on_this_thread(async {
        match args.action {
            Action::Create { name, role, client } => {
                let role = match role {
                    RoleName::Viewer => Role::Viewer,
                    RoleName::Admin => Role::Admin,
                };
                let made: TokenView = client
                    .client()?
                    .post(&["tokens"])
                    .json(&Caller { name, role })
                    .fetch()
                    .await?;
                output::print(&format!(
                    "{}\n",
                    output::plain(&made.token.unwrap_or_default())
                ))
            }
            Action::List { output, client } => {
                output.show(&client.client()?.get(&["tokens"]).fetch().await?, table)
            }
            Action::Revoke { name, client } => {
                client.client()?.delete(&["tokens", &name]).send().await?;
                output::print(&format!("token {} revoked\n", output::plain(&name)))
            }
        }
    })
}

fn table(tokens: &Page<TokenView>) -> String {
    let mut table = Table::new(["NAME", "ROLE", "AGE"]);
    for token in &tokens.items {
        let role = format!("{:?}", token.role).to_lowercase();
        table.row([
            (&token.name).into(),
            role.into(),
            output::age(token.created).into(),
        ]);
    }
    table.to_string()
}
