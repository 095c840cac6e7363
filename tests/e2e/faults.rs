//! Short runs of the fault test. `cargo lab faults` makes long ones.

use anyhow::Result;
use vitals_lab::faults::{self, Plan, Store};

async fn two_rounds(store: Store, seed: u64) -> Result<()> {
    let plan = Plan {
        count: 10,
        seed,
        store,
    };
    let report = faults::run(&crate::vitals(), &plan).await?;
    assert_eq!(report.faults.values().sum::<usize>(), plan.count);
    assert!(
        report.transitions > 0 && report.reads_past_grace > 0,
        "{report}"
    );
    Ok(())
}

#[tokio::test]
async fn two_hubs_on_postgresql_lose_nothing_under_faults() -> Result<()> {
    two_rounds(Store::Postgres, 1).await
}

#[tokio::test]
async fn a_hub_on_sqlite_loses_nothing_under_faults() -> Result<()> {
    two_rounds(Store::Sqlite, 2).await
}
