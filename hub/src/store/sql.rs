//! Statements that run alike on both engines, each under a deadline.

use std::{fmt::Write, time::Duration};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use sqlx::{
    AssertSqlSafe, Database, Encode, Executor, Row as _, Type, postgres::PgRow, query::Query,
    sqlite::SqliteRow,
};
use tokio::time::timeout;

use super::{
    Engine, StoreError,
    pool::{Connection, PerEngine, Pool, on_engine},
};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Bulk statements come in these sizes alone, so that few are ever prepared.
const BULK_SIZES: [usize; 5] = [256, 64, 16, 4, 1];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Arg {
    Int(i64),
    Text(String),
}

/// The values of a statement's `$1`, `$2` and so on.
macro_rules! args {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::sql::Arg::from($value)),*] };
}
pub(crate) use args;

pub struct Row(PerEngine<SqliteRow, PgRow>);

pub struct Conn {
    pub(super) engine: Engine,
    /// Taken once the connection is not to be trusted.
    inner: Option<Connection>,
    pub(super) in_transaction: bool,
}

impl Conn {
    pub(super) async fn acquire(pool: &Pool) -> Result<Self, StoreError> {
        Ok(Self {
            engine: pool.engine(),
            inner: Some(pool.acquire().await?),
            in_transaction: false,
        })
    }

    /// Runs `sql`, and gives the number of rows that it changed.
    pub async fn run(&mut self, sql: &str, args: Vec<Arg>) -> Result<u64, StoreError> {
        let connection = self.connection()?;
        let running = async {
            on_engine!(connection, it => Ok(query(sql, args).execute(&mut **it).await?.rows_affected()))
        };
        let outcome = timeout(STATEMENT_TIMEOUT, running).await;
        self.settle(outcome)
    }

    pub async fn rows(&mut self, sql: &str, args: Vec<Arg>) -> Result<Vec<Row>, StoreError> {
        let outcome = timeout(STATEMENT_TIMEOUT, self.stream(sql, args)?.try_collect()).await;
        self.settle(outcome)
    }

    /// One row at a time, and with no deadline.
    pub(super) fn stream(
        &mut self,
        sql: &str,
        args: Vec<Arg>,
    ) -> Result<BoxStream<'_, sqlx::Result<Row>>, StoreError> {
        Ok(match self.connection()? {
            Connection::Sqlite(it) => (query(sql, args).fetch(&mut **it))
                .map_ok(|row| Row(PerEngine::Sqlite(row)))
                .boxed(),
            Connection::Postgres(it) => (query(sql, args).fetch(&mut **it))
                .map_ok(|row| Row(PerEngine::Postgres(row)))
                .boxed(),
        })
    }

    pub async fn row(&mut self, sql: &str, args: Vec<Arg>) -> Result<Option<Row>, StoreError> {
        Ok(self.rows(sql, args).await?.pop())
    }

    /// Runs `sql` over `rows`, many at a time: `{rows}` in it stands for `(…), (…)`.
    pub async fn bulk(&mut self, sql: &str, rows: Vec<Vec<Arg>>) -> Result<Vec<Row>, StoreError> {
        let width = rows.first().map_or(0, Vec::len);
        let mut rest = rows.into_iter();
        let mut found = Vec::new();
        while let Some(count) = BULK_SIZES.into_iter().find(|&size| size <= rest.len()) {
            let sql = sql.replace("{rows}", &placeholders(self.engine, count, width));
            let args = rest.by_ref().take(count).flatten().collect();
            found.extend(self.rows(&sql, args).await?);
        }
        Ok(found)
    }

    /// Runs statements that take no values, without preparing them.
    pub(super) async fn script(&mut self, sql: &'static str) -> Result<(), StoreError> {
        let outcome = timeout(STATEMENT_TIMEOUT, run_script(self.connection()?, sql)).await;
        self.settle(outcome)
    }

    /// Until it is dropped, it reads the store as of one moment, while hubs go on writing.
    pub async fn begin_snapshot(&mut self) -> Result<(), StoreError> {
        self.in_transaction = true;
        self.script(match self.engine {
            Engine::Sqlite => "BEGIN",
            Engine::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
        })
        .await?;
        self.allow_idling().await
    }

    /// For a transaction that has much to work out between its statements.
    pub async fn allow_idling(&mut self) -> Result<(), StoreError> {
        match self.engine {
            Engine::Sqlite => Ok(()),
            Engine::Postgres => {
                self.script("SET LOCAL idle_in_transaction_session_timeout = '10min'")
                    .await
            }
        }
    }

    fn connection(&mut self) -> Result<&mut Connection, StoreError> {
        self.inner.as_mut().ok_or(StoreError::Timeout)
    }

    /// The SQL for the store's clock, in milliseconds.
    pub(super) fn now_sql(&self) -> &'static str {
        match self.engine {
            Engine::Sqlite => "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Engine::Postgres => "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
        }
    }

    fn settle<T, Elapsed>(
        &mut self,
        outcome: Result<sqlx::Result<T>, Elapsed>,
    ) -> Result<T, StoreError> {
        let Ok(answer) = outcome else {
            // The pool would wait on a silent server for ever, and lose the slot.
            self.inner.take().into_iter().for_each(Connection::abandon);
            return Err(StoreError::Timeout);
        };
        Ok(answer?)
    }
}

