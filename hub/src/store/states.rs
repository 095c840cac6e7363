//! Addons' verdicts on clusters. History is worked out against the stored state, inside the
//! transaction, so it can neither repeat nor contradict itself, whatever a session resends.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use vitals_common::{
    Millis,
    api::Transition,
    judge::{Notes, Summary},
    timestamp,
    verdict::{Condition, ConditionType, Health, LastKnown, ResourceVerdict, Status},
};

use super::{
    Conn, StoreError, Tx,
    sql::{Arg, Row, args, json},
};

pub const CLUSTER_UNREACHABLE: &str = "ClusterUnreachable";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Stands for the definitions that it was judged by.
    pub digest: u64,
    pub health: Health,
    pub reason: Arc<str>,
    pub message: Arc<str>,
    pub subject: Arc<str>,
    pub since: Millis,
    pub statuses: [Status; 3],
    pub statuses_since: [Millis; 3],
    pub images: Arc<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<Arc<Notes>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_known: Option<Box<LastKnown>>,
    /// Its latest row of history.
    pub last_event: i64,
}

/// What a session made of an addon.
#[derive(Clone)]
pub struct Judged {
    pub addon: Arc<str>,
    pub digest: u64,
    pub summary: Summary,
    pub images: Vec<String>,
}

/// A stored verdict, whole.
#[derive(Default)]
pub struct StoredVerdict {
    pub state: Option<State>,
    pub conditions: Vec<Condition>,
    pub resources: Vec<ResourceVerdict>,
}

type Pair = (String, String);

/// The states that one transaction reads, and what it makes of them.
pub struct StateChanges {
    now: Millis,
    last_event: i64,
    states: BTreeMap<Pair, (State, Vec<Condition>)>,
    changed: Vec<Pair>,
    history: Vec<(Transition, i64)>,
}

impl StateChanges {
    /// Loads every state of `clusters`, and those of `pairs` of cluster and addon.
    pub async fn load(
        tx: &mut Tx,
        clusters: &[&str],
        pairs: &[(&str, &str)],
    ) -> Result<Self, StoreError> {
        let by_cluster =
            "SELECT cluster, addon, body, conditions FROM states WHERE cluster IN (VALUES {rows})";
        let by_pair = "SELECT cluster, addon, body, conditions FROM (VALUES {rows}) AS wanted CROSS JOIN states \
             WHERE cluster = wanted.column1 AND addon = wanted.column2";
        let mut rows = tx
            .bulk(by_cluster, clusters.iter().map(|c| args![*c]).collect())
            .await?;
        rows.extend(
            tx.bulk(by_pair, pairs.iter().map(|(c, a)| args![*c, *a]).collect())
                .await?,
        );
        let mut states = BTreeMap::new();
        for row in rows {
            if let Some(state) = state(&row, 2)? {
                states.insert(
                    (row.text(0)?.into(), row.text(1)?.into()),
                    (state, row.json(3)?),
                );
            }
        }
        Ok(Self {
            now: tx.now,
            last_event: tx.head.last_event,
            states,
            changed: vec![],
            history: vec![],
        })
    }

    pub fn judge(&mut self, cluster: &str, judged: &Judged) {
        let Summary {
            health,
            reason,
            message,
            conditions,
            subject,
            notes,
        } = &judged.summary;
        let state = State {
            digest: judged.digest,
            health: *health,
            reason: reason.as_str().into(),
            message: message.as_str().into(),
            subject: subject.as_str().into(),
            since: self.now,
            statuses: conditions.each_ref().map(|condition| condition.status),
            statuses_since: [self.now; 3],
            images: Arc::new(judged.images.clone()),
            notes: (*notes != Notes::default()).then(|| Arc::new(notes.clone())),
            last_known: None,
            last_event: 0,
        };
        self.set(
            (cluster.into(), judged.addon.to_string()),
            state,
            conditions.to_vec(),
        );
    }

    /// Turns each addon of `cluster` Unknown, beside its last known health.
    pub fn lose(&mut self, cluster: &str, message: &str) {
        for pair in self.pairs_of(cluster) {
            let Some((before, _)) = self.states.get(&pair) else {
                continue;
            };
            let last_known = LastKnown {
                health: before.health,
                reason: before.reason.to_string(),
            };
            let state = State {
                health: Health::Unknown,
                reason: CLUSTER_UNREACHABLE.into(),
                message: message.into(),
                subject: "".into(),
                notes: None,
                since: self.now,
                statuses: [Status::Unknown; 3],
                statuses_since: [self.now; 3],
                last_known: before.last_known.clone().or(Some(Box::new(last_known))),
                ..before.clone()
            };
            self.set(
                pair,
                state,
                unknown_conditions(CLUSTER_UNREACHABLE, message),
            );
        }
    }

    /// Ends the addons of `cluster` that `gone` picks.
    pub fn end(&mut self, cluster: &str, gone: impl Fn(&str) -> bool) {
        for pair in self
            .pairs_of(cluster)
            .into_iter()
            .filter(|(_, addon)| gone(addon))
        {
            let before = self.states.remove(&pair).map(|(state, _)| state);
            self.record(&pair, before.as_ref(), None);
            self.changed.push(pair);
        }
    }

