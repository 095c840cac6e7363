//! Aligned columns, in the manner of kubectl.

use std::fmt;

use anstyle::Style;
use vitals_common::{
    api::{Connection, Counts},
    verdict::{Health, Status},
};

use super::{BOLD, health_style, plain};

const GAP: usize = 2;

/// Harmless text, and its style.
pub struct Cell {
    text: String,
    style: Style,
}

pub struct Table {
    rows: Vec<Vec<Cell>>,
}

impl Cell {
    pub fn styled(style: Style, text: &str) -> Self {
        let text = plain(if text.is_empty() { "-" } else { text });
        Self { text, style }
    }

    /// What is stale is never shown in green.
    pub fn verdict(health: Health, stale: bool) -> Self {
        if stale && health != Health::Unknown {
            Self::styled(
                health_style(health.min(Health::Unknown)),
                &format!("{health} (stale)"),
            )
        } else {
            health.into()
        }
    }

    /// Never green while any is stale.
    pub fn counts(counts: Counts, stale: Counts) -> Self {
        let doubt = (stale.total() > 0).then_some(Health::Unknown);
        let style = counts
            .worst()
            .into_iter()
            .chain(doubt)
            .min()
            .map(health_style);
        Self::styled(style.unwrap_or_default(), &super::counts(counts, stale))
    }

    /// In the columns of a terminal, of which a CJK character takes two.
    fn width(&self) -> usize {
        console::measure_text_width(&self.text)
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::styled(Style::new(), text)
    }
}

impl From<&String> for Cell {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Health> for Cell {
    fn from(health: Health) -> Self {
        Self::styled(health_style(health), &health.to_string())
    }
}

impl From<Status> for Cell {
    fn from(status: Status) -> Self {
        let like = match status {
            Status::True => Health::Healthy,
            Status::False => Health::Degraded,
            Status::Unknown => Health::Unknown,
        };
        Self::styled(health_style(like), &status.to_string())
    }
}

impl From<Connection> for Cell {
    fn from(connection: Connection) -> Self {
        let style = match connection {
            Connection::Connected => Style::new(),
            _ => health_style(Health::Unknown),
        };
        Self::styled(style, &format!("{connection:?}"))
    }
}

impl Table {
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        let headings = headings.into_iter().map(|text| Cell::styled(BOLD, text));
        Self {
            rows: vec![headings.collect()],
        }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }

    /// The columns that its longest line takes.
    pub fn width(&self) -> usize {
        let widths = self.widths();
        widths.iter().sum::<usize>() + GAP * widths.len().saturating_sub(1)
    }

    fn widths(&self) -> Vec<usize> {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.map(Cell::width).max().unwrap_or(0)
        };
        (0..columns).map(widest).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths();
        for row in &self.rows {
            let mut padding = 0;
            for (cell, width) in row.iter().zip(&widths) {
                let Cell { text, style } = cell;
                write!(f, "{:padding$}{style}{text}{style:#}", "")?;
                padding = width - cell.width() + GAP;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_align_whatever_their_colour_and_cells_stay_on_one_line() {
        let mut table = Table::new(["NAME", "HEALTH", "WHY"]);
        table.row(["é".into(), Health::Progressing.into(), "a\nb".into()]);
        table.row(["longer".into(), Health::Healthy.into(), "".into()]);
        assert_eq!(
            anstream::adapter::strip_str(&table.to_string()).to_string(),
            "NAME    HEALTH       WHY\n\
             é       Progressing  a b\n\
             longer  Healthy      -\n"
        );
        assert_eq!(table.width(), 24);
    }

    #[test]
    fn wide_and_combining_characters_line_up() {
        let mut table = Table::new(["OWNER", "N"]);
        table.row(["網路團隊".into(), "1".into()]);
        table.row(["e\u{301}quipe".into(), "2".into()]);
        assert_eq!(
            anstream::adapter::strip_str(&table.to_string()).to_string(),
            "OWNER     N\n網路團隊  1\ne\u{301}quipe    2\n"
        );
    }
}
