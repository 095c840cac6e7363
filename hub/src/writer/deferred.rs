//! Feedback that altered no verdict, and that a busy hub has yet to write. Written as it comes,
//! each change rewrites a page of its own; a cluster's changes of some seconds share a few pages.

use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    rate::{Bucket, Rate},
    store::batch::{Change, Op, Report, ResourceKey, ResourceRow},
};

/// Up to this rate, nothing is deferred.
const AT_ONCE: Rate = Rate {
    per_second: 250,
    burst: 250,
};
const DEFERRED_FOR: Duration = Duration::from_secs(15);
/// Past this, changes queue for the writer like any other.
const MAX_BYTES: usize = 128 << 20;
/// Rows that are added to one batch, so that its verdicts do not wait long for them.
const ROWS_PER_BATCH: usize = 512;

type Rows = BTreeMap<ResourceKey, Option<ResourceRow>>;

pub struct Deferred {
    at_once: Bucket,
    clusters: HashMap<Arc<str>, Waiting>,
    /// Each of `clusters` once, oldest first.
    order: VecDeque<(Instant, Arc<str>)>,
    bytes: usize,
    last_taken: Instant,
}

#[derive(Default)]
struct Waiting {
    epoch: i64,
    rows: Rows,
}

impl Deferred {
    pub fn new(now: Instant) -> Self {
        Self {
            at_once: Bucket::full(now),
            clusters: HashMap::new(),
            order: VecDeque::new(),
            bytes: 0,
            last_taken: now,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The epoch of the cluster's rows, if any wait.
    pub fn epoch_of(&self, cluster: &str) -> Option<i64> {
        let waiting = self.clusters.get(cluster)?;
        (!waiting.rows.is_empty()).then_some(waiting.epoch)
    }

    /// Keeps `change`, or gives it back to be written now.
    pub fn offer(&mut self, mut change: Change, now: Instant) -> Option<Change> {
        let report = match &mut change.op {
            Op::Report(report) if report.values_only && report.refreshed == 0 => report,
            _ => return Some(change),
        };
        // A session that was superseded may not have heard so, and must not mix with the next.
        let of_another = |epoch| epoch != change.epoch;
        if self.at_once.admits(AT_ONCE, now)
            || self.bytes >= MAX_BYTES
            || self.epoch_of(&change.cluster).is_some_and(of_another)
        {
            return Some(change);
        }
        let waiting = self
            .clusters
            .entry(change.cluster)
            .or_insert_with_key(|cluster| {
                self.order.push_back((now, cluster.clone()));
                Waiting::default()
            });
        waiting.epoch = change.epoch;
        for (key, row) in std::mem::take(&mut report.resources) {
            self.bytes += size(&row);
            self.bytes -= waiting.rows.insert(key, row).as_ref().map_or(0, size);
        }
        None
    }

    /// Drops the rows that `change` outdates, and gives those that must be written before it.
    pub fn make_way(&mut self, change: &Change) -> Option<Change> {
        let waiting = self.clusters.get_mut(&change.cluster)?;
        if let Op::Report(report) = &change.op {
            if waiting.epoch == change.epoch {
                for key in report.resources.keys() {
                    self.bytes -= waiting.rows.remove(key).as_ref().map_or(0, size);
                }
            }
            // The answer to a refresh vouches for all that came before it.
            if !report.whole && report.refreshed == 0 {
                return None;
            }
        }
        let taken = std::mem::take(waiting);
        self.release(change.cluster.clone(), taken)
    }

    /// The clusters whose turn it is. They go at an even pace, lest all fall due together.
    pub fn take_due(&mut self, now: Instant) -> Vec<Change> {
        let passed = now - std::mem::replace(&mut self.last_taken, now);
        let mut share = self.order.len() as f64 * passed.div_duration_f64(DEFERRED_FOR);
        let (mut due, mut rows) = (Vec::new(), 0);
        while let Some((_, cluster)) = self.order.pop_front_if(|(since, _)| {
            rows < ROWS_PER_BATCH && (share >= 1.0 || now - *since >= DEFERRED_FOR)
        }) {
            let waiting = self.clusters.remove(&cluster).unwrap_or_default();
            (share, rows) = (share - 1.0, rows + waiting.rows.len());
            due.extend(self.release(cluster, waiting));
        }
        due
    }

    fn release(&mut self, cluster: Arc<str>, Waiting { epoch, rows }: Waiting) -> Option<Change> {
        self.bytes -= rows.values().map(size).sum::<usize>();
        (!rows.is_empty()).then(|| Change {
            cluster,
            epoch,
            op: Op::Report(Report {
                resources: rows,
                ..Report::default()
            }),
        })
    }
}

/// With an allowance for its key and its place in the map.
fn size(row: &Option<ResourceRow>) -> usize {
    256 + row.as_ref().map_or(0, |row| row.body.capacity())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(cluster: &str, epoch: i64, key: &str, body: &str, values_only: bool) -> Change {
        let row = ResourceRow {
            digest: 0,
            clock: String::new(),
            body: body.to_owned(),
        };
        let report = Report {
            resources: [(("addon".into(), key.to_owned()), Some(row))].into(),
            values_only,
            ..Report::default()
        };
        Change {
            cluster: cluster.into(),
            epoch,
            op: Op::Report(report),
        }
    }

    fn values(cluster: &str, key: &str, body: &str) -> Change {
        change(cluster, 1, key, body, true)
    }

    fn bodies(changes: impl IntoIterator<Item = Change>) -> Vec<String> {
        let rows = changes.into_iter().flat_map(|change| match change.op {
            Op::Report(report) => report.resources.into_values(),
            _ => panic!("only reports are deferred"),
        });
        rows.flatten().map(|row| row.body).collect()
    }

    fn busy(now: Instant) -> Deferred {
        let mut deferred = Deferred::new(now);
        for _ in 0..AT_ONCE.burst {
            assert!(deferred.offer(values("a", "x", ""), now).is_some());
        }
        deferred
    }

    #[test]
    fn a_verdict_is_never_deferred_and_never_overwritten_by_older_values() {
        let now = Instant::now();
        let mut deferred = busy(now);
        for (key, body) in [("x", "x1"), ("y", "y1"), ("y", "y2")] {
            assert!(deferred.offer(values("a", key, body), now).is_none());
        }
        let verdict = deferred.offer(change("a", 1, "x", "x2", false), now);
        assert!(deferred.make_way(&verdict.unwrap()).is_none());
        assert_eq!(bodies(deferred.take_due(now + DEFERRED_FOR)), ["y2"]);
        assert!(deferred.is_empty() && deferred.bytes() == 0);
    }

    #[test]
    fn the_end_of_a_session_takes_its_values_along() {
        let now = Instant::now();
        let mut deferred = busy(now);
        deferred.offer(values("a", "x", "a1"), now);
        deferred.offer(values("b", "x", "b1"), now);
        let end = Change {
            op: Op::CutOff { why: String::new() },
            ..values("a", "", "")
        };
        assert_eq!(bodies(deferred.make_way(&end)), ["a1"]);
        assert_eq!(bodies(deferred.take_due(now + DEFERRED_FOR)), ["b1"]);
    }

    #[test]
    fn a_superseded_session_neither_drops_nor_replaces_the_values_of_the_next() {
        let now = Instant::now();
        let mut deferred = busy(now);
        deferred.offer(change("a", 2, "x", "new", true), now);
        let late = deferred.offer(change("a", 1, "x", "old", true), now);
        assert!(deferred.make_way(&late.unwrap()).is_none());
        assert_eq!(bodies(deferred.take_due(now + DEFERRED_FOR)), ["new"]);
    }

    #[test]
    fn clusters_that_came_together_leave_at_an_even_pace() {
        let now = Instant::now();
        let mut deferred = busy(now);
        for cluster in 0..400 {
            deferred.offer(values(&cluster.to_string(), "x", ""), now);
        }
        assert_eq!(deferred.take_due(now + DEFERRED_FOR / 4).len(), 100);
        assert_eq!(deferred.take_due(now + DEFERRED_FOR).len(), 300);
    }

    #[test]
    fn past_its_room_nothing_more_is_kept() {
        let (now, body) = (Instant::now(), "x".repeat(MAX_BYTES / 4));
        let mut deferred = busy(now);
        let mut is_kept = |key: &usize| {
            let change = values("a", &key.to_string(), &body);
            deferred.offer(change, now).is_none()
        };
        assert_eq!((0..6).filter(&mut is_kept).count(), 4);
    }
}
