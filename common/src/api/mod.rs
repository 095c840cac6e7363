//! The JSON of the hub's HTTP API, shared by the hub and its clients.

mod access;
mod alerts;
mod definitions;
mod explanation;
mod fleet;
mod gate;
mod history;
mod incidents;
mod login;
mod report;
mod silences;
mod versions;

pub use access::*;
pub use alerts::*;
pub use definitions::*;
pub use explanation::*;
pub use fleet::*;
pub use gate::*;
pub use history::*;
pub use incidents::*;
pub use login::*;
pub use report::*;
use serde::{Deserialize, Serialize};
pub use silences::*;
use utoipa::ToSchema;
pub use versions::*;

/// One page of a list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `continue` for the next page. Absent on the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub r#continue: Option<String>,
}

/// The body of every answer that is not a success.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ErrorBody {
    pub error: ErrorDetail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ErrorDetail {
    /// The HTTP status.
    pub code: u16,
    /// The status as one word, such as `NotFound`.
    pub reason: String,
    pub message: String,
}

/// What a client needs to reach a hub: the content of `admin.yaml`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ClientConfig {
    /// The API's URL.
    pub server: String,
    pub token: String,
    /// CAs to trust for `server`, in PEM, beside the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
}
