//! Adds what has happened to the daily sums, before its rows are pruned. One hub does it for all.

use std::{ops::Range, time::Duration};

use tokio::time::sleep;
use vitals_common::{Millis, period::DAY, report::DayBuilder, staleness::millis};

use super::{KEPT_FOR, Past, in_background, rows_kept_from, start_of_day};
use crate::{
    mirror::Mirror,
    store::{Durability, Store, StoreError, days::StoredDay, leases::Moment},
    writer::Writer,
};

const TASK: &str = "summing";
const LOOK_EVERY: Duration = Duration::from_secs(1);
const SUM_EVERY: Millis = 3_600_000;
/// With many events, so that a report has few to replay.
const BUSY_EVENTS: i64 = 20_000;
const BUSY_EVERY: Millis = 120_000;
/// That a cluster has fallen silent is known only afterwards, so the latest time is left open.
const LEFT_OPEN: Millis = 60_000;

pub async fn sum_up_days(
    store: &Store,
    mirror: &Mirror,
    writer: &Writer,
    (retention, rows): (Duration, u64),
) {
    loop {
        // Read before the lock is taken, so every commit before that time is done by then.
        let due = due_until(&mirror.read().moment, millis(retention), rows);
        if let Some(until) = due
            && let Err(error) = sum_up(store, mirror, writer, retention, until).await
        {
            tracing::debug!(%error, "the daily sums were not brought up to date");
        }
        sleep(LOOK_EVERY).await;
    }
}

fn due_until(Moment { now, head, .. }: &Moment, retention: Millis, rows: u64) -> Option<Millis> {
    let backlog = head.last_event - head.summed_event;
    if head.summed_to == 0 || backlog.unsigned_abs() > rows / 2 {
        return Some(*now).filter(|now| *now > head.summed_to);
    }
    let every = if backlog > BUSY_EVENTS {
        BUSY_EVERY
    } else {
        SUM_EVERY
    };
    let until = now - LEFT_OPEN.min(retention / 4);
    (until - head.summed_to >= every.min(retention / 2)).then_some(until)
}

async fn sum_up(
    store: &Store,
    mirror: &Mirror,
    writer: &Writer,
    retention: Duration,
    until: Millis,
) -> Result<(), StoreError> {
    if !writer.leads(TASK).await? {
        return Ok(());
    }
    mirror.sync().await?;
    let fleet = mirror.read();
    let head = fleet.moment.head.clone();
    let mut conn = store.read_slowly().await?;
    conn.begin_snapshot().await?;
    let from = match head.summed_to {
        0 => rows_kept_from(&mut conn, &fleet.moment, retention)
            .await?
            .min(until),
        summed_to if summed_to >= until => return Ok(()),
        summed_to => summed_to,
    };
    let past = Past::load(&mut conn, fleet, head.summed_event, from..until).await?;
    let begun = conn.days(start_of_day(from)..from).await?.pop();
    drop(conn);
    let (last_event, horizon) = (past.last_event_within(), start_of_day(until - KEPT_FOR));
    let days =
        in_background(move || split_into_days(&past, from.max(horizon)..until, begun)).await?;

    let mut tx = store.write(Durability::Soft).await?;
    // This hub may have stood still, while another took over.
    if tx.head.summed_to == head.summed_to {
        tx.save_days(days, horizon).await?;
        tx.prune_audit(horizon).await?;
        let summed_from = if head.summed_to == 0 {
            from
        } else {
            head.summed_from
        };
        (tx.head.summed_from, tx.head.summed_to, tx.head.summed_event) =
            (summed_from, until, last_event);
        tx.commit().await?;
    }
    mirror.sync().await
}

/// `begun` has the earlier part of the first day.
fn split_into_days(
    past: &Past,
    range: Range<Millis>,
    begun: Option<StoredDay>,
) -> Result<Vec<StoredDay>, StoreError> {
    let sum = |began_at: Millis| {
        let mut day = DayBuilder::default();
        if let Some(begun) = begun.as_ref().filter(|begun| begun.began_at == began_at) {
            day.add_day(&begun.unpack()?);
        }
        past.replay(
            &(began_at.max(range.start)..range.end.min(began_at + DAY)),
            &mut day,
        );
        Ok(StoredDay::new(began_at, &day.finish()))
    };
    (start_of_day(range.start)..range.end)
        .step_by(DAY as usize)
        .map(sum)
        .collect()
}
