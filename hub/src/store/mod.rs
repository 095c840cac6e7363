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
mod pool;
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
};

use self::{pool::Pool, wal::SqliteFile};
pub use self::{
    sql::Conn,
    transaction::{Commit, Durability, Head, Tx},
};

const READERS: u32 = 4;
/// For reads that may take seconds, which then never keep short ones waiting.
const SLOW_READERS: u32 = 2;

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
    readers: Pool,
    slow_readers: Pool,
    /// One connection, so that this hub's writers queue in order and never spin on a lock.
    writer: Pool,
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
        let writer = Pool::for_writer(url)?;
        let (mut first, engine) = (Conn::acquire(&writer).await?, writer.engine());
        let sqlite_file = match engine {
            Engine::Sqlite => first.open_sqlite_file().await?,
            Engine::Postgres => None,
        };
        Ok(Self {
            engine,
            writer,
            readers: Pool::for_readers(url, READERS)?,
            slow_readers: Pool::for_readers(url, SLOW_READERS)?,
            sqlite_file: sqlite_file.map(Arc::new),
        })
    }

    pub async fn read(&self) -> Result<Conn, StoreError> {
        Conn::acquire(&self.readers).await
    }

    /// For history and backups.
    pub async fn read_slowly(&self) -> Result<Conn, StoreError> {
        Conn::acquire(&self.slow_readers).await
    }

    /// Takes the fleet's one write lock. Dropping the transaction rolls it back.
    pub async fn write(&self, durability: Durability) -> Result<Tx, StoreError> {
        Tx::begin(Conn::acquire(&self.writer).await?, durability).await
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
