//! How long an operator waits for a view of the whole fleet.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{load::addon_name, measure::quantile, table::Column};
use crate::{Hub, browser::Browser, eventually};

const READS: usize = 9;

/// Notes when the frame after the one that first has the grid's cells, or plain text, begins.
const TIME_FIRST_VIEW: &str = "new MutationObserver((_, observer) => {
    if (!document.querySelector('.cell, body > pre')) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => { window.firstView = performance.now(); }));
}).observe(document, {childList: true, subtree: true})";

pub async fn measure(hub: &Hub, out: &mut Column) -> Result<()> {
    let explain = format!("/api/v1/addons/{}/explain", addon_name(0));
    for (row, path) in [
        ("Fleet summary", "/api/v1/addons"),
        ("Explain", &explain),
        ("Metrics", "/metrics"),
    ] {
        let read = async || {
            let began = Instant::now();
            hub.text(path).await.map(|_| began.elapsed())
        };
        out.put(row, median(read).await?);
    }

    let browser = Browser::start().await?;
    browser.begin_pages_with(TIME_FIRST_VIEW).await?;
    let signed_in = format!("/#token={}", hub.admin.token);
    for (row, path) in [
        ("Baseline: a page of one word, in Chromium", "/healthz"),
        ("Page's first view, in Chromium", &signed_in),
    ] {
        let first_view = async || {
            browser.open("about:blank").await?;
            browser.open(&hub.url(path)).await?;
            let read = || browser.eval("window.firstView");
            let millis = eventually(row, read, |time| time.is_number()).await?;
            Ok(Duration::from_secs_f64(
                millis.as_f64().unwrap_or_default() / 1e3,
            ))
        };
        out.put(row, median(first_view).await?);
    }
    Ok(())
}

async fn median(time: impl AsyncFn() -> Result<Duration>) -> Result<String> {
    let mut times = Vec::new();
    for _ in 0..READS {
        times.push(time().await?);
    }
    Ok(format!("{:.0} ms", quantile(&times, 0.5)))
}
