use sqlx::{
    SqlSafeStr,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

use super::{Store, StoreError};

/// In order, from version 1. A released one never changes: sqlx checks its checksum.
const MIGRATIONS: [(&str, &str); 1] = [("fleet", include_str!("../../migrations/0001_fleet.sql"))];

pub const LATEST: i64 = MIGRATIONS.len() as i64;

impl Store {
    pub(super) async fn migrate(&self, version: i64) -> Result<(), StoreError> {
        let migrations = (1..=version).zip(MIGRATIONS).map(|(version, (name, sql))| {
            Migration::new(
                version,
                name.into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        });
        match Migrator::with_migrations(migrations.collect())
            .run(&self.writer)
            .await
        {
            Ok(()) => Ok(()),
            Err(MigrateError::VersionMissing(newer)) => Err(StoreError::Newer(newer)),
            Err(error) => Err(StoreError::Migrate(error)),
        }
    }
}
