//! Alerts that fire or may yet, and the notices that receivers have still to take.

use vitals_common::alerts::{Ledger, Notice};

use super::{
    Conn, StoreError, Tx,
    sql::{Arg, args, json},
};
use crate::digest::sha256_hex;

/// The duty of deciding and sending alerts.
pub const ALERTING: &str = "alerting";
/// The outbox keeps the latest notices alone, however long a receiver is down.
const OUTBOX_NOTICES: i64 = 50_000;
/// Only the hub on duty, whose lease is `$1`, finds anything to send.
const ON_DUTY: &str = "EXISTS (SELECT 1 FROM duties WHERE name = 'alerting' AND lease = $1)";

/// The rows that turn one ledger into another.
pub struct LedgerChanges {
    saved: Vec<Vec<Arg>>,
    removed: Vec<Vec<Arg>>,
}

impl LedgerChanges {
    pub fn between(before: &Ledger, after: &Ledger) -> Result<Self, StoreError> {
        // A topic may be longer than PostgreSQL lets a key be.
        let key = |topic| serde_json::to_vec(topic).map(|bytes| sha256_hex(&bytes));
        let mut changes = Self {
            saved: Vec::new(),
            removed: Vec::new(),
        };
        for (topic, alert) in after
            .iter()
            .filter(|(topic, alert)| before.get(topic) != Some(alert))
        {
            let notice = alert.firing.as_ref().map_or(Ok("".into()), json)?;
            changes
                .saved
                .push(args![key(topic)?, notice, json(&(topic, alert))?]);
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

impl Conn {
    pub async fn alert_ledger(&mut self) -> Result<Ledger, StoreError> {
        let rows = self.rows("SELECT body FROM alerts", args![]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }

    pub async fn firing_alerts(&mut self, lease: i64) -> Result<Vec<Notice>, StoreError> {
        let select = format!("SELECT notice FROM alerts WHERE notice <> '' AND {ON_DUTY}");
        self.rows(&select, args![lease])
            .await?
            .iter()
            .map(|row| row.json(0))
            .collect()
    }

    /// The oldest notices that wait for `receiver`, with their numbers.
    pub async fn outbox(
        &mut self,
        lease: i64,
        receiver: &str,
        limit: usize,
    ) -> Result<Vec<(i64, Notice)>, StoreError> {
        let select = format!(
            "SELECT id, body FROM outbox WHERE {ON_DUTY} AND receiver = $2 ORDER BY id LIMIT {limit}"
        );
        let rows = self.rows(&select, args![lease, receiver]).await?;
        rows.iter()
            .map(|row| Ok((row.int(0)?, row.json(1)?)))
            .collect()
    }

    pub async fn count_firing_alerts(&mut self) -> Result<i64, StoreError> {
        let row = self
            .row("SELECT COUNT(*) FROM alerts WHERE notice <> ''", args![])
            .await?;
        row.map_or(Ok(0), |row| row.int(0))
    }

    pub async fn count_outbox(&mut self, receiver: &str) -> Result<i64, StoreError> {
        let row = self
            .row(
                "SELECT COUNT(*) FROM outbox WHERE receiver = $1",
                args![receiver],
            )
            .await?;
        row.map_or(Ok(0), |row| row.int(0))
    }
}

impl Tx {
    pub async fn save_alerts(&mut self, changes: LedgerChanges) -> Result<(), StoreError> {
        let upsert = "INSERT INTO alerts (topic, notice, body) VALUES {rows} \
             ON CONFLICT (topic) DO UPDATE SET notice = excluded.notice, body = excluded.body";
        self.bulk(upsert, changes.saved).await?;
        self.bulk(
            "DELETE FROM alerts WHERE topic IN (VALUES {rows})",
            changes.removed,
        )
        .await?;
        self.head.alerts_seq = self.seq;
        Ok(())
    }

    /// Queues each notice for each receiver, and gives the number of older ones that made way.
    pub async fn post_notices(
        &mut self,
        notices: &[Notice],
        receivers: &[&str],
    ) -> Result<u64, StoreError> {
        let mut rows = Vec::new();
        for notice in notices {
            self.head.last_notice += 1;
            let (id, body) = (self.head.last_notice, json(notice)?);
            rows.extend(
                receivers
                    .iter()
                    .map(|&receiver| args![receiver, id, body.clone()]),
            );
        }
        self.bulk(
            "INSERT INTO outbox (receiver, id, body) VALUES {rows}",
            rows,
        )
        .await?;
        let too_old = self.head.last_notice - OUTBOX_NOTICES;
        self.run("DELETE FROM outbox WHERE id <= $1", args![too_old])
            .await
    }

    pub async fn clear_outbox(&mut self, receiver: &str, up_to: i64) -> Result<(), StoreError> {
        let delete = "DELETE FROM outbox WHERE receiver = $1 AND id <= $2";
        self.run(delete, args![receiver, up_to]).await.map(drop)
    }
}
