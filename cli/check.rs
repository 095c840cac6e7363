//! `vitals check`

use std::path::PathBuf;

use vitals_common::{
    check::check,
    definition::{self, Spec},
    judge::Rules,
    manifest::{self, Manifest},
    verdict::Health,
};

use crate::{
    error::{Error, Result},
    input::{self, Source},
    output,
};

const EXAMPLES: &str = "\
Examples:
  kubectl get deploy,rs,pods -n web -o yaml | vitals check
  vitals check -f saved.yaml -o json
  vitals check -f database.yaml --rules rule.yaml      Try a HealthRule before applying it

Pods and ReplicaSets that come with their workload give the cause of a fault.
The exit code is 0 if the verdict is Healthy, and 1 if it is not.";

/// Judge saved objects, with no hub
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Objects as YAML or JSON: a file, a directory, or `-` for standard input
    #[arg(
        short = 'f',
        long = "file",
        visible_alias = "filename",
        value_name = "FILE",
        default_value = "-"
    )]
    files: Vec<PathBuf>,
    /// HealthRules to judge by, before the built-in ones
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    #[command(flatten)]
    output: output::Args,
}

pub fn run(args: Args) -> Result {
    let rules = read_rules(&args.rules)?;
    let sources = input::read_all(&args.files)?;
    let verdict = check(manifests(&sources)?, &rules).map_err(|why| about(&sources, why))?;
    args.output.show(&verdict, output::verdict::render)?;
    match verdict.health {
        Health::Healthy => Ok(()),
        _ => Err(Error::DoesNotHold),
    }
}

fn read_rules(paths: &[PathBuf]) -> Result<Rules> {
    let sources = input::read_all(paths)?;
    let mut specs = Vec::new();
    for source in &sources {
        for definition in definition::parse(&source.name, &source.text).map_err(Error::usage)? {
            if let Spec::HealthRule(spec) = definition.spec {
                specs.push(spec);
            }
        }
    }
    if specs.is_empty() && !sources.is_empty() {
        return Err(about(&sources, "there is no HealthRule"));
    }
    Ok(Rules::new(&specs))
}

pub fn manifests(sources: &[Source]) -> Result<Vec<Manifest>> {
    let mut manifests = Vec::new();
    for source in sources {
        manifests.extend(manifest::parse(&source.name, &source.text).map_err(Error::usage)?);
    }
    Ok(manifests)
}

/// A fault of the input as a whole.
pub fn about(sources: &[Source], why: impl std::fmt::Display) -> Error {
    let names: Vec<_> = sources.iter().map(|source| source.name.as_str()).collect();
    Error::Usage(format!("{}: {why}", names.join(", ")))
}
