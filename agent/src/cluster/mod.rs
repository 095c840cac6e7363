//! Reading the spoke's API server, by raw requests: typed objects would cost memory and lose fields.

mod api;
mod crd;
pub mod discovery;
mod multiplexed;
mod retry_after;
mod target;
pub mod watch;

use vitals_common::{limits, text};
use vitals_proto::v1::Outcome;

pub use self::{
    api::{Api, ApiError, build_client},
    target::Target,
};

/// Why a probe has no values.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub outcome: Outcome,
    pub message: String,
}

impl Fault {
    pub fn new(outcome: Outcome, message: impl AsRef<str>) -> Self {
        let message = text::plain(message.as_ref(), limits::MESSAGE_CHARS);
        Self { outcome, message }
    }

    /// The failure to do `what`, which reads like `list deployments.apps in namespace web`.
    pub fn of(what: &str, error: &ApiError) -> Self {
        match error {
            ApiError::Status { code: 403, .. } => {
                Self::new(Outcome::Forbidden, format!("the agent may not {what}"))
            }
            _ => Self::new(Outcome::Unreachable, format!("cannot {what}: {error}")),
        }
    }

    pub fn over_limit() -> Self {
        let (count, mib) = (
            limits::RESOURCES_PER_CLUSTER,
            limits::FEEDBACK_BYTES_PER_CLUSTER >> 20,
        );
        let message = format!("a cluster reports at most {count} resources and {mib} MiB");
        Self::new(Outcome::OverLimit, message)
    }
}

pub fn exceeds_limits(resources: usize, bytes: usize) -> bool {
    resources > limits::RESOURCES_PER_CLUSTER || bytes > limits::FEEDBACK_BYTES_PER_CLUSTER
}

/// Whether `text` can go in a path without leading somewhere else, such as to a Secret.
pub fn is_path_segment(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && (text.chars()).all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.'))
}
