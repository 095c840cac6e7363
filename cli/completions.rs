//! `vitals completions`

use clap::CommandFactory;

use crate::{Cli, error::Result, output};

const EXAMPLES: &str = "\
Examples:
  source <(vitals completions bash)
  vitals completions zsh > \"${fpath[1]}/_vitals\"
  vitals completions fish > ~/.config/fish/completions/vitals.fish";

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell that will read it
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "vitals", &mut script);
    output::print(&String::from_utf8_lossy(&script))
}
