//! What someone on call meets: roots, silences, receivers and post-mortems.

mod incidents;
mod receivers;
mod roots;
mod silences;

use anyhow::Result;
use axum::http::StatusCode;
use serde_json::{Value, json};
use vitals_common::api::{Notice, Page};
use vitals_lab::{
    Hub, HubBuilder, Webhook, eventually,
    simulated::{Simulated, State},
};

use crate::assert_has;

/// A hub that alerts after a second, and the webhook that it tells.
async fn alerting(hub: HubBuilder) -> Result<(Hub, Webhook)> {
    let webhook = Webhook::start(StatusCode::OK).await?;
    let hub = hub.args(&["--alert-after=1s", "--webhook-url", &webhook.url]);
    Ok((hub.start().await?, webhook))
}

/// An Addon of one simulated workload, with more fields in its spec.
fn addon(name: &str, more: Value) -> String {
    let mut addon: Value = serde_json::from_str(&Simulated::addon(name, 1)).unwrap();
    for (field, value) in more.as_object().unwrap() {
        addon["spec"][field] = value.clone();
    }
    format!("---\n{addon}\n")
}

fn silence(name: &str, spec: Value) -> String {
    json!({"apiVersion": "vitals.dev/v1", "kind": "Silence", "metadata": {"name": name}, "spec": spec})
        .to_string()
}

async fn set(fleet: &Simulated, clusters: std::ops::Range<usize>, addon: &str, state: State) {
    for cluster in clusters {
        fleet.set(cluster, &format!("{addon}-0"), state).await;
    }
}

/// The notices that `webhook` has taken, once `holds` is true of them.
async fn await_notices(
    webhook: &Webhook,
    holds: impl Fn(&Vec<Notice>) -> bool,
) -> Result<Vec<Notice>> {
    let taken = || async { Ok(serde_json::from_value(webhook.taken().into())?) };
    eventually("notices", taken, holds).await
}

async fn await_firing(hub: &Hub, holds: impl Fn(&[Notice]) -> bool) -> Result<Vec<Notice>> {
    let firing = || hub.get::<Page<Notice>>("/api/v1/alerts");
    Ok(eventually("alerts", firing, |page| holds(&page.items))
        .await?
        .items)
}

async fn printed(hub: &Hub, command: &str) -> Result<String> {
    hub.cli(&Vec::from_iter(command.split(' ')))
        .await?
        .success()
}
