//! Writes what many sessions have to say in one transaction.

use std::{
    collections::{BTreeMap, HashMap, HashSet, hash_map::Entry},
    sync::Arc,
    time::Duration,
};

use vitals_common::{
    Millis,
    api::Connection,
    staleness::{self, Link},
    time::Clock,
    timestamp,
};
use vitals_proto::v1::Hello;

use super::{
    Conn, StoreError, Tx,
    clusters::ClusterRecord,
    enrolment::not_enrolled,
    leases::Moment,
    sql::{Arg, Row, args},
    states::{Judged, StateChanges},
};

/// A change to one cluster, which holds only while the cluster has `epoch`.
pub struct Change {
    pub cluster: Arc<str>,
    pub epoch: i64,
    pub op: Op,
}

pub enum Op {
    /// Begins a session under `lease`, whatever the epoch.
    Open {
        key_hash: String,
        hello: Box<Hello>,
        lease: i64,
    },
    Report(Report),
    /// Changes nothing, and is answered once the cluster's deferred values are written.
    Flush,
    /// The cluster was last heard at `since`. With `closed`, its session is over.
    Unheard {
        since: Millis,
        why: String,
        closed: bool,
    },
    /// The session broke a limit. What it had to say is not known, so no grace is given.
    CutOff {
        why: String,
    },
    /// Records the cluster as lost, if `grace` has really run out.
    Expire {
        grace: Duration,
    },
    /// Ends addons that no longer apply to a cluster which has no session.
    Retire {
        addons: Vec<Arc<str>>,
    },
}

/// A resource's row, by addon and key.
pub type ResourceKey = (Arc<str>, String);

#[derive(Default)]
pub struct Report {
    /// It is a snapshot: it has every addon, and makes the cluster live.
    pub whole: bool,
    /// It alters feedback, and no verdict or clock.
    pub values_only: bool,
    pub states: Vec<Judged>,
    /// `None` deletes.
    pub resources: BTreeMap<ResourceKey, Option<ResourceRow>>,
    pub refreshed: i64,
}

pub struct ResourceRow {
    pub digest: u64,
    pub clock: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        epoch: i64,
    },
    /// The cluster has another epoch, or is gone.
    Superseded,
    Refused(String),
}

pub struct Written {
    pub outcomes: Vec<Outcome>,
    pub transitions: usize,
}

impl Change {
    /// About how many rows it writes.
    pub fn weight(&self) -> usize {
        match &self.op {
            Op::Report(report) => 1 + report.states.len() + report.resources.len(),
            Op::CutOff { .. } | Op::Expire { .. } | Op::Retire { .. } => 20,
            Op::Open { .. } | Op::Flush | Op::Unheard { .. } => 1,
        }
    }

    /// Most changes need only their cluster's epoch.
    fn edits_record(&self) -> bool {
        match &self.op {
            Op::Report(report) => report.whole || report.refreshed != 0,
            op => !matches!(op, Op::Flush),
        }
    }
}

struct Batch {
    seq: i64,
    now: Millis,
    moment: Moment,
    /// The records that are to be edited.
    stored: HashMap<String, Row>,
    /// The clusters and epochs of the other changes, where the store has another epoch.
    outdated: HashSet<(String, i64)>,
    edited: HashMap<Arc<str>, ClusterRecord>,
    states: StateChanges,
    upserts: Vec<Vec<Arg>>,
    deletes: Vec<Vec<Arg>>,
    retired: Vec<Vec<Arg>>,
}

