//! The history of the fleet or of one cluster, as text.

use jiff::Timestamp;
use vitals_common::api::{FleetHistory, FleetIncident, PastNotice};

use super::tables;
use crate::output::{self, BOLD, Cell, Table, counted, paint, plain};

pub fn render(history: &FleetHistory) -> String {
    let subject = paint(BOLD, history.cluster.as_deref().unwrap_or("The fleet"));
    let (period, incidents) = (
        tables::period(history.from, history.to),
        counted(history.incidents.len(), "incident"),
    );
    let mut text = format!("{subject} {period}: {incidents}\n");
    for incident in &history.incidents {
        text += &format!("\n{}", describe(incident, history.to));
    }
    if !history.addons.is_empty() {
        let addons = history
            .addons
            .iter()
            .map(|one| (&*one.addon, one.availability));
        text += &format!("\n{}", tables::availability("ADDON", addons));
    }
    let own = (history.addons.iter()).flat_map(|addon| {
        addon
            .incidents
            .iter()
            .map(|incident| (&*addon.addon, incident))
    });
    let mut own: Vec<_> = own.collect();
    own.sort_by_key(|(_, incident)| incident.start);
    if !own.is_empty() {
        text += &format!(
            "\n{}",
            tables::incidents("ADDON", own.into_iter(), history.to)
        );
    }
    if !history.transitions.is_empty() {
        let table = tables::transitions("ADDON", &history.transitions, |row| &row.addon);
        text += &format!("\n{table}");
    }
    text += &tables::image_changes("ADDON", &history.image_changes, |row| &row.addon);
    text + &tables::footnotes(history.from, history.cut, history.truncated)
}

fn describe(incident: &FleetIncident, now: Timestamp) -> String {
    let FleetIncident {
        start,
        end,
        root,
        addons,
        ..
    } = incident;
    let heading = format!(
        "{}  {} on {}, for {}",
        output::moment(*start),
        counted(addons.len(), "addon"),
        counted(incident.count, "cluster"),
        tables::lasted(*start, *end, incident.resolution, now),
    );
    let guess = if incident.guess {
        " (a guess, since not all the others depend on it)"
    } else {
        ""
    };
    let mut details = vec![format!("Root: {root}{guess}")];
    details.extend(
        addons
            .first()
            .map(|root| format!("Cause: {}: {}", root.reason, root.message)),
    );
    let images = addons
        .first()
        .map(|root| &root.images)
        .filter(|images| !images.is_empty());
    details.extend(images.map(|images| format!("Running {}", images.join(", "))));
    details.push(format!(
        "On {}",
        output::some_of(&incident.clusters, incident.count)
    ));
    details.extend(incident.alerts.iter().map(alert));
    details.extend(incident.silences.iter().map(|held| {
        let (name, since) = (&held.name, output::moment(held.since));
        format!(
            "Silence {since}: {name}, by {}: {}",
            held.created_by, held.comment
        )
    }));
    let mut text = paint(BOLD, &heading) + "\n";
    text.extend(details.iter().map(|line| format!("  {}\n", plain(line))));
    if addons.len() > 1 {
        text.extend(
            spread(incident, now)
                .to_string()
                .lines()
                .map(|line| format!("  {line}\n")),
        );
    }
    text
}

fn alert(PastNotice { at, notice }: &PastNotice) -> String {
    let what = match (notice.resolution, notice.update) {
        (Some(resolution), _) => format!("ended, {}", resolution.as_str()),
        (None, Some(_)) => "spread".to_owned(),
        (None, None) => "fired".to_owned(),
    };
    format!("Alert {}: {what}: {}", output::moment(*at), notice.summary)
}

fn spread(incident: &FleetIncident, now: Timestamp) -> Table {
    let mut table = Table::new(["ADDON", "BEGAN", "LASTED", "CLUSTERS", "WORST", "REASON"]);
    for part in &incident.addons {
        table.row([
            Cell::from(&part.addon),
            output::moment(part.start).into(),
            tables::lasted(part.start, part.end, None, now).into(),
            part.count.to_string().into(),
            part.health.into(),
            Cell::from(&part.reason),
        ]);
    }
    table
}
