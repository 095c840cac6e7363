//! Reports, the daily sums, and the periods and selectors of history.

use std::path::Path;

use anyhow::Result;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;
use vitals_common::{
    api::{FleetHistory, History, Report, ReportRow},
    verdict::Health,
};
use vitals_lab::{
    Hub, Postgres, eventually, scratch,
    simulated::{Simulated, State},
};

use super::{Engine, on_both_engines};
use crate::{assert_has, housekeeping::definition, vitals};

on_both_engines!(a_report_agrees_with_history_and_keeps_retired_clusters);

fn row<'a>(report: &'a Report, addon: &str, value: &str) -> &'a ReportRow {
    let is_it =
        |row: &&ReportRow| row.addon == addon && row.value.as_deref().unwrap_or_default() == value;
    report
        .items
        .iter()
        .find(is_it)
        .unwrap_or_else(|| panic!("no {addon} {value} in {report:?}"))
}

/// `web` depends on `dns`. It is blocked in eu, silenced in us, and down by itself in ap, which
/// is then deleted. All recover.
async fn eventful_fleet(hub: &Hub) -> Result<Simulated> {
    let web = definition(
        "Addon",
        "web",
        json!({}),
        json!({"dependsOn": ["dns"], "owner": "=team, web"}),
    );
    hub.apply(&(web + &definition("Addon", "dns", json!({}), json!({}))))
        .await?;
    let fleet = Simulated::join(&[hub], 4).await?;
    fleet.await_healthy(hub).await?;
    hub.printed("silence web -l region=us --for 1h --comment works --name works")
        .await?;
    let failures = [(0, "dns"), (0, "web"), (1, "web"), (2, "web")];
    let recoveries = failures
        .into_iter()
        .rev()
        .map(|pair| (pair, State::Healthy, Health::Healthy));
    for ((cluster, addon), state, health) in failures
        .map(|pair| (pair, State::Crashing, Health::Degraded))
        .into_iter()
        .chain(recoveries)
    {
        fleet.set(cluster, &format!("{addon}-0"), state).await;
        hub.await_health(addon, &Simulated::name(cluster), health)
            .await?;
    }
    hub.printed("delete silence works").await?;
    // What was blocked stays so, though the dependency is declared no longer.
    hub.apply(&definition(
        "Addon",
        "web",
        json!({}),
        json!({"owner": "=team, web"}),
    ))
    .await?;
    hub.printed("delete cluster sim-00002").await?;
    Ok(fleet)
}

fn assert_tells_the_outages(report: &Report) {
    let [eu, us, ap, sa] = ["eu", "us", "ap", "sa"].map(|region| row(report, "web", region));
    let down = |row: &ReportRow| row.availability.unavailable_seconds;
    for (row, silenced, blocked) in [(eu, 0.0, down(eu)), (us, down(us), 0.0), (ap, 0.0, 0.0)] {
        assert_eq!(
            (row.silenced_seconds, row.blocked_seconds),
            (silenced, blocked),
            "{row:?}"
        );
        assert_eq!(
            (row.clusters, row.incidents, row.recovered),
            (1, 1, 1),
            "{row:?}"
        );
        assert!(
            down(row) > 0.0 && row.mean_seconds_to_recover == Some(down(row)),
            "{row:?}"
        );
    }
    assert_eq!(
        [eu.own_share, us.own_share, sa.availability.share],
        [Some(1.0); 3]
    );
    assert!(ap.own_share < Some(1.0));
}

