//! End-to-end tests: the `vitals` binary on real API servers. `lab/src/lib.rs` says how to write one.

mod faults;
mod gitops;
mod hub;
mod install;
mod lab;
mod monitoring;
mod page;

use vitals_lab::Vitals;

/// The binary under test.
fn vitals() -> Vitals {
    Vitals::new(env!("CARGO_BIN_EXE_vitals"))
}
