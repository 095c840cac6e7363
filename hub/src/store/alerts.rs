//! Alerts that fire or may yet.

use std::collections::{BTreeMap, HashMap};

use vitals_common::alerts::{Alert, Ledger, Notice, Occurrence, Topic};

use super::{
    Conn, StoreError, Tx,
    sql::{Arg, args, json},
};
use crate::digest::{Digest, sha256_hex};

/// The task of deciding and sending alerts.
pub const ALERTING: &str = "alerting";

/// An alert's clusters are stored in up to this many rows.
const PARTS: u64 = 64;

/// The rows that turn one ledger into another.
#[derive(Default)]
pub struct AlertChanges {
    saved: Vec<Vec<Arg>>,
    parts: Vec<Vec<Arg>>,
    removed: Vec<Vec<Arg>>,
}

impl AlertChanges {
    pub fn between(before: &Ledger, after: &Ledger) -> Result<Self, StoreError> {
        // A topic may be longer than PostgreSQL lets a key be.
        let key = |topic| serde_json::to_vec(topic).map(|bytes| sha256_hex(&bytes));
        let mut changes = Self::default();
        for (topic, alert) in after {
            let before = before.get(topic);
            if before == Some(alert) {
                continue;
            }
            let (key, notice) = (key(topic)?, alert.firing.as_ref());
            let notice = notice.map_or(Ok("".into()), json)?;
            (changes.saved).push(args![
                &key,
                notice,
                json(&(topic, alert.without_occurrences()))?
            ]);
            let old_parts = before.map(parts).unwrap_or_default();
            let mut new_parts = parts(alert);
            for part in old_parts.keys() {
                new_parts.entry(*part).or_default();
            }
            for (part, clusters) in new_parts {
                if old_parts.get(&part) != Some(&clusters) {
                    changes.parts.push(args![&key, part, json(&clusters)?]);
                }
            }
        }
        for topic in before.keys().filter(|topic| !after.contains_key(topic)) {
            changes.removed.push(args![key(topic)?]);
        }
        Ok(changes)
    }

    pub fn is_empty(&self) -> bool {
        self.saved.is_empty() && self.removed.is_empty()
    }
}

fn parts(alert: &Alert) -> BTreeMap<i64, BTreeMap<&str, &Occurrence>> {
    let mut parts = BTreeMap::<_, BTreeMap<_, _>>::new();
    for (cluster, occurrence) in &alert.occurrences {
        let part = (Digest::EMPTY.with(cluster).0 % PARTS).cast_signed();
        (parts.entry(part).or_default()).insert(cluster.as_str(), occurrence);
    }
    parts
}

impl Conn {
    pub async fn alert_ledger(&mut self) -> Result<Ledger, StoreError> {
        // One statement, so that both tables are read as of one commit.
        let select = "SELECT topic, CAST(-1 AS BIGINT) AS part, body FROM alerts \
             UNION ALL SELECT topic, part, body FROM alert_clusters ORDER BY part";
        let mut alerts = HashMap::<String, (Topic, Alert)>::new();
        for row in self.rows(select, args![]).await? {
            if row.int(1)? < 0 {
                alerts.insert(row.text(0)?.to_owned(), row.json(2)?);
            } else if let Some((_, alert)) = alerts.get_mut(row.text(0)?) {
                (alert.occurrences).extend(row.json::<BTreeMap<_, _>>(2)?);
            }
        }
        Ok(alerts.into_values().collect())
    }

    pub async fn firing_alerts(&mut self) -> Result<Vec<Notice>, StoreError> {
        let rows = self.rows("SELECT notice FROM alerts WHERE notice <> ''", args![]);
        rows.await?.iter().map(|row| row.json(0)).collect()
    }
}

impl Tx {
    pub async fn save_alerts(&mut self, changes: AlertChanges) -> Result<(), StoreError> {
        let upsert = "INSERT INTO alerts (topic, notice, body) VALUES {rows} \
             ON CONFLICT (topic) DO UPDATE SET notice = excluded.notice, body = excluded.body";
        self.bulk(upsert, changes.saved).await?;
        for delete in [
            "DELETE FROM alerts WHERE topic IN (VALUES {rows})",
            "DELETE FROM alert_clusters WHERE topic IN (VALUES {rows})",
        ] {
            self.bulk(delete, changes.removed.clone()).await?;
        }
        let upsert = "INSERT INTO alert_clusters (topic, part, body) VALUES {rows} \
             ON CONFLICT (topic, part) DO UPDATE SET body = excluded.body";
        self.bulk(upsert, changes.parts).await?;
        self.head.alerts_seq = self.seq;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ledger(clusters: std::ops::Range<usize>) -> Ledger {
        let failing = json!({"sign": "Failing", "since": 1, "failed": 0});
        let mut alert = Alert::default();
        for number in clusters {
            let occurrence = serde_json::from_value(failing.clone()).unwrap();
            alert
                .occurrences
                .insert(format!("store-{number}"), occurrence);
        }
        [(Topic::LostCluster("any".into()), alert)].into()
    }

    fn bytes(before: &Ledger, after: &Ledger) -> usize {
        let changes = AlertChanges::between(before, after).unwrap();
        json!([changes.saved, changes.parts]).to_string().len()
    }

    #[test]
    fn one_cluster_more_or_less_rewrites_a_small_part_of_an_alert() {
        let whole = bytes(&Ledger::new(), &ledger(0..10_000));
        for after in [ledger(0..10_001), ledger(1..10_000)] {
            assert!(bytes(&ledger(0..10_000), &after) < whole / 40);
        }
    }

    #[test]
    fn a_part_that_loses_its_last_cluster_is_emptied() {
        let changes = AlertChanges::between(&ledger(0..2), &ledger(0..1)).unwrap();
        assert_eq!(json!(changes.parts)[0][2], "{}");
    }
}
