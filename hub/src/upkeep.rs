//! What a hub does by the clock. Any number of hubs may do it at once.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::{sleep, timeout};
use vitals_common::{
    Millis,
    api::Connection,
    staleness::{Link, may_be_queueing, millis},
};

use crate::{
    Context,
    mirror::Fleet,
    store::{
        Durability, StoreError,
        batch::{Change, Op},
    },
};

/// How long another hub's commit may go unnoticed while nobody asks this one.
const FOLLOW_EVERY: Duration = Duration::from_millis(100);
const FOLLOW_AT_MOST_EVERY: Duration = Duration::from_millis(10);
const SWEEP_EVERY: Duration = Duration::from_millis(250);
const CHECKPOINT_EVERY: Duration = Duration::from_millis(200);
const SWEEP_CLUSTERS: usize = 500;
/// An expired join token is kept this long, so that its refusal can say that it expired.
const JOIN_TOKENS_KEPT: Millis = 7 * 24 * 3_600_000;

/// Keeps the mirror near the store, which wakes sessions and readers of events.
pub async fn follow(hub: &Context) {
    let mut failing = false;
    loop {
        let outcome = async {
            hub.mirror.sync().await?;
            hub.trust.follow(hub).await
        };
        match outcome.await {
            Ok(()) => failing = false,
            Err(_) if failing => {}
            Err(error) => {
                failing = true;
                tracing::error!(%error, "cannot read the database");
            }
        }
        sleep(FOLLOW_AT_MOST_EVERY).await;
        let _ = timeout(FOLLOW_EVERY, hub.writer.committed.notified()).await;
    }
}

/// Writes into history what readers work out for themselves: clusters whose grace has run out,
/// and addons that no longer apply to a cluster with no session.
pub async fn sweep(hub: &Context) {
    loop {
        sleep(SWEEP_EVERY).await;
        let due = due(&hub.mirror.read(), hub.sessions.crowded_at());
        if !due.is_empty() {
            // A failure is the writer's to report, and the same changes are due next time.
            join_all(due.into_iter().map(|change| hub.writer.write(change))).await;
            let _ = hub.mirror.sync().await;
        }
    }
}

fn due(fleet: &Fleet, crowded_at: Millis) -> Vec<Change> {
    let moment = &fleet.moment;
    let unheard = fleet
        .clusters()
        .filter(|cluster| cluster.connection != Connection::Connected);
    let changes = unheard.filter_map(|cluster| {
        let record = cluster.record;
        let held = moment.lease(record.lease).holds(moment.now);
        let addons = if held {
            Vec::new()
        } else {
            cluster.leftovers()
        };
        let expired_at =
            (cluster.since.max(moment.head.resumed_at)).saturating_add(millis(cluster.grace));
        let expired = cluster.connection == Connection::Disconnected
            && record.link != Link::Lost
            && moment.now >= expired_at
            && !may_be_queueing(expired_at, crowded_at, moment.now);
        let op = match (addons.is_empty(), expired) {
            (false, _) => Op::Retire { addons },
            (true, true) => Op::Expire {
                grace: cluster.grace,
            },
            (true, false) => return None,
        };
        Some(Change {
            cluster: record.name.as_str().into(),
            epoch: record.epoch,
            op,
        })
    });
    changes.take(SWEEP_CLUSTERS).collect()
}

pub async fn checkpoint(hub: &Context) {
    loop {
        sleep(CHECKPOINT_EVERY).await;
        if let Err(error) = hub.store.checkpoint().await {
            tracing::debug!(%error, "the write-ahead log was not copied");
        }
    }
}

/// Keeps history within its age and count.
pub async fn prune(hub: &Context) {
    let every = (hub.config.history_retention / 10)
        .clamp(Duration::from_millis(200), Duration::from_secs(5));
    loop {
        match prune_a_step(hub).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::debug!(%error, "history was not pruned"),
        }
        sleep(every).await;
    }
}

async fn prune_a_step(hub: &Context) -> Result<bool, StoreError> {
    let mut tx = hub.store.write(Durability::Soft).await?;
    let (now, keep) = (
        tx.now,
        hub.config.history_rows.try_into().unwrap_or(i64::MAX),
    );
    let more = tx
        .prune_history(
            now.saturating_sub(millis(hub.config.history_retention)),
            keep,
        )
        .await?;
    tx.forget_join_tokens(now - JOIN_TOKENS_KEPT).await?;
    tx.commit().await?;
    Ok(more)
}
