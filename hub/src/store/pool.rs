//! Connections to either engine. sqlx's `Any` driver would hide PostgreSQL's connect options.

use std::time::Duration;

use sqlx::{
    Executor, PgConnection, PgPool, Postgres, Sqlite, SqlitePool,
    pool::{PoolConnection, PoolOptions},
    postgres::PgConnectOptions,
};

use super::{Engine, StoreError};

const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(10);
/// SQLite's own checkpoint is only for when [`super::Store::copy_wal`] cannot keep up.
const SQLITE_SETUP: &str = "PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL; \
     PRAGMA wal_autocheckpoint = 64000; PRAGMA journal_size_limit = 134217728";
/// In KiB. It holds a batch's pages until the commit, and the upper levels of the indexes.
const SQLITE_WRITER_CACHE: &str = "PRAGMA cache_size = -8192";
/// A hub that freezes inside a transaction must not hold the lock against the others.
const POSTGRES_SETUP: &str = "SET idle_in_transaction_session_timeout = '3s'; SET jit = off; \
     SET client_min_messages = warning";

/// The same thing, for one engine or the other.
#[derive(Clone)]
pub(super) enum PerEngine<S, P> {
    Sqlite(S),
    Postgres(P),
}

/// Evaluates `$body` with whichever `$inner` is in `$value`.
macro_rules! on_engine {
    ($value:expr, $inner:pat => $body:expr) => {
        match $value {
            $crate::store::pool::PerEngine::Sqlite($inner) => $body,
            $crate::store::pool::PerEngine::Postgres($inner) => $body,
        }
    };
}
pub(super) use on_engine;

pub(super) type Pool = PerEngine<SqlitePool, PgPool>;
pub(super) type Connection = PerEngine<PoolConnection<Sqlite>, PoolConnection<Postgres>>;

impl<S, P> PerEngine<S, P> {
    pub fn engine(&self) -> Engine {
        match self {
            Self::Sqlite(_) => Engine::Sqlite,
            Self::Postgres(_) => Engine::Postgres,
        }
    }
}

impl Pool {
    pub fn for_writer(url: &str) -> Result<Self, StoreError> {
        Self::new(url, 1, &[SQLITE_SETUP, SQLITE_WRITER_CACHE])
    }

    pub fn for_readers(url: &str, connections: u32) -> Result<Self, StoreError> {
        Self::new(url, connections, &[SQLITE_SETUP])
    }

    /// It connects only once it is asked for a connection.
    fn new(url: &str, connections: u32, pragmas: &'static [&str]) -> Result<Self, StoreError> {
        match url.split_once(':') {
            Some(("sqlite", _)) => sqlite(url, connections, pragmas).map(Self::Sqlite),
            Some(("postgres" | "postgresql", _)) => postgres(url, connections).map(Self::Postgres),
            _ => Err(StoreError::UnknownEngine),
        }
    }

    pub async fn acquire(&self) -> Result<Connection, StoreError> {
        let acquired = match self {
            Self::Sqlite(pool) => pool.acquire().await.map(Connection::Sqlite),
            Self::Postgres(pool) => pool.acquire().await.map(Connection::Postgres),
        };
        acquired.map_err(|error| match error {
            sqlx::Error::PoolTimedOut => StoreError::Timeout,
            error => error.into(),
        })
    }

    pub async fn close(&self) {
        on_engine!(self, pool => pool.close().await);
    }
}

impl Connection {
    /// Closes it without a word to the server, and frees its place in the pool.
    pub fn abandon(self) {
        on_engine!(self, connection => drop(connection.detach()));
    }
}

fn options<Database: sqlx::Database>(connections: u32) -> PoolOptions<Database> {
    PoolOptions::new()
        .max_connections(connections)
        .acquire_timeout(ACQUIRE_TIMEOUT)
        .test_before_acquire(false)
}

fn sqlite(url: &str, connections: u32, pragmas: &'static [&str]) -> Result<SqlitePool, StoreError> {
    let options = options::<Sqlite>(connections).after_connect(move |connection, _| {
        Box::pin(async move {
            for script in pragmas {
                connection.execute(*script).await?;
            }
            Ok(())
        })
    });
    Ok(options.connect_lazy(url)?)
}

fn postgres(url: &str, connections: u32) -> Result<PgPool, StoreError> {
    // PgBouncer refuses the parameter, and no column holds a fraction.
    let server = url.parse::<PgConnectOptions>()?.extra_float_digits(None);
    let options = options::<Postgres>(connections)
        .after_connect(|connection, _| {
            Box::pin(async move { connection.execute(POSTGRES_SETUP).await.map(drop) })
        })
        .before_acquire(|connection, _| Box::pin(takes_writes(connection)));
    Ok(options.connect_lazy_with(server))
}

/// After a failover, an open connection may lead to a node that has become read-only, while a new
/// one leads to the new primary. Readers move too, since that node may never catch up.
async fn takes_writes(connection: &mut PgConnection) -> sqlx::Result<bool> {
    let setting = connection.fetch_one("SHOW transaction_read_only").await?;
    Ok(sqlx::Row::try_get::<&str, _>(&setting, 0)? == "off")
}
