//! `cargo lab`: what is run by hand rather than by `cargo test`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;
use tokio::runtime::Builder;
use vitals_lab::{Vitals, bench, demo, faults};

/// So that simulated agents leave more of the machine to the hub.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs Vitals on real control planes, on loopback
#[derive(Parser)]
#[command(name = "cargo lab")]
enum Command {
    /// Start a small fleet, break some of it, and show what Vitals says
    Demo {
        /// Exit once it is shown
        #[arg(long)]
        once: bool,
        #[command(flatten)]
        binary: Binary,
    },
    /// Kill, freeze and cut at random, and check that nothing is lost or wrongly green
    Faults {
        #[command(flatten)]
        plan: faults::Plan,
        #[command(flatten)]
        binary: Binary,
    },
    /// Measure an optimised binary beside the last release. `cargo benchmark` runs this with an optimised lab
    Bench {
        #[command(flatten)]
        plan: bench::Plan,
        #[command(flatten)]
        binary: Binary,
    },
}

#[derive(clap::Args)]
struct Binary {
    /// Run this `vitals` binary, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Beside it, run this `vitals-agent` binary in place of `vitals agent`
    #[arg(long, value_name = "FILE", requires = "binary")]
    agent_binary: Option<PathBuf>,
}

impl Binary {
    fn vitals(self, profile: &str) -> Result<Vitals> {
        let Some(binary) = self.binary else {
            return Vitals::build(profile);
        };
        let vitals = Vitals::new(binary.canonicalize()?);
        Ok(match self.agent_binary {
            Some(agent) => vitals.with_agent(agent.canonicalize()?),
            None => vitals,
        })
    }
}

impl Command {
    async fn run(self) -> Result<()> {
        match self {
            Self::Demo { once, binary } => demo::run(&binary.vitals("dev")?, once).await,
            Self::Bench { plan, binary } => bench::run(&binary.vitals("release")?, &plan).await,
            Self::Faults { plan, binary } => {
                let report = faults::run(&binary.vitals("dev")?, &plan).await?;
                println!("{report}");
                Ok(())
            }
        }
    }
}

fn main() -> ExitCode {
    let command = Command::parse();
    let mut runtime = match command {
        // On one thread the load wakes no other, and never takes more than one core from the hub.
        Command::Bench { .. } => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = runtime.enable_all().build().map_err(Into::into);
    match runtime.and_then(|runtime| runtime.block_on(command.run())) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
