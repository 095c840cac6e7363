//! `vitals check`

use std::path::PathBuf;

use jiff::Timestamp;
use vitals_common::{
    check::{check_at, of_outcomes},
    definition::{self, Spec},
    judge::Rules,
    manifest::{self, Manifest},
    verdict::Health,
};

use crate::{
    error::{Error, Result},
    input::{self, Source},
    output, try_checks,
};

const EXAMPLES: &str = "\
Examples:
  kubectl get deploy,rs,pods -n web -o yaml | vitals check
  vitals check -f saved.yaml -o json
  vitals check -f database.yaml --rules rule.yaml      Try a HealthRule before applying it
  vitals check -f saved.yaml --at 2027-01-05T12:00:00Z Judge it as of when it was saved
  vitals check -f addon.yaml --allow-checks '*.svc'    Run the checks of an Addon, from this machine

Pods, ReplicaSets, Events, Nodes and EndpointSlices that come with a resource are its evidence.
The exit code is 0 if the verdict is Healthy, and 1 if it is not.";

/// Judge saved objects, or run the checks of an Addon, with no hub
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
    /// Judge as of this time, such as 2027-01-05T12:00:00Z [default: now]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    at: Option<Timestamp>,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    trial: try_checks::Args,
}

pub fn run(args: Args) -> Result {
    let rules = read_rules(&args.rules)?;
    let sources = input::read_all(&args.files)?;
    let now = || args.at.unwrap_or_else(Timestamp::now).as_millisecond();
    let manifests = manifests(&sources)?;
    let verdict = match args.trial.is_meant_for(&manifests) {
        true => {
            let outcomes = args.trial.run(&sources)?;
            of_outcomes(outcomes, now()).map_err(|_| about(&sources, "no Addon has a check"))?
        }
        false => check_at(manifests, &rules, now()).map_err(|why| about(&sources, why))?,
    };
    args.output.show(&verdict, output::verdict::render)?;
    match verdict.health {
        Health::Healthy => Ok(()),
        _ => Err(Error::DoesNotHold),
    }
}

fn instant(text: &str) -> Result<Timestamp, &'static str> {
    (text.trim().parse())
        .map_err(|_| "write a date, a time and a zone, such as 2027-01-05T12:00:00Z")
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
