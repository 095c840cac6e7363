//! The grid: its size, its keys, small windows, and keeping the reader's place.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{
    browser::{Browser, DOWN, END, ENTER, RIGHT},
    simulated::{Simulated, State},
};

use super::{PHONE, addon, assert_no_errors, cluster, crash, fits_the_width, signed_in};
use crate::vitals;

/// JavaScript that is true if the middle of the element is on the screen, with nothing over it.
fn is_uncovered(selector: &str) -> String {
    format!(
        "(element => {{
            const box = element.getBoundingClientRect();
            return element.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        }})(document.querySelector({}))",
        json!(selector)
    )
}

async fn scroll_to_grid(browser: &Browser) -> Result<()> {
    browser
        .eval("document.querySelector('main').scrollTo(0, 1e6)")
        .await
        .map(drop)
}

#[tokio::test]
async fn small_windows_reach_rows_that_can_be_told_apart_and_name_what_fails() -> Result<()> {
    let hub = vitals().hub().grace("10m").start().await?;
    let fleet = Simulated::join(&[&hub], 16).await?;
    let addons = (0..24).map(|n| addon(&format!("addon-{n:02}"), json!({})));
    hub.apply(&addons.collect::<String>()).await?;
    for n in 20..24 {
        crash(&fleet, n - 20..n - 19, &format!("addon-{n}")).await;
    }
    let long = |end| format!("production-europe-west-frankfurt-payments-{end}");
    hub.apply(&(cluster(&long("blue"), json!({})) + &cluster(&long("teal"), json!({}))))
        .await?;
    let browser = signed_in(&hub).await?;
    browser.sees(".cause", "addon-23").await?;

    let row = ".row[data-key=sim-00003] .fault";
    for (width, height) in [(1024, 650), (844, 390), PHONE] {
        browser.resize(width, height).await?;
        scroll_to_grid(&browser).await?;
        browser.sees(row, "addon-23: CrashLoopBackOff").await?;
        browser.holds(&is_uncovered(row)).await?;
        fits_the_width(&browser).await?;
    }
    for end in ["blue", "teal"] {
        let row = format!(".row[data-key={}]", long(end));
        browser
            .sees(&format!("{row} .fault"), "never connected")
            .await?;
        browser.sees(&format!("{row} .ending"), end).await?;
        let edges = format!(
            "['.ending', '.name'].map(part => document.querySelector('{row} ' + part).getBoundingClientRect())"
        );
        browser
            .holds(&format!(
                "(([ending, name]) => ending.right <= name.right + 1 && name.width > 130)({edges})"
            ))
            .await?;
    }
    assert_no_errors(&browser).await
}

#[tokio::test]
async fn the_reader_keeps_their_place_through_back_and_through_a_new_order() -> Result<()> {
    let hub = vitals().hub().grace("10m").start().await?;
    let fleet = Simulated::join(&[&hub], 100).await?;
    hub.apply(&(addon("api", json!({})) + &addon("web", json!({}))))
        .await?;
    fleet.await_healthy(&hub).await?;
    crash(&fleet, 0..1, "web").await;
    let browser = signed_in(&hub).await?;
    browser.sees(".cause", "web").await?;

    // A card under the pointer stays, though one with a wider spread now ranks before it.
    browser.point_at(".cause[data-key=web] h3").await?;
    crash(&fleet, 1..3, "api").await;
    browser.sees_only(".cause h3", &["web", "api"]).await?;
    browser.point_at(".brand").await?;
    browser.sees_only(".cause h3", &["api", "web"]).await?;

    // The cursor's cluster recovers, and now ranks far beyond the rows that are fetched.
    crash(&fleet, 99..100, "api").await;
    browser.sees("h1", "4 of 100").await?;
    browser.press(".grid", &DOWN.repeat(3)).await?;
    browser.sees(".cursor", "sim-00099").await?;
    fleet.set(99, "api-0", State::Healthy).await;
    browser
        .sees(".cursor[data-health=Healthy]", "sim-00099")
        .await?;

    // A row is pressed while others move before it.
    browser
        .eval("document.querySelector('.grid').scrollTop = 2000")
        .await?;
    scroll_to_grid(&browser).await?;
    let row = ".row[data-key=sim-00055] .cluster";
    browser.holds(&is_uncovered(row)).await?;
    browser.point_at(row).await?;
    browser.mouse_down().await?;
    crash(&fleet, 90..95, "api").await;
    browser.sees("h1", "8 of 100").await?;
    let place =
        "[document.querySelector('main').scrollTop, document.querySelector('.grid').scrollTop]";
    let left = browser.eval(place).await?;
    browser.mouse_up().await?;
    browser.sees("h1", "sim-00055").await?;

    browser.back().await?;
    browser.sees("#pulse", "Live").await?;
    browser.sees(".grid:focus .cursor", "sim-00055").await?;
    assert_eq!(browser.eval(place).await?, left);
    assert_no_errors(&browser).await
}

