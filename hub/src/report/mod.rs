//! Reports, and the daily sums that let them outlast the rows of history.

mod past;
mod summing;

use std::{ops::Range, sync::Arc, time::Duration};

use tokio::task::spawn_blocking;
use vitals_common::{
    Millis,
    period::DAY,
    report::{Day, DayBuilder},
    staleness::millis,
};

use self::past::Past;
pub use self::summing::sum_up_days;
use crate::{
    mirror::Fleet,
    store::{Conn, StoreError, leases::Moment},
};

/// How long the daily sums and the audit log are kept.
const KEPT_FOR: Millis = 400 * DAY;
/// A period that begins no more than so many transitions ago is worked out from them, and so is exact.
const ROWS_REPLAYED: i64 = 50_000;

/// Since when the rows of history are whole.
pub async fn rows_kept_from(
    conn: &mut Conn,
    moment: &Moment,
    retention: Duration,
) -> Result<Millis, StoreError> {
    let first = conn.first_event_at().await?.unwrap_or(moment.now);
    Ok(first.max(horizon(moment, retention)).min(moment.now))
}

/// Rows from before this time may be gone.
fn horizon(Moment { now, head, .. }: &Moment, retention: Duration) -> Millis {
    let by_age = now.saturating_sub(millis(retention));
    by_age.max(head.pruned_to).max(head.cut_at)
}

/// Folds the sums of the time that was `asked` for into `total`, and gives what they really cover.
/// `fleet` is the whole of it.
pub async fn fold<T: Send + 'static>(
    mut conn: Conn,
    fleet: Arc<Fleet>,
    (asked, retention): (Range<Millis>, Duration),
    mut total: T,
    add: fn(&mut T, &Day),
) -> Result<(Range<Millis>, T), StoreError> {
    conn.begin_snapshot().await?;
    let moment = conn.moment().await?;
    let (head, kept_from) = (
        &moment.head,
        rows_kept_from(&mut conn, &moment, retention).await?,
    );
    let records_from = match head.summed_to {
        0 => kept_from,
        _ => head.summed_from.max(start_of_day(moment.now - KEPT_FOR)),
    };
    let mut covered = asked.start.max(records_from).min(asked.end)..asked.end;
    if covered.is_empty() {
        return Ok((covered, total));
    }

    let least = head.last_event - ROWS_REPLAYED;
    let before = conn.last_event_before(covered.start, least).await?;
    let before = before.or((least <= 0 || head.summed_to == 0).then_some(0));
    let (mut replayed, mut after_event) = (covered.clone(), before.unwrap_or(0));
    if head.summed_to > 0 && (before.is_none() || covered.start < horizon(&moment, retention)) {
        let mut days = start_of_day(covered.start)..start_of_day(covered.end + DAY - 1);
        covered = days.start.max(records_from)..covered.end.max(days.end.min(head.summed_to));
        (replayed, after_event) = (
            covered.start.max(head.summed_to)..covered.end,
            head.summed_event,
        );
        loop {
            let some = conn.days(days.clone()).await?;
            let Some(last) = some.last() else { break };
            days.start = last.began_at + 1;
            total = in_background(move || {
                for day in some {
                    add(&mut total, &day.unpack()?);
                }
                Ok(total)
            })
            .await?;
        }
    }
    if !replayed.is_empty() {
        let past = Past::load(&mut conn, fleet, after_event, replayed.clone()).await?;
        total = in_background(move || {
            let mut day = DayBuilder::default();
            past.replay(&replayed, &mut day);
            add(&mut total, &day.finish());
            Ok(total)
        })
        .await?;
    }
    Ok((covered, total))
}

fn start_of_day(time: Millis) -> Millis {
    time - time.rem_euclid(DAY)
}

/// For work that is long enough to hold up other requests.
async fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, StoreError> + Send + 'static,
) -> Result<T, StoreError> {
    (spawn_blocking(work).await).map_err(|error| sqlx::Error::Io(error.into()))?
}
