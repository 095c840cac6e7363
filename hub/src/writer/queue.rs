//! Gathers waiting changes into batches.

use std::collections::{HashSet, VecDeque};

use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use crate::cluster::{Change, Outcome};

/// A session has one change in it at most, and waits when the queue is full.
pub(super) const QUEUE_LENGTH: usize = 4096;
const BATCH_BYTES: usize = 2 << 20;

pub(super) struct Job {
    pub change: Change,
    pub reply: oneshot::Sender<Outcome>,
    pub heard_at: Instant,
}

/// The receiving end of a writer's queue.
pub struct Queue {
    pub(super) incoming: mpsc::Receiver<Job>,
    /// Taken from `incoming`, and not yet in a batch. Oldest first.
    waiting: VecDeque<Job>,
}

pub(super) struct Gathered {
    /// At most one for each cluster.
    pub jobs: Vec<Job>,
    /// Whatever was heard before this is in this batch, or in an earlier one.
    pub complete_to: Instant,
}

impl Queue {
    pub(super) fn new() -> (mpsc::Sender<Job>, Self) {
        let (sender, incoming) = mpsc::channel(QUEUE_LENGTH);
        let waiting = VecDeque::new();
        (sender, Self { incoming, waiting })
    }

    /// Waits for a change. It is safe to cancel.
    pub(super) async fn ready(&mut self) {
        if self.waiting.is_empty() {
            self.waiting.extend(self.incoming.recv().await);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.waiting.len() + self.incoming.len()
    }

    pub(super) fn gather(&mut self) -> Gathered {
        let (mut jobs, mut bytes, mut complete_to) = (Vec::new(), 0, Instant::now());
        let (mut clusters, mut postponed) = (HashSet::new(), VecDeque::new());
        while let Some(job) = (self.waiting.pop_front()).or_else(|| self.incoming.try_recv().ok()) {
            let is_full = bytes >= BATCH_BYTES || postponed.len() >= QUEUE_LENGTH;
            if !is_full && clusters.insert(job.change.cluster.clone()) {
                bytes += job.change.size();
                jobs.push(job);
                continue;
            }
            complete_to = complete_to.min(job.heard_at);
            postponed.push_back(job);
            if is_full {
                break;
            }
        }
        postponed.append(&mut self.waiting);
        self.waiting = postponed;
        Gathered { jobs, complete_to }
    }

    /// Fails every change that waits, and every one that comes, for as long as it is awaited.
    pub(super) async fn refuse_all(&mut self) {
        self.waiting.clear();
        while self.incoming.recv().await.is_some() {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Op;

    fn job(cluster: &str, epoch: i64, heard_at: Instant) -> Job {
        let change = Change {
            cluster: cluster.into(),
            epoch: Some(epoch),
            op: Op::CutOff { why: String::new() },
        };
        Job {
            change,
            reply: oneshot::channel().0,
            heard_at,
        }
    }

    #[test]
    fn a_batch_vouches_for_nothing_that_it_leaves_in_the_queue() {
        let ((sender, mut queue), long_ago) = (Queue::new(), Instant::now());
        for number in 0..=BATCH_BYTES.div_ceil(job("", 0, long_ago).change.size()) {
            assert!(
                sender
                    .try_send(job(&number.to_string(), 1, long_ago))
                    .is_ok()
            );
        }
        assert_eq!(queue.gather().complete_to, long_ago);
        let before = Instant::now();
        let rest = queue.gather();
        assert!(rest.jobs.len() == 1 && rest.complete_to >= before);
    }

    #[test]
    fn changes_to_one_cluster_go_in_separate_batches_and_in_order() {
        let ((sender, mut queue), heard_at) = (Queue::new(), Instant::now());
        for (cluster, epoch) in [("a", 1), ("a", 2), ("b", 3), ("a", 4), ("b", 5)] {
            assert!(sender.try_send(job(cluster, epoch, heard_at)).is_ok());
        }
        let mut next = || {
            let jobs = queue.gather().jobs.into_iter();
            jobs.flat_map(|job| job.change.epoch).collect::<Vec<_>>()
        };
        assert_eq!([next(), next(), next()], [vec![1, 3], vec![2, 5], vec![4]]);
    }
}
