//! End-to-end tests: the `vitals` binary on real API servers. `lab/src/lib.rs` says how to write one.

mod adoption;
mod agent;
mod alerts;
mod commands;
mod dry_runs;
mod faults;
mod gitops;
mod history;
mod housekeeping;
mod hub;
#[cfg(target_os = "linux")]
mod image;
mod install;
mod jsonpath;
mod lab;
mod monitoring;
mod neighbours;
mod offline;
mod page;
mod ready_checks;
mod sign_on;
mod terminal;
mod up;
mod upgrade;
mod versions;
mod wait;

use vitals_lab::Vitals;

/// The binaries under test.
fn vitals() -> Vitals {
    Vitals::new(env!("CARGO_BIN_EXE_vitals")).with_agent(env!("CARGO_BIN_EXE_vitals-agent"))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
