//! Text that is safe to show on a terminal.

use std::io::Write;

use anstyle::{AnsiColor, Style};
use vitals_common::text;

const LINE_CHARS: usize = 4_000;

pub fn complain(message: &str) {
    let label = paint(AnsiColor::Red.on_default().bold(), "error:");
    let lines: Vec<_> = message.lines().map(plain).collect();
    let _ = writeln!(anstream::stderr(), "{label} {}", lines.join("\n"));
}

/// Text from a user, a hub or a spoke, made harmless and kept to one line.
pub fn plain(text: &str) -> String {
    text::plain(text, LINE_CHARS)
}

/// Harmless text, in a style.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", plain(text))
}
