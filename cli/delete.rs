//! `vitals delete`

use vitals_common::{
    api::{JoinTokenView, Page, Targets},
    definition::Kind,
    selector::Selector,
};

use crate::{
    apply,
    client::{self, Client},
    collection::Collection,
    error::{Error, Result},
    flags,
    output::{self, Format},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals delete addon cert-manager
  vitals delete cluster store-114        Also ends its agent's stream and voids its key
  vitals delete clusters -l env=test --dry-run
  vitals delete silence eu-upgrade       Ends it now
  vitals delete join-token ID            `vitals get join-tokens` shows the ids";

/// Remove definitions, or revoke join tokens: all of them, or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Singular or plural
    #[arg(ignore_case = true)]
    kind: Collection,
    /// The names, or the ids of join tokens
    #[arg(required_unless_present = "selector", value_name = "NAME", value_parser = flags::name)]
    names: Vec<String>,
    /// Those with these labels, in place of names
    #[arg(short = 'l', long, conflicts_with = "names", value_parser = flags::narrowing)]
    selector: Option<Selector>,
    /// Say what would be removed, and remove nothing
    #[arg(long, env = "VITALS_DRY_RUN")]
    dry_run: bool,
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
        match args.kind.kind() {
            Some(kind) => args.definitions(&client, kind).await,
            None => args.join_tokens(&client).await,
        }
    })
}

impl Args {
    async fn definitions(&self, client: &Client, kind: Kind) -> Result {
        let deleted = match &self.names[..] {
            // Every release of the hub has this route.
            [name] if !self.dry_run => Page {
                items: vec![client.delete(&[self.kind.segment(), name]).fetch().await?],
                r#continue: None,
            },
            names => {
                let targets = Targets {
                    kind,
                    names: names.to_vec(),
                    selector: self.selector.clone().unwrap_or_default().to_string(),
                    dry_run: self.dry_run,
                };
                client.post(&["delete"]).json(&targets).fetch().await?
            }
        };
        apply::show(
            &deleted,
            self.dry_run,
            &output::Args {
                output: Format::Text,
            },
        )
    }

    async fn join_tokens(&self, client: &Client) -> Result {
        let mut ids = self.names.clone();
        // One that is spent or expired is in no list, and can still be revoked by itself.
        if ids.len() != 1 || self.dry_run {
            let mut tokens: Vec<JoinTokenView> = client.list(&[self.kind.segment()], &[]).await?;
            let absent = ids
                .iter()
                .filter(|id| tokens.iter().all(|token| token.id != **id));
            let absent: Vec<_> = absent.map(String::as_str).collect();
            if !absent.is_empty() {
                return Err(Error::Usage(format!(
                    "there is no join token {}",
                    absent.join(" or ")
                )));
            }
            tokens.retain(|token| match &self.selector {
                Some(selector) => selector.matches(&token.labels),
                None => ids.contains(&token.id),
            });
            ids = tokens.into_iter().map(|token| token.id).collect();
        }
        for id in ids {
            if !self.dry_run {
                client.delete(&[self.kind.segment(), &id]).send().await?;
            }
            let suffix = if self.dry_run { " (dry run)" } else { "" };
            output::print(&format!(
                "join-token/{} revoked{suffix}\n",
                output::plain(&id)
            ))?;
        }
        Ok(())
    }
}
