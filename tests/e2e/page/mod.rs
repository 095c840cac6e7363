//! The web page, in real Chromium.

mod addresses;
mod grid;
mod history;
mod lost_hub;
mod problems;
mod real_agents;
mod upgrades;

use std::ops::Range;

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{
    Hub,
    browser::Browser,
    simulated::{Member, Simulated, State, Stream, hello},
};
use vitals_proto::v1::{Feedback, ProbeReport, report_request::Body as Said};

const PHONE: (u32, u32) = (390, 844);

async fn signed_in(hub: &Hub) -> Result<Browser> {
    let browser = Browser::start().await?;
    browser
        .open(&hub.url(&format!("/#token={}", hub.admin.token)))
        .await?;
    Ok(browser)
}

/// An Addon of one simulated workload, with more fields in its spec.
fn addon(name: &str, more: Value) -> String {
    let mut addon: Value = serde_json::from_str(&Simulated::addon(name, 1)).unwrap();
    for (field, value) in more.as_object().unwrap() {
        addon["spec"][field] = value.clone();
    }
    format!("---\n{addon}\n")
}

fn cluster(name: &str, spec: Value) -> String {
    let cluster = json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": {"name": name}, "spec": spec});
    format!("---\n{cluster}\n")
}

async fn crash(fleet: &Simulated, clusters: Range<usize>, addon: &str) {
    for cluster in clusters {
        fleet
            .set(cluster, &format!("{addon}-0"), State::Crashing)
            .await;
    }
}

/// Joins as a cluster that has one probe, and reports on it. Dropping the stream makes it silent.
async fn report_once(
    hub: &Hub,
    name: &str,
    labels: &[(&str, &str)],
    report: ProbeReport,
) -> Result<Stream> {
    let member = Member::enrol(&hub.join_token(name, labels).await?, name).await?;
    let mut stream = member.open(hub.agent_address(), hello(name)).await?;
    let snapshot = Feedback {
        revision: stream.probe_set().await?.revision,
        snapshot: true,
        reports: vec![report],
        ..Feedback::default()
    };
    stream.send(Said::Feedback(snapshot)).await?;
    Ok(stream)
}

async fn fits_the_width(browser: &Browser) -> Result<()> {
    browser.holds("[...document.querySelectorAll('html, main')].every(e => e.scrollWidth <= e.clientWidth)").await
}

async fn assert_no_errors(browser: &Browser) -> Result<()> {
    assert_eq!(browser.errors().await?, [] as [Value; 0]);
    Ok(())
}

/// How many elements of the view are green, in their text or their ground.
async fn greens(browser: &Browser) -> Result<Value> {
    browser
        .eval(
            "[...document.querySelectorAll('main *')].filter(element => {
                const style = getComputedStyle(element);
                return [style.color, style.backgroundColor].some(colour => {
                    const [red, green, blue] = colour.match(/[\\d.]+/g).map(Number);
                    return green > red * 1.03 && green > blue * 1.02;
                });
            }).length",
        )
        .await
}
