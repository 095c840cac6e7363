use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};
use vitals_common::Millis;

use super::{
    Conn, Engine, StoreError,
    audit::Audited,
    log::LogRow,
    sql::{args, json},
};
use crate::cluster::LogEntry;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Outlives a power cut: for definitions, identities and tokens.
    Synced,
    /// Outlives the process: for what agents can send again.
    Soft,
}

/// What the whole fleet shares. A `*_seq` is the commit that last changed that part.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Head {
    pub definitions_seq: i64,
    pub log_seq: i64,
    pub log_stamp: i64,
    /// All that was ever written to the log, before compression.
    pub log_bytes: i64,
    /// Checkpoints cover the log through this commit, which ended after so many bytes.
    pub compacted_seq: i64,
    pub compacted_bytes: i64,
    pub trust_seq: i64,
    pub alerts_seq: i64,
    pub last_notice: i64,
    pub last_event: i64,
    pub last_unheard: i64,
    pub last_image_change: i64,
    pub last_audit: i64,
    /// The daily sums cover this time, which holds the events up to that one. All are 0 at first.
    pub summed_from: Millis,
    pub summed_to: Millis,
    pub summed_event: i64,
    pub incidents_seq: i64,
    /// Events up to this one have been gathered into incidents.
    pub gathered_event: i64,
    /// Events up to this one may be gone.
    pub pruned_event: i64,
    /// What is older may have been pruned for its age, by any hub under any setting.
    pub pruned_to: Millis,
    /// The time of the last event that was pruned to keep the count, before it was of age.
    pub cut_at: Millis,
    /// When any hub last renewed its lease.
    pub renewed_at: Millis,
    /// When a hub last started with no other running. Readers count graces from here.
    pub started_at: Millis,
    /// When hubs last came back from a time in which none could write. No cluster is recorded
    /// as lost until its grace has run from here.
    pub resumed_at: Millis,
}

/// A write transaction. It holds the lock on the head, so no other runs on any hub.
pub struct Tx {
    conn: Conn,
    /// The number of this commit.
    pub seq: i64,
    pub now: Millis,
    pub head: Head,
    head_before: Head,
    /// Goes into the log at the commit.
    pub(super) entry: LogEntry,
    /// Go into the audit log at the commit.
    pub(super) audited: Vec<Audited>,
}

/// A transaction that has been committed.
pub struct Commit {
    pub head: Head,
    pub row: Option<LogRow>,
}

impl Tx {
    pub(super) async fn begin(mut conn: Conn, durability: Durability) -> Result<Self, StoreError> {
        conn.in_transaction = true;
        conn.script(match (conn.engine, durability) {
            (Engine::Postgres, _) => "BEGIN",
            (Engine::Sqlite, Durability::Synced) => "PRAGMA synchronous = FULL; BEGIN IMMEDIATE",
            (Engine::Sqlite, Durability::Soft) => "PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE",
        })
        .await?;
        let lock = format!(
            "UPDATE commit_head SET seq = seq + 1 RETURNING seq, body, {}",
            conn.now_sql()
        );
        let row = conn
            .row(&lock, args![])
            .await?
            .ok_or(sqlx::Error::RowNotFound)?;
        let head: Head = row.json(1)?;
        Ok(Self {
            conn,
            seq: row.int(0)?,
            now: row.int(2)?,
            head_before: head.clone(),
            head,
            entry: LogEntry::default(),
            audited: Vec::new(),
        })
    }

    pub async fn commit(mut self) -> Result<Commit, StoreError> {
        let (seq, previous, logs) = (self.seq, self.head.log_stamp, !self.entry.is_empty());
        if logs {
            self.append_log().await?;
        }
        let audited = self.append_audit().await?;
        if self.head != self.head_before {
            self.conn
                .run("UPDATE commit_head SET body = $1", args![json(&self.head)?])
                .await?;
        }
        self.conn.script("COMMIT").await?;
        self.conn.in_transaction = false;
        audited.iter().for_each(Audited::log);
        let (entry, stamp) = (self.entry, self.head.log_stamp);
        Ok(Commit {
            head: self.head,
            row: logs.then_some(LogRow {
                seq,
                stamp,
                previous,
                entry,
            }),
        })
    }
}

impl Deref for Tx {
    type Target = Conn;

    fn deref(&self) -> &Conn {
        &self.conn
    }
}

impl DerefMut for Tx {
    fn deref_mut(&mut self) -> &mut Conn {
        &mut self.conn
    }
}
