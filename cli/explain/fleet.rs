//! What is wrong in the fleet, as text.

use vitals_common::{
    api::{AddonSpread, FleetExplanation, Problem},
    verdict::Health,
};

use crate::output::{self, BOLD, Cell, Table, counted, paint, plain};

const ROOTS_SHOWN: usize = 20;
const CAUSES_SHOWN: usize = 3;

pub fn render(explanation: &FleetExplanation) -> String {
    let FleetExplanation { counts, items, .. } = explanation;
    if counts.total() == 0 {
        return "No such cluster found.\n".into();
    }
    let clusters = paint(BOLD, &counted(counts.total() as usize, "cluster"));
    let mut text = format!(
        "{clusters}: {}\n",
        output::counts(*counts, explanation.stale_counts)
    );
    let roots = items
        .iter()
        .take(ROOTS_SHOWN)
        .take_while(|one| is_root(one))
        .count();
    for root in &items[..roots] {
        text += &format!("\n{}", describe(root, explanation));
    }
    if roots < items.len() {
        text += &format!("\n{}", table(&items[roots..]));
    }
    text + &output::lingering(&explanation.lingering_alerts)
}

/// The end of `status`: where to look first.
pub fn hint(explanation: &FleetExplanation) -> String {
    let lingering = output::lingering(&explanation.lingering_alerts);
    let Some(first) = explanation.items.first() else {
        return lingering;
    };
    let Some(addon) = first.addon.as_deref().map(plain) else {
        let summary = first.causes.first().map_or("", |cause| &cause.summary);
        return format!(
            "{lingering}\n{}. `vitals explain` says more.\n",
            plain(summary)
        );
    };
    let role = match (first.blocks.len(), first.followers.len()) {
        (0, 0) => String::new(),
        (0, later) => format!(
            "{addon} failed before {}, and is a guess at the root. ",
            counted(later, "other addon")
        ),
        (blocked, _) => format!(
            "{addon} is the root, and blocks {}. ",
            counted(blocked, "addon")
        ),
    };
    format!("{lingering}\n{role}`vitals explain {addon}` says why.\n")
}

fn is_root(problem: &Problem) -> bool {
    problem.health <= Health::Unknown
        && problem.blocked < problem.count
        && problem.follows.is_none()
}

fn describe(root: &Problem, explanation: &FleetExplanation) -> String {
    let mut details = Vec::new();
    let mut causes = root.causes.iter().take(CAUSES_SHOWN);
    let clusters = counted(root.count, "cluster");
    let heading = match (&root.addon, root.causes.first()) {
        (None, Some(only)) => only.summary.clone(),
        (addon, _) => format!(
            "{} is {} on {clusters}",
            addon.as_deref().unwrap_or_default(),
            root.health
        ),
    };
    for cause in causes.by_ref() {
        details.extend(root.addon.is_some().then(|| cause.summary.clone()));
        details.push(format!(
            "  On {}",
            output::some_of(&cause.clusters, cause.count)
        ));
        if let Some(first) = cause.clusters.first().filter(|_| !cause.message.is_empty()) {
            details.push(format!("  {first}: {}", cause.message));
        }
    }
    if let more @ 1.. = (root.causes.len() + root.more_causes).saturating_sub(CAUSES_SHOWN) {
        details.push(format!("And {}", counted(more, "more cause")));
    }
    let age = output::span(explanation.now.duration_since(root.since).as_secs());
    details.push(format!("Since {} ({age} ago)", output::moment(root.since)));
    if !root.blocks.is_empty() {
        details.push(format!("Blocks {}", names(&root.blocks)));
    }
    if root.guess {
        let later = names(&root.followers);
        details.push(format!(
            "Failed before {later} on the same clusters. That it is their root is a guess"
        ));
    }
    for (count, how, names) in [
        (root.blocked, "Blocked", &root.muting.blocked_by),
        (root.silenced, "Silenced", &root.muting.silenced_by),
    ] {
        let (clusters, by) = (
            counted(count, "cluster"),
            output::some_of(names, names.len()),
        );
        details.extend((count > 0).then(|| format!("{how} on {clusters} by {by}")));
    }
    details.extend(root.owner.iter().map(|owner| format!("Owner: {owner}")));
    details.extend(
        root.runbook
            .iter()
            .map(|runbook| format!("Runbook: {runbook}")),
    );
    let indented = details.iter().map(|line| match line.strip_prefix("  ") {
        Some(deeper) if root.addon.is_some() => format!("    {}\n", plain(deeper)),
        _ => format!("  {}\n", plain(line.trim_start())),
    });
    format!(
        "{}\n{}",
        paint(output::health_style(root.health), &heading),
        String::from_iter(indented)
    )
}

fn names(addons: &[AddonSpread]) -> String {
    let names: Vec<_> = addons.iter().map(|one| &one.addon).collect();
    format!(
        "{} ({})",
        counted(names.len(), "addon"),
        output::some_of(&names, names.len())
    )
}

fn table(rest: &[Problem]) -> Table {
    let mut table = Table::new(["ADDON", "HEALTH", "CLUSTERS", "REASON", "NOTE"]);
    for problem in rest {
        let guess = (problem.follows.iter()).map(|root| format!("may follow from {root}"));
        let notes = guess
            .chain([output::muting(&problem.muting)])
            .filter(|note| !note.is_empty());
        table.row([
            Cell::from(problem.addon.as_deref().unwrap_or_default()),
            problem.health.into(),
            problem.count.to_string().into(),
            problem
                .causes
                .first()
                .map_or("", |cause| &cause.reason)
                .into(),
            Vec::from_iter(notes).join("; ").into(),
        ]);
    }
    table
}
