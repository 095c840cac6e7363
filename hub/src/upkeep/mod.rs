//! What a hub does by the clock. Any number of hubs may do it at once.

mod compaction;
mod expiry;
mod incidents;
mod silences;

use std::time::Duration;

use tokio::time::sleep;
use vitals_common::{Millis, staleness::millis};

pub use self::{
    compaction::compact, expiry::expire, incidents::gather_incidents, silences::forget_silences,
};
use crate::{
    mirror::Mirror,
    store::{Durability, Store, StoreError},
    trust::Trust,
};

/// How long another hub's commit may go unnoticed while nobody asks this one.
const FOLLOW_EVERY: Duration = Duration::from_millis(100);
const COPY_WAL_EVERY: Duration = Duration::from_millis(200);
/// An expired join token is kept this long, so that its refusal can say that it expired.
const JOIN_TOKENS_KEPT: Millis = 7 * 24 * 3_600_000;

/// Keeps the mirror near the store, which wakes sessions and readers of events.
pub async fn follow(mirror: &Mirror, trust: &Trust) {
    let mut failing = false;
    loop {
        let outcome = async {
            mirror.sync().await?;
            trust.follow(mirror).await
        };
        match outcome.await {
            Ok(()) => failing = false,
            Err(_) if failing => {}
            Err(error) => {
                failing = true;
                tracing::error!(%error, "cannot read the database");
            }
        }
        sleep(FOLLOW_EVERY).await;
    }
}

pub async fn copy_wal(store: &Store) {
    loop {
        sleep(COPY_WAL_EVERY).await;
        if let Err(error) = store.copy_wal().await {
            tracing::debug!(%error, "the write-ahead log was not copied");
        }
    }
}

/// Keeps history within its age and its number of rows.
pub async fn prune(store: &Store, retention: Duration, rows: u64) {
    let every = (retention / 10).clamp(Duration::from_millis(200), Duration::from_secs(5));
    loop {
        match prune_a_step(store, retention, rows.try_into().unwrap_or(i64::MAX)).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::debug!(%error, "history was not pruned"),
        }
        sleep(every).await;
    }
}

async fn prune_a_step(store: &Store, retention: Duration, rows: i64) -> Result<bool, StoreError> {
    let mut tx = store.write(Durability::Soft).await?;
    let now = tx.now;
    let horizon = now.saturating_sub(millis(retention));
    let more = tx.prune_history(horizon, rows).await?;
    tx.forget_join_tokens(now - JOIN_TOKENS_KEPT).await?;
    tx.commit().await?;
    Ok(more)
}
