//! What commands print. Colour is always put in, and stripped where no terminal reads it.

mod table;
pub mod verdict;

use std::{
    io::{ErrorKind, Write},
    sync::atomic::{AtomicBool, Ordering},
};

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
use jiff::Timestamp;
use serde::Serialize;
pub use table::{Cell, Table};
pub use vitals_cli::terminal::{paint, plain};
pub use vitals_common::text::counted;
use vitals_common::{
    api::{Counts, Notice},
    definition::CLUSTER_LABEL,
    selector::Labels,
    verdict::{Health, Muting},
};

use crate::error::{Error, Result};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();

const NAMES_IN_A_LINE: usize = 6;

static READER_LEFT: AtomicBool = AtomicBool::new(false);

/// The `-o` flag.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// How to print the result
    #[arg(short, long, env = "VITALS_OUTPUT", value_name = "FORMAT")]
    #[arg(default_value = "text", ignore_case = true)]
    pub output: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    #[value(alias = "table", alias = "wide")]
    Text,
    Json,
    Yaml,
}

impl Args {
    /// Prints `value` as JSON or YAML, or what `as_text` makes of it.
    pub fn show<T: Serialize>(&self, value: &T, as_text: impl FnOnce(&T) -> String) -> Result {
        print(&match self.output {
            Format::Text => as_text(value),
            Format::Json => json(value)?,
            Format::Yaml => yaml(value)?,
        })
    }
}

pub fn json(value: &impl Serialize) -> Result<String> {
    let json = serde_json::to_string_pretty(value).map_err(Error::failed)?;
    Ok(escape_controls(&json) + "\n")
}

/// JSON lets DEL and the C1 controls through as they are, and terminals obey them.
pub fn escape_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => escaped += &format!("\\u{:04x}", u32::from(character)),
            _ => escaped.push(character),
        }
    }
    escaped
}

pub fn yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(Error::failed)
}

/// Writes to standard output, adding no newline. A closed pipe is no error, so that
/// `vitals check | head -1` keeps its exit code.
pub fn print(text: &str) -> Result {
    let mut stdout = anstream::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            READER_LEFT.store(true, Ordering::Relaxed);
            Ok(())
        }
        Err(error) => Err(Error::Failed(format!("cannot write the output: {error}"))),
    }
}

/// Whether `print` has met a closed pipe.
pub fn reader_left() -> bool {
    READER_LEFT.load(Ordering::Relaxed)
}

/// Tells the user something that is not the result, as a line on standard error.
pub fn note(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", plain(message));
}

pub fn health_style(health: Health) -> Style {
    match health {
        Health::Degraded | Health::Missing => AnsiColor::Red.on_default().bold(),
        Health::Unknown => AnsiColor::Magenta.on_default(),
        Health::Progressing => AnsiColor::Yellow.on_default(),
        Health::Suspended => AnsiColor::Cyan.on_default(),
        Health::Healthy => AnsiColor::Green.on_default(),
    }
}

/// Such as `2 Degraded (1 stale), 3 stale, 35 Healthy`, with no colour. `stale` are among
/// `counts`. What was Healthy and is stale is not counted as Healthy.
pub fn counts(counts: Counts, stale: Counts) -> String {
    let mut parts = Vec::new();
    for health in Health::ALL {
        match (counts.get(health), stale.get(health)) {
            (0, _) => {}
            (all, 0) => parts.push(format!("{all} {health}")),
            (all, stale) if health == Health::Healthy => {
                parts.push(format!("{stale} stale"));
                parts.extend((all > stale).then(|| format!("{} {health}", all - stale)));
            }
            (all, stale) => parts.push(format!("{all} {health} ({stale} stale)")),
        }
    }
    parts.join(", ")
}

/// Such as `blocked by cilium; silenced by eu-upgrade`, or empty.
pub fn muting(muting: &Muting) -> String {
    let lists = [
        ("blocked", &muting.blocked_by),
        ("silenced", &muting.silenced_by),
    ];
    let given = lists.iter().filter(|(_, names)| !names.is_empty());
    let parts = given.map(|(word, names)| format!("{word} by {}", some_of(names, names.len())));
    Vec::from_iter(parts).join("; ")
}

