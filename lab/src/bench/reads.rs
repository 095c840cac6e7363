//! How long an operator waits for a view of the whole fleet.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{
    measure::quantile, rig::addon_name, steady::BROKEN_ONE_IN, table::Column, testbed::Testbed,
};
use crate::{
    browser::Browser,
    eventually_within,
    simulated::{Change, State},
};

const READS: usize = 9;

/// Notes when the frame after the one that first has the grid's cells, or plain text, begins.
const TIME_FIRST_VIEW: &str = "new MutationObserver((_, observer) => {
    if (!document.querySelector('.cell, body > pre')) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => { window.firstView = performance.now(); }));
}).observe(document, {childList: true, subtree: true})";

pub async fn routes(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    set_some(bed, State::Crashing).await;
    let explain = format!("/api/v1/addons/{}/explain", addon_name(0));
    // The baseline lacks some.
    let routes: serde_json::Value = bed.rig.hub().get("/openapi.json").await?;
    for (row, path) in [
        ("Fleet summary", "/api/v1/addons"),
        ("Explain", &explain),
        ("Metrics", "/metrics"),
        ("Versions", "/api/v1/versions"),
        ("A report of the time so far", "/api/v1/report"),
    ] {
        if routes["paths"].get(path).is_none() && *path != explain {
            continue;
        }
        let mut times = Vec::new();
        for _ in 0..READS {
            let began = Instant::now();
            bed.rig.hub().text(path).await?;
            times.push(began.elapsed());
        }
        out.put(row, format!("{:.0} ms", quantile(&times, 0.5)));
    }
    set_some(bed, State::Healthy).await;
    Ok(())
}

pub async fn page(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    set_some(bed, State::Crashing).await;
    let (hub, browser) = (bed.rig.hub(), Browser::start().await?);
    browser.begin_pages_with(TIME_FIRST_VIEW).await?;
    let first_view = async |path: &str| {
        browser.open("about:blank").await?;
        browser.open(&hub.url(path)).await?;
        let read = || browser.eval("window.firstView");
        let millis =
            eventually_within(*bed.plan.patience, "a view", read, |time| time.is_number()).await?;
        anyhow::Ok(Duration::from_secs_f64(
            millis.as_f64().unwrap_or_default() / 1e3,
        ))
    };
    // In turn, so that both meet the same machine.
    let (mut words, mut grids) = (Vec::new(), Vec::new());
    for _ in 0..READS {
        words.push(first_view("/healthz").await?);
        grids.push(first_view(&format!("/#token={}", hub.admin.token)).await?);
    }
    let (word, grid) = (quantile(&words, 0.5), quantile(&grids, 0.5));
    out.put("A page of one word, in Chromium", format!("{word:.0} ms"));
    out.put(
        "The page's first grid, and over that",
        format!("{grid:.0} ms, {:+.0} ms", grid - word),
    );
    set_some(bed, State::Healthy).await;
    Ok(())
}

/// Changes the same few pairs each time, and lets the hubs take that in.
async fn set_some(bed: &Testbed<'_>, state: State) {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..bed.pairs() / BROKEN_ONE_IN {
        bed.change(
            bed.nth_pair(random.usize(..bed.pairs())),
            0,
            Change::Set(state),
        );
    }
    bed.until(async || bed.is_quiet().await).await;
}
