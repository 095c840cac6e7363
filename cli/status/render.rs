//! The views of `status`, as text.

use vitals_common::{
    api::{Connection, Fleet, FleetCell, FleetCluster},
    verdict::{Health, LastKnown, Muting, Warning},
};

use super::{AddonAcrossFleet, ClusterWithAddons};
use crate::output::{self, BOLD, Cell, Table, paint, plain};

/// The width that is taken where no terminal says.
const USUAL_COLUMNS: usize = 160;
const FAULTS_IN_A_ROW: usize = 3;

/// A grid of clusters by addons or, where that would not fit, a table of each.
pub fn fleet(fleet: &Fleet) -> String {
    if fleet.counts.total() == 0 {
        return "No cluster found. `vitals join-token NAME` enrols one.\n".into();
    }
    let clusters = output::counted(fleet.counts.total() as usize, "cluster");
    let mut text = format!(
        "{}: {}\n",
        paint(BOLD, &clusters),
        output::counts(fleet.counts, fleet.stale_counts)
    );
    let grid = grid(fleet);
    let columns = console::Term::stdout().size_checked();
    let fits = grid.width() <= columns.map_or(USUAL_COLUMNS, |(_, columns)| columns.into());
    let is_cut = fleet.clusters.len() < fleet.counts.total() as usize;
    if !fleet.addons.is_empty() && (is_cut || !fits) {
        text += &format!("\n{}", addons(fleet));
    }
    if !fleet.clusters.is_empty() {
        text += &format!("\n{}", if fits { grid } else { faults(fleet) });
    }
    text += &left_out(fleet.clusters.len(), fleet.total);
    text += &warnings(fleet);
    if fleet.addons.iter().all(|addon| addon.counts.total() == 0) {
        text += "\nNo addon applies. `vitals discover | vitals apply -f -` defines some.\n";
    }
    text
}

fn grid(fleet: &Fleet) -> Table {
    let addons = fleet.addons.iter().map(|addon| addon.name.as_str());
    let mut table = Table::new(["CLUSTER", "CONNECTION"].into_iter().chain(addons));
    let cell = |cell: &Option<FleetCell>| match cell {
        Some(cell) => Cell::verdict(cell.health, cell.stale),
        None => "".into(),
    };
    for cluster in &fleet.clusters {
        let first = [Cell::from(&cluster.name), cluster.connection.into()];
        table.row(first.into_iter().chain(cluster.cells.iter().map(cell)));
    }
    table
}

fn addons(fleet: &Fleet) -> Table {
    let mut addons: Vec<_> = fleet.addons.iter().collect();
    addons.sort_by_key(|addon| addon.counts.worst().unwrap_or(Health::Healthy));
    let mut table = Table::new(["ADDON", "CLUSTERS"]);
    for addon in addons {
        table.row([
            Cell::from(&addon.name),
            Cell::counts(addon.counts, addon.stale_counts),
        ]);
    }
    table
}

fn warnings(fleet: &Fleet) -> String {
    if fleet.addons.iter().all(|addon| addon.warnings.is_empty()) {
        return String::new();
    }
    let mut table = Table::new(["ADDON", "WARNING", "CLUSTERS", "MESSAGE"]);
    for addon in &fleet.addons {
        for counted in &addon.warnings {
            table.row([
                Cell::from(&addon.name),
                Cell::from(&counted.warning.reason),
                counted.clusters.to_string().into(),
                Cell::from(&counted.warning.message),
            ]);
        }
    }
    format!("\n{table}")
}

