//! A copy of the store that either engine can take: lines of JSON, with a header and an end.

use std::io::{self, BufRead, Write};

use futures::TryStreamExt;
use serde::{Deserialize, Serialize};

use super::{
    Conn, Store, StoreError, schema,
    sql::{Arg, Row, args},
};

/// Every table but those of leases and duties, which belong to running hubs.
fn tables(schema: i64) -> impl Iterator<Item = &'static (&'static str, &'static str)> {
    let own: &[_] = match schema {
        1 => &[
            ("head", "seq, body"),
            ("states", "cluster, addon, seq, body, conditions"),
            ("resources", "cluster, addon, resource, digest, clock, body"),
        ],
        _ => &[
            ("commit_head", "seq, body"),
            ("checkpoints", "cluster, seq, body"),
            ("log", "seq, stamp, previous, body"),
            ("alert_clusters", "topic, part, body"),
            ("unheard", "id, cluster, began_at, ended_at"),
            ("notices", "id, raised_at, body"),
            ("receivers", "receiver"),
            (
                "image_changes",
                "id, happened_at, after_event, addon, cluster, body",
            ),
            ("days", "began_at, body"),
            (
                "audit",
                "id, happened_at, refused, replaced, replaced_since, body",
            ),
            (
                "incidents",
                "id, ended_at, addons, clusters, summary, members",
            ),
        ],
    };
    own.iter().chain(IN_EVERY_SCHEMA)
}

const IN_EVERY_SCHEMA: &[(&str, &str)] = &[
    ("definitions", "kind, name, body"),
    ("clusters", "name, seq, epoch, body"),
    (
        "history",
        "id, happened_at, addon, cluster, supersedes, ends, body",
    ),
    ("gaps", "began_at, ended_at"),
    ("authorities", "seq, certificate, private_key"),
    ("join_tokens", "hash, expires_at, body"),
    ("voided_keys", "hash, seq"),
    ("tokens", "name, hash, body"),
    ("alerts", "topic, notice, body"),
    ("outbox", "receiver, id, body"),
];
const ROWS_PER_INSERT: usize = 64;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    VitalsBackup { schema: i64 },
    Table(String),
    Row(Vec<Arg>),
    End { rows: u64 },
}

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {0}: this is not part of a Vitals backup")]
    Malformed(usize),
    #[error("the backup is cut short")]
    Incomplete,
    #[error("the backup has schema version {0}, from a newer release of Vitals")]
    Newer(i64),
    #[error(
        "the database is in use already: restore into an empty one, before any hub starts on it"
    )]
    NotEmpty,
}

impl Store {
    /// Writes the store as it was at one moment, while hubs go on writing to it.
    pub async fn backup(&self, out: &mut (impl Write + Send)) -> Result<(), BackupError> {
        let mut conn = self.read_slowly().await?;
        conn.begin_snapshot().await?;
        let mut write = |line: &Line| -> io::Result<()> {
            serde_json::to_writer(&mut *out, line)?;
            out.write_all(b"\n")
        };
        write(&Line::VitalsBackup {
            schema: schema::LATEST,
        })?;
        let mut rows = 0;
        for (table, columns) in tables(schema::LATEST) {
            write(&Line::Table((*table).to_owned()))?;
            let mut found = conn.stream(&format!("SELECT {columns} FROM {table}"), args![])?;
            while let Some(row) = found.try_next().await.map_err(StoreError::from)? {
                write(&Line::Row(values(&row)?))?;
                rows += 1;
                tokio::task::consume_budget().await;
            }
        }
        write(&Line::End { rows })?;
        Ok(out.flush()?)
    }

    /// Fills the empty database at `url` from a backup, all or nothing, and gives the rows.
    pub async fn restore(url: &str, backup: impl BufRead) -> Result<u64, BackupError> {
        let is_blank = |text: &io::Result<String>| text.as_ref().is_ok_and(|t| t.trim().is_empty());
        let lines = backup.lines().zip(1..).filter(|(text, _)| !is_blank(text));
        let mut lines = lines.map(|(text, number)| {
            let line = serde_json::from_str::<Line>(&text?);
            let damage = |error: serde_json::Error| {
                if error.is_eof() {
                    BackupError::Incomplete
                } else {
                    BackupError::Malformed(number)
                }
            };
            Ok::<_, BackupError>((line.map_err(damage)?, number))
        });
        let Some((Line::VitalsBackup { schema }, _)) = lines.next().transpose()? else {
            return Err(BackupError::Malformed(1));
        };
        if schema < 1 {
            return Err(BackupError::Malformed(1));
        } else if schema > schema::LATEST {
            return Err(BackupError::Newer(schema));
        }
        let store = Self::connect(url).await?;
        match store.migrate(schema).await {
            // It has a later schema than the backup, so a hub has opened it.
            Err(StoreError::Newer(_)) => return Err(BackupError::NotEmpty),
            migrated => migrated?,
        }
        let mut conn = Conn::acquire(&store.writer).await?;
        conn.in_transaction = true;
        conn.script("BEGIN").await?;
        conn.allow_idling().await?;
        let head = if schema == 1 { "head" } else { "commit_head" };
        let unused = format!("DELETE FROM {head} WHERE seq = 0");
        if conn.run(&unused, args![]).await? == 0 {
            return Err(BackupError::NotEmpty);
        }
        let rows = load(&mut conn, schema, lines).await?;
        conn.script("COMMIT").await?;
        conn.in_transaction = false;
        drop(conn);
        store.migrate(schema::LATEST).await?;
        store.close().await;
        Ok(rows)
    }
}

async fn load(
    conn: &mut Conn,
    schema: i64,
    lines: impl Iterator<Item = Result<(Line, usize), BackupError>>,
) -> Result<u64, BackupError> {
    let (mut insert, mut width, mut pending, mut count) = (String::new(), 0, Vec::new(), 0);
    for line in lines {
        let (line, number) = line?;
        if !matches!(line, Line::Row(_)) || pending.len() == ROWS_PER_INSERT {
            conn.bulk(&insert, std::mem::take(&mut pending)).await?;
        }
        match line {
            Line::Table(name) => {
                let known = tables(schema).find(|(table, _)| *table == name);
                let (table, columns) = known.ok_or(BackupError::Malformed(number))?;
                insert = format!("INSERT INTO {table} ({columns}) VALUES {{rows}}");
                width = columns.split(',').count();
            }
            Line::Row(values) if width > 0 && values.len() == width => {
                pending.push(values);
                count += 1;
            }
            Line::End { rows } if rows == count => return Ok(count),
            Line::End { .. } => break,
            Line::Row(_) | Line::VitalsBackup { .. } => return Err(BackupError::Malformed(number)),
        }
    }
    Err(BackupError::Incomplete)
}

fn values(row: &Row) -> Result<Vec<Arg>, StoreError> {
    let value = |column| match row.text(column) {
        Ok(text) => Ok(Arg::Text(text.to_owned())),
        Err(_) => row.int(column).map(Arg::Int),
    };
    (0..row.width()).map(value).collect()
}