#[tokio::test]
async fn a_shared_link_opens_on_10_000_clusters_that_keys_can_filter_and_walk() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let define = |kind: &str, metadata: Value, spec: Value| json!({"apiVersion": "vitals.dev/v1", "kind": kind, "metadata": metadata, "spec": spec});
    let probes = json!({"probes": [{"selector": {"matchLabels": {"app": "any"}}}]});
    let addons = (0..25).map(|n| {
        define(
            "Addon",
            json!({"name": format!("addon-{n:02}")}),
            probes.clone(),
        )
    });
    let clusters = (0..10_000).map(|n| {
        let metadata =
            json!({"name": format!("site-{n:04}"), "labels": {"ring": format!("{}", n % 5000)}});
        define("Cluster", metadata, json!({}))
    });
    let definitions: Vec<_> = addons.chain(clusters).collect();
    for items in definitions.chunks(1000) {
        hub.apply(&json!({"items": items}).to_string()).await?;
    }
    let browser = Browser::start().await?;

    browser.open(&hub.url("/#/?selector=ring%3D7")).await?;
    browser.press("#token", &format!("wrong’{ENTER}")).await?;
    browser
        .sees(".problem", "does not accept that token")
        .await?;
    browser
        .press("#token", &format!("{}{ENTER}", hub.admin.token))
        .await?;
    browser
        .sees_only(".cluster .name", &["site-0007", "site-5007"])
        .await?;

    browser.press("[name=search]", "5").await?;
    browser.sees_only(".cluster .name", &["site-5007"]).await?;
    browser.click(".count[data-health=Degraded]").await?;
    browser.sees(".grid-empty", "No cluster passes").await?;
    assert_eq!(
        browser.eval("location.hash").await?,
        "#/?selector=ring%3D7&health=Degraded&search=5"
    );
    browser
        .press("[name=selector]", &format!(",in ({ENTER}"))
        .await?;
    browser.sees("#refusal", "selector").await?;
    browser.sees_only(".grid", &[]).await?;

    browser.click(".brand").await?;
    browser
        .sees("h1", "10,000 of 10,000 clusters need attention")
        .await?;
    browser
        .press(".grid", &format!("{END}{RIGHT}{RIGHT}"))
        .await?;
    browser
        .sees(".cursor[href='#/clusters/site-9999?addon=addon-01']", "")
        .await?;
    let rows = browser.texts(".row").await?.len();
    assert!(rows < 100, "{rows} rows are drawn");
    // So many addons leave room for marks alone, and their words go to a screen reader.
    assert_eq!(browser.texts(".cell").await?.concat(), "");
    let words = browser
        .eval("document.querySelector('.cursor').ariaLabel")
        .await?;
    assert_eq!(
        words,
        "addon-01 on site-9999: Unknown, NeverReported, stale"
    );
    browser.press(".grid", ENTER).await?;
    browser.sees("h1", "site-9999").await?;

    let ground = || browser.eval("getComputedStyle(document.body).backgroundColor");
    let before = ground().await?;
    browser.click("#theme").await?;
    browser.reload().await?;
    browser.sees("h1", "site-9999").await?;
    assert_ne!(ground().await?, before);

    let elsewhere = "performance.getEntriesByType('resource').map(r => r.name).filter(url => !url.startsWith(location.origin))";
    assert_eq!(browser.eval(elsewhere).await?, json!([]));
    browser.click("#sign-out").await?;
    browser.reload().await?;
    browser.sees("h1", "Sign in").await?;
    assert_no_errors(&browser).await
}
