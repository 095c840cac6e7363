//! The log of changes to clusters, and the checkpoints that let its old rows go.

use std::{num::NonZero, thread::available_parallelism};

use futures::future::try_join_all;
use tokio::task::spawn_blocking;

use super::{
    Conn, StoreError, Tx,
    packing::{Packed, pack, unpack},
    sql::{Arg, Row, args},
};
use crate::cluster::{LogEntry, Verdicts};

/// A row unpacks to a few megabytes at most, unless one cluster's snapshot is larger.
const ENTRIES_PER_READ: i64 = 16;
const CHECKPOINTS_PER_READ: i64 = 128;
const ROWS_PER_DELETE: i64 = 16;

pub struct LogRow {
    pub seq: i64,
    /// Tells it from a row of the same `seq` that a failover lost.
    pub stamp: i64,
    /// The `stamp` of the row before.
    pub previous: i64,
    pub entry: LogEntry,
}

pub struct Checkpoint {
    pub cluster: String,
    pub seq: i64,
    pub verdicts: Verdicts,
}

/// A checkpoint that is ready to be written, so that no transaction waits for its encoding.
pub struct EncodedCheckpoint {
    row: Vec<Arg>,
    /// Before compression.
    pub bytes: usize,
}

impl EncodedCheckpoint {
    pub fn new(cluster: &str, seq: i64, verdicts: &Verdicts) -> Result<Self, StoreError> {
        let Packed { text, bytes } = pack(verdicts)?;
        let row = args![cluster, seq, text];
        Ok(Self { row, bytes })
    }
}

impl Conn {
    /// The next few rows after `after`, up to `through`.
    pub async fn log(&mut self, after: i64, through: i64) -> Result<Vec<LogRow>, StoreError> {
        let select = "SELECT seq, stamp, previous, body FROM log WHERE seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3";
        let rows = self.rows(select, args![after, through, ENTRIES_PER_READ]);
        let parse = |row: Row| {
            Ok(LogRow {
                seq: row.int(0)?,
                stamp: row.int(1)?,
                previous: row.int(2)?,
                entry: unpack(row.text(3)?)?,
            })
        };
        parse_all(rows.await?, parse).await
    }

    /// The next few checkpoints, by their cluster's name.
    pub async fn checkpoints(&mut self, after: &str) -> Result<Vec<Checkpoint>, StoreError> {
        let select = "SELECT cluster, seq, body FROM checkpoints WHERE cluster > $1 ORDER BY cluster LIMIT $2";
        let rows = self.rows(select, args![after, CHECKPOINTS_PER_READ]);
        let parse = |row: Row| {
            Ok(Checkpoint {
                cluster: row.text(0)?.to_owned(),
                seq: row.int(1)?,
                verdicts: unpack(row.text(2)?)?,
            })
        };
        parse_all(rows.await?, parse).await
    }
}

impl Tx {
    pub(super) async fn append_log(&mut self) -> Result<(), StoreError> {
        let Packed { text, bytes } = pack(&self.entry)?;
        self.head.log_bytes += bytes as i64;
        let (previous, stamp) = (self.head.log_stamp, fastrand::i64(..));
        (self.head.log_seq, self.head.log_stamp) = (self.seq, stamp);
        let values = args![self.seq, stamp, previous, text];
        let insert = "INSERT INTO log (seq, stamp, previous, body) VALUES ($1, $2, $3, $4)";
        self.run(insert, values).await.map(drop)
    }

    pub async fn save_checkpoints(
        &mut self,
        all: Vec<EncodedCheckpoint>,
    ) -> Result<(), StoreError> {
        // The condition stops a hub that stood still from putting back an older one.
        let upsert = "INSERT INTO checkpoints (cluster, seq, body) VALUES {rows} ON CONFLICT (cluster) \
             DO UPDATE SET seq = excluded.seq, body = excluded.body WHERE excluded.seq > checkpoints.seq";
        let rows = all.into_iter().map(|checkpoint| checkpoint.row).collect();
        self.bulk(upsert, rows).await.map(drop)
    }

    /// Records that checkpoints cover the log through `seq`, which ended after `bytes`.
    pub async fn finish_compaction(&mut self, seq: i64, bytes: i64) -> Result<(), StoreError> {
        if seq > self.head.compacted_seq {
            (self.head.compacted_seq, self.head.compacted_bytes) = (seq, bytes);
        }
        let orphans = "DELETE FROM checkpoints WHERE NOT EXISTS \
             (SELECT 1 FROM clusters WHERE name = checkpoints.cluster)";
        self.run(orphans, args![]).await.map(drop)
    }

    /// Deletes a few of the rows that checkpoints cover, and says whether more may be left.
    pub async fn trim_log(&mut self) -> Result<bool, StoreError> {
        let delete = "DELETE FROM log WHERE seq IN (SELECT seq FROM log WHERE seq <= $1 ORDER BY seq LIMIT $2)";
        let values = args![self.head.compacted_seq, ROWS_PER_DELETE];
        Ok(self.run(delete, values).await? == ROWS_PER_DELETE as u64)
    }
}

/// Many rows are parsed on all cores, since this is most of what a hub does when it starts.
async fn parse_all<T: Send + 'static>(
    mut rows: Vec<Row>,
    parse: fn(Row) -> Result<T, StoreError>,
) -> Result<Vec<T>, StoreError> {
    if rows.len() < ENTRIES_PER_READ as usize {
        return rows.into_iter().map(parse).collect();
    }
    let each = (rows.len()).div_ceil(available_parallelism().map_or(1, NonZero::get));
    let mut parts = Vec::new();
    while !rows.is_empty() {
        let part: Vec<_> = rows.drain(..each.min(rows.len())).collect();
        let parsing = move || part.into_iter().map(parse).collect::<Vec<_>>();
        parts.push(spawn_blocking(parsing));
    }
    let parts = try_join_all(parts).await;
    let parts = parts.map_err(|error| sqlx::Error::Io(error.into()))?;
    parts.into_iter().flatten().collect()
}
