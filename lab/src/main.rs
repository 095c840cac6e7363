//! `cargo lab`: what is run by hand rather than by `cargo test`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use vitals_lab::{Vitals, bench, demo, faults};

/// Runs Vitals on real control planes, on loopback
#[derive(Parser)]
#[command(name = "cargo lab")]
enum Command {
    /// Start a small fleet, break some of it, and show what Vitals says
    Demo {
        /// Exit once it is shown
        #[arg(long)]
        once: bool,
        /// Run this `vitals` binary, and build none
        #[arg(long, value_name = "FILE")]
        binary: Option<PathBuf>,
    },
    /// Kill, freeze and cut at random, and check that nothing is lost or wrongly green
    Faults(faults::Plan),
    /// Measure the release binary. `cargo benchmark` runs this with an optimised lab
    Bench(bench::Plan),
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Demo { once, binary } => {
                let vitals = match binary {
                    Some(binary) => Vitals::new(binary.canonicalize()?),
                    None => Vitals::build("dev")?,
                };
                demo::run(&vitals, once).await
            }
            Self::Bench(plan) => bench::run(&Vitals::build("release")?, &plan).await,
            Self::Faults(plan) => {
                let report = faults::run(&Vitals::build("dev")?, &plan).await?;
                println!("{report}");
                Ok(())
            }
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    match Command::parse().run().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
