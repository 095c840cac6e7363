//! Checks, less the network: what may be tried, what a run has seen, and what that means.

mod address;
mod admission;
mod allow;
mod metric;
mod outcome;
mod run;
mod standing;
mod to_wire;
mod trust;
mod validated;

pub use address::{Endpoint, Host, Url};
pub use admission::DryRun;
pub use allow::{AllowList, Refusal};
pub use metric::{Baselines, Expectation, Samples, Scan};
pub(crate) use outcome::judge;
pub use run::Run;
pub use standing::Standing;
pub use to_wire::to_wire;
pub(crate) use to_wire::validate;
pub use trust::{Authorities, Bundle, BundleHolder, BundleSource, Trust};
pub use validated::{Action, Validated};

pub use crate::evidence::certificate::Validity;
use crate::verdict::ResourceId;

/// The group and kind of a check among the resources of a verdict.
pub const GROUP: &str = "vitals.dev";
pub const KIND: &str = "Check";

pub fn is_check(id: &ResourceId) -> bool {
    id.group == GROUP && id.kind == KIND
}
