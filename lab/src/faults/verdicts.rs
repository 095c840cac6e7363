//! The invariants on verdicts: right in the end, and never green meanwhile.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout_at};
use vitals_common::{
    api,
    verdict::{Health, Verdict},
};

use super::{
    GRACE, Hold, Report, SLACK,
    fleet::{ADDONS, Fleet, Site},
};
use crate::{PATIENCE, eventually};

/// Reads every hub until the faults are due to be mended.
/// `cut_off` has the moment from which each such site could not be heard.
pub async fn watch_cut_off(
    fleet: &Fleet,
    cut_off: &BTreeMap<String, Instant>,
    hold: Hold,
    report: &mut Report,
) -> Result<()> {
    let readers = fleet.hubs.iter().map(|hub| {
        let answers = stream::repeat(hub).then(async |hub| {
            sleep(Duration::from_millis(150)).await;
            (Instant::now(), hub.get::<api::Fleet>("/api/v1/fleet").await)
        });
        Box::pin(answers)
    });
    let mut answers = stream::select_all(readers);
    let (start, reads_before) = (tokio::time::Instant::now(), report.reads_past_grace);
    loop {
        // However loaded the machine, a watched round sees what it is there to see.
        let owed =
            hold == Hold::Watched && !cut_off.is_empty() && report.reads_past_grace == reads_before;
        let end = start + if owed { PATIENCE } else { hold.duration() };
        let Ok(Some((asked, answer))) = timeout_at(end, answers.next()).await else {
            ensure!(!owed, "a hub that was left alone does not answer");
            return Ok(());
        };
        // A hub that does not answer shows no green.
        for row in answer.into_iter().flat_map(|answer| answer.clusters) {
            let Some(since) = cut_off.get(&row.name) else {
                continue;
            };
            let silent = asked.duration_since(*since);
            let kept = row
                .cells
                .iter()
                .flatten()
                .any(|cell| cell.health != Health::Unknown);
            if kept {
                report.longest_kept = report.longest_kept.max(silent);
            }
            if silent > GRACE + SLACK {
                ensure!(!kept, "cut off for {silent:?}, and not Unknown: {row:?}");
                report.reads_past_grace += 1;
            }
        }
    }
}

/// Waits until, site by site, every hub says what `vitals check` says of the objects.
pub async fn await_agreement(fleet: &Fleet) -> Result<()> {
    for site in &fleet.sites {
        let what = format!("the hubs to agree with `vitals check` on {}", site.name);
        eventually(&what, || compare(fleet, site), |()| true).await?;
    }
    Ok(())
}

async fn compare(fleet: &Fleet, site: &Site) -> Result<()> {
    for (addon, kind) in ADDONS {
        let mut answers = Vec::new();
        for hub in &fleet.hubs {
            let verdict = hub.verdict(addon, &site.name).await?;
            ensure!(
                !verdict.stale && verdict.health != Health::Unknown,
                "{verdict:?}"
            );
            answers.push(timeless(verdict));
        }
        let (expected, has_orphans) = check(fleet, site, addon, kind).await?;
        let comparable = |mut verdict: Verdict| {
            // Until they are collected, an agent takes their images for those of the new workload.
            for resource in verdict.resources.iter_mut().filter(|_| has_orphans) {
                resource.feedback.remove("Evidence/Running");
            }
            verdict
        };
        let expected = expected.map(comparable);
        for answer in answers.into_iter().map(comparable) {
            let agree = match &expected {
                Some(expected) => answer == *expected,
                None => answer.health == Health::Missing,
            };
            ensure!(
                agree,
                "{addon}:\n  hub: {}\ncheck: {}",
                json!(answer),
                json!(expected)
            );
        }
    }
    Ok(())
}

/// The verdict of `vitals check` on a workload and what it owns, if there is such a workload,
/// and whether an earlier one of its name has left anything behind.
async fn check(
    fleet: &Fleet,
    site: &Site,
    addon: &str,
    kind: &str,
) -> Result<(Option<Verdict>, bool)> {
    let (mut items, mut has_orphans) = (Vec::<Value>::new(), false);
    for (version, listed) in [("apps/v1", kind), ("apps/v1", "ReplicaSet"), ("v1", "Pod")] {
        let path = site
            .spoke
            .path(version, &format!("{}s", listed.to_lowercase()), "");
        let mut list = site
            .spoke
            .get(&format!("{path}?labelSelector=app%3D{addon}"))
            .await?;
        for item in list["items"].as_array_mut().into_iter().flatten() {
            let owner = &item["metadata"]["ownerReferences"][0]["uid"];
            // What a deleted workload left behind is no part of the addon.
            if listed == kind || items.iter().any(|known| known["metadata"]["uid"] == *owner) {
                (item["apiVersion"], item["kind"]) = (json!(version), json!(listed));
                items.push(item.take());
            } else {
                has_orphans = true;
            }
        }
    }
    if items.is_empty() {
        return Ok((None, has_orphans));
    }
    let input = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let output = fleet
        .vitals
        .run_with_input(&["check", "-f", "-", "-o", "json"], input)
        .await?;
    Ok((Some(timeless(output.json()?)), has_orphans))
}

/// Without what only a hub can know.
fn timeless(mut verdict: Verdict) -> Verdict {
    (verdict.addon, verdict.cluster, verdict.since) = Default::default();
    for resource in &mut verdict.resources {
        resource.since = None;
    }
    verdict
}
