//! The web page, in real Chromium.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{
    Behaviour, Hub, Spoke,
    browser::{Browser, END, ENTER, RIGHT},
    eventually,
};

use crate::vitals;

const MARKUP: &str = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>";
const WEB_CELL: &str = ".cell[href='#/clusters/edge?addon=web']";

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

async fn define(hub: &Hub, spoke: &Spoke, name: &str, runbook: &str) -> Result<()> {
    spoke.deploy(name, &format!("{name}:1"), 2).await?;
    let mut addon: Value = serde_json::from_str(&spoke.addon(name))?;
    addon["spec"]["owner"] = json!("shop");
    addon["spec"]["runbook"] = json!(runbook);
    hub.apply(&addon.to_string()).await.map(drop)
}

#[tokio::test]
async fn an_operator_follows_a_fault_from_the_grid_to_its_pod() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace("10m").start().await?;
    define(&hub, &spoke, "web", "https://wiki.example.com/web").await?;
    define(&hub, &spoke, "dns", "javascript:window.ran=1").await?;
    let agent = hub
        .attach("edge", &[("env", "prod")], spoke.kubeconfig())
        .await?;
    let browser = Browser::start().await?;

    browser
        .open(&hub.url(&format!("/#token={}", hub.admin.token)))
        .await?;
    browser.sees_only(".cell", &["Healthy", "Healthy"]).await?;
    assert_eq!(browser.eval("location.href").await?, hub.url("/#/"));
    browser.eval("window.sameLoad = true").await?;

    spoke.steer_saying("web", Behaviour::ConfigError, MARKUP);
    browser.sees(WEB_CELL, "CreateContainerConfigError").await?;
    browser.sees("h1", "1 of 1 cluster needs attention").await?;
    browser.click(WEB_CELL).await?;
    browser.sees(".message", MARKUP).await?;
    let verdict = hub.await_health("web", "edge", Health::Degraded).await?;
    assert!(verdict.message.contains(MARKUP), "{verdict:?}");
    browser.sees(".pod dd", "web-").await?;
    browser.sees(".pod dd", "node-").await?;
    browser.sees(".feedback div", "DesiredReplicas2").await?;

    browser.click("a[href='#/addons/web']").await?;
    browser
        .sees(".cause h3", "CreateContainerConfigError on 1 cluster")
        .await?;
    browser.sees(".cause .message", MARKUP).await?;
    browser.sees(".versions code", "web:1").await?;
    browser.sees(".timeline [data-health=Degraded]", "").await?;
    browser
        .sees("table[aria-label='Latest incidents']", "open for")
        .await?;
    browser
        .sees("a[href='https://wiki.example.com/web']", "Runbook")
        .await?;
    assert_eq!(
        browser
            .eval("document.querySelector('main script, main img')")
            .await?,
        Value::Null
    );
    browser.open(&hub.url("/#/addons/dns")).await?;
    browser.sees(".headline", "runbook: javascript:").await?;
    browser.sees_only(".headline a", &[]).await?;

    spoke.unsteer("web");
    browser.click(".brand").await?;
    browser.sees_only(".cell", &["Healthy", "Healthy"]).await?;
    eventually("green", || greens(&browser), |count| *count != 0).await?;

    // A frozen hub closes no connection, so the page has to notice the silence.
    hub.process.freeze()?;
    browser.sees("#lost", "This page has lost the hub").await?;
    assert_eq!(greens(&browser).await?, 0);
    hub.process.thaw()?;
    browser.sees_only("#lost", &[]).await?;

    agent.process.kill()?;
    browser
        .sees_only(".cell", &["Healthy, stale", "Healthy, stale"])
        .await?;
    browser.sees("h1", "1 of 1 cluster is stale").await?;
    assert_eq!(greens(&browser).await?, 0);

    assert_eq!(
        browser.eval("[window.sameLoad, window.ran]").await?,
        json!([true, null])
    );
    assert_eq!(browser.errors().await?, [] as [Value; 0]);
    Ok(())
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
    assert_eq!(browser.errors().await?, [] as [Value; 0]);
    Ok(())
}
