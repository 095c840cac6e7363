//! Reviews the fleet by the clock, and commits what follows from it.

use std::{
    collections::BTreeSet,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use tokio::{sync::watch, task::spawn_blocking, time::sleep};
use vitals_common::{
    alerts::{ClusterSight, Ledger, Review, Survey, Trouble, review},
    api::Connection,
    staleness::{Link, millis},
    verdict::Health,
};

use super::Services;
use crate::{
    mirror::{ClusterNow, Fleet},
    store::{
        Durability, StoreError,
        alerts::{ALERTING, AlertChanges},
    },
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
    let every = (hub.config.after / 10).clamp(Duration::from_millis(200), LONGEST_PAUSE);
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
    let (fleet, after) = (hub.mirror.read(), millis(hub.config.after));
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
        None => hub.store.read().await?.alert_ledger().await?,
    };
    // In a fleet-wide outage this takes long enough to hold up the API.
    let reviewing = spawn_blocking(move || {
        let next = review(&ledger, &survey(&fleet), after, fleet.moment.now);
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
    let receivers: Vec<_> = hub
        .receivers
        .all
        .iter()
        .map(|receiver| receiver.key.as_str())
        .collect();
    let dropped = if notices.is_empty() {
        0
    } else {
        tx.post_notices(&notices, &receivers).await?
    };
    let version = tx.seq;
    tx.commit().await?;
    *known = Some(Known {
        ledger: next,
        version,
        reviewed,
    });

    for notice in notices {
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

fn survey(fleet: &Fleet) -> Survey<'_> {
    let clusters = fleet
        .clusters()
        .map(|cluster| (cluster.record.name.as_str(), sight(fleet, cluster)));
    Survey {
        watched_since: fleet.moment.head.resumed_at,
        addons: fleet
            .catalog
            .addons
            .iter()
            .map(|addon| (&*addon.name, &addon.spec))
            .collect(),
        clusters: clusters.collect(),
    }
}

fn sight<'a>(fleet: &'a Fleet, cluster: ClusterNow<'a>) -> ClusterSight<'a> {
    let connection = match cluster.connection {
        // It is recorded as lost only once its grace has run with a hub there to hear it.
        Connection::Disconnected if cluster.record.link != Link::Lost => Connection::Stale,
        connection => connection,
    };
    let mut controllers_stopped = false;
    let cells = (cluster.cells())
        .inspect(|(_, cell)| controllers_stopped |= cell.notes().controllers_stopped)
        .filter(|_| connection == Connection::Connected);
    let troubled = cells.filter(|(_, cell)| cell.stale || cell.health != Health::Healthy);
    let troubles = troubled.map(|(addon, cell)| Trouble {
        addon: &fleet.catalog.addons[addon].name,
        health: cell.health,
        reason: cell.reason,
        subject: cell.subject,
        message: cell.judged_message().unwrap_or_default(),
        stale: cell.stale,
    });
    let troubles = troubles.collect();
    ClusterSight {
        labels: cluster.labels,
        connection,
        message: cluster.message(),
        controllers_stopped,
        troubles,
    }
}
