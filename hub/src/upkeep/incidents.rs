//! Follows history, and gathers its failures into incidents. Of several hubs, one does it.

use std::{sync::Arc, time::Duration};

use tokio::{
    task::spawn_blocking,
    time::{Instant, sleep},
};
use vitals_common::incident::{Surroundings, Tracker};

use crate::{
    mirror::{Fleet, Mirror},
    store::{Durability, Store, StoreError, history::StoredEvent, incidents::EncodedIncident},
    writer::Writer,
};

const TASK: &str = "incidents";
const EVENTS_PER_ROUND: i64 = 50_000;
/// Past so many events it hurries, since history is not pruned until they are gathered.
const LONGEST_BACKLOG: i64 = 500_000;
/// A large incident is slow to store, and must leave nearly all the time to verdicts.
const PAUSE_PER_ROUND: u32 = 100;
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// The stored incidents that are open, and the commit that last changed them.
struct Known(Tracker, i64);

struct Changes {
    changed: Vec<EncodedIncident>,
    absorbed: Vec<i64>,
}

pub async fn gather_incidents(store: &Store, mirror: &Mirror, writer: &Writer) {
    let (mut known, mut noted_silences) = (None, Vec::new());
    loop {
        let (began, (is_behind, silences)) = (Instant::now(), look(&mirror.read()));
        let has_new_silences = silences != noted_silences;
        if is_behind || has_new_silences {
            match round(store, mirror, writer, &mut known, has_new_silences).await {
                Ok(()) => noted_silences = silences,
                Err(error) => tracing::debug!(%error, "incidents were not gathered"),
            }
        }
        let head = mirror.read().moment.head.clone();
        sleep(pause(
            began.elapsed(),
            head.last_event - head.gathered_event,
        ))
        .await;
    }
}

fn pause(cost: Duration, backlog: i64) -> Duration {
    // A quick round is mostly spent waiting for the store.
    let pause = match cost < SHORTEST_PAUSE / 10 || backlog > LONGEST_BACKLOG {
        true => cost,
        false => cost * PAUSE_PER_ROUND,
    };
    pause.clamp(SHORTEST_PAUSE, LONGEST_PAUSE)
}

/// Whether there are new events, and which silences hold.
fn look(fleet: &Fleet) -> (bool, Vec<String>) {
    let (head, silences) = (&fleet.moment.head, fleet.silences());
    let names = silences.iter().map(|silence| silence.name.to_owned());
    (head.gathered_event < head.last_event, names.collect())
}

async fn round(
    store: &Store,
    mirror: &Mirror,
    writer: &Writer,
    known: &mut Option<Known>,
    has_new_silences: bool,
) -> Result<(), StoreError> {
    let last = known.take();
    if !writer.leads(TASK).await? {
        return Ok(());
    }
    mirror.sync().await?;
    let head = mirror.read().moment.head.clone();
    let mut conn = store.read().await?;
    let mut tracker = match last.filter(|Known(_, version)| *version == head.incidents_seq) {
        Some(Known(tracker, _)) => tracker,
        None => Tracker::new(conn.open_incidents().await?),
    };
    let events = conn
        .events_after(head.gathered_event, EVENTS_PER_ROUND)
        .await?;
    drop(conn);
    let through = events.last().map_or(head.last_event, |event| event.id);
    let fleet = mirror.read();
    let gathering = spawn_blocking(move || {
        gather(&mut tracker, &events, fleet, has_new_silences).map(|changes| (tracker, changes))
    });
    let (tracker, changes) = match gathering.await {
        Ok(gathered) => gathered?,
        Err(failed) if failed.is_panic() => std::panic::resume_unwind(failed.into_panic()),
        Err(_) => return Ok(()),
    };

    let mut tx = store.write(Durability::Soft).await?;
    // This hub may have stood still, while another took over.
    if tx.head.incidents_seq != head.incidents_seq {
        return Ok(());
    }
    tx.save_incidents(changes.changed, &changes.absorbed, through)
        .await?;
    *known = Some(Known(tracker, tx.commit().await?.head.incidents_seq));
    mirror.sync().await
}

fn gather(
    tracker: &mut Tracker,
    events: &[StoredEvent],
    fleet: Arc<Fleet>,
    has_new_silences: bool,
) -> Result<Changes, StoreError> {
    let catalog = fleet.catalog.clone();
    let around = Surroundings {
        dependencies: &catalog.dependencies,
        silences: &fleet.silences(),
        labels: &|name| fleet.cluster(name).map(|cluster| cluster.labels),
    };
    for event in events {
        tracker.take(&serde_json::from_str(&event.json)?, &around);
    }
    if has_new_silences {
        tracker.note_silences(&around);
    }
    let mut changed = Vec::new();
    let encode = |record: &_| changed.push(EncodedIncident::new(record, around.dependencies));
    let absorbed = tracker.flush(encode);
    Ok(Changes {
        changed: changed
            .into_iter()
            .filter_map(Result::transpose)
            .collect::<Result<_, _>>()?,
        absorbed,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_costly_round_is_followed_by_a_long_pause_unless_events_pile_up() {
        let (quick, costly) = (Duration::from_millis(5), Duration::from_millis(400));
        assert_eq!(pause(quick, 0), SHORTEST_PAUSE);
        assert_eq!(pause(costly, LONGEST_BACKLOG), LONGEST_PAUSE);
        assert_eq!(pause(costly, LONGEST_BACKLOG + 1), costly);
    }
}
