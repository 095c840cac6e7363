//! Operators' bearer tokens, kept as hashes.

use std::collections::HashMap;

use vitals_common::{
    Millis,
    api::{Role, TokenRequest, TokenView},
    staleness::millis,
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
    /// Stores a token, in place of any with that name. `user` is who signed on to get it.
    pub async fn save_token(
        &mut self,
        request: TokenRequest,
        user: Option<String>,
        hash: &str,
    ) -> Result<TokenView, StoreError> {
        let view = TokenView {
            name: request.name,
            role: request.role,
            scope: request.scope,
            user,
            created: timestamp(self.now),
            expires: (request.ttl).map(|ttl| timestamp(self.now.saturating_add(millis(ttl.0)))),
            last_used: None,
            token: None,
        };
        let upsert = "INSERT INTO tokens (name, hash, body) VALUES ($1, $2, $3) \
             ON CONFLICT (name) DO UPDATE SET hash = excluded.hash, body = excluded.body";
        self.run(upsert, args![&view.name, hash, json(&view)?])
            .await?;
        self.head.trust_seq = self.seq;
        Ok(view)
    }

    /// Mirrors do not follow this, since no request is judged by it.
    pub async fn note_token_use(&mut self, hash: &str, at: Millis) -> Result<(), StoreError> {
        let Some(row) = self
            .row("SELECT body FROM tokens WHERE hash = $1", args![hash])
            .await?
        else {
            return Ok(());
        };
        let mut view: TokenView = row.json(0)?;
        view.last_used = view.last_used.max(Some(timestamp(at)));
        let update = "UPDATE tokens SET body = $1 WHERE name = $2";
        self.run(update, args![json(&view)?, &view.name])
            .await
            .map(drop)
    }
}

impl Store {
    pub async fn create_token(
        &self,
        request: TokenRequest,
        hash: &str,
        actor: &str,
    ) -> Result<TokenView, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        if tx
            .tokens()
            .await?
            .values()
            .any(|token| token.name == request.name)
        {
            return Err(ChangeError::Refused(format!(
                "there is a token {} already",
                request.name
            )));
        }
        let view = tx.save_token(request, None, hash).await?;
        tx.audit(actor, "create", &describe(&view));
        tx.commit().await?;
        Ok(view)
    }

    /// Also forgets the sessions that have run out.
    pub async fn create_session(
        &self,
        request: TokenRequest,
        user: &str,
        hash: &str,
    ) -> Result<TokenView, StoreError> {
        let mut tx = self.write(Durability::Synced).await?;
        let (tokens, now) = (tx.tokens().await?, Some(timestamp(tx.now)));
        let ended = tokens
            .values()
            .filter(|token| token.user.is_some() && token.expires < now);
        let ended = ended.map(|token| args![&token.name]).collect();
        tx.bulk("DELETE FROM tokens WHERE name IN (VALUES {rows})", ended)
            .await?;
        let view = tx.save_token(request, Some(user.to_owned()), hash).await?;
        tx.audit(user, "sign on", &describe(&view));
        tx.commit().await?;
        Ok(view)
    }

    pub async fn revoke_token(&self, name: &str, actor: &str) -> Result<TokenView, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let row = tx
            .row(
                "DELETE FROM tokens WHERE name = $1 RETURNING body",
                args![name],
            )
            .await?;
        let row = row.ok_or_else(|| ChangeError::NotFound(format!("there is no token {name}")))?;
        let revoked: TokenView = row.json(0)?;
        let is_lasting_admin =
            |token: &TokenView| token.role == Role::Admin && token.expires.is_none();
        if is_lasting_admin(&revoked) && !tx.tokens().await?.values().any(is_lasting_admin) {
            let why =
                format!("{name} is the last admin token that does not expire: make another first");
            return Err(ChangeError::Refused(why));
        }
        tx.head.trust_seq = tx.seq;
        tx.audit(actor, "revoke", &format!("token {name}"));
        tx.commit().await?;
        Ok(revoked)
    }
}

/// Such as `token net (Operator; addons team=net)`.
fn describe(
    TokenView {
        name, role, scope, ..
    }: &TokenView,
) -> String {
    let selectors = [("addons", &scope.addons), ("clusters", &scope.clusters)];
    let given = selectors
        .iter()
        .filter(|(_, selector)| !selector.is_empty());
    let scope: String = given
        .map(|(of, selector)| format!("; {of} {selector}"))
        .collect();
    format!("token {name} ({role:?}{scope})")
}
