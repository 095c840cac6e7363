//! The invariants on verdicts: right in the end, and never green meanwhile.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use futures::future::join_all;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use vitals_common::{
    api,
    verdict::{Health, Verdict},
};

use super::{
    GRACE, Report, SLACK,
    fleet::{ADDONS, Fleet, Site},
};
use crate::{Hub, eventually};

/// Reads every hub for `hold`. `cut_off` has the moment from which each such site could not be heard.
pub async fn watch_cut_off(
    fleet: &Fleet,
    cut_off: &BTreeMap<usize, Instant>,
    hold: Duration,
    report: &mut Report,
) -> Result<()> {
    let start = Instant::now();
    while start.elapsed() < hold {
        let asked = Instant::now();
        let read = |hub| {
            timeout(
                Duration::from_millis(400),
                Hub::get::<api::Fleet>(hub, "/api/v1/fleet"),
            )
        };
        let answers = join_all(fleet.hubs.iter().map(read)).await;
        // A hub that does not answer shows no green.
        for row in answers
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|answer| answer.clusters)
        {
            let mut sites = cut_off.iter();
            let Some((_, since)) = sites.find(|(site, _)| fleet.sites[**site].name == row.name)
            else {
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
        sleep(Duration::from_millis(150)).await;
    }
    Ok(())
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
        let expected = check(fleet, site, addon, kind).await?;
        for answer in answers {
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

/// The verdict of `vitals check` on a workload and what it owns, if there is such a workload.
async fn check(fleet: &Fleet, site: &Site, addon: &str, kind: &str) -> Result<Option<Verdict>> {
    let mut items = Vec::<Value>::new();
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
            }
        }
    }
    if items.is_empty() {
        return Ok(None);
    }
    let input = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let output = fleet
        .vitals
        .run_with_input(&["check", "-f", "-", "-o", "json"], input)
        .await?;
    Ok(Some(timeless(output.json()?)))
}

/// Without what only a hub can know.
fn timeless(mut verdict: Verdict) -> Verdict {
    (verdict.addon, verdict.cluster, verdict.since) = Default::default();
    for resource in &mut verdict.resources {
        resource.since = None;
    }
    verdict
}
