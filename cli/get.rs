//! `vitals get`

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use vitals_common::{
    api::{AddonView, ClusterView, JoinTokenView, Page, RuleView, Source},
    selector::Selector,
};

use crate::{
    client::{self, Client},
    collection::Collection,
    error::{Error, Result},
    flags,
    output::{self, Cell, Format, Table},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals get clusters -l env=prod
  vitals get addon cert-manager -o yaml      Edit it, and give it to `vitals apply`
  vitals get join-tokens";

/// Show definitions or join tokens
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
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

/// Something that is one row of a table.
trait Row: Serialize + DeserializeOwned {
    const HEADINGS: &[&str];
    fn cells(&self) -> Vec<Cell>;
}

pub fn run(args: Args) -> Result {
    let client = args.hub.client()?;
    runtime::on_this_thread(async {
        match args.kind {
            Collection::Addons => args.definitions::<AddonView>(&client).await,
            Collection::Clusters => args.definitions::<ClusterView>(&client).await,
            Collection::Rules => args.definitions::<RuleView>(&client).await,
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

fn source(source: Source) -> Cell {
    match source {
        Source::Api => "api".into(),
        Source::Crd => "crd".into(),
    }
}

impl Row for AddonView {
    const HEADINGS: &[&str] = &["NAME", "CLUSTERS", "SELECTOR", "PROBES", "OWNER", "SOURCE"];

    fn cells(&self) -> Vec<Cell> {
        vec![
            Cell::from(&self.metadata.name),
            match self.status.stale {
                0 => self.status.counts.into(),
                stale => output::counts_with_stale(self.status.counts, stale).into(),
            },
            self.spec
                .clusters
                .clone()
                .unwrap_or_default()
                .to_string()
                .into(),
            self.spec.probes.len().to_string().into(),
            self.spec.owner.as_deref().unwrap_or_default().into(),
            source(self.status.source),
        ]
    }
}

impl Row for ClusterView {
    const HEADINGS: &[&str] = &[
        "NAME",
        "CONNECTION",
        "FOR",
        "ADDONS",
        "KUBERNETES",
        "AGENT",
        "LABELS",
    ];

    fn cells(&self) -> Vec<Cell> {
        vec![
            Cell::from(&self.metadata.name),
            self.status.connection.into(),
            output::age(self.status.since).into(),
            self.status.counts.into(),
            Cell::from(&self.status.kubernetes_version),
            Cell::from(&self.status.agent_version),
            output::labels(&self.metadata.labels).into(),
        ]
    }
}

impl Row for RuleView {
    const HEADINGS: &[&str] = &["NAME", "GROUP", "KIND", "SOURCE"];

    fn cells(&self) -> Vec<Cell> {
        vec![
            Cell::from(&self.metadata.name),
            Cell::from(&self.spec.group),
            Cell::from(&self.spec.kind),
            source(self.status.source),
        ]
    }
}

impl Row for JoinTokenView {
    const HEADINGS: &[&str] = &[
        "ID",
        "CLUSTER",
        "USES LEFT",
        "EXPIRES",
        "REPLACES",
        "LABELS",
    ];

    fn cells(&self) -> Vec<Cell> {
        let expires = match self.expires.duration_since(Timestamp::now()) {
            left if left.is_positive() => format!("in {}", output::span(left.as_secs())),
            _ => "expired".to_owned(),
        };
        vec![
            Cell::from(&self.id),
            Cell::from(&self.cluster),
            self.uses_left.to_string().into(),
            expires.into(),
            if self.replace { "yes" } else { "no" }.into(),
            output::labels(&self.labels).into(),
        ]
    }
}
