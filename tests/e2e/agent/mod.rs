//! Agents, hubs and real clusters together.

mod binary;
mod causes;
mod certificates;
mod checks;
mod enrolment;
mod evidence;
mod kinds;
pub mod parts;
mod protocol;
mod rules;
pub mod site;
mod spine;
mod spy;
mod staleness;
mod watches;
mod whole_cluster;

use crate::vitals;
