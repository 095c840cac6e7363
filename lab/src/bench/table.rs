//! Results, as a Markdown table.

use std::fmt;

#[derive(Default)]
pub struct Table(Vec<Column>);

pub struct Column {
    heading: String,
    cells: Vec<(String, String)>,
}

impl Table {
    pub fn column(&mut self, heading: &str) -> &mut Column {
        eprintln!("{heading}");
        self.0.push_mut(Column {
            heading: heading.into(),
            cells: Vec::new(),
        })
    }
}

impl Column {
    /// Also shows it at once, as progress.
    pub fn put(&mut self, row: &str, value: impl ToString) {
        let value = value.to_string();
        eprintln!("  {row}: {value}");
        self.cells.push((row.into(), value));
    }

    /// Shows an error, and gives how many there were.
    pub fn put_failure(&mut self, outcome: anyhow::Result<()>) -> usize {
        let Err(error) = outcome else { return 0 };
        eprintln!("{error:?}");
        self.put(
            "Stopped",
            error.to_string().lines().next().unwrap_or_default(),
        );
        1
    }

    fn get(&self, row: &str) -> &str {
        self.cells
            .iter()
            .find(|(name, _)| name == row)
            .map_or("", |(_, value)| value)
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut names = Vec::new();
        for (name, _) in self.0.iter().flat_map(|column| &column.cells) {
            if !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
        }
        let mut rows = vec![
            [""].into_iter()
                .chain(self.0.iter().map(|c| c.heading.as_str()))
                .collect::<Vec<_>>(),
        ];
        rows.push(vec!["---"; self.0.len() + 1]);
        rows.extend(names.into_iter().map(|name| {
            [name]
                .into_iter()
                .chain(self.0.iter().map(|c| c.get(name)))
                .collect()
        }));
        for row in &rows {
            for (index, cell) in row.iter().enumerate() {
                let width = rows
                    .iter()
                    .map(|row| row[index].chars().count())
                    .max()
                    .unwrap_or(0);
                write!(f, "| {cell:width$} ")?;
            }
            writeln!(f, "|")?;
        }
        Ok(())
    }
}
