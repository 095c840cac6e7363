//! Definitions, feedback extraction and health rules. Nothing here does I/O or reads a clock.

pub mod access;
pub mod alerts;
pub mod api;
pub mod check;
pub mod checks;
mod conventions;
pub mod definition;
pub mod dependencies;
pub mod derive;
pub mod discover;
pub mod evidence;
pub mod explain;
pub mod extract;
pub mod gate;
pub mod history;
pub mod image;
pub mod incident;
pub mod input;
pub mod inventory;
pub mod join_token;
pub mod jsonpath;
pub mod judge;
mod judgement;
pub mod limits;
pub mod manifest;
mod moment;
mod names;
pub mod ocm;
pub mod parts;
pub mod period;
pub mod plan;
pub mod ready_checks;
pub mod report;
mod rule;
mod saved;
mod schedule;
pub mod selector;
pub mod silence;
pub mod staleness;
pub mod text;
pub mod time;
pub mod verdict;
pub mod versions;
mod vocabulary;
pub mod well_known;
pub mod wire;
pub mod workload;

/// Milliseconds since the Unix epoch, by the store's clock.
pub type Millis = i64;

/// The instant that `millis` stands for. One out of range is the epoch.
pub fn timestamp(millis: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(millis).unwrap_or_default()
}

/// A time as Kubernetes writes it.
pub(crate) fn parse_time(text: &str) -> Option<Millis> {
    Some(text.parse::<jiff::Timestamp>().ok()?.as_millisecond())
}