async fn a_report_agrees_with_history_and_keeps_retired_clusters(engine: Engine) -> Result<()> {
    let (began, hub) = (Timestamp::now(), engine.hub().await?.start().await?);
    let _fleet = eventful_fleet(&hub).await?;
    let report: Report = hub.get("/api/v1/report?since=90d&by=region").await?;
    assert_tells_the_outages(&report);
    assert!(report.from >= began && report.asked_from < began);
    hub.printed("label cluster sim-00003 region=eu --overwrite")
        .await?;
    let eu: Report = hub.get("/api/v1/report?selector=region%3Deu").await?;
    assert_eq!(row(&eu, "web", "").clusters, 2);

    for region in ["us", "ap"] {
        let query = format!("since=90d&until={}&selector=region%3D{region}", report.to);
        let history: History = hub
            .get(&format!("/api/v1/addons/web/history?{query}"))
            .await?;
        assert_eq!(
            history.availability,
            row(&report, "web", region).availability
        );
        assert!(history.from >= began && history.to == report.to && history.clusters.len() == 1);
    }
    let all: History = hub.get("/api/v1/addons/web/history").await?;
    let before = format!(
        "until={}",
        all.incidents[0].start - jiff::SignedDuration::from_millis(1)
    );
    let early: History = hub
        .get(&format!("/api/v1/addons/web/history?{before}"))
        .await?;
    assert_eq!(
        (early.incidents.len(), early.availability.share),
        (0, Some(1.0))
    );
    let early: Report = hub.get(&format!("/api/v1/report?{before}")).await?;
    assert_eq!(row(&early, "web", "").availability.share, Some(1.0));
    for (query, incidents) in [
        ("selector=region%3Dap", 1),
        ("selector=region%3Dmars", 0),
        ("until=2020-01-01", 0),
    ] {
        let fleet: FleetHistory = hub.get(&format!("/api/v1/history?{query}")).await?;
        assert_eq!(fleet.incidents.len(), incidents, "{query}");
    }
    let listed = async |limit: u8| {
        let text = hub
            .printed(&format!(
                "history web --since 2020-01-01 -o json --limit {limit}"
            ))
            .await?;
        anyhow::Ok(serde_json::from_str::<History>(&text)?.transitions.len())
    };
    assert_eq!(
        [listed(0).await?, listed(1).await?],
        [all.transitions.len(), 1]
    );

    hub.apply(&definition(
        "Cluster",
        "unjoined",
        json!({"region": "moon"}),
        json!({}),
    ))
    .await?;
    let moon = || hub.get::<Report>("/api/v1/report?selector=region%3Dmoon");
    let moon = eventually("its row", moon, |report| report.items.len() == 2).await?;
    assert!(
        moon.items[0].availability.unobserved_seconds > 0.0
            && moon.items[0].availability.share.is_none()
    );

    let mistyped = hub.request(
        Method::GET,
        "/api/v1/addons/web/history?regoin=eu&limit=1&a%0d%0ab=",
    );
    let response = mistyped.send().await?.error_for_status()?;
    let warnings = Vec::from_iter(response.headers().get_all("warning"));
    assert_eq!(
        warnings,
        [
            r#"299 - "unknown parameter: regoin""#,
            r#"299 - "unknown parameter: a??b""#
        ]
    );

    assert_has(
        &hub.printed("report --by region").await?,
        &["Nothing is on record from", "TIME TO RECOVER", "web    ap"],
    );
    let month = Timestamp::now().strftime("%Y-%m");
    let csv = hub
        .printed(&format!("report --month {month} --by region -o csv"))
        .await?;
    assert_has(
        &csv,
        &[
            "addon,region,owner,from,to,clusters,",
            "\r\nweb,ap,\"'=team, web\",",
        ],
    );
    Ok(())
}

#[tokio::test]
async fn the_sums_outlast_the_rows_for_400_days_and_a_backup() -> Result<()> {
    let data = scratch("hub-data")?;
    let later = async |data: &Path, days: u32| {
        let hub = vitals().hub().grace("10m").data_dir(data);
        hub.clock(&format!("+{days}d")).await?.start().await
    };
    let first = later(&data, 0).await?;
    let fleet = eventful_fleet(&first).await?;
    // A hub that stops vouches for nothing in its last moment.
    first.printed("wait web --stable 2s").await?;
    first.process.terminate().await?;
    drop(fleet);

    let hub = later(&data, 365).await?;
    let outages = || async {
        Ok(hub
            .text("/api/v1/backup")
            .await?
            .matches("CrashLoop")
            .count())
    };
    eventually("the rows to be pruned", outages, |count| *count == 0).await?;
    let year: Report = hub.get("/api/v1/report?since=2y&by=region").await?;
    assert_tells_the_outages(&year);
    let days_unobserved = |report: &Report| {
        (row(report, "web", "eu").availability.unobserved_seconds / 86_400.0).round()
    };
    assert_eq!(days_unobserved(&year), 365.0);
    let month: Report = hub
        .get(&format!(
            "/api/v1/report?by=region&month={}",
            year.from.strftime("%Y-%m")
        ))
        .await?;
    assert_tells_the_outages(&month);
    let part: Report = hub
        .get("/api/v1/report?by=region&since=100d&until=70d")
        .await?;
    assert_eq!(
        (days_unobserved(&part), part.from.as_second() % 86_400),
        (31.0, 0)
    );

    hub.process.terminate().await?;
    // Rows that were pruned do not come back with a longer retention.
    let hub = vitals()
        .hub()
        .data_dir(&data)
        .args(&["--history-retention=2y"]);
    let hub = hub.clock("+365d").await?.start().await?;
    assert_tells_the_outages(&hub.get("/api/v1/report?since=2y&by=region").await?);

    let (file, database) = (
        scratch("backup")?.join("all").display().to_string(),
        Postgres::shared().await?.database().await?,
    );
    hub.printed(&format!("backup -f {file}")).await?;
    vitals()
        .run(&["restore", "-f", &file, "--database-url", &database])
        .await?
        .success()?;
    let restored = vitals()
        .hub()
        .database(&database)
        .args(&["--history-retention=1s"])
        .start()
        .await?;
    assert_tells_the_outages(
        &restored
            .get("/api/v1/report?by=region&since=2020-01-01")
            .await?,
    );
    hub.process.terminate().await?;

    let hub = later(&data, 402).await?;
    let report = || hub.get::<Report>("/api/v1/report?since=2y");
    eventually("the first day to go", report, |report| {
        report.items.iter().all(|row| row.incidents == 0)
    })
    .await?;
    assert!(report().await?.from > year.from);
    Ok(())
}
