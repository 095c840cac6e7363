//! Adds days up into the rows of a report.

use std::collections::HashMap;

use super::{
    Day, Sums,
    ledger::{by_position, position},
};
use crate::{
    api::{Availability, ReportRow},
    selector::Selector,
};

/// What a report is about.
pub struct Selection<'a> {
    /// Over the labels that each cluster had at the time.
    pub clusters: &'a Selector,
    pub by: Option<&'a str>,
    pub has_addon: &'a dyn Fn(&str) -> bool,
    /// By name, whatever its labels were.
    pub has_cluster: &'a dyn Fn(&str) -> bool,
}

#[derive(Default)]
pub struct Totals {
    addons: HashMap<String, u32>,
    clusters: HashMap<String, u32>,
    /// By the value of the label, which is empty for none and otherwise follows a `=`.
    groups: HashMap<String, Group>,
}

#[derive(Default)]
struct Group {
    /// Numbered within the group.
    clusters: HashMap<u32, usize>,
    /// By the addon's number.
    rows: Vec<Row>,
}

#[derive(Clone, Default)]
struct Row {
    sums: Sums,
    /// By the cluster's number in the group.
    is_had: Vec<bool>,
}

impl Totals {
    pub fn add(&mut self, day: &Day, selection: &Selection) {
        // For each of the day's texts that names an addon: its number, if it is wanted.
        let mut addons: Vec<Option<Option<usize>>> = vec![None; day.texts.len()];
        for cluster in &day.clusters {
            let label = |key: &str| day.label(cluster, key);
            if !selection.clusters.matches_by(label) || !(selection.has_cluster)(&cluster.name) {
                continue;
            }
            let value = selection
                .by
                .and_then(label)
                .map(|value| format!("={value}"));
            let group = self.groups.entry(value.unwrap_or_default()).or_default();
            let (number, next) = (
                position(&mut self.clusters, &cluster.name),
                group.clusters.len(),
            );
            let member = *group.clusters.entry(number).or_insert(next);
            for (text, sums) in day.sums(cluster) {
                let number = || {
                    let name = Some(day.text(text)).filter(|name| (selection.has_addon)(name))?;
                    Some(position(&mut self.addons, name) as usize)
                };
                let known = addons
                    .get_mut(text)
                    .and_then(|known| *known.get_or_insert_with(number));
                if let Some(addon) = known {
                    let row = slot(&mut group.rows, addon);
                    row.sums.add(sums);
                    *slot(&mut row.is_had, member) = true;
                }
            }
        }
    }

    /// Their owners are left for the caller to add.
    pub fn rows(self) -> Vec<ReportRow> {
        let addons: Vec<_> = by_position(self.addons).collect();
        let mut rows = Vec::new();
        for (value, group) in self.groups {
            let had = addons
                .iter()
                .zip(group.rows)
                .filter(|(_, row)| !row.is_had.is_empty());
            rows.extend(had.map(|(addon, row)| row.describe(addon, value.strip_prefix('='))));
        }
        rows.sort_unstable_by(|a, b| (&a.addon, &a.value).cmp(&(&b.addon, &b.value)));
        rows
    }
}

impl Row {
    fn describe(&self, addon: &str, value: Option<&str>) -> ReportRow {
        let sums = self.sums;
        let seconds = |millis: u64| millis as f64 / 1_000.0;
        let share = |unavailable: u64| {
            let observed = sums.available.saturating_add(unavailable);
            (observed > 0).then(|| sums.available as f64 / observed as f64)
        };
        ReportRow {
            addon: addon.to_owned(),
            value: value.map(String::from),
            owner: None,
            clusters: self.is_had.iter().filter(|is_had| **is_had).count(),
            availability: Availability {
                available_seconds: seconds(sums.available),
                unavailable_seconds: seconds(sums.unavailable),
                unobserved_seconds: seconds(sums.unobserved),
                share: share(sums.unavailable),
            },
            silenced_seconds: seconds(sums.silenced),
            blocked_seconds: seconds(sums.blocked),
            own_share: share(
                sums.unavailable
                    .saturating_sub(sums.silenced)
                    .saturating_sub(sums.blocked),
            ),
            incidents: sums.incidents,
            recovered: sums.recovered,
            mean_seconds_to_recover: sums.recovering.checked_div(sums.recovered).map(seconds),
        }
    }
}

fn slot<T: Clone + Default>(all: &mut Vec<T>, at: usize) -> &mut T {
    if all.len() <= at {
        all.resize(at + 1, T::default());
    }
    &mut all[at]
}
