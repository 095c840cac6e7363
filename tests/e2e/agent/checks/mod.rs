//! Checks, run by a real agent. They dial nothing but the test's own servers on loopback.

mod admission;
mod allowing;
mod dns;
mod gate;
mod metrics;
mod servers;
mod tls;
mod unruly;
mod without_hub;

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::verdict::{ResourceVerdict, Verdict};
use vitals_lab::{Agent, Hub, Spoke};

use super::site::{CLUSTER, Site, define};
use crate::vitals;

const LOOPBACK: &str = "--allow-checks=127.0.0.1";

async fn attach(hub: &Hub, cluster: &str, kubeconfig: &Path, flags: &[&str]) -> Result<Agent> {
    let token = hub.join_token(cluster, &[]).await?;
    vitals().agent_with(&token, kubeconfig, |command| {
        command.args(flags).env("LOCALDOMAIN", "cluster.local");
    })
}

/// `check` under `name`, run every second and failed by its second failure unless it says otherwise.
fn quick(name: &str, mut check: Value) -> Value {
    check["name"] = json!(name);
    for (field, value) in [("every", json!("1s")), ("failureThreshold", json!(2))] {
        if check.get(field).is_none() {
            check[field] = value;
        }
    }
    check
}

fn check_in<'a>(verdict: &'a Verdict, name: &str) -> Option<&'a ResourceVerdict> {
    let mut resources = verdict.resources.iter();
    resources.find(|resource| resource.id.kind == "Check" && resource.id.name == name)
}

impl Site {
    async fn with_flags(flags: &[&str]) -> Result<Self> {
        let spoke = Spoke::shared().await?;
        let hub = vitals().hub().grace("60s").start().await?;
        let agent = attach(&hub, CLUSTER, spoke.kubeconfig(), flags).await?;
        Ok(Self { spoke, hub, agent })
    }

    async fn checks(&self, addon: &str, checks: &[(&str, Value)]) -> Result<()> {
        let checks = checks
            .iter()
            .map(|(name, check)| quick(name, check.clone()));
        define(
            &self.hub,
            addon,
            json!({"checks": checks.collect::<Vec<_>>()}),
        )
        .await
    }

    /// Waits until each check has its reason, and its words in its message.
    #[track_caller]
    fn outcomes(
        &self,
        addon: &str,
        wanted: &[(&str, &str, &str)],
    ) -> impl Future<Output = Result<Verdict>> {
        self.verdict(addon, move |verdict| {
            wanted.iter().all(|(name, reason, words)| {
                check_in(verdict, name)
                    .is_some_and(|it| it.reason == *reason && it.message.contains(words))
            })
        })
    }
}
