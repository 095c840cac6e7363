//! Reviews the fleet by the clock, and commits what follows from it.

use std::{
    collections::BTreeSet,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use tokio::{sync::watch, task::spawn_blocking, time::sleep};
use vitals_common::{
    alerts::{Ledger, Notice, Review, review},
    staleness::millis,
};

use super::{Receivers, Services, survey::survey};
use crate::store::{
    Durability, StoreError,
    alerts::{ALERTING, AlertChanges},
    notices::Addressed,
};

/// A review of a large outage is slow, and must leave most of the time to verdicts.
const PAUSE_PER_ROUND: u32 = 4;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The stored ledger.
struct Known {
    ledger: Ledger,
    /// The commit that last changed it.
    version: i64,
    reviewed: Inputs,
}

/// All that may begin an alert: the log, the definitions, and which hubs are alive.
type Inputs = (i64, i64, BTreeSet<i64>);

pub(super) async fn run(hub: &Services<'_>, rounds: &watch::Sender<i64>) {
    let every = (hub.receivers.config.after / 10).clamp(Duration::from_millis(200), LONGEST_PAUSE);
    let (mut known, mut failing) = (None, false);
    loop {
        let (began, lease) = (Instant::now(), hub.writer.lease().id);
        let outcome = round(hub, lease, &mut known).await;
        match &outcome {
            Ok(true) => _ = rounds.send_replace(lease),
            Err(error) if !failing => tracing::warn!(%error, "cannot decide on alerts"),
            Ok(false) | Err(_) => {}
        }
        failing = outcome.is_err();
        sleep((began.elapsed() * PAUSE_PER_ROUND).clamp(every, LONGEST_PAUSE)).await;
    }
}

/// Whether this hub is the leader.
async fn round(
    hub: &Services<'_>,
    lease: i64,
    known: &mut Option<Known>,
) -> Result<bool, StoreError> {
    let mut tx = hub.store.write(Durability::Soft).await?;
    let (leads, version) = (tx.lead(ALERTING, lease).await?, tx.head.alerts_seq);
    tx.commit().await?;
    if !leads {
        *known = None;
        return Ok(false);
    }
    hub.mirror.sync().await?;
    let (fleet, config) = (hub.mirror.read(), &hub.receivers.config);
    let (after, now) = (millis(config.after), fleet.moment.now);
    let reviewed = (
        fleet.log_seq,
        fleet.definitions_seq,
        fleet.moment.held_leases(),
    );
    let ledger = match known.take().filter(|known| known.version == version) {
        Some(quiet) if quiet.ledger.is_empty() && quiet.reviewed == reviewed => {
            *known = Some(quiet);
            return Ok(true);
        }
        Some(known) => known.ledger,
        None => {
            let ledger = hub.store.read().await?.alert_ledger().await?;
            tell_new_receivers(hub, &ledger).await?;
            ledger
        }
    };
    let (split_by, group_lost) = (config.split_by.clone(), hub.receivers.group_lost());
    // In a fleet-wide outage this takes long enough to hold up the API.
    let reviewing = spawn_blocking(move || {
        let next = review(&ledger, &survey(&fleet, &split_by, group_lost), after, now);
        AlertChanges::between(&ledger, &next.ledger).map(|changes| (next, changes))
    });
    let (
        Review {
            ledger: next,
            notices,
        },
        changes,
    ) = match reviewing.await {
        Ok(reviewed) => reviewed?,
        Err(failed) if failed.is_panic() => std::panic::resume_unwind(failed.into_panic()),
        Err(_) => return Ok(false),
    };
    if changes.is_empty() {
        *known = Some(Known {
            ledger: next,
            version,
            reviewed,
        });
        return Ok(true);
    }

    let durability = if notices.is_empty() {
        Durability::Soft
    } else {
        Durability::Synced
    };
    let mut tx = hub.store.write(durability).await?;
    // This hub may have stood still since the review, while another took over.
    if tx.head.alerts_seq != version || !tx.lead(ALERTING, lease).await? {
        return Ok(false);
    }
    tx.save_alerts(changes).await?;
    let addressed = notices.iter().map(|notice| address(hub.receivers, notice));
    let dropped = tx.post_notices(&Vec::from_iter(addressed), now).await?;
    let version = tx.seq;
    tx.commit().await?;
    *known = Some(Known {
        ledger: next,
        version,
        reviewed,
    });

    for notice in notices.iter().filter(|notice| hub.receivers.lists(notice)) {
        tracing::info!(status = ?notice.status, summary = notice.summary, "alert");
    }
    if dropped > 0 {
        hub.receivers.dropped.fetch_add(dropped, Relaxed);
        tracing::error!(
            dropped,
            "the outbox of alerts is full, so its oldest notices are lost"
        );
    }
    Ok(true)
}

/// A receiver that has just been added would not hear of what fires already until its end.
async fn tell_new_receivers(hub: &Services<'_>, ledger: &Ledger) -> Result<(), StoreError> {
    let mut tx = hub.store.write(Durability::Soft).await?;
    let (before, keys) = (tx.receivers().await?, hub.receivers.keys());
    if before.as_ref() == Some(&keys) {
        return Ok(());
    }
    tx.set_receivers(&keys).await?;
    // With no record, they are taken to be those of the release before.
    let before = before.unwrap_or(keys);
    let firing = ledger.values().filter_map(|alert| alert.firing.as_ref());
    let repeats = firing.filter_map(|notice| {
        let mut repeat = address(hub.receivers, notice);
        repeat.receivers.retain(|key| !before.contains(*key));
        repeat.is_new = false;
        (!repeat.receivers.is_empty()).then_some(repeat)
    });
    let now = tx.now;
    tx.post_notices(&Vec::from_iter(repeats), now).await?;
    tx.commit().await.map(drop)
}

fn address<'a>(receivers: &'a Receivers, notice: &'a Notice) -> Addressed<'a> {
    let those = receivers
        .all
        .iter()
        .filter(|one| receivers.is_for(one, notice));
    Addressed {
        notice,
        receivers: those.map(|receiver| receiver.key.as_str()).collect(),
        is_new: true,
    }
}
