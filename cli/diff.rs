//! `vitals diff`

use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;
use vitals_common::{
    api::{Action, Difference, Page},
    verdict::Health,
};

use crate::{
    apply, client,
    error::{Error, Result},
    output::{self, BOLD, Format, health_style, paint, plain},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals diff -f addons.yaml
  vitals diff -f fleet/ --prune -l team=network

Exit codes: 0 nothing would change; 1 something would; 2 bad usage or input; 3 the hub cannot be reached or refuses.";

/// Show line by line what `apply` would change
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    files: apply::Files,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let (definitions, client) = (args.files.read()?, args.hub.client()?);
    let request = args.files.request(&client, "diff", &definitions);
    let mut page: Page<Difference> = runtime::on_this_thread(request.fetch())?;
    page.items
        .retain(|one| one.applied.action != Action::Unchanged);
    let mut text = String::new();
    for one in page
        .items
        .iter()
        .filter(|_| args.output.output == Format::Text)
    {
        let name = apply::reference(&one.applied);
        text += &paint(BOLD, &format!("--- stored {name}"));
        text += &format!("\n{}\n", paint(BOLD, &format!("+++ applied {name}")));
        text += &hunks(one.before.as_ref(), one.after.as_ref())?;
    }
    args.output.show(&page, |_| text)?;
    page.items
        .is_empty()
        .then_some(())
        .ok_or(Error::DoesNotHold)
}

/// The unified difference of two definitions, as YAML. Either may be absent.
pub fn hunks(before: Option<&Value>, after: Option<&Value>) -> Result<String> {
    let (before, after) = (yaml(before)?, yaml(after)?);
    let unified = TextDiff::from_lines(&before, &after)
        .unified_diff()
        .to_string();
    let coloured = unified.lines().map(|line| match line.chars().next() {
        Some('-') => paint(health_style(Health::Degraded), line),
        Some('+') => paint(health_style(Health::Healthy), line),
        _ => plain(line),
    });
    Ok(coloured.map(|line| line + "\n").collect())
}

fn yaml(definition: Option<&impl Serialize>) -> Result<String> {
    definition.map_or(Ok(String::new()), output::yaml)
}
