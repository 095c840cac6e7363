use crate::api::Report;

const FIGURES: [&str; 14] = [
    "owner",
    "from",
    "to",
    "clusters",
    "availability_percent",
    "own_availability_percent",
    "available_seconds",
    "unavailable_seconds",
    "silenced_seconds",
    "blocked_seconds",
    "unobserved_seconds",
    "incidents",
    "recovered",
    "mean_seconds_to_recover",
];

/// As RFC 4180 has it.
pub fn csv(report: &Report) -> String {
    let headings = ["addon"]
        .into_iter()
        .chain(report.by.as_deref())
        .chain(FIGURES);
    let mut text = line(headings.map(String::from));
    // Rounded down, so that only a spotless record reads 100.
    let percent = |share: f64| (share * 1e6).floor() / 1e4;
    for row in &report.items {
        let value = (report.by.as_ref()).map(|_| row.value.clone().unwrap_or_default());
        let names = [row.addon.clone()].into_iter().chain(value);
        let period = [report.from, report.to].map(|time| format!("{time:.0}"));
        let figures = [
            Some(row.clusters as f64),
            row.availability.share.map(percent),
            row.own_share.map(percent),
            Some(row.availability.available_seconds),
            Some(row.availability.unavailable_seconds),
            Some(row.silenced_seconds),
            Some(row.blocked_seconds),
            Some(row.availability.unobserved_seconds),
            Some(row.incidents as f64),
            Some(row.recovered as f64),
            row.mean_seconds_to_recover,
        ];
        let figures = figures.map(|figure| figure.map(|n| n.to_string()).unwrap_or_default());
        let owner = row.owner.clone().unwrap_or_default();
        text += &line(names.chain([owner]).chain(period).chain(figures));
    }
    // Excel reads UTF-8 only after a byte order mark, which trips other readers.
    if text.is_ascii() {
        text
    } else {
        format!("\u{feff}{text}")
    }
}

fn line(cells: impl Iterator<Item = String>) -> String {
    Vec::from_iter(cells.map(cell)).join(",") + "\r\n"
}

fn cell(text: String) -> String {
    let mut text = crate::text::plain(&text, usize::MAX);
    // A spreadsheet would run it as a formula.
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        text.insert(0, '\'');
    }
    match text.contains([',', ';', '"']) {
        true => format!("\"{}\"", text.replace('"', "\"\"")),
        false => text,
    }
}