impl Tx {
    pub async fn write_batch(&mut self, changes: &[Change]) -> Result<Written, StoreError> {
        let mut batch = Batch::load(self, changes).await?;
        let outcomes = changes
            .iter()
            .map(|change| batch.apply(change))
            .collect::<Result<_, _>>()?;
        let delete = "DELETE FROM resources WHERE (cluster, addon, resource) IN \
             (SELECT column1, column2, column3 FROM (VALUES {rows}) AS gone)";
        self.bulk(delete, batch.deletes).await?;
        let upsert = "INSERT INTO resources (cluster, addon, resource, digest, clock, body) VALUES {rows} \
             ON CONFLICT (cluster, addon, resource) \
             DO UPDATE SET digest = excluded.digest, clock = excluded.clock, body = excluded.body";
        self.bulk(upsert, batch.upserts).await?;
        let retire = "DELETE FROM resources WHERE (cluster, addon) IN \
             (SELECT column1, column2 FROM (VALUES {rows}) AS gone)";
        self.bulk(retire, batch.retired).await?;
        self.save_clusters(&batch.edited.into_values().collect::<Vec<_>>())
            .await?;
        Ok(Written {
            outcomes,
            transitions: batch.states.save(self).await?,
        })
    }
}

impl Conn {
    /// The digest and the clock of each of a cluster's resources.
    pub async fn resource_clocks(
        &mut self,
        cluster: &str,
    ) -> Result<BTreeMap<ResourceKey, (u64, Clock)>, StoreError> {
        let select = "SELECT addon, resource, digest, clock FROM resources WHERE cluster = $1";
        let entry = |row: &Row| {
            let key = (row.text(0)?.into(), row.text(1)?.to_owned());
            Ok((key, (row.int(2)?.cast_unsigned(), row.json(3)?)))
        };
        self.rows(select, args![cluster])
            .await?
            .iter()
            .map(entry)
            .collect()
    }
}

impl Batch {
    async fn load(tx: &mut Tx, changes: &[Change]) -> Result<Self, StoreError> {
        let (mut whole, mut pairs, mut reads_leases) = (Vec::new(), Vec::new(), false);
        for Change { cluster, op, .. } in changes {
            match op {
                Op::Report(report) if report.whole => whole.push(&**cluster),
                Op::Report(report) => {
                    pairs.extend(report.states.iter().map(|s| (&**cluster, &*s.addon)))
                }
                Op::CutOff { .. } | Op::Expire { .. } | Op::Retire { .. } => whole.push(&**cluster),
                Op::Open { .. } | Op::Flush | Op::Unheard { .. } => {}
            }
            reads_leases |= !matches!(op, Op::Report(_) | Op::Flush | Op::Unheard { .. });
        }
        let (editing, others): (Vec<_>, Vec<_>) = changes.iter().partition(|c| c.edits_record());
        let outdated = tx
            .outdated_epochs(others.iter().map(|change| (&*change.cluster, change.epoch)))
            .await?;
        let mut stored = HashMap::with_capacity(editing.len());
        for row in tx
            .cluster_rows(editing.iter().map(|change| &*change.cluster))
            .await?
        {
            stored.insert(row.text(0)?.to_owned(), row);
        }
        Ok(Self {
            seq: tx.seq,
            now: tx.now,
            moment: if reads_leases {
                tx.moment().await?
            } else {
                Moment::default()
            },
            stored,
            outdated,
            edited: HashMap::new(),
            states: StateChanges::load(tx, &whole, &pairs).await?,
            upserts: Vec::new(),
            deletes: Vec::new(),
            retired: Vec::new(),
        })
    }

    fn apply(&mut self, change: &Change) -> Result<Outcome, StoreError> {
        if change.edits_record() {
            return self.edit_record(change);
        }
        let Change { cluster, epoch, op } = change;
        let outdated = match self.edited.get(cluster) {
            Some(record) => record.epoch != *epoch,
            None => self.outdated.contains(&(cluster.to_string(), *epoch)),
        };
        if outdated {
            return Ok(Outcome::Superseded);
        }
        if let Op::Report(report) = op {
            self.report(cluster, report);
        }
        Ok(Outcome::Done { epoch: *epoch })
    }

