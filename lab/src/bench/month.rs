//! A month's report. The daily sums of a made-up month are added to a backup, which a hub restores.

use std::{
    fs,
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use vitals_common::{
    api::Report,
    period::DAY,
    report::{DayBuilder, Sums},
    selector::Labels,
};

use super::{
    measure::quantile,
    rig::{ADDONS, addon_name},
    table::Column,
};
use crate::{Vitals, scratch, simulated::Simulated};

const DAYS: i64 = 31;
/// On such a day every addon of every cluster has an incident, and on others one in fifty.
const OUTAGE_EVERY: i64 = 7;
const READS: usize = 5;

pub async fn measure(vitals: &Vitals, clusters: usize, out: &mut Column) -> Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as i64;
    let days = (0..DAYS).map(|ago| (now / DAY - DAYS + ago) * DAY);
    let rows: Vec<_> = days
        .map(|began_at| json!({"row": [began_at, day(clusters, began_at)]}))
        .collect();
    let bytes: usize = rows.iter().map(|row| row.to_string().len()).sum();
    out.put(
        "A day's sums in the store, on average",
        format!("{} KB", bytes / rows.len() / 1000),
    );

    let empty = vitals.hub().start().await?.text("/api/v1/backup").await?;
    let (file, data) = (scratch("month")?.join("backup"), scratch("month-data")?);
    fs::write(
        &file,
        with_days(&empty, rows, (now / DAY - DAYS) * DAY, now)?,
    )?;
    let paths = [&file, &data].map(|path| path.display().to_string());
    vitals
        .run(&["restore", "-f", &paths[0], "--data-dir", &paths[1]])
        .await?
        .success()?;
    let hub = vitals.hub().data_dir(&data).start().await?;
    for (row, query) in [
        ("A month's report", ""),
        ("The same by region", "&by=region"),
    ] {
        let mut times = Vec::new();
        for _ in 0..READS {
            let began = Instant::now();
            let report: Report = hub
                .get(&format!("/api/v1/report?since={DAYS}d{query}"))
                .await?;
            times.push(began.elapsed());
            let pairs: usize = report.items.iter().map(|row| row.clusters).sum();
            ensure!(pairs == clusters * ADDONS, "the report has {pairs} pairs");
        }
        out.put(row, format!("{:.0} ms", quantile(&times, 0.5)));
    }
    Ok(())
}

/// As the table `days` holds it.
fn day(clusters: usize, began_at: i64) -> String {
    let (mut random, mut day) = (
        fastrand::Rng::with_seed(began_at as u64),
        DayBuilder::default(),
    );
    let one_in = if (began_at / DAY) % OUTAGE_EVERY == 0 {
        1
    } else {
        50
    };
    let addons: Vec<_> = (0..ADDONS).map(addon_name).collect();
    for cluster in 0..clusters {
        let labels = [
            ("region", cluster % 4),
            ("wave", cluster % 5),
            ("site", cluster),
        ];
        let labels =
            Labels::from(labels.map(|(key, number)| (key.into(), format!("{key}-{number}"))));
        let unobserved = if random.usize(..10) == 0 {
            random.u64(..3_600_000)
        } else {
            0
        };
        let sums = addons.iter().map(|addon| {
            let incidents = u64::from(random.usize(..one_in) == 0);
            let unavailable = incidents * random.u64(..600_000);
            let sums = Sums {
                available: DAY as u64 - unavailable - unobserved,
                unavailable,
                unobserved,
                incidents,
                recovered: incidents,
                recovering: unavailable,
                ..Sums::default()
            };
            (addon.as_str(), sums)
        });
        day.add(&Simulated::name(cluster), &labels, sums);
    }
    BASE64_STANDARD.encode(lz4_flex::block::compress_prepend_size(
        &day.finish().to_bytes(),
    ))
}

fn with_days(backup: &str, days: Vec<Value>, from: i64, to: i64) -> Result<String> {
    let mut lines: Vec<Value> = backup
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    let after = |lines: &[Value], table: &str| {
        let found = lines.iter().position(|line| line["table"] == table);
        found
            .map(|at| at + 1)
            .with_context(|| format!("the backup has no table {table}"))
    };
    let (head_at, days_at) = (after(&lines, "commit_head")?, after(&lines, "days")?);
    let mut head: Value =
        serde_json::from_str(lines[head_at]["row"][1].as_str().unwrap_or_default())?;
    (head["summed_from"], head["summed_to"]) = (from.into(), to.into());
    lines[head_at]["row"][1] = head.to_string().into();
    lines.splice(days_at..days_at, days);
    lines.pop();
    let rows = lines.iter().filter(|line| line["row"].is_array()).count();
    lines.push(json!({"end": {"rows": rows}}));
    Ok(lines.iter().map(|line| format!("{line}\n")).collect())
}
