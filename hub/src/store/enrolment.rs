//! Join tokens, and the identities that they give.

use serde::{Deserialize, Serialize};
use vitals_common::{
    Millis, api::Source, definition::check_name, selector::Labels, text::matches_pattern,
};

use super::{
    ChangeError, Conn, Durability, Store, StoreError, Tx,
    clusters::{ClusterRecord, Identity},
    sql::{args, json},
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

    fn is_pattern(&self) -> bool {
        self.cluster.contains('*')
    }

    /// The name that an agent which asks for `asked` may take.
    fn name_for(&self, asked: &str) -> Result<String, String> {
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
    /// Gives a name to `identity`, which holds the hash of the token that it offers.
    pub async fn enrol(&self, asked: &str, mut identity: Identity) -> Result<String, ChangeError> {
        let refuse = |why: &str| ChangeError::Refused(why.to_owned());
        let wrong =
            || refuse("the join token is not known to this hub: it is wrong, or was revoked");
        // A stranger's guess must not take the write lock.
        self.read()
            .await?
            .join_token(&identity.token_hash)
            .await?
            .ok_or_else(wrong)?;

        let mut tx = self.write(Durability::Synced).await?;
        let mut token = tx
            .join_token(&identity.token_hash)
            .await?
            .ok_or_else(wrong)?;
        let name = token.name_for(asked).map_err(ChangeError::Refused)?;
        let mut cluster = tx
            .cluster(&name)
            .await?
            .unwrap_or_else(|| ClusterRecord::new(&name, Source::Api, &tx));
        let holder = cluster.identity.take();
        let same_key = holder
            .as_ref()
            .is_some_and(|holder| holder.key_hash == identity.key_hash);
        let asks_again = same_key && holder.as_ref().is_some_and(|h| h.token_hash == token.hash);
        if !asks_again {
            if token.uses_left == 0 {
                return Err(refuse(
                    "the join token is spent: make a new one with `vitals join-token`",
                ));
            } else if token.expires_at <= tx.now {
                return Err(refuse(
                    "the join token has expired: make a new one with `vitals join-token`",
                ));
            } else if token.is_pattern() && holder.is_some() {
                return Err(refuse(&format!(
                    "the name {name} is in use, and a pattern token cannot take it"
                )));
            } else if tx
                .voided_after(&identity.key_hash, token.created_seq)
                .await?
            {
                return Err(refuse(
                    "this agent's cluster was removed or replaced after the join token was made",
                ));
            }
            token.uses_left -= 1;
            tx.save_join_token(&token).await?;
            if cluster.source == Source::Api {
                cluster.labels.extend(token.labels);
            }
            cluster.unheard(tx.now, "its agent has joined, and has not reported yet");
            cluster.supersede(tx.seq);
        }
        if let Some(mut holder) = holder {
            if !(same_key || token.replace || holder.uid.is_empty()) && identity.uid.is_empty() {
                return Err(ChangeError::NotYet(format!(
                    "the name {name} is in use, and this agent cannot read the kube-system namespace to show that it is the same cluster"
                )));
            }
            if asks_again || !token.replace {
                holder
                    .confirm_uid(&identity.uid)
                    .map_err(ChangeError::Refused)?;
                identity.uid = holder.uid;
            }
            if !same_key {
                tx.void_key(&holder.key_hash).await?;
            }
        }
        cluster.identity = Some(identity);
        tx.save_clusters(&[cluster]).await?;
        tx.commit().await?;
        Ok(name)
    }

    /// Records a new certificate for the key that `name` is enrolled with.
    pub async fn renew(&self, name: &str, renewed: Identity) -> Result<(), ChangeError> {
        let enrolled = |cluster: Option<ClusterRecord>| {
            cluster
                .filter(|c| {
                    c.identity
                        .as_ref()
                        .is_some_and(|i| i.key_hash == renewed.key_hash)
                })
                .ok_or_else(|| ChangeError::Refused(not_enrolled(name)))
        };
        enrolled(self.read().await?.cluster(name).await?)?;
        let mut tx = self.write(Durability::Synced).await?;
        let mut cluster = enrolled(tx.cluster(name).await?)?;
        if let Some(identity) = &mut cluster.identity {
            (identity.issuer_hash, identity.expires_at) = (renewed.issuer_hash, renewed.expires_at);
        }
        tx.save_clusters(&[cluster]).await?;
        Ok(tx.commit().await?)
    }

    pub async fn revoke_join_token(&self, id: &str) -> Result<JoinTokenRecord, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let delete = format!(
            "DELETE FROM join_tokens WHERE substr(hash, 1, {ID_CHARS}) = $1 RETURNING body"
        );
        let row = tx.row(&delete, args![id]).await?;
        let row =
            row.ok_or_else(|| ChangeError::NotFound(format!("there is no join token {id}")))?;
        tx.commit().await?;
        Ok(row.json(0)?)
    }
}

pub fn not_enrolled(name: &str) -> String {
    format!("this key is not enrolled for cluster {name}: the cluster was removed or replaced")
}

impl Conn {
    pub async fn join_tokens(&mut self) -> Result<Vec<JoinTokenRecord>, StoreError> {
        let rows = self.rows("SELECT body FROM join_tokens", args![]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }

    async fn join_token(&mut self, hash: &str) -> Result<Option<JoinTokenRecord>, StoreError> {
        let row = self
            .row("SELECT body FROM join_tokens WHERE hash = $1", args![hash])
            .await?;
        row.map(|row| row.json(0)).transpose()
    }

    async fn voided_after(&mut self, key_hash: &str, seq: i64) -> Result<bool, StoreError> {
        let select = "SELECT seq FROM voided_keys WHERE hash = $1 AND seq > $2";
        Ok(self.row(select, args![key_hash, seq]).await?.is_some())
    }
}

impl Tx {
    pub async fn save_join_token(&mut self, token: &JoinTokenRecord) -> Result<(), StoreError> {
        let upsert = "INSERT INTO join_tokens (hash, expires_at, body) VALUES ($1, $2, $3) \
             ON CONFLICT (hash) DO UPDATE SET body = excluded.body";
        self.run(upsert, args![&token.hash, token.expires_at, json(token)?])
            .await
            .map(drop)
    }

    pub async fn forget_join_tokens(&mut self, expired_before: Millis) -> Result<(), StoreError> {
        let delete = "DELETE FROM join_tokens WHERE expires_at < $1";
        self.run(delete, args![expired_before]).await.map(drop)
    }

    pub(super) async fn void_key(&mut self, hash: &str) -> Result<(), StoreError> {
        let upsert = "INSERT INTO voided_keys (hash, seq) VALUES ($1, $2) \
             ON CONFLICT (hash) DO UPDATE SET seq = excluded.seq";
        let values = args![hash, self.seq];
        self.run(upsert, values).await.map(drop)
    }
}
