//! Real agents on a real API server behind the page, and that server's tokens.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{
    Behaviour, Hub, Spoke,
    browser::{BACKSPACE, Browser, ENTER},
    eventually,
};

use super::{PHONE, assert_no_errors, fits_the_width, greens};
use crate::vitals;

const MARKUP: &str = "<script>window.ran = 1</script><img src=x onerror='window.ran = 1'>";
const WEB_CELL: &str = ".cell[href='#/clusters/edge?addon=web']";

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

    agent.process.kill()?;
    browser
        .sees_only(".cell", &["Healthy, stale", "Healthy, stale"])
        .await?;
    browser.sees("h1", "1 of 1 cluster is stale").await?;
    browser.sees_only(".count:not(.none)", &["1Stale"]).await?;
    browser.sees_only(".tally", &["0 of 1 healthy"; 2]).await?;
    assert_eq!(greens(&browser).await?, 0);

    assert_eq!(
        browser.eval("[window.sameLoad, window.ran]").await?,
        json!([true, null])
    );
    assert_no_errors(&browser).await
}

#[tokio::test]
async fn on_a_phone_an_admin_of_kubernetes_silences_a_fault_and_a_viewer_cannot() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let kubeconfig = spoke.kubeconfig().display().to_string();
    let arguments = [
        "--kubernetes-auth",
        "--kubeconfig",
        &kubeconfig,
        "--alert-after=1s",
    ];
    let hub = vitals().hub().grace("10m").args(&arguments).start().await?;
    define(&hub, &spoke, "web", "https://wiki.example.com/web").await?;
    define(&hub, &spoke, "idle", "https://wiki.example.com/idle").await?;
    spoke.scale("idle", 0).await?;
    spoke.steer("web", Behaviour::Crash);
    let _agent = hub.attach("edge", &[], spoke.kubeconfig()).await?;
    let browser = Browser::start().await?;
    browser.resize(PHONE.0, PHONE.1).await?;
    browser.open(&hub.url("/")).await?;
    let sign_in = async |verb: &str| {
        let rules = json!([{"apiGroups": ["vitals.dev"], "resources": ["fleet"], "verbs": [verb]}]);
        spoke.service_account(verb, rules).await?;
        let token = spoke.token_of(verb).await?;
        browser.press("#token", &format!("{token}{ENTER}")).await
    };

    sign_in("get").await?;
    browser
        .sees(".problem", "neither view nor administer")
        .await?;
    sign_in("administer").await?;
    browser
        .sees(".cause[data-key=web]", "CrashLoopBackOff")
        .await?;
    browser
        .sees("[data-key=alerts] summary", "1 firing alert")
        .await?;
    browser.click("[data-key=warnings] summary").await?;
    browser
        .sees(".on-call .warning", "ScaledToZero of idle")
        .await?;
    fits_the_width(&browser).await?;

    browser.click(".cause[data-key=web] button").await?;
    browser.press("[name=for]", "x").await?;
    browser
        .press("[name=comment]", &format!("{MARKUP}{ENTER}"))
        .await?;
    browser.sees("dialog .problem", "2hx").await?;
    browser
        .press("[name=for]", &format!("{BACKSPACE}{ENTER}"))
        .await?;
    browser.sees(".cause[data-key=web]", "silenced by").await?;
    browser.sees("h1", "1 of 1 cluster needs attention").await?;

    browser.click("#sign-out").await?;
    sign_in("view").await?;
    browser
        .holds("document.body.dataset.role === 'viewer'")
        .await?;
    browser.click("[data-key=silences] summary").await?;
    browser
        .sees(".silence", &format!(":administer: {MARKUP}"))
        .await?;
    browser.sees_only(".for-writers", &[]).await?;
    fits_the_width(&browser).await?;

    browser.click("#sign-out").await?;
    sign_in("administer").await?;
    browser.click("[data-key=silences] summary").await?;
    browser.click("[data-ends-silence]").await?;
    browser
        .sees("[data-key=silences] summary", "0 silences")
        .await?;
    assert!(!hub.verdict("web", "edge").await?.muting.is_silenced());

    spoke.steer("web", Behaviour::Oom);
    browser.click(".cause[data-key=web] .tag").await?;
    for cause in ["CrashLoopBackOff for ", "OOMKilled for "] {
        browser.sees(".incident-cause", cause).await?;
    }
    fits_the_width(&browser).await?;
    assert_no_errors(&browser).await
}
