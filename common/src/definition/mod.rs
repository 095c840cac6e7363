//! What operators write: Addons, Clusters and HealthRules.

mod types;

pub use types::*;
