//! The state machine of a cluster's link to the hub.
//!
//! A snapshot makes any link `Live`. The end of a session, a failing API server or a new session
//! makes a live link `Stale`. A grace that runs out, or a broken limit, makes a link `Lost`.

use std::borrow::Cow;

use vitals_common::{
    Millis,
    api::{Connection, ImageChange},
    definition::Kind,
    staleness::{self, Lease, Link},
};
use vitals_proto::v1::Hello;

use super::{
    change::{Change, Op, Outcome},
    log_entry::{AddonDelta, ClusterDelta, LogEntry},
    record::{ClusterRecord, check_owner, not_enrolled, unheard_message},
    transitions::{HistoryRow, Transitions},
    verdicts::{Refresh, Verdicts},
};

/// What the changes of one commit come to. It takes at most one change for each cluster.
pub struct Batch {
    seq: i64,
    now: Millis,
    /// No grace runs out before it has run in full from here.
    resumed_at: Millis,
    transitions: Transitions,
    entry: LogEntry,
    unheard: Vec<Unheard>,
    voided_keys: Vec<String>,
}

/// What a commit is to write.
pub struct Decided {
    pub entry: LogEntry,
    pub history: Vec<HistoryRow>,
    pub image_changes: Vec<ImageChange>,
    pub unheard: Vec<Unheard>,
    /// Hashes of keys.
    pub voided_keys: Vec<String>,
}

/// A time in which a cluster was stale or lost, and which ends with the commit.
pub struct Unheard {
    pub cluster: String,
    pub since: Millis,
}

impl Batch {
    /// For the commit `seq`, whose first row of history follows `last_event`.
    pub fn new(seq: i64, now: Millis, resumed_at: Millis, last_event: i64) -> Self {
        Self {
            seq,
            now,
            resumed_at,
            transitions: Transitions {
                now,
                last_event,
                rows: Vec::new(),
                image_changes: Vec::new(),
            },
            entry: LogEntry::default(),
            unheard: Vec::new(),
            voided_keys: Vec::new(),
        }
    }

    /// `stored` is the cluster as of the commit before, with the lease of the hub that holds it.
    pub fn step(
        &mut self,
        stored: Option<(&ClusterRecord, &Verdicts, Lease)>,
        change: &Change,
    ) -> Outcome {
        let Some((stored, known, lease)) = stored else {
            return match change.op {
                Op::Open { .. } => Outcome::Refused(not_enrolled(&change.cluster)),
                _ => Outcome::Superseded,
            };
        };
        if change.epoch.is_some_and(|epoch| epoch != stored.epoch) {
            return Outcome::Superseded;
        }
        let mut record = Cow::Borrowed(stored);
        let mut addons = match self.change(&mut record, known, lease, &change.op) {
            Ok(addons) => addons,
            Err(outcome) => return outcome,
        };
        addons.retain(|delta| !delta.is_empty());
        if !addons.is_empty() {
            let cluster = change.cluster.clone();
            self.entry.deltas.push(ClusterDelta { cluster, addons });
        }
        let epoch = record.epoch;
        if let Cow::Owned(record) = record
            && record != *stored
        {
            self.entry.records.push(record);
        }
        Outcome::Done { epoch }
    }

    pub fn finish(self) -> Decided {
        Decided {
            entry: self.entry,
            history: self.transitions.rows,
            image_changes: self.transitions.image_changes,
            unheard: self.unheard,
            voided_keys: self.voided_keys,
        }
    }

    fn change(
        &mut self,
        record: &mut Cow<'_, ClusterRecord>,
        known: &Verdicts,
        lease: Lease,
        op: &Op,
    ) -> Result<Vec<AddonDelta>, Outcome> {
        let (seq, now) = (self.seq, self.now);
        let is_held = lease.holds(now);
        let last_heard = if is_held { now } else { lease.renewed_at };
        Ok(match op {
            Op::Open {
                key_hash,
                hello,
                lease,
            } => {
                let record = record.to_mut();
                greet(record, key_hash, hello).map_err(Outcome::Refused)?;
                let why = "its agent has connected, and has not reported yet";
                record.unheard(last_heard, why);
                (record.epoch, record.lease) = (seq, *lease);
                Vec::new()
            }
            Op::Report(report) => {
                if report.is_snapshot && record.link != Link::Live {
                    self.end_unheard(record);
                    let record = record.to_mut();
                    (record.link, record.link_since) = (Link::Live, now);
                    record.link_message.clear();
                }
                self.transitions.report(&record.name, known, report)
            }
            Op::Unheard { since, why, closed } => {
                let record = record.to_mut();
                record.unheard(*since, why);
                if *closed {
                    record.supersede(record.epoch);
                }
                Vec::new()
            }
            Op::CutOff { why } => {
                let record = record.to_mut();
                record.unheard(now, why);
                record.supersede(record.epoch);
                self.lose(record, known, record.link_since)
            }
            Op::Expire { grace } => {
                let (link, grace) = ((record.link, record.link_since), (*grace, self.resumed_at));
                let (Connection::Disconnected, since) =
                    staleness::connection(link, lease, grace, now)
                else {
                    return Ok(Vec::new());
                };
                if !is_held {
                    // Its hub may only be frozen, and must not go on as if nothing happened.
                    record.to_mut().supersede(seq);
                }
                self.lose(record.to_mut(), known, since)
            }
            Op::Retire { .. } if is_held => return Err(Outcome::Superseded),
            Op::Retire { addons } => {
                let record = record.to_mut();
                record.unheard(last_heard, &record.link_message.clone());
                record.supersede(seq);
                let is_named = |addon: &str| addons.iter().any(|gone| &**gone == addon);
                self.transitions.end(&record.name, known, is_named)
            }
            Op::AskRefresh { addon } => {
                let before = known.get(addon).map(|verdict| verdict.refresh);
                let refresh = Refresh {
                    wanted: seq,
                    ..before.unwrap_or_default()
                };
                vec![AddonDelta {
                    refresh: Some(refresh),
                    ..AddonDelta::empty(addon.clone())
                }]
            }
            Op::Remove { by } => {
                check_owner(Kind::Cluster, &record.name, record.source, *by)
                    .map_err(Outcome::Refused)?;
                self.transitions.end(&record.name, known, |_| true);
                self.end_unheard(record);
                self.entry.removed.push(record.name.clone());
                let identity = record.identity.iter();
                (self.voided_keys).extend(identity.map(|identity| identity.key_hash.clone()));
                Vec::new()
            }
        })
    }

    fn end_unheard(&mut self, record: &ClusterRecord) {
        if matches!(record.link, Link::Stale | Link::Lost) {
            self.unheard.push(Unheard {
                cluster: record.name.clone(),
                since: record.link_since,
            });
        }
    }

    fn lose(
        &mut self,
        record: &mut ClusterRecord,
        known: &Verdicts,
        since: Millis,
    ) -> Vec<AddonDelta> {
        (record.link, record.link_since) = (Link::Lost, since);
        let message = unheard_message(since, &record.link_message);
        self.transitions.lose(&record.name, known, &message)
    }
}

fn greet(record: &mut ClusterRecord, key_hash: &str, hello: &Hello) -> Result<(), String> {
    let identity = record
        .identity
        .as_mut()
        .filter(|identity| identity.key_hash == key_hash);
    identity
        .ok_or_else(|| not_enrolled(&record.name))?
        .confirm_uid(&hello.cluster_uid)?;
    record.agent_version.clone_from(&hello.agent_version);
    if !hello.kubernetes_version.is_empty() {
        record
            .kubernetes_version
            .clone_from(&hello.kubernetes_version);
    }
    Ok(())
}
