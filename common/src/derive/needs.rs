//! What agents must be allowed, to run the checks that `derive` and `discover` add.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::kinds::Kinds;
use crate::{
    definition::{Definition, Spec},
    extract::read::str_of,
};

/// Lines that give the agent's flags and its chart's values. There are none without a check.
pub fn needs_of_checks(addons: &[Definition]) -> Vec<String> {
    let checks = addons.iter().flat_map(|addon| match &addon.spec {
        Spec::Addon(spec) => spec.checks.as_slice(),
        _ => &[],
    });
    let (dry_runs, others): (Vec<_>, Vec<_>) = checks.partition(|check| check.admission.is_some());
    let dry_runs = dry_runs.iter().flat_map(|check| &check.admission);
    let resources: BTreeSet<_> = dry_runs.map(|check| resource_of(&check.object)).collect();
    let (mut flags, mut values) = (Vec::new(), Vec::new());
    if !others.is_empty() {
        values.push(r#"    allow: ["*.svc"]"#.into());
        flags.push("--allow-checks '*.svc'");
    }
    if !resources.is_empty() {
        values.push(format!("    dryRuns: {{resources: {}}}", json!(resources)));
        flags.push("--allow-dry-runs");
    }
    if flags.is_empty() {
        return Vec::new();
    }
    let lines = [
        "To run these checks, each agent needs the flags".into(),
        format!("  {}", flags.join(" ")),
        "or, in the values of its chart,".into(),
        "  checks:".into(),
    ];
    let by_hand = (!resources.is_empty()).then(|| {
        let resources = Vec::from_iter(resources).join(", ");
        format!("Without the chart, make the namespace vitals-canary, and let the agent create {resources} in it.")
    });
    lines.into_iter().chain(values).chain(by_hand).collect()
}

/// Such as `issuers.cert-manager.io`.
fn resource_of(object: &Value) -> String {
    let group = str_of(&object["apiVersion"]).split_once('/');
    let group = group.map_or("", |(group, _)| group);
    let plural = Kinds::default().plural(group, str_of(&object["kind"]));
    format!("{plural}.{group}").trim_end_matches('.').into()
}
