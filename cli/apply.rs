//! `vitals apply`

use std::{collections::BTreeMap, path::PathBuf};

use vitals_common::{
    api::{Action, Applied, Page},
    definition::{self, Definition},
};

use crate::{
    client::{self, Client},
    error::{Error, Result},
    input, output, runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals apply -f addons.yaml
  vitals apply -f fleet/ --prune --dry-run      Show what would make the hub match a directory
  vitals discover | vitals apply -f -";

/// Store Addons, Clusters, HealthRules and Silences: all of them, or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A file of YAML or JSON, a directory of them, or - for standard input
    #[arg(short = 'f', long = "file", alias = "filename", value_name = "FILE")]
    #[arg(required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// Say what would change, and change nothing
    #[arg(long, env = "VITALS_DRY_RUN")]
    dry_run: bool,
    /// Also remove the Addons and HealthRules that the files lack, but for those from CRDs
    #[arg(long)]
    prune: bool,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let definitions = read_definitions(&args.files)?;
    let client = args.hub.client()?;
    let applied = runtime::on_this_thread(store(&client, &definitions, args.dry_run, args.prune))?;
    let suffix = if args.dry_run { " (dry run)" } else { "" };
    args.output.show(&applied, |applied| {
        let lines = applied.items.iter();
        lines
            .map(|one| format!("{}{suffix}\n", describe(one)))
            .collect()
    })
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
    let body = Page {
        items: definitions.iter().collect(),
        r#continue: None,
    };
    let request = client.post(&["apply"]).json(&body);
    request
        .query("dryRun", dry_run)
        .query("prune", prune)
        .fetch()
        .await
}

/// Such as `addon/web created`.
pub fn describe(applied: &Applied) -> String {
    let action = match applied.action {
        Action::Created => "created",
        Action::Updated => "updated",
        Action::Unchanged => "unchanged",
        Action::Deleted => "deleted",
    };
    let kind = applied.kind.as_str().to_lowercase();
    format!("{kind}/{} {action}", output::plain(&applied.name))
}
