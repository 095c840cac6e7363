//! What a hub knows of one cluster, and the state machine that changes it. Nothing here does I/O.

mod change;
mod log_entry;
mod record;
mod resource;
mod state_machine;
#[cfg(test)]
mod tests;
mod transitions;
mod verdicts;

pub use self::{
    change::{AddonReport, Change, Op, Outcome, Refreshed, Report},
    log_entry::{AddonDelta, ClusterDelta, LogEntry},
    record::{ClusterRecord, Identity, check_owner, from_inventory, not_enrolled, unheard_message},
    resource::{Resource, ResourceKey, Values},
    state_machine::{Batch, Decided, Unheard},
    transitions::HistoryRow,
    verdicts::{AddonVerdict, Refresh, State, Verdicts},
};
