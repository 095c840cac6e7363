//! The rules of `vitals wait`: what counts as the expected version, and when a fleet has passed.

mod call;
mod expected;
mod progress;
mod readiness;

pub use call::Call;
pub use expected::{check_image, is_superseded, not_running, unconfirmed, unexpected};
pub use progress::{Allowance, Outcome, Policy, Progress, Standing};
pub use readiness::readiness;
