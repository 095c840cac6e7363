//! The `vitals` binary. Each command is a module with its `Args` and its `run`.

mod alert;
mod apply;
mod audit;
mod backup;
mod ca;
mod check;
mod client;
mod collection;
mod completions;
mod contexts;
mod crds;
mod delete;
mod derive;
mod diff;
mod discover;
mod explain;
mod flags;
mod get;
mod history;
mod hub;
mod input;
mod join_token;
mod label;
mod login;
mod output;
mod receivers;
mod report;
mod restore;
mod sign_on;
mod silence;
mod status;
mod survey;
mod token;
mod try_checks;
mod up;
mod version;
mod versions;
mod wait;

use std::{path::PathBuf, process::ExitCode};

use clap::{Parser, Subcommand};
use vitals_cli::{VERSION, agent, check_flags, environment, error, logging, runtime};

use crate::error::Result;

/// A hub frees on one thread what it took on another, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const AFTER_HELP: &str = "\
Examples:
  vitals up                            See every cluster of your kubeconfig, installing nothing
  vitals status                        Show the fleet
  vitals explain                       Say what is wrong and why, roots first
  vitals wait api --image api:2.1      Hold a pipeline until a version is ready everywhere

Exit codes: 0 done, or it holds; 1 it does not hold; 2 bad usage or input; 3 the hub cannot be reached or refuses.";

/// Tells whether each addon works on each Kubernetes cluster of a fleet and, if not, why.
#[derive(Parser)]
#[command(name = "vitals", version = VERSION, after_help = AFTER_HELP, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Args,
    /// Lets `--config` come before the command. Clap hands it on to `client::Args`.
    #[arg(long, global = true, hide = true)]
    config: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    Up(up::Args),
    Status(status::Args),
    Explain(explain::Args),
    Wait(wait::Args),
    Versions(versions::Args),
    History(history::Args),
    Report(report::Args),
    Silence(silence::Args),
    Alert(alert::Args),
    Check(check::Args),
    Discover(discover::Args),
    Derive(derive::Args),
    Apply(apply::Args),
    Diff(diff::Args),
    Get(get::Args),
    Label(label::Args),
    Delete(delete::Args),
    JoinToken(join_token::Args),
    Agent(agent::Args),
    Hub(Box<hub::Args>),
    Login(login::Args),
    Token(token::Args),
    Audit(audit::Args),
    Ca(ca::Args),
    Backup(backup::Args),
    Restore(restore::Args),
    Crds(crds::Args),
    Version(version::Args),
    Completions(completions::Args),
}

impl Command {
    fn run(self) -> Result {
        match self {
            Self::Up(args) => up::run(args),
            Self::Status(args) => status::run(args),
            Self::Explain(args) => explain::run(args),
            Self::Wait(args) => wait::run(args),
            Self::History(args) => history::run(args),
            Self::Silence(args) => silence::run(args),
            Self::Alert(args) => alert::run(args),
            Self::Check(args) => check::run(args),
            Self::Discover(args) => discover::run(args),
            Self::Derive(args) => derive::run(args),
            Self::Apply(args) => apply::run(args),
            Self::Get(args) => get::run(args),
            Self::Delete(args) => delete::run(args),
            Self::JoinToken(args) => join_token::run(args),
            Self::Agent(args) => agent::run(args),
            Self::Hub(args) => hub::run(*args),
            Self::Token(args) => token::run(args),
            Self::Ca(args) => ca::run(args),
            Self::Backup(args) => backup::run(args),
            Self::Restore(args) => restore::run(args),
            Self::Crds(args) => crds::run(args),
            Self::Versions(args) => versions::run(args),
            Self::Report(args) => report::run(args),
            Self::Diff(args) => diff::run(args),
            Self::Label(args) => label::run(args),
            Self::Login(args) => login::run(args),
            Self::Audit(args) => audit::run(args),
            Self::Version(args) => version::run(args),
            Self::Completions(args) => completions::run(args),
        }
    }
}

fn main() -> ExitCode {
    let cli: Cli = environment::parse();
    let usual_level = match cli.command {
        // It tells of each cluster in its own words.
        Command::Up(_) => logging::Level::Error,
        _ => logging::Level::Info,
    };
    let audited = matches!(cli.command, Command::Hub(_));
    logging::start(&cli.logging, usual_level, audited);
    vitals_cli::run(&cli.logging, || cli.command.run())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_commands_are_consistent() {
        Cli::command().debug_assert();
    }
}
