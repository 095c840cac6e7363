//! What the binaries `vitals` and `vitals-agent` share. Nothing here may use the hub, so that
//! `vitals-agent` does not link it.

pub mod agent;
pub mod check_flags;
pub mod environment;
pub mod error;
pub mod logging;
pub mod runtime;
pub mod terminal;

use std::process::ExitCode;

pub const VERSION: &str = env!("STAMPED_VERSION");

/// Runs a command, reports its error if it has one, and gives the exit code.
pub fn run(logging: &logging::Args, command: impl FnOnce() -> error::Result) -> ExitCode {
    // It fails only if a provider is installed already.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match command() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => error.report(logging.log_format),
    }
}
