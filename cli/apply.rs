//! `vitals apply`

use std::{collections::BTreeMap, path::PathBuf};

use vitals_common::{
    api::{Action, Applied, Page},
    definition::{self, Definition},
    selector::Selector,
};

use crate::{
    client::{self, Client, Request},
    error::{Error, Result},
    flags, input, output, runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals apply -f addons.yaml
  vitals apply -f fleet/ --prune --dry-run      Show what would make the hub match a directory
  vitals apply -f net/ --prune -l team=network  Prune only among that team's definitions
  vitals discover | vitals apply -f -";

/// Store Addons, Clusters, HealthRules and Silences: all of them, or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Say what would change, and change nothing
    #[arg(long, env = "VITALS_DRY_RUN")]
    dry_run: bool,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

/// The flags that `apply` and `diff` share.
#[derive(clap::Args)]
#[group(skip)]
pub struct Files {
    /// A file of YAML or JSON, a directory of them, or - for standard input
    #[arg(short = 'f', long = "file", alias = "filename", value_name = "FILE")]
    #[arg(required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// Also remove the Addons and HealthRules that the files lack, but for those from CRDs
    #[arg(long)]
    prune: bool,
    /// Store and prune only definitions with these labels
    #[arg(short = 'l', long, value_parser = flags::narrowing)]
    selector: Option<Selector>,
}

impl Files {
    pub fn read(&self) -> Result<Vec<Definition>> {
        read_definitions(&self.files)
    }

    /// `route` is `apply` or `diff`.
    pub fn request<'a>(
        &self,
        client: &'a Client,
        route: &str,
        definitions: &[Definition],
    ) -> Request<'a> {
        let selector = self.selector.clone().unwrap_or_default();
        post(client, route, definitions)
            .query("prune", self.prune)
            .query("selector", selector)
    }
}

pub fn run(args: Args) -> Result {
    let (definitions, client) = (args.files.read()?, args.hub.client()?);
    let request = args.files.request(&client, "apply", &definitions);
    let applied: Page<Applied> =
        runtime::on_this_thread(request.query("dryRun", args.dry_run).fetch())?;
    show(&applied, args.dry_run, &args.output)?;
    // Standard output keeps to one line for each, which scripts read.
    for one in &applied.items {
        let is_told = |change: &&String| {
            args.dry_run || (change.starts_with("label ") && change.ends_with(" removed"))
        };
        for change in one.changes.iter().filter(is_told) {
            output::note(&format!("{}: {change}", reference(one)));
        }
    }
    Ok(())
}

pub fn show(applied: &Page<Applied>, dry_run: bool, output: &output::Args) -> Result {
    if applied.items.is_empty() {
        output::note("Nothing has those labels.");
    }
    let suffix = if dry_run { " (dry run)" } else { "" };
    let line = |one| format!("{}{suffix}\n", describe(one));
    output.show(applied, |_| applied.items.iter().map(line).collect())
}

/// The definitions of every file, checked here so that an error names the file and its line.
pub fn read_definitions(paths: &[PathBuf]) -> Result<Vec<Definition>> {
    let sources = input::read_all(paths)?;
    let mut definitions = Vec::new();
    let mut files_by_name = BTreeMap::new();
    for source in &sources {
        for definition in definition::parse(&source.name, &source.text).map_err(Error::usage)? {
            let (kind, name) = (definition.kind().as_str(), &definition.metadata.name);
            if let Some(first) = files_by_name.insert((kind, name.clone()), &source.name) {
                return Err(Error::Usage(format!(
                    "{}: metadata.name: {kind} {name} is already defined in {first}",
                    source.name
                )));
            }
            definitions.push(definition);
        }
    }
    // With --prune, the empty output of a failed command would remove everything.
    if definitions.is_empty() {
        let names: Vec<_> = sources.iter().map(|source| &source.name).collect();
        let names = output::some_of(&names, names.len());
        return Err(Error::Usage(format!(
            "{names}: there is no definition in it"
        )));
    }
    Ok(definitions)
}

pub async fn store(
    client: &Client,
    definitions: &[Definition],
    dry_run: bool,
    prune: bool,
) -> Result<Page<Applied>> {
    let request = post(client, "apply", definitions).query("dryRun", dry_run);
    request.query("prune", prune).fetch().await
}

fn post<'a>(client: &'a Client, route: &str, definitions: &[Definition]) -> Request<'a> {
    client.post(&[route]).json(&Page {
        items: definitions.iter().collect(),
        r#continue: None,
    })
}

/// Such as `addon/web created`.
pub fn describe(applied: &Applied) -> String {
    let action = match applied.action {
        Action::Created => "created",
        Action::Updated => "updated",
        Action::Unchanged => "unchanged",
        Action::Deleted => "deleted",
    };
    format!("{} {action}", reference(applied))
}

/// Such as `addon/web`.
pub fn reference(applied: &Applied) -> String {
    let kind = applied.kind.as_str().to_lowercase();
    format!("{kind}/{}", output::plain(&applied.name))
}
