//! Join tokens, kept as hashes.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use vitals_common::{Millis, definition::check_name, selector::Labels, text::matches_pattern};

use super::{
    ChangeError, Conn, Durability, Store, StoreError, Tx,
    sql::{Row, args, json},
};

const ID_CHARS: usize = 12;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinTokenRecord {
    pub hash: String,
    /// A name, or a pattern.
    pub cluster: String,
    pub labels: Labels,
    pub expires_at: Millis,
    pub uses_left: u32,
    pub replace: bool,
    pub created_seq: i64,
}

impl JoinTokenRecord {
    pub fn id(&self) -> &str {
        self.hash.get(..ID_CHARS).unwrap_or_default()
    }

    pub(super) fn is_pattern(&self) -> bool {
        self.cluster.contains('*')
    }

    /// The name that an agent which asks for `asked` may take.
    pub(super) fn name_for(&self, asked: &str) -> Result<String, String> {
        let allowed = &self.cluster;
        match asked {
            "" if self.is_pattern() => Err(format!(
                "the join token is for any name like {allowed}: give --cluster-name"
            )),
            "" => Ok(allowed.clone()),
            _ if matches_pattern(allowed, asked) => check_name(asked).map(|()| asked.to_owned()),
            _ => Err(format!("the join token is for {allowed}, not {asked}")),
        }
    }
}

impl Store {
    pub async fn revoke_join_token(
        &self,
        id: &str,
        actor: &str,
    ) -> Result<JoinTokenRecord, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let delete = format!(
            "DELETE FROM join_tokens WHERE substr(hash, 1, {ID_CHARS}) = $1 RETURNING body"
        );
        let row = tx.row(&delete, args![id]).await?;
        let row =
            row.ok_or_else(|| ChangeError::NotFound(format!("there is no join token {id}")))?;
        let record: JoinTokenRecord = row.json(0)?;
        tx.audit(
            actor,
            "revoke",
            &format!("join token {id} for {}", record.cluster),
        );
        tx.commit().await?;
        Ok(record)
    }
}

impl Conn {
    pub async fn join_tokens(&mut self) -> Result<Vec<JoinTokenRecord>, StoreError> {
        let rows = self.rows("SELECT body FROM join_tokens", args![]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }

    /// Those of `hashes` that exist, by hash.
    pub(super) async fn join_tokens_with(
        &mut self,
        hashes: impl Iterator<Item = &str>,
    ) -> Result<HashMap<String, JoinTokenRecord>, StoreError> {
        let select = "SELECT hash, body FROM join_tokens WHERE hash IN (VALUES {rows})";
        let rows = self.bulk(select, hashes.map(|hash| args![hash]).collect());
        let token = |row: &Row| Ok((row.text(0)?.to_owned(), row.json(1)?));
        rows.await?.iter().map(token).collect()
    }
}

impl Tx {
    pub async fn save_join_tokens(&mut self, tokens: &[JoinTokenRecord]) -> Result<(), StoreError> {
        let upsert = "INSERT INTO join_tokens (hash, expires_at, body) VALUES {rows} \
             ON CONFLICT (hash) DO UPDATE SET body = excluded.body";
        let row = |token: &JoinTokenRecord| Ok(args![&token.hash, token.expires_at, json(token)?]);
        let rows = tokens.iter().map(row).collect::<Result<_, StoreError>>()?;
        self.bulk(upsert, rows).await.map(drop)
    }

    pub async fn forget_join_tokens(&mut self, expired_before: Millis) -> Result<(), StoreError> {
        let delete = "DELETE FROM join_tokens WHERE expires_at < $1";
        self.run(delete, args![expired_before]).await.map(drop)
    }
}
