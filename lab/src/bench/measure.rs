//! Readings of a process, from Linux's `/proc`, and of times.

use std::{fs, time::Duration};

use anyhow::{Context, Result};

use crate::Process;

pub fn resident_kib(process: &Process) -> Result<f64> {
    kib_of(process, "VmRSS:")
}

/// The most that was ever resident.
pub fn peak_kib(process: &Process) -> Result<f64> {
    kib_of(process, "VmHWM:")
}

fn kib_of(process: &Process, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .with_context(|| format!("no {field}"))?;
    Ok(line.trim().trim_end_matches(" kB").parse()?)
}

pub fn mib(kib: f64) -> String {
    format!("{:.1} MiB", kib / 1024.0)
}

/// User and system time of this process, without its children.
pub fn own_cpu() -> Result<Duration> {
    sum_of_times(std::process::id(), 2)
}

/// The first `count` of user time, system time, and the same two of the children that have ended.
fn sum_of_times(process: u32, count: usize) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
    let (_, fields) = stat.rsplit_once(") ").context("no command in stat")?;
    let times = fields.split(' ').skip(11).take(count);
    let ticks: u32 = times.map(str::parse::<u32>).sum::<Result<_, _>>()?;
    Ok(Duration::from_secs(1) * ticks / u32::try_from(rustix::param::clock_ticks_per_second())?)
}

/// User and system time, of all its threads and of its children, living or not.
pub fn cpu(process: u32) -> Result<Duration> {
    let own = sum_of_times(process, 4)?;
    let children =
        fs::read_to_string(format!("/proc/{process}/task/{process}/children")).unwrap_or_default();
    Ok(own
        + children
            .split_whitespace()
            .filter_map(|child| cpu(child.parse().ok()?).ok())
            .sum::<Duration>())
}

/// The value in milliseconds that `share` of `samples` are within.
pub fn quantile(samples: &[Duration], share: f64) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort();
    let rank = (sorted.len() as f64 * share).ceil() as usize;
    sorted
        .get(rank.saturating_sub(1))
        .map_or(f64::NAN, |sample| sample.as_secs_f64() * 1e3)
}

pub fn median_and_p99(samples: &[Duration]) -> String {
    format!(
        "{:.1}, {:.1} ms",
        quantile(samples, 0.5),
        quantile(samples, 0.99)
    )
}

/// For a wait that was given up.
pub fn over(waited: Duration) -> String {
    format!("over {} s", waited.as_secs())
}