    fn edit_record(
        &mut self,
        Change { cluster, epoch, op }: &Change,
    ) -> Result<Outcome, StoreError> {
        let opens = matches!(op, Op::Open { .. });
        let Some(stored) = self.stored.get(&**cluster) else {
            return Ok(if opens {
                Outcome::Refused(not_enrolled(cluster))
            } else {
                Outcome::Superseded
            });
        };
        let current = self
            .edited
            .get(cluster)
            .map_or(stored.int(1), |record| Ok(record.epoch))?;
        if !opens && current != *epoch {
            return Ok(Outcome::Superseded);
        }
        let record = match self.edited.entry(cluster.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(stored.json(2)?),
        };
        let (seq, now, lease) = (self.seq, self.now, self.moment.lease(record.lease));
        let last_heard = if lease.holds(now) {
            now
        } else {
            lease.renewed_at
        };
        match op {
            // Two sessions must never share an epoch, so the later of one batch tries again.
            Op::Open { .. } if record.epoch == seq => return Ok(Outcome::Superseded),
            Op::Open {
                key_hash,
                hello,
                lease,
            } => {
                if let Err(why) = greet(record, key_hash, hello) {
                    return Ok(Outcome::Refused(why));
                }
                record.unheard(
                    last_heard,
                    "its agent has connected, and has not reported yet",
                );
                (record.epoch, record.lease) = (seq, *lease);
                return Ok(Outcome::Done { epoch: seq });
            }
            Op::Report(report) => {
                record.refresh_answered = record.refresh_answered.max(report.refreshed);
                if report.whole && record.link != Link::Live {
                    (record.link, record.link_since) = (Link::Live, now);
                    record.link_message.clear();
                }
                self.report(cluster, report);
            }
            Op::Flush => {}
            Op::Unheard { since, why, closed } => {
                record.unheard(*since, why);
                if *closed {
                    record.supersede(current);
                }
            }
            Op::CutOff { why } => {
                record.unheard(now, why);
                record.supersede(current);
                record.link = Link::Lost;
                self.states
                    .lose(cluster, &unheard_message(record.link_since, why));
            }
            Op::Expire { grace } => {
                let grace = (*grace, self.moment.head.resumed_at);
                let (connection, since) =
                    staleness::connection((record.link, record.link_since), lease, grace, now);
                if connection == Connection::Disconnected {
                    if !lease.holds(now) {
                        // Its hub may only be frozen, and must not go on as if nothing happened.
                        record.supersede(seq);
                    }
                    (record.link, record.link_since) = (Link::Lost, since);
                    self.states
                        .lose(cluster, &unheard_message(since, &record.link_message));
                }
            }
            Op::Retire { .. } if lease.holds(now) => return Ok(Outcome::Superseded),
            Op::Retire { addons } => {
                record.unheard(last_heard, &record.link_message.clone());
                record.supersede(seq);
                self.states
                    .end(cluster, |addon| addons.iter().any(|gone| &**gone == addon));
                self.retired
                    .extend(addons.iter().map(|addon| args![&**cluster, &**addon]));
            }
        }
        Ok(Outcome::Done { epoch: current })
    }

    fn report(&mut self, cluster: &str, report: &Report) {
        for judged in &report.states {
            self.states.judge(cluster, judged);
        }
        if report.whole {
            self.states.end(cluster, |addon| {
                report.states.iter().all(|s| &*s.addon != addon)
            });
        }
        for ((addon, key), row) in &report.resources {
            match row {
                None => self.deletes.push(args![cluster, &**addon, key]),
                Some(ResourceRow {
                    digest,
                    clock,
                    body,
                }) => self.upserts.push(args![
                    cluster,
                    &**addon,
                    key,
                    digest.cast_signed(),
                    clock.clone(),
                    body.clone()
                ]),
            }
        }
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

/// Says why a cluster is not heard. With no word from its session, its hub is the cause.
pub fn unheard_message(since: Millis, why: &str) -> String {
    let why = if why.is_empty() {
        "the hub that it was connected to stopped"
    } else {
        why
    };
    format!("not heard since {:.0}: {why}", timestamp(since))
}
