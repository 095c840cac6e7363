//! Everything that a hub keeps, in SQLite or PostgreSQL.

pub mod alerts;
pub mod audit;
pub mod authorities;
pub mod backup;
mod clusters;
pub mod days;
pub mod definitions;
pub mod edit;
pub mod enrolment;
pub mod history;
mod images;
pub mod incidents;
pub mod join_tokens;
pub mod leases;
pub mod log;
pub mod notices;
mod packing;
mod schema;
mod sql;
pub mod tokens;
mod transaction;
mod unheard;
mod upgrade;
mod wal;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use sqlx::{AnyPool, Executor, any::AnyPoolOptions};

use self::wal::SqliteFile;
pub use self::{
    sql::Conn,
    transaction::{Commit, Durability, Head, Tx},
};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// For reads that may take seconds, which then never keep short ones waiting.
const SLOW_READERS: u32 = 2;
/// SQLite's own checkpoint is only for when [`Store::copy_wal`] cannot keep up.
const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; \
     PRAGMA wal_autocheckpoint = 64000; PRAGMA journal_size_limit = 134217728";
/// In KiB. It holds a batch's pages until the commit, and the upper levels of the indexes.
const SQLITE_WRITER_CACHE: &str = "PRAGMA cache_size = -8192";
/// A hub that freezes inside a transaction must not hold the lock against the others.
const POSTGRES_SETUP: &str = "SET idle_in_transaction_session_timeout = '3s'; SET jit = off; \
     SET client_min_messages = warning";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the database did not answer in time")]
    Timeout,
    #[error("the database was read anew, and may lack what this hub had written")]
    Reloaded,
    #[error("the database holds a record that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error(
        "the database has schema version {0}, from a newer release of Vitals: upgrade this hub"
    )]
    Newer(i64),
    #[error("the database could not be migrated: {0}")]
    Migrate(sqlx::migrate::MigrateError),
    #[error("the database URL must begin with postgres:// or sqlite://")]
    UnknownEngine,
    #[error("another hub is using {}", .0.display())]
    InUse(PathBuf),
}

/// Why a change was not made.
#[derive(Debug, thiserror::Error)]
pub enum ChangeError {
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Refused(String),
    /// The caller's role or scope does not allow it.
    #[error("{0}")]
    Forbidden(String),
    /// Asking again may help.
    #[error("{0}")]
    NotYet(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Postgres,
}

#[derive(Clone)]
pub struct Store {
    engine: Engine,
    readers: AnyPool,
    slow_readers: AnyPool,
    /// One connection, so that this hub's writers queue in order and never spin on a lock.
    writer: AnyPool,
    sqlite_file: Option<Arc<SqliteFile>>,
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn open(url: &str) -> Result<Self, StoreError> {
        let store = Self::connect(url).await?;
        store.migrate(schema::LATEST).await?;
        store.convert_schema_1().await?;
        Ok(store)
    }

    async fn connect(url: &str) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        let (engine, setup, readers) = match url.split_once(':') {
            Some(("sqlite", _)) => (Engine::Sqlite, SQLITE_SETUP, 4),
            Some(("postgres" | "postgresql", _)) => (Engine::Postgres, POSTGRES_SETUP, 4),
            _ => return Err(StoreError::UnknownEngine),
        };
        let pool = |connections, tuning: Option<&'static str>| {
            AnyPoolOptions::new()
                .max_connections(connections)
                .acquire_timeout(ACQUIRE_TIMEOUT)
                .test_before_acquire(engine == Engine::Postgres)
                .after_connect(move |conn, _| {
                    Box::pin(async move {
                        for script in std::iter::once(setup).chain(tuning) {
                            conn.execute(script).await?;
                        }
                        Ok(())
                    })
                })
        };
        let is_sqlite = engine == Engine::Sqlite;
        let writer = pool(1, is_sqlite.then_some(SQLITE_WRITER_CACHE));
        let writer = writer.connect(url).await?;
        let sqlite_file = match is_sqlite {
            true => {
                Conn::acquire(&writer, engine)
                    .await?
                    .open_sqlite_file()
                    .await?
            }
            false => None,
        };
        Ok(Self {
            engine,
            writer,
            readers: pool(readers, None).connect_lazy(url)?,
            slow_readers: pool(SLOW_READERS, None).connect_lazy(url)?,
            sqlite_file: sqlite_file.map(Arc::new),
        })
    }

    pub async fn read(&self) -> Result<Conn, StoreError> {
        Conn::acquire(&self.readers, self.engine).await
    }

    /// For history and backups.
    pub async fn read_slowly(&self) -> Result<Conn, StoreError> {
        Conn::acquire(&self.slow_readers, self.engine).await
    }

    /// Takes the fleet's one write lock. Dropping the transaction rolls it back.
    pub async fn write(&self, durability: Durability) -> Result<Tx, StoreError> {
        Tx::begin(Conn::acquire(&self.writer, self.engine).await?, durability).await
    }

    pub async fn close(&self) {
        self.readers.close().await;
        self.slow_readers.close().await;
        self.writer.close().await;
    }
}

/// The URL of the SQLite database in a hub's data directory.
pub fn sqlite_url(data_dir: &Path) -> std::io::Result<String> {
    let path = std::path::absolute(data_dir.join("vitals.db"))?;
    // The database holds the CA's key, and SQLite would make it readable by all.
    crate::files::open_private(&path)?;
    let escape = |byte: &u8| match byte {
        b'/' | b'.' | b'-' | b'_' => char::from(*byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(*byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let escaped: String = path
        .as_os_str()
        .as_encoded_bytes()
        .iter()
        .map(escape)
        .collect();
    Ok(format!("sqlite://{escaped}"))
}
