//! The tables that an addon's history and a cluster's share.

use jiff::Timestamp;
use vitals_common::api::{Availability, ImageChange, Incident, Resolution, Transition};

use crate::output::{self, Cell, Table, percent};

/// `heading` says what the names are of.
pub fn availability<'a>(
    heading: &str,
    rows: impl Iterator<Item = (&'a str, Availability)>,
) -> Table {
    // Rounded up, so that a short outage does not read as none.
    let span = |seconds: f64| output::span(seconds.ceil() as i64).into();
    let mut table = Table::new([heading, "SHARE", "AVAILABLE", "UNAVAILABLE", "UNOBSERVED"]);
    for (name, of) in rows {
        table.row([
            name.into(),
            of.share.map(percent).unwrap_or_default().into(),
            span(of.available_seconds),
            span(of.unavailable_seconds),
            span(of.unobserved_seconds),
        ]);
    }
    table
}

/// Such as `7m`, `7m so far` or `7m, until removed`.
pub fn lasted(
    start: Timestamp,
    end: Option<Timestamp>,
    how: Option<Resolution>,
    now: Timestamp,
) -> String {
    let span = output::span(end.unwrap_or(now).duration_since(start).as_secs().max(1));
    match (end, how) {
        (None, _) => span + " so far",
        (_, None | Some(Resolution::Recovered)) => span,
        (_, Some(how)) => format!("{span}, until {}", how.as_str()),
    }
}

pub fn incidents<'a>(
    heading: &str,
    rows: impl Iterator<Item = (&'a str, &'a Incident)>,
    now: Timestamp,
) -> Table {
    let mut table = Table::new([
        "INCIDENT", heading, "LASTED", "WORST", "REASON", "IMAGES", "MESSAGE",
    ]);
    for (name, incident) in rows {
        table.row([
            output::moment(incident.start).into(),
            name.into(),
            lasted(incident.start, incident.end, incident.resolution, now).into(),
            incident.health.into(),
            causes(incident).into(),
            incident.images.join(",").into(),
            Cell::from(&incident.message),
        ]);
    }
    table
}

/// Such as `CrashLoopBackOff 2s, OOMKilled 36s`.
fn causes(incident: &Incident) -> String {
    // Causes that differ only in what the table does not show are one.
    let mut by_reason: Vec<(&str, f64)> = Vec::new();
    for cause in &incident.causes {
        match by_reason
            .iter_mut()
            .find(|(reason, _)| *reason == cause.reason)
        {
            Some((_, seconds)) => *seconds += cause.seconds,
            None => by_reason.push((&cause.reason, cause.seconds)),
        }
    }
    if by_reason.len() < 2 {
        return incident.reason.clone();
    }
    let timed = (by_reason.iter())
        .map(|(reason, seconds)| format!("{reason} {}", output::span(seconds.ceil() as i64)));
    output::some_of(&Vec::from_iter(timed), by_reason.len())
}

pub fn transitions(heading: &str, rows: &[Transition], name: fn(&Transition) -> &str) -> Table {
    let mut table = Table::new([
        "TRANSITION",
        heading,
        "FROM",
        "TO",
        "AVAILABLE",
        "READY",
        "REASON",
        "IMAGES",
    ]);
    for transition in rows {
        table.row([
            output::moment(transition.at).into(),
            name(transition).into(),
            transition.from.map_or("".into(), Cell::from),
            transition.health.map_or("removed".into(), Cell::from),
            transition.available.into(),
            transition.ready.into(),
            Cell::from(&transition.reason),
            transition.images.join(",").into(),
        ]);
    }
    table
}

/// With an empty line before it, or nothing.
pub fn image_changes(
    heading: &str,
    rows: &[ImageChange],
    name: fn(&ImageChange) -> &str,
) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut table = Table::new(["IMAGE CHANGE", heading, "FROM", "TO"]);
    for change in rows {
        table.row([
            output::moment(change.at).into(),
            name(change).into(),
            change.from.as_deref().unwrap_or_default().into(),
            Cell::from(&change.to),
        ]);
    }
    format!("\n{table}")
}

/// Such as `from 2027-01-05T00:00:00Z to 2027-01-06T03:00:00Z (1d3h)`.
pub fn period(from: Timestamp, to: Timestamp) -> String {
    let length = output::span(to.duration_since(from).as_secs());
    format!(
        "from {} to {} ({length})",
        output::moment(from),
        output::moment(to)
    )
}

/// What a reader must know of rows that are missing.
pub fn footnotes(from: Timestamp, is_cut: bool, is_truncated: bool) -> String {
    let mut text = String::new();
    if is_cut {
        let from = output::moment(from);
        text += &format!(
            "\nHistory before {from} is not counted, since it has too many rows: see the hub's --history-rows.\n"
        );
    }
    if is_truncated {
        text += "\nThese are the least available and the latest: --limit 0 shows all.\n";
    }
    text
}
