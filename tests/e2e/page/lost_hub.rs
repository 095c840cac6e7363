//! A hub that is suspended, or behind a proxy that answers in its place.

use anyhow::Result;
use axum::{Router, http::StatusCode};
use serde_json::json;
use tokio::net::TcpListener;
use vitals_lab::{Proxy, browser::Browser, simulated::Simulated};

use super::{addon, assert_no_errors, greens, signed_in};
use crate::vitals;

/// Notes each headline, and each state of the hub, that the page comes to show.
const RECORD: &str = "new MutationObserver(() => {
    (window.shown ??= new Set()).add(document.querySelector('h1').textContent).add(document.body.dataset.hub);
}).observe(document.body, {subtree: true, childList: true, characterData: true, attributes: true})";

#[tokio::test]
async fn a_suspended_hub_greys_the_page_and_raises_no_alarm_when_it_resumes() -> Result<()> {
    let hub = vitals().hub().grace("6s").start().await?;
    let fleet = Simulated::join(&[&hub], 8).await?;
    hub.apply(&addon("web", json!({}))).await?;
    fleet.await_healthy(&hub).await?;
    let browser = signed_in(&hub).await?;
    browser.sees("h1", "All 8 clusters are healthy").await?;
    browser.eval(RECORD).await?;

    // A frozen hub closes no connection. The banner takes longer than the grace.
    hub.process.freeze()?;
    browser.sees("#lost", "This page has lost the hub").await?;
    browser.holds("window.shown.has('waiting')").await?;
    assert_eq!(greens(&browser).await?, 0);
    hub.process.thaw()?;
    browser.sees("#pulse", "Live").await?;
    fleet.await_healthy(&hub).await?;
    browser.sees("h1", "All 8 clusters are healthy").await?;
    let shown = browser.eval("[...window.shown]").await?.to_string();
    assert!(!shown.contains("attention"), "{shown}");

    // With no agent to return, the wait lasts long enough to be seen.
    hub.process.freeze()?;
    browser.sees("#lost", "This page has lost the hub").await?;
    drop(fleet);
    hub.process.thaw()?;
    browser
        .holds("window.shown.has('Waiting for the agents of 8 of 8 clusters')")
        .await?;
    browser.sees("h1", "8 of 8 clusters need attention").await?;
    assert_no_errors(&browser).await
}

#[tokio::test]
async fn a_proxy_that_refuses_the_api_is_a_lost_hub_and_signs_nobody_out() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let proxy = Proxy::start(&[hub.api_address()])?;
    let send_to = |address| {
        proxy.retarget(&[address]);
        proxy.cut();
        proxy.restore();
    };
    let browser = Browser::start().await?;
    browser
        .open(&format!(
            "http://{}/#token={}",
            proxy.address(),
            hub.admin.token
        ))
        .await?;
    browser.sees("#pulse", "Live").await?;

    for status in [
        StatusCode::FORBIDDEN,
        StatusCode::NOT_FOUND,
        StatusCode::UNAUTHORIZED,
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        send_to(listener.local_addr()?);
        let refusing = Router::new().fallback(move || async move { (status, "<h1>No</h1>") });
        tokio::spawn(axum::serve(listener, refusing).into_future());
        browser
            .sees("#lost", &format!("HTTP {}", status.as_u16()))
            .await?;
        browser.sees("#pulse", "Hub lost").await?;
    }
    send_to(hub.api_address());
    browser.sees("#pulse", "Live").await?;
    assert_no_errors(&browser).await
}
