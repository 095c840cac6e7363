//! `vitals token`

use std::time::Duration;

use clap::{Subcommand, ValueEnum};
use jiff::Timestamp;
use vitals_common::{
    access::Scope,
    api::{Page, Role, TokenRequest, TokenView},
    definition::Span,
    selector::Selector,
};

use crate::{
    client,
    error::Result,
    flags,
    output::{self, Table},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals token create prometheus            Print a new viewer token
  vitals token create deployer --role admin
  vitals token create network --role operator --addons team=network --ttl 90d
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
        /// A viewer reads the fleet and may wait on it; an operator also writes Addons and Silences; an admin does everything
        #[arg(long, default_value = "viewer", ignore_case = true)]
        role: RoleName,
        /// It sees only the Addons with these labels, such as team=network
        #[arg(long, value_name = "SELECTOR", value_parser = flags::narrowing)]
        addons: Option<Selector>,
        /// It sees only the clusters with these labels
        #[arg(long, value_name = "SELECTOR", value_parser = flags::narrowing)]
        clusters: Option<Selector>,
        /// How long it lasts [default: until it is revoked]
        #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
        ttl: Option<Duration>,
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
    Operator,
    Admin,
}

pub fn run(args: Args) -> Result {
    runtime::on_this_thread(async {
        match args.action {
            Action::Create {
                name,
                role,
                addons,
                clusters,
                ttl,
                client,
            } => {
                let role = match role {
                    RoleName::Viewer => Role::Viewer,
                    RoleName::Operator => Role::Operator,
                    RoleName::Admin => Role::Admin,
                };
                let scope = Scope {
                    addons: addons.unwrap_or_default(),
                    clusters: clusters.unwrap_or_default(),
                };
                let made: TokenView = client
                    .client()?
                    .post(&["tokens"])
                    .json(&TokenRequest {
                        name,
                        role,
                        scope,
                        ttl: ttl.map(Span),
                    })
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
    let mut table = Table::new([
        "NAME",
        "ROLE",
        "AGE",
        "EXPIRES",
        "LAST USED",
        "ADDONS",
        "CLUSTERS",
    ]);
    for token in &tokens.items {
        let expires = token
            .expires
            .map(|end| match end.duration_since(Timestamp::now()) {
                left if left.is_positive() => format!("in {}", output::span(left.as_secs())),
                _ => "expired".to_owned(),
            });
        let last_used = token.last_used.map(|at| format!("{} ago", output::age(at)));
        table.row([
            (&token.name).into(),
            token.role.as_str().into(),
            output::age(token.created).into(),
            expires.unwrap_or_default().into(),
            last_used.unwrap_or_default().into(),
            token.scope.addons.to_string().into(),
            token.scope.clusters.to_string().into(),
        ]);
    }
    table.to_string()
}