impl Drop for Conn {
    fn drop(&mut self) {
        let Some(mut inner) = self.inner.take_if(|_| self.in_transaction) else {
            return;
        };
        tokio::spawn(async move {
            if !matches!(
                timeout(STATEMENT_TIMEOUT, run_script(&mut inner, "ROLLBACK")).await,
                Ok(Ok(_))
            ) {
                inner.abandon();
            }
        });
    }
}

impl Row {
    pub fn int(&self, column: usize) -> Result<i64, StoreError> {
        Ok(match &self.0 {
            PerEngine::Sqlite(row) => row.try_get(column)?,
            // A literal or a comparison gives an integer of four bytes.
            PerEngine::Postgres(row) => {
                (row.try_get(column)).or_else(|_| row.try_get::<i32, _>(column).map(i64::from))?
            }
        })
    }

    pub(super) fn width(&self) -> usize {
        on_engine!(&self.0, row => row.len())
    }

    pub fn text(&self, column: usize) -> Result<&str, StoreError> {
        Ok(on_engine!(&self.0, row => row.try_get(column))?)
    }

    pub fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T, StoreError> {
        Ok(serde_json::from_str(self.text(column)?)?)
    }
}

pub fn json(value: &impl Serialize) -> Result<Arg, StoreError> {
    Ok(Arg::Text(serde_json::to_string(value)?))
}

async fn run_script(connection: &mut Connection, sql: &'static str) -> sqlx::Result<()> {
    on_engine!(connection, it => it.execute(sql).await.map(drop))
}

/// SQL comes from this crate alone; whatever comes from outside is bound.
fn query<D: Database>(sql: &str, args: Vec<Arg>) -> Query<'static, D, D::Arguments>
where
    i64: for<'a> Encode<'a, D> + Type<D>,
    String: for<'a> Encode<'a, D> + Type<D>,
{
    args.into_iter()
        .fold(sqlx::query(AssertSqlSafe(sql)), |query, arg| match arg {
            Arg::Int(number) => query.bind(number),
            Arg::Text(text) => query.bind(text),
        })
}

fn placeholders(engine: Engine, rows: usize, width: usize) -> String {
    let mut sql = String::new();
    for index in 0..rows * width {
        sql.push_str(match (index, index % width) {
            (0, _) => "(",
            (_, 0) => "),(",
            _ => ",",
        });
        match engine {
            // SQLite looks a named parameter up by a linear search.
            Engine::Sqlite => sql.push('?'),
            Engine::Postgres => _ = write!(sql, "${}", index + 1),
        }
    }
    sql + ")"
}

impl From<i64> for Arg {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<String> for Arg {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Arg {
    fn from(text: &str) -> Self {
        // PostgreSQL refuses a NUL, and no stored name has one.
        Self::Text(text.replace('\0', "\u{fffd}"))
    }
}

impl From<&String> for Arg {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}
