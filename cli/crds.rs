//! `vitals crds`

use crate::{error::Result, output};

const EXAMPLES: &str = "\
Examples:
  vitals crds | kubectl apply --server-side -f -";

/// Print the CRDs from which `vitals hub --crds` takes definitions
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub fn run(_: Args) -> Result {
    let definitions = vitals_hub::custom_resource_definitions();
    let documents = definitions
        .iter()
        .map(output::yaml)
        .collect::<Result<Vec<_>>>()?;
    output::print(&documents.join("---\n"))
}
