use sqlx::{
    AssertSqlSafe, SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::{Engine, Store, StoreError, pool::on_engine};

/// In order, from version 1: a name, the SQL, and what PostgreSQL alone runs after it.
/// A released one never changes: sqlx checks its checksum.
const MIGRATIONS: [(&str, &str, &str); 2] = [
    ("fleet", include_str!("../../migrations/0001_fleet.sql"), ""),
    (
        "log",
        include_str!("../../migrations/0002_log.sql"),
        include_str!("../../migrations/0002_log.postgres.sql"),
    ),
];

pub const LATEST: i64 = MIGRATIONS.len() as i64;

impl Store {
    pub(super) async fn migrate(&self, version: i64) -> Result<(), StoreError> {
        let migrations =
            (1..=version)
                .zip(MIGRATIONS)
                .map(|(version, (name, sql, on_postgres))| {
                    let sql = match self.engine {
                        Engine::Sqlite => sql.to_owned(),
                        Engine::Postgres => [sql, on_postgres].concat(),
                    };
                    Migration::new(
                        version,
                        name.into(),
                        MigrationType::Simple,
                        AssertSqlSafe(sql).into_sql_str(),
                        false,
                    )
                });
        let migrator = Migrator::with_migrations(migrations.collect());
        match on_engine!(&self.writer, pool => migrator.run(pool).await) {
            Ok(()) => Ok(()),
            Err(MigrateError::VersionMissing(newer)) => Err(StoreError::Newer(newer)),
            Err(error) => Err(StoreError::Migrate(error)),
        }
    }
}
