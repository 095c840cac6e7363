//! End-to-end tests: the `vitals` binary on real API servers. `lab/src/lib.rs` says how to write one.

mod adoption;
mod agent;
mod alerts;
mod commands;
mod dry_runs;
mod faults;
mod gitops;
mod history;
mod hub;
mod install;
mod jsonpath;
mod lab;
mod monitoring;
mod offline;
mod page;
mod ready_checks;
mod terminal;
mod up;
mod upgrade;
mod wait;

use vitals_lab::Vitals;

/// The binaries under test.
fn vitals() -> Vitals {
    Vitals::new(env!("CARGO_BIN_EXE_vitals")).with_agent(env!("CARGO_BIN_EXE_vitals-agent"))
}
