//! What operators write: Addons, Clusters, HealthRules and Silences.

mod changes;
mod check;
mod health_rule;
mod parse;
mod silence;
mod types;
mod validate;

pub use changes::{LabelEdit, describe_changes};
pub use check::*;
pub use health_rule::{Case, HealthRuleSpec};
pub use parse::parse;
pub use silence::SilenceSpec;
pub use types::*;
pub(crate) use validate::{Fault, validate, validate_probe};
pub use validate::{check, check_name};
