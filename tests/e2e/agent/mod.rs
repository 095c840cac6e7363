//! Agents, hubs and real clusters together.

mod binary;
mod causes;
mod certificates;
mod checks;
mod enrolment;
mod evidence;
mod kinds;
mod protocol;
mod rules;
mod site;
mod spine;
mod spy;
mod staleness;
mod watches;
mod whole_cluster;

use crate::vitals;
