//! Moves SQLite's write-ahead log into the database while writes go on. Left to SQLite, the
//! writer would do it, and stand still for as long as thousands of scattered pages take to sync.

use std::{
    fs::{File, TryLockError},
    sync::Arc,
};

use super::{Conn, Store, StoreError, sql::args};
use crate::files;

/// Pages of 4 KiB. With fewer, a page that is written often is copied more often.
const DUE_AT_PAGES: i64 = 4_000;
/// The log begins anew only once all of it is copied, for which writes must wait.
const BEGIN_ANEW_AT_PAGES: i64 = 16_000;
/// They wait once so few pages are left, or after so many rounds.
const LAST_PAGES: i64 = 500;
const ROUNDS: usize = 6;

/// The file of a SQLite database, which one hub at a time may use.
pub(super) struct SqliteFile {
    /// It stays open, since closing any descriptor of a file drops the process's locks on it.
    database: File,
    _lock: File,
}

struct Wal {
    pages: i64,
    uncopied: i64,
}

impl Store {
    /// Does what is due. On PostgreSQL, nothing is.
    pub async fn copy_wal(&self) -> Result<(), StoreError> {
        let Some(file) = &self.sqlite_file else {
            return Ok(());
        };
        let mut conn = self.read().await?;
        let mut log = conn.wal("NOOP").await?;
        if log.uncopied < DUE_AT_PAGES {
            return Ok(());
        }
        for _ in 0..ROUNDS {
            conn.wal("PASSIVE").await?;
            // SQLite syncs the database only with the log's last page, which would leave it all till then.
            sync(file.clone()).await?;
            log = conn.wal("NOOP").await?;
            if log.pages < BEGIN_ANEW_AT_PAGES {
                return Ok(());
            } else if log.uncopied < LAST_PAGES {
                break;
            }
        }
        let mut writer = Conn::acquire(&self.writer).await?;
        writer.wal("PASSIVE").await.map(drop)
    }
}

impl Conn {
    async fn wal(&mut self, mode: &str) -> Result<Wal, StoreError> {
        let pragma = format!("PRAGMA wal_checkpoint({mode})");
        let row = self.row(&pragma, args![]).await?;
        let row = row.ok_or(sqlx::Error::RowNotFound)?;
        Ok(Wal {
            pages: row.int(1)?,
            uncopied: row.int(1)? - row.int(2)?,
        })
    }

    /// `None` for a database in memory.
    pub(super) async fn open_sqlite_file(&mut self) -> Result<Option<SqliteFile>, StoreError> {
        let row = self.row("PRAGMA database_list", args![]).await?;
        let path = row.as_ref().map_or(Ok(""), |row| row.text(2))?;
        if path.is_empty() {
            return Ok(None);
        }
        // SQLite has resolved the path, so every name for the file leads to the same lock.
        let lock = files::open_private(format!("{path}-lock").as_ref()).map_err(sqlx::Error::Io)?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(SqliteFile {
                database: File::open(path).map_err(sqlx::Error::Io)?,
                _lock: lock,
            })),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(path.into())),
            Err(TryLockError::Error(error)) => Err(sqlx::Error::Io(error).into()),
        }
    }
}

async fn sync(file: Arc<SqliteFile>) -> sqlx::Result<()> {
    let syncing = tokio::task::spawn_blocking(move || file.database.sync_data());
    Ok(syncing.await.map_err(std::io::Error::other)??)
}
