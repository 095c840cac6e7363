//! `vitals wait` on every cluster, which has each agent answer a refresh.

use std::time::Instant;

use anyhow::Result;
use tokio::time::timeout;

use super::{measure::over, rig::addon_name, table::Column, testbed::Testbed};

pub async fn measure(bed: &Testbed<'_>, out: &mut Column) -> Result<()> {
    let addon = addon_name(0);
    // Of a Deployment that never rolls out.
    let image = format!("registry.example/{addon}-1:1.0");
    for (load, options) in [
        ("Wait", &[][..]),
        ("Wait for an image", &["--image", &image]),
    ] {
        let arguments = [&["wait", &addon], options].concat();
        let (before, began) = (bed.rig.cpu()?, Instant::now());
        let took = match timeout(*bed.plan.patience, bed.rig.hub().cli(&arguments)).await {
            Ok(output) => output?
                .success()
                .map(|_| format!("{:.2?}", began.elapsed()))?,
            Err(_) => over(began.elapsed()),
        };
        out.put(&format!("{load}: until it passes"), took);
        let (spent, over) = bed.cpu_until_quiet(before).await?;
        out.put(
            &format!("{load}: CPU per cluster"),
            format!("{over}{}", spent.each(bed.clusters)),
        );
    }
    Ok(())
}
