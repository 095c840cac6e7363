//! What operators write: Addons, Clusters and HealthRules.

mod check;
mod health_rule;
mod parse;
mod types;
mod validate;

pub use check::*;
pub use health_rule::{Case, HealthRuleSpec};
pub use parse::parse;
pub use types::*;
pub use validate::check_name;
pub(crate) use validate::{Fault, validate, validate_probe};
