//! Versions, upgrades and the report.

use anyhow::Result;
use serde_json::json;
use vitals_common::verdict::Health;
use vitals_lab::{
    browser::ENTER,
    simulated::{Change, Simulated},
};

use super::{PHONE, addon, assert_no_errors, crash, fits_the_width, signed_in};
use crate::vitals;

#[tokio::test]
async fn a_bad_wave_shows_in_its_cause_the_versions_and_the_report() -> Result<()> {
    let hub = vitals().hub().grace("10m").start().await?;
    hub.apply(&addon("web", json!({}))).await?;
    let fleet = Simulated::join(&[&hub], 4).await?;
    fleet.await_healthy(&hub).await?;
    fleet.change(0, fleet.workload("web-0"), Change::Roll(0));
    crash(&fleet, 0..1, "web").await;
    hub.await_health("web", "sim-00000", Health::Degraded)
        .await?;

    let browser = signed_in(&hub).await?;
    browser.sees(".cause-line", "after an upgrade").await?;
    browser.open(&hub.url("/#/addons/web")).await?;
    browser
        .sees(
            ".clue",
            "began with the upgrade from registry.example/web-0:1.0 to registry.example/web-0:1.1",
        )
        .await?;
    browser
        .sees("[aria-label='Latest changes of image']", "web-0:1.1")
        .await?;
    browser
        .sees("[aria-label='Latest incidents']", "web-0:1.1")
        .await?;

    browser.click("a[href^='#/versions']").await?;
    browser
        .sees_only("tbody td:nth-child(3)", &["3 Healthy", "1 Degraded"])
        .await?;
    browser
        .press("[name=by]", &format!("region{ENTER}"))
        .await?;
    browser
        .sees_only("tbody td:nth-child(3)", &["ap", "sa", "us", "eu"])
        .await?;

    browser.open(&hub.url("/#/")).await?;
    browser.sees("a[href='#/report']", "Report").await?;
    browser.click("a[href='#/report']").await?;
    browser
        .sees(".period", "Nothing earlier is on record")
        .await?;
    browser
        .press("[name=by]", &format!("region{ENTER}"))
        .await?;
    browser
        .sees_only("tbody td:nth-child(10)", &["0", "1", "0", "0"])
        .await?;
    let keep_file = "void (HTMLAnchorElement.prototype.click = () => {}, URL.createObjectURL = (file) => void file.text().then((text) => window.saved = text))";
    browser.eval(keep_file).await?;
    browser.click("#csv").await?;
    browser
        .holds("window.saved?.startsWith('addon,region,owner') === true")
        .await?;
    browser.resize(PHONE.0, PHONE.1).await?;
    fits_the_width(&browser).await?;
    assert_no_errors(&browser).await?;
    browser
        .press("[name=month]", &format!("<b>{ENTER}"))
        .await?;
    browser.sees("main", "month: write it as 2027-01").await
}