/// A paragraph on alerts that fire though their cause is not seen now, or nothing.
pub fn lingering(alerts: &[Notice]) -> String {
    if alerts.is_empty() {
        return String::new();
    }
    let heading = "Still firing, since it flaps or has not been well for long enough:";
    let line = |alert: &Notice| {
        format!(
            "  {} (since {})\n",
            plain(&alert.summary),
            moment(alert.starts_at)
        )
    };
    let lines: String = alerts.iter().map(line).collect();
    format!(
        "\n{}\n{lines}",
        paint(health_style(Health::Progressing), heading)
    )
}

/// The first few of `total` names, such as `a, b and 7 more`.
pub fn some_of(names: &[impl AsRef<str>], total: usize) -> String {
    let shown: Vec<_> = names
        .iter()
        .take(NAMES_IN_A_LINE)
        .map(AsRef::as_ref)
        .collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Labels as `-l` takes them, without the one that repeats a cluster's name.
pub fn labels(labels: &Labels) -> String {
    let own = labels.iter().filter(|(key, _)| *key != CLUSTER_LABEL);
    let pairs: Vec<_> = own.map(|(key, value)| format!("{key}={value}")).collect();
    pairs.join(",")
}

/// A length of time in its two largest units, such as `3h12m`.
pub fn span(seconds: i64) -> String {
    let seconds = seconds.max(0);
    let (minutes, hours, days) = (seconds / 60, seconds / 3_600, seconds / 86_400);
    let (large, small) = match seconds {
        0..60 => return format!("{seconds}s"),
        60..3_600 => ((minutes, 'm'), (seconds % 60, 's')),
        3_600..86_400 => ((hours, 'h'), (minutes % 60, 'm')),
        _ => ((days, 'd'), (hours % 24, 'h')),
    };
    match small.0 {
        0 => format!("{}{}", large.0, large.1),
        _ => format!("{}{}{}{}", large.0, large.1, small.0, small.1),
    }
}

/// Rounded down, so that only a spotless record reads 100%.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 100_000.0).floor() / 1_000.0)
}

/// How long ago `moment` was.
pub fn age(moment: Timestamp) -> String {
    span(Timestamp::now().duration_since(moment).as_secs())
}

/// A moment in UTC, to the second.
pub fn moment(moment: Timestamp) -> String {
    format!("{moment:.0}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_has_two_units_at_most() {
        let spans = [-5, 59, 60, 61, 3_661, 86_400, 90_061].map(span);
        assert_eq!(spans, ["0s", "59s", "1m", "1m1s", "1h1m", "1d", "1d1h"]);
    }

    #[test]
    fn only_a_spotless_record_reads_a_hundred_percent() {
        let shown = [1.0, 0.999_999_9, 0.5, 0.0].map(percent);
        assert_eq!(shown, ["100%", "99.999%", "50%", "0%"]);
    }

    #[test]
    fn what_is_stale_is_never_counted_as_healthy() {
        use Health::*;
        let of = |all: &[Health], stale: &[Health]| {
            counts(
                all.iter().copied().collect(),
                stale.iter().copied().collect(),
            )
        };
        assert_eq!(of(&[Healthy; 2], &[Healthy; 2]), "2 stale");
        assert_eq!(
            of(
                &[Degraded, Degraded, Healthy, Healthy],
                &[Degraded, Healthy]
            ),
            "2 Degraded (1 stale), 1 stale, 1 Healthy"
        );
    }

    #[test]
    fn json_and_yaml_keep_controls_without_sending_them() {
        let value = serde_json::json!({"text": "a\x1b[2J\u{9b}2J\x7f\r\nb\n"});
        for text in [json(&value).unwrap(), yaml(&value).unwrap()] {
            assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
            let read: serde_json::Value = serde_saphyr::from_str(&text).unwrap();
            assert_eq!(read, value);
        }
    }
}
