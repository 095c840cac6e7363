//! A post-mortem from the page alone.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{browser::Browser, simulated::Simulated};

use super::{PHONE, addon, assert_no_errors, crash, fits_the_width};
use crate::vitals;

const SLOW_CLOCK: &str = "{ const now = Date.now; Date.now = () => now() - 3_600_000; }";
const INCIDENTS: &str = "table[aria-label='Latest incidents']";

#[tokio::test]
async fn an_outage_is_one_incident_that_outlives_its_clusters_and_addons() -> Result<()> {
    let hub = vitals()
        .hub()
        .grace("10m")
        .args(&["--alert-after=1s"])
        .start()
        .await?;
    let fleet = Simulated::join(&[&hub], 3).await?;
    hub.apply(&(addon("network", json!({})) + &addon("api", json!({"dependsOn": ["network"]}))))
        .await?;
    fleet.await_healthy(&hub).await?;
    let silence = json!({"name": "noisy", "addons": ["api"], "for": "1h", "comment": "known"});
    hub.post::<Value>("/api/v1/silences", &silence).await?;
    crash(&fleet, 0..2, "network").await;
    crash(&fleet, 0..2, "api").await;
    let browser = Browser::start().await?;
    browser.begin_pages_with(SLOW_CLOCK).await?;
    browser
        .open(&hub.url(&format!("/#token={}", hub.admin.token)))
        .await?;
    browser
        .holds("/^for [1-9]\\d* s$/.test(document.querySelector('.cause time').textContent)")
        .await?;

    browser.click("a[href='#/history']").await?;
    for part in [
        "2 addons on 2 clusters",
        "Root: network",
        "open for",
        "Alert fired",
        "Silence noisy, by admin",
    ] {
        browser.sees(".incident", part).await?;
    }
    for path in ["clusters/sim-00000", "addons/api", "addons/network"] {
        hub.delete(&format!("/api/v1/{path}")).await?;
    }
    browser
        .sees(".incident > .line", "removed while failing after")
        .await?;
    browser.resize(PHONE.0, PHONE.1).await?;
    fits_the_width(&browser).await?;

    for (link, kind) in [
        ("addons/network", "addon"),
        ("clusters/sim-00000", "cluster"),
    ] {
        browser
            .click(&format!(".incident a[href^='#/{link}']"))
            .await?;
        browser
            .sees(".absence", &format!("There is no such {kind} now"))
            .await?;
        browser
            .sees(INCIDENTS, "removed while failing after")
            .await?;
        browser
            .sees(".incident-cause", "CrashLoopBackOff for ")
            .await?;
        browser.sees_only("#refusal", &[]).await?;
        browser.back().await?;
    }
    assert_no_errors(&browser).await
}
