//! `vitals get`

mod rows;

use std::time::Duration;

use vitals_common::{
    api::{AddonView, ClusterView, JoinTokenView, Notice, Page, RuleView, SilenceView},
    selector::Selector,
};

use self::rows::Row;
use crate::{
    client::{self, Client},
    collection::Collection,
    error::{Error, Result},
    flags,
    output::{self, Format, Table},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals get clusters -l env=prod
  vitals get addon cert-manager -o yaml      Edit it, and give it to `vitals apply`
  vitals get alerts --since 7d               Those that fire, and those that ended
  vitals get join-tokens";

/// Show definitions, alerts or join tokens
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Singular or plural
    #[arg(ignore_case = true)]
    kind: Collection,
    /// Left out, all of that kind
    #[arg(value_parser = flags::name)]
    name: Option<String>,
    /// Only definitions that have these labels
    #[arg(short = 'l', long, conflicts_with = "name")]
    selector: Option<Selector>,
    /// Of alerts: also those that ended within this time
    #[arg(long, value_name = "DURATION", value_parser = flags::duration)]
    since: Option<Duration>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    if args.since.is_some() && args.kind != Collection::Alerts {
        return Err(Error::usage("--since is for alerts"));
    }
    let client = args.hub.client()?;
    runtime::on_this_thread(async {
        match args.kind {
            Collection::Addons => args.definitions::<AddonView>(&client).await,
            Collection::Clusters => args.definitions::<ClusterView>(&client).await,
            Collection::Rules => args.definitions::<RuleView>(&client).await,
            Collection::Silences => args.definitions::<SilenceView>(&client).await,
            Collection::Alerts => args.alerts(&client).await,
            Collection::JoinTokens => args.join_tokens(&client).await,
        }
    })
}

impl Args {
    async fn definitions<T: Row>(&self, client: &Client) -> Result {
        let kind = self.kind.segment();
        if let Some(name) = &self.name {
            return self.show_one::<T>(&client.get(&[kind, name]).fetch().await?);
        }
        let selector = self.selector.clone().unwrap_or_default().to_string();
        self.show_all::<T>(client.list(&[kind], &[("selector", &selector)]).await?)
    }

    /// A name is that of an addon or a cluster, and a selector is over the alerts' own labels.
    async fn alerts(&self, client: &Client) -> Result {
        let since = self
            .since
            .map(|since| humantime::format_duration(since).to_string());
        let query = [("since", since.as_deref().unwrap_or_default())];
        let mut alerts: Vec<Notice> = client.list(&["alerts"], &query).await?;
        let selector = self.selector.clone().unwrap_or_default();
        alerts.retain(|alert| {
            let is_named =
                |name| alert.addon.as_ref() == Some(name) || alert.clusters.contains(name);
            self.name.as_ref().is_none_or(is_named) && selector.matches(&alert.labels)
        });
        self.show_all(alerts)
    }

    async fn join_tokens(&self, client: &Client) -> Result {
        let mut tokens: Vec<JoinTokenView> = client.list(&[self.kind.segment()], &[]).await?;
        if let Some(id) = &self.name {
            let token = tokens.iter().find(|token| token.id == *id);
            let unknown = || Error::Usage(format!("there is no join token {id}"));
            return self.show_one(token.ok_or_else(unknown)?);
        }
        let selector = self.selector.clone().unwrap_or_default();
        tokens.retain(|token| selector.matches(&token.labels));
        self.show_all(tokens)
    }

    fn show_one<T: Row>(&self, item: &T) -> Result {
        self.output
            .show(item, |item| table(std::slice::from_ref(item)))
    }

    fn show_all<T: Row>(&self, items: Vec<T>) -> Result {
        if items.is_empty() && self.output.output == Format::Text {
            output::note(&format!("No {} found.", self.kind.segment()));
            return Ok(());
        }
        let page = Page {
            items,
            r#continue: None,
        };
        self.output.show(&page, |page| table(&page.items))
    }
}

fn table<T: Row>(items: &[T]) -> String {
    let mut table = Table::new(T::HEADINGS.iter().copied());
    items.iter().for_each(|item| table.row(item.cells()));
    table.to_string()
}