fn faults(fleet: &Fleet) -> Table {
    let unhealthy = |cluster: &FleetCluster| {
        let cells = fleet.addons.iter().zip(&cluster.cells);
        let cells = cells.filter_map(|(addon, cell)| Some((cell.as_ref()?, &addon.name)));
        let mut faults: Vec<_> = cells
            .filter(|(cell, _)| cell.health != Health::Healthy)
            .collect();
        faults.sort_by_key(|(cell, _)| (cell.muting.is_blocked(), cell.health));
        let worst = faults.iter().take(FAULTS_IN_A_ROW);
        let worst: Vec<_> = worst
            .map(|(cell, addon)| format!("{addon} ({})", cell.reason))
            .collect();
        output::some_of(&worst, faults.len())
    };
    let mut table = Table::new(["CLUSTER", "CONNECTION", "HEALTH", "NOT HEALTHY"]);
    for cluster in &fleet.clusters {
        let stale = cluster.cells.iter().flatten().any(|cell| cell.stale);
        table.row([
            Cell::from(&cluster.name),
            cluster.connection.into(),
            Cell::verdict(cluster.health, stale),
            unhealthy(cluster).into(),
        ]);
    }
    table
}

pub(super) fn addon(view: &AddonAcrossFleet) -> String {
    let name = paint(BOLD, &view.addon);
    if view.counts.total() == 0 {
        return format!("{name} applies to no such cluster.\n");
    }
    let clusters = output::counted(view.counts.total() as usize, "cluster");
    let mut table = verdict_table("CLUSTER");
    for item in &view.items {
        table.row([
            Cell::from(&item.cluster),
            Cell::verdict(item.health, item.stale),
            item.available.into(),
            item.ready.into(),
            item.deployed.into(),
            output::age(item.since).into(),
            why(
                item.health,
                &item.reason,
                &item.message,
                &item.last_known,
                &item.warnings,
                &item.muting,
            ),
        ]);
    }
    let (counts, left_out) = (
        output::counts(view.counts, view.stale_counts),
        left_out(view.items.len(), view.total),
    );
    format!("{name} on {clusters}: {counts}\n\n{table}{left_out}")
}

pub(super) fn cluster(view: &ClusterWithAddons) -> String {
    let (metadata, status) = (&view.cluster.metadata, &view.cluster.status);
    let mut text = format!("{}: {:?}", paint(BOLD, &metadata.name), status.connection);
    if status.connection != Connection::NeverConnected {
        text += &format!(" for {}", output::age(status.since));
    }
    text += "\n";
    for (name, value) in [
        ("Why", &status.message),
        ("Labels", &output::labels(&metadata.labels)),
        ("Kubernetes", &status.kubernetes_version),
        ("Agent", &status.agent_version),
    ] {
        if !value.is_empty() {
            text += &format!("{name}: {}\n", plain(value));
        }
    }
    if status.counts.total() == 0 {
        return text + "\nNo addon applies to it.\n";
    }
    let mut table = verdict_table("ADDON");
    for item in &view.items {
        let mut cells = vec![
            Cell::from(&item.addon),
            Cell::verdict(item.health, item.stale),
        ];
        cells.extend(
            item.conditions
                .iter()
                .map(|condition| Cell::from(condition.status)),
        );
        cells.push(item.since.map(output::age).unwrap_or_default().into());
        cells.push(why(
            item.health,
            &item.reason,
            &item.message,
            &item.last_known,
            &item.warnings,
            &item.muting,
        ));
        table.row(cells);
    }
    format!("{text}\n{table}")
}

fn verdict_table(first: &str) -> Table {
    Table::new([
        first,
        "HEALTH",
        "AVAILABLE",
        "READY",
        "DEPLOYED",
        "FOR",
        "WHY",
    ])
}

fn why(
    health: Health,
    reason: &str,
    message: &str,
    last_known: &Option<LastKnown>,
    warnings: &[Warning],
    muting: &Muting,
) -> Cell {
    let reason = match output::muting(muting) {
        words if words.is_empty() => reason.to_owned(),
        words => format!("({words}) {reason}"),
    };
    match last_known {
        _ if health == Health::Healthy => {
            let lines = warnings
                .iter()
                .map(|Warning { reason, message }| format!("warning {reason}: {message}"));
            lines.collect::<Vec<_>>().join("; ").into()
        }
        Some(last) => format!("{reason}: {message} (last known: {})", last.health).into(),
        None => format!("{reason}: {message}").into(),
    }
}

fn left_out(shown: usize, total: usize) -> String {
    match total.saturating_sub(shown) {
        0 => String::new(),
        more => format!("And {more} more, none of them worse. `--limit 0` lists all.\n"),
    }
}
