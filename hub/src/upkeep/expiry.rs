//! Writes into history what readers work out for themselves: clusters whose grace has run out,
//! and addons that no longer apply to a cluster with no session.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use tokio::time::sleep;
use vitals_common::{
    Millis,
    api::Connection,
    staleness::{Link, may_be_queueing, millis},
};

use crate::{
    agents::Admission,
    cluster::{Change, Op},
    mirror::{Fleet, Mirror},
    writer::Writer,
};

const LOOK_EVERY: Duration = Duration::from_millis(250);
const CLUSTERS_AT_ONCE: usize = 2_000;

/// All that a scan depends on, beside the time.
#[derive(PartialEq)]
struct Inputs {
    records_seq: i64,
    definitions_seq: i64,
    held_leases: BTreeSet<i64>,
}

/// It scans the fleet only when its inputs have changed, or a grace is due to end.
pub async fn expire(mirror: &Mirror, writer: &Writer, admission: &Admission) {
    let (mut scanned, mut next_due) = (None, Millis::MAX);
    loop {
        sleep(LOOK_EVERY).await;
        let fleet = mirror.read();
        let inputs = Some(Inputs::of(&fleet));
        if inputs == scanned && fleet.moment.now < next_due {
            continue;
        }
        let changes;
        (changes, next_due) = scan(&fleet, admission.crowded_at());
        scanned = inputs;
        drop(fleet);
        // A failure is the writer's to report, and the same changes are due next time.
        join_all(changes.into_iter().map(|change| writer.write(change))).await;
    }
}

impl Inputs {
    fn of(fleet: &Fleet) -> Self {
        Self {
            records_seq: fleet.records_seq,
            definitions_seq: fleet.definitions_seq,
            held_leases: fleet.moment.held_leases(),
        }
    }
}

/// The changes that are due, and when to scan again.
fn scan(fleet: &Fleet, crowded_at: Millis) -> (Vec<Change>, Millis) {
    let (moment, mut changes, mut next_due) = (&fleet.moment, Vec::new(), Millis::MAX);
    for cluster in fleet.clusters() {
        let record = cluster.record;
        let addons = match moment.lease(record.lease).holds(moment.now) {
            true => Vec::new(),
            false => cluster.leftovers(),
        };
        let is_in_grace = record.link != Link::Lost
            && matches!(
                cluster.connection,
                Connection::Stale | Connection::Disconnected
            );
        let grace = cluster.grace;
        let expires_at = (cluster.since.max(moment.head.resumed_at)).saturating_add(millis(grace));
        let op = if !addons.is_empty() {
            Op::Retire { addons }
        } else if !is_in_grace {
            continue;
        } else if moment.now < expires_at || may_be_queueing(expires_at, crowded_at, moment.now) {
            next_due = next_due.min(expires_at);
            continue;
        } else {
            Op::Expire { grace }
        };
        changes.push(Change {
            cluster: record.name.as_str().into(),
            epoch: Some(record.epoch),
            op,
        });
        next_due = moment.now;
        if changes.len() == CLUSTERS_AT_ONCE {
            break;
        }
    }
    (changes, next_due)
}
