//! Filters, Back, links that are wrong, and the page's own files.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{browser::ENTER, simulated::Simulated};

use super::{addon, assert_no_errors, crash, signed_in};
use crate::vitals;

const NAMES: &str = ".cluster .name";
const BOXES: &str = "[...document.querySelectorAll('.filters input')].map(box => box.value)";

#[tokio::test]
async fn back_undoes_one_filter_and_a_wrong_link_costs_nothing() -> Result<()> {
    let hub = vitals().hub().grace("10m").start().await?;
    let fleet = Simulated::join(&[&hub], 8).await?;
    hub.apply(&addon("web", json!({}))).await?;
    crash(&fleet, 0..2, "web").await;
    let browser = signed_in(&hub).await?;
    browser.sees("h1", "2 of 8").await?;

    browser
        .press("[name=selector]", &format!("region=eu{ENTER}"))
        .await?;
    browser
        .sees_only(NAMES, &["sim-00000", "sim-00004"])
        .await?;
    browser.press("[name=search]", "4").await?;
    browser.sees_only(NAMES, &["sim-00004"]).await?;
    browser.back().await?;
    browser
        .sees_only(NAMES, &["sim-00000", "sim-00004"])
        .await?;
    assert_eq!(browser.eval(BOXES).await?, json!(["", "region=eu"]));
    browser.back().await?;
    browser.sees("h1", "2 of 8").await?;
    assert_eq!(browser.eval(BOXES).await?, json!(["", ""]));

    // A count takes along a selector that was only typed.
    browser.press("[name=selector]", "region=us").await?;
    browser.click(".count[data-key=Degraded]").await?;
    browser.sees_only(NAMES, &["sim-00001"]).await?;

    browser.open(&hub.url("/#/?health=degraded")).await?;
    browser
        .sees_only(".count[aria-current]", &["2Degraded"])
        .await?;
    for (query, word) in [("addon=absent", "absent"), ("health=poorly", "poorly")] {
        browser.open(&hub.url(&format!("/#/?{query}"))).await?;
        browser.sees("#refusal", word).await?;
        browser.sees("#refusal a", "Clear filters").await?;
        browser.click("#refusal a").await?;
        browser.sees("h1", "2 of 8").await?;
    }

    let made: Value = hub
        .post("/api/v1/tokens", &json!({"name": "old", "role": "viewer"}))
        .await?;
    hub.delete("/api/v1/tokens/old").await?;
    let revoked = made["token"].as_str().unwrap();
    browser
        .open(&hub.url(&format!("/#token={revoked}")))
        .await?;
    browser.sees("#notice", "still signed in").await?;
    browser.reload().await?;
    browser.sees("h1", "2 of 8").await?;

    // No module waits to be found by another's import.
    let modules =
        "performance.getEntriesByType('resource').filter(file => file.name.includes('.js'))";
    let preloaded = "document.querySelectorAll('[rel=modulepreload]').length";
    browser
        .holds(&format!("{modules}.length === {preloaded}"))
        .await?;
    assert!(hub.text("/static/page.js").await?.contains("\nimport "));
    hub.text("/static/page.css").await?;
    hub.text("/static/icon.svg").await?;
    assert_no_errors(&browser).await
}
