//! Operators' bearer tokens, kept as hashes.

use std::collections::HashMap;

use vitals_common::{
    api::{Caller, Role, TokenView},
    timestamp,
};

use super::{
    ChangeError, Conn, Durability, Store, StoreError, Tx,
    sql::{args, json},
};

impl Conn {
    /// Every token, by its hash.
    pub async fn tokens(&mut self) -> Result<HashMap<String, TokenView>, StoreError> {
        let rows = self.rows("SELECT hash, body FROM tokens", args![]).await?;
        rows.iter()
            .map(|row| Ok((row.text(0)?.to_owned(), row.json(1)?)))
            .collect()
    }
}

impl Tx {
    /// Stores a token, in place of any with that name.
    pub async fn save_token(
        &mut self,
        holder: Caller,
        hash: &str,
    ) -> Result<TokenView, StoreError> {
        let Caller { name, role } = holder;
        let view = TokenView {
            name,
            role,
            created: timestamp(self.now),
            token: None,
        };
        let upsert = "INSERT INTO tokens (name, hash, body) VALUES ($1, $2, $3) \
             ON CONFLICT (name) DO UPDATE SET hash = excluded.hash, body = excluded.body";
        self.run(upsert, args![&view.name, hash, json(&view)?])
            .await?;
        self.head.trust_seq = self.seq;
        Ok(view)
    }
}

impl Store {
    pub async fn create_token(&self, holder: Caller, hash: &str) -> Result<TokenView, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        if tx
            .tokens()
            .await?
            .values()
            .any(|token| token.name == holder.name)
        {
            return Err(ChangeError::Refused(format!(
                "there is a token {} already",
                holder.name
            )));
        }
        let view = tx.save_token(holder, hash).await?;
        tx.commit().await?;
        Ok(view)
    }

    pub async fn revoke_token(&self, name: &str) -> Result<TokenView, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let row = tx
            .row(
                "DELETE FROM tokens WHERE name = $1 RETURNING body",
                args![name],
            )
            .await?;
        let row = row.ok_or_else(|| ChangeError::NotFound(format!("there is no token {name}")))?;
        if !tx
            .tokens()
            .await?
            .values()
            .any(|token| token.role == Role::Admin)
        {
            let why = format!("{name} is the last admin token: make another first");
            return Err(ChangeError::Refused(why));
        }
        tx.head.trust_seq = tx.seq;
        tx.commit().await?;
        Ok(row.json(0)?)
    }
}
