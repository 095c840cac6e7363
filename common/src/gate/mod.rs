//! The rules of `vitals wait`: what counts as the expected version, and when a fleet has passed.

mod expected;
mod progress;

pub use expected::{is_superseded, not_running, unconfirmed, unexpected};
pub use progress::{Allowance, Outcome, Policy, Progress, Standing};