    /// Writes what changed, and gives the number of transitions.
    pub async fn save(mut self, tx: &mut Tx) -> Result<usize, StoreError> {
        self.changed.sort();
        self.changed.dedup();
        let mut rows = Vec::new();
        for pair in &self.changed {
            let (body, conditions) = match self.states.get(pair) {
                Some((state, conditions)) => (json(state)?, json(conditions)?),
                None => (Arg::from(""), Arg::from("[]")),
            };
            rows.push(args![&pair.0, &pair.1, tx.seq, body, conditions]);
        }
        let upsert = "INSERT INTO states (cluster, addon, seq, body, conditions) VALUES {rows} ON CONFLICT (cluster, addon) \
             DO UPDATE SET seq = excluded.seq, body = excluded.body, conditions = excluded.conditions";
        tx.bulk(upsert, rows).await?;

        let mut rows = Vec::new();
        for (row, supersedes) in &self.history {
            let ends = i64::from(row.health.is_none());
            rows.push(args![
                row.id,
                self.now,
                &row.addon,
                &row.cluster,
                *supersedes,
                ends,
                json(row)?
            ]);
        }
        let insert = "INSERT INTO history (id, happened_at, addon, cluster, supersedes, ends, body) VALUES {rows}";
        tx.bulk(insert, rows).await?;
        tx.head.last_event = self.last_event;
        Ok(self.history.len())
    }

    fn set(&mut self, pair: Pair, mut state: State, conditions: Vec<Condition>) {
        let before = self.states.remove(&pair);
        let before_state = before.as_ref().map(|(state, _)| state);
        if let Some(before) = before_state {
            if before.health == state.health {
                state.since = before.since;
            }
            for rung in (0..3).filter(|&rung| before.statuses[rung] == state.statuses[rung]) {
                state.statuses_since[rung] = before.statuses_since[rung];
            }
            state.last_event = before.last_event;
        }
        if before_state.is_none_or(|b| (b.health, b.statuses) != (state.health, state.statuses)) {
            self.record(&pair, before_state, Some(&state));
            state.last_event = self.last_event;
        }
        let after = (state, conditions);
        if before.as_ref() != Some(&after) {
            self.changed.push(pair.clone());
        }
        self.states.insert(pair, after);
    }

    fn record(&mut self, (cluster, addon): &Pair, before: Option<&State>, after: Option<&State>) {
        self.last_event += 1;
        let [available, ready, deployed] = after.map_or([Status::Unknown; 3], |s| s.statuses);
        let transition = Transition {
            id: self.last_event,
            at: timestamp(self.now),
            addon: addon.clone(),
            cluster: cluster.clone(),
            from: before.map(|state| state.health),
            health: after.map(|state| state.health),
            reason: after.map_or("Removed", |state| &state.reason).to_owned(),
            message: after
                .map_or("the addon no longer applies to the cluster", |s| &s.message)
                .to_owned(),
            available,
            ready,
            deployed,
        };
        self.history
            .push((transition, before.map_or(0, |state| state.last_event)));
    }

    fn pairs_of(&self, cluster: &str) -> Vec<Pair> {
        let from = self
            .states
            .range((cluster.to_owned(), String::new())..)
            .map(|(pair, _)| pair);
        from.take_while(|pair| pair.0 == cluster).cloned().collect()
    }
}

pub fn unknown_conditions(reason: &str, message: &str) -> Vec<Condition> {
    let condition = |r#type| Condition {
        r#type,
        status: Status::Unknown,
        reason: reason.to_owned(),
        message: message.to_owned(),
    };
    ConditionType::ALL.map(condition).into()
}

fn state(row: &Row, column: usize) -> Result<Option<State>, StoreError> {
    if row.text(column)?.is_empty() {
        Ok(None)
    } else {
        row.json(column).map(Some)
    }
}

/// A state that changed, or with `None` ended.
pub struct ChangedState {
    pub cluster: String,
    pub addon: String,
    pub state: Option<State>,
}

impl Conn {
    /// The states that commits after `seq` changed: about `limit` of them, but whole commits.
    /// With them comes the last of those commits, if more may follow.
    pub async fn states_after(
        &mut self,
        seq: i64,
        limit: i64,
    ) -> Result<(Vec<ChangedState>, Option<i64>), StoreError> {
        let select = "SELECT cluster, addon, body, seq FROM states WHERE seq > $1 AND seq <= COALESCE( \
             (SELECT seq FROM states WHERE seq > $1 ORDER BY seq LIMIT 1 OFFSET $2), 9223372036854775807)";
        let rows = self.rows(select, args![seq, limit]).await?;
        let (mut states, mut last) = (Vec::with_capacity(rows.len()), seq);
        for row in &rows {
            let (cluster, addon) = (row.text(0)?.to_owned(), row.text(1)?.to_owned());
            states.push(ChangedState {
                cluster,
                addon,
                state: state(row, 2)?,
            });
            last = last.max(row.int(3)?);
        }
        Ok((states, (rows.len() as i64 > limit).then_some(last)))
    }

    /// The verdicts of `pairs` of cluster and addon. One statement reads each, so a state and
    /// its resources are of the same commit.
    pub async fn verdicts(
        &mut self,
        pairs: &[(&str, &str)],
    ) -> Result<BTreeMap<Pair, StoredVerdict>, StoreError> {
        let select = "WITH wanted (c, a) AS (VALUES {rows}) \
             SELECT c, a, body, conditions FROM wanted CROSS JOIN states WHERE cluster = c AND addon = a UNION ALL \
             SELECT c, a, body, '' FROM wanted CROSS JOIN resources WHERE cluster = c AND addon = a";
        let mut verdicts = BTreeMap::<_, StoredVerdict>::new();
        for row in self
            .bulk(select, pairs.iter().map(|(c, a)| args![*c, *a]).collect())
            .await?
        {
            let verdict = verdicts
                .entry((row.text(0)?.into(), row.text(1)?.into()))
                .or_default();
            if row.text(3)?.is_empty() {
                verdict.resources.push(row.json(2)?);
            } else {
                (verdict.state, verdict.conditions) = (state(&row, 2)?, row.json(3)?);
            }
        }
        Ok(verdicts)
    }
}
