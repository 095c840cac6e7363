//! The `vitals-agent` binary. It keeps the system's allocator, which holds less than mimalloc does
//! for a small heap on one thread.

use std::process::ExitCode;

use clap::Parser;
use vitals_cli::{VERSION, agent, environment, logging};

#[derive(Parser)]
#[command(name = "vitals-agent", version = VERSION, max_term_width = 120)]
#[command(about = "Reports one cluster to a Vitals hub", after_help = agent::examples("vitals-agent"))]
struct Cli {
    #[command(flatten)]
    agent: agent::Args,
    #[command(flatten)]
    logging: logging::Args,
}

fn main() -> ExitCode {
    let cli: Cli = environment::parse();
    logging::start(&cli.logging, logging::Level::Info, false);
    vitals_cli::run(&cli.logging, || agent::run(cli.agent))
}
