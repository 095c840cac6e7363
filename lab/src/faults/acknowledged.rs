//! The invariants on what is durable: definitions, enrolments and history.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use vitals_common::api::{AddonView, ClusterView, History, Page, Transition};

use super::fleet::{ADDONS, Fleet};
use crate::{Hub, eventually};

const ANSWER_WITHIN: Duration = Duration::from_millis(700);

/// What the hubs have acknowledged or shown, and so may never take back.
#[derive(Default)]
pub struct Acknowledged {
    /// Whether each Addon exists. A write that was not answered may land or not, so it has no entry.
    addons: BTreeMap<String, bool>,
    clusters: Vec<String>,
    history: Vec<Transition>,
    writes: usize,
}

impl Acknowledged {
    /// Acknowledged writes and enrolments, and transitions.
    pub fn totals(&self) -> (usize, usize) {
        (self.writes + self.clusters.len(), self.history.len())
    }

    pub fn enrolled(&mut self, cluster: String) {
        self.clusters.push(cluster);
    }

    pub async fn keep_writing(
        &mut self,
        fleet: &Fleet,
        mut random: Rng,
        stop: &CancellationToken,
    ) -> Result<()> {
        while !stop.is_cancelled() {
            let hub = &fleet.hubs[random.usize(..fleet.hubs.len())];
            let (choice, number) = (random.u8(..5), random.u32(..));
            let existing = self.addons.iter().find(|(_, exists)| **exists);
            let acknowledged = match (choice, existing.map(|(name, _)| name.clone())) {
                (0, _) => {
                    let addon = ADDONS[number as usize % ADDONS.len()].0;
                    answered(hub.apply(&fleet.definition(addon, number))).await
                }
                (1 | 2, Some(name)) => {
                    self.addons.remove(&name);
                    let deleted = answered(hub.delete(&format!("/api/v1/addons/{name}"))).await;
                    self.addons.extend(deleted.then_some((name, false)));
                    deleted
                }
                _ => {
                    let name = format!("unused-{number}");
                    let applied = answered(hub.apply(&unused_addon(&name))).await;
                    self.addons.extend(applied.then_some((name, true)));
                    applied
                }
            };
            self.writes += usize::from(acknowledged);
            sleep(Duration::from_millis(random.u64(..400))).await;
        }
        Ok(())
    }

    pub async fn verify(&mut self, fleet: &Fleet) -> Result<()> {
        for hub in &fleet.hubs {
            let addons: Page<AddonView> = read(hub, "/api/v1/addons?limit=10000").await?;
            for (name, exists) in &self.addons {
                let listed = addons
                    .items
                    .iter()
                    .any(|addon| addon.metadata.name == *name);
                ensure!(
                    listed == *exists,
                    "a write to the Addon {name} was acknowledged and lost"
                );
            }
            let clusters: Page<ClusterView> = read(hub, "/api/v1/clusters?limit=10000").await?;
            for name in &self.clusters {
                let mut listed = clusters
                    .items
                    .iter()
                    .filter(|cluster| cluster.metadata.name == *name);
                let enrolled = listed.any(|cluster| cluster.status.certificate_expires.is_some());
                ensure!(enrolled, "the enrolment of {name} was lost");
            }

            let what = "history with no gap that ends in the verdicts";
            let history = eventually(what, || whole_history(fleet, hub), |_| true).await?;
            ensure!(history.starts_with(&self.history), "history was rewritten");
            check_history(&history)?;
            self.history = history;
        }
        Ok(())
    }
}

async fn answered<T>(request: impl Future<Output = Result<T>>) -> bool {
    matches!(timeout(ANSWER_WITHIN, request).await, Ok(Ok(_)))
}

/// The first answer that is not an error.
async fn read<T: serde::de::DeserializeOwned + std::fmt::Debug>(
    hub: &Hub,
    path: &str,
) -> Result<T> {
    eventually(path, || hub.get(path), |_| true).await
}

fn unused_addon(name: &str) -> String {
    let spec = json!({"clusters": {"matchLabels": {"no": "cluster"}}, "probes": [{"resource": "services", "name": "any"}]});
    json!({"apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": {"name": name}, "spec": spec}).to_string()
}

/// It fails if a transition lands between its requests, so it is tried again.
async fn whole_history(fleet: &Fleet, hub: &Hub) -> Result<Vec<Transition>> {
    let mut all = Vec::new();
    for (addon, _) in ADDONS {
        let history: History = hub
            .get(&format!("/api/v1/addons/{addon}/history?limit=10000"))
            .await?;
        for site in &fleet.sites {
            let verdict = hub.verdict(addon, &site.name).await?;
            let statuses: Vec<_> = verdict
                .conditions
                .iter()
                .map(|condition| condition.status)
                .collect();
            let last = history
                .transitions
                .iter()
                .rfind(|row| row.cluster == site.name);
            ensure!(
                last.is_some_and(|last| last.health == Some(verdict.health)
                    && statuses == [last.available, last.ready, last.deployed]),
                "history ends in {last:?}, but the verdict is {verdict:?}"
            );
        }
        all.extend(history.transitions);
    }
    all.sort_by_key(|row| row.id);
    for pair in all.windows(2) {
        ensure!(
            pair[1].id == pair[0].id + 1,
            "ids do not rise by one: {pair:?}"
        );
    }
    Ok(all)
}

fn check_history(history: &[Transition]) -> Result<()> {
    let state = |row: &Transition| {
        let has_cause = row.health <= Some(vitals_common::verdict::Health::Unknown);
        let cause = has_cause.then(|| (row.reason.clone(), row.subject.clone()));
        (row.health, row.available, row.ready, row.deployed, cause)
    };
    let mut latest = BTreeMap::new();
    for row in history {
        let Some(before) = latest.insert((&row.addon, &row.cluster), row) else {
            ensure!(row.from.is_none(), "a first transition has a past: {row:?}");
            continue;
        };
        ensure!(
            state(row) != state(before),
            "a repeat: {before:?}, then {row:?}"
        );
        ensure!(
            row.from == before.health && row.at >= before.at,
            "a contradiction: {before:?}, then {row:?}"
        );
    }
    Ok(())
}
