//! The series of this hub alone.

use std::{
    fs,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use super::{Scrape, Sources};

pub fn describe(hub: &Sources<'_>, scrape: &mut Scrape) {
    let read = |counter: &AtomicU64| counter.load(Relaxed) as f64;
    let (load, receivers) = (hub.counters, hub.receivers);
    scrape
        .gauge("hub_info", "The hub's release")
        .add([("version", &env!("CARGO_PKG_VERSION"))], 1);
    scrape
        .gauge("hub_streams", "Clusters with a stream to this hub")
        .is(hub.mirror.subscriptions.count() as f64);
    scrape
        .gauge("hub_write_backlog", "Changes that wait to be written")
        .is(hub.writer.backlog() as f64);
    scrape
        .gauge(
            "hub_deferred_bytes",
            "Always 0, since no feedback is deferred",
        )
        .is(0);
    for (name, help, counter) in [
        ("hub_messages", "Messages from agents", &load.messages),
        ("hub_changes", "Resources written or deleted", &load.changes),
        (
            "hub_transitions",
            "Rows of history written",
            &load.transitions,
        ),
        ("hub_writes", "Batches committed", &load.batches),
        (
            "hub_write_failures",
            "Batches that could not be committed",
            &load.write_failures,
        ),
        ("hub_requests", "Requests to the API", &load.requests),
        (
            "hub_over_limit",
            "Requests, enrolments and streams refused for being past a limit",
            &load.over_limit,
        ),
        (
            "hub_management_failures",
            "Failures to follow the inventory or to publish a verdict",
            &load.management_failures,
        ),
        (
            "hub_alerts_dropped",
            "Notices refused as malformed, or pushed out of a full outbox",
            &receivers.dropped,
        ),
    ] {
        scrape.counter(name, help).is(read(counter));
    }
    scrape
        .counter("hub_write_seconds", "Time spent on batches")
        .is(read(&load.write_micros) / 1e6);

    scrape
        .gauge(
            "hub_alert_receivers",
            "Receivers that this hub sends alerts to",
        )
        .is(receivers.all.len() as f64);
    let failures = scrape.counter(
        "hub_alert_failures",
        "Attempts at delivering alerts that failed",
    );
    for receiver in &receivers.all {
        failures.add([("receiver", &receiver.name)], read(&receiver.failures));
    }
    let expiry = scrape.gauge(
        "ca_expiry_timestamp_seconds",
        "When a CA's certificate ends",
    );
    for authority in &hub.trust.keyring().authorities {
        expiry.add(
            [("ca", &authority.hash)],
            (authority.expires_at / 1000) as f64,
        );
    }
    if let Some((cpu_seconds, resident_bytes)) = usage() {
        scrape
            .counter("hub_cpu_seconds", "CPU time of the process")
            .is(cpu_seconds);
        scrape
            .gauge(
                "hub_resident_memory_bytes",
                "Resident memory of the process",
            )
            .is(resident_bytes);
    }
}

/// Seconds of CPU and bytes of memory, where there is a `/proc`.
fn usage() -> Option<(f64, f64)> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // proc_pid_stat(5) numbers the fields. The second is the program's name, which may have spaces.
    let after_name = stat.rsplit_once(") ")?.1;
    let field = |number: usize| after_name.split(' ').nth(number - 3)?.parse::<f64>().ok();
    let (user_ticks, system_ticks, pages) = (field(14)?, field(15)?, field(24)?);
    Some((
        (user_ticks + system_ticks) / rustix::param::clock_ticks_per_second() as f64,
        pages * rustix::param::page_size() as f64,
    ))
}
