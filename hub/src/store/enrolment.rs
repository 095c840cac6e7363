//! Gives identities to agents. Many requests share one transaction, and so one wait for the disk.

use std::collections::{BTreeSet, HashMap};

use vitals_common::{Millis, api::Source};

use super::{
    ChangeError, Conn, Durability, Store, StoreError, Tx,
    edit::Changed,
    join_tokens::JoinTokenRecord,
    sql::{Row, args},
};
use crate::cluster::{ClusterRecord, Identity, not_enrolled};

pub struct CertificateRequest {
    /// The name that is asked for, or empty to take the join token's.
    pub cluster: String,
    /// With no `token_hash`, it renews the certificate of a key that is enrolled.
    pub identity: Identity,
}

/// The rows that a set of requests concerns, as those requests change them.
#[derive(Default)]
struct Registry {
    tokens: HashMap<String, JoinTokenRecord>,
    clusters: HashMap<String, ClusterRecord>,
    /// The commit that voided each key.
    voided: HashMap<String, i64>,
}

impl Store {
    /// Gives the cluster's name for each request, or why it is refused.
    pub async fn certify(
        &self,
        requests: &[CertificateRequest],
    ) -> Result<Vec<Result<String, ChangeError>>, StoreError> {
        // A stranger's guess must not take the write lock.
        let mut registry = Registry::load(&mut self.read().await?, requests).await?;
        let unknown = requests.iter().map(|request| registry.unknown(request));
        if let Some(refusals) = unknown.map(|why| why.map(Err)).collect() {
            return Ok(refusals);
        }
        let mut tx = self.write(Durability::Synced).await?;
        registry = Registry::load(&mut tx, requests).await?;
        let definition =
            |(name, record): (&String, &ClusterRecord)| (name.clone(), record.definition());
        let mut before: HashMap<_, _> = registry.clusters.iter().map(definition).collect();
        let decide = |request| registry.decide(request, tx.seq, tx.now);
        let answers: Vec<_> = requests.iter().map(decide).collect();
        for (CertificateRequest { identity, .. }, answer) in requests.iter().zip(&answers) {
            let enrolled = answer
                .as_ref()
                .ok()
                .filter(|_| !identity.token_hash.is_empty());
            if let Some(record) = enrolled.and_then(|name| registry.clusters.get(name)) {
                let changed = Changed::new(
                    before.remove(&record.name),
                    Some(record.definition()),
                    false,
                );
                let actor = format!("join token {:.12}", identity.token_hash);
                tx.audit_change(&actor, Some("enrol"), &changed);
            }
        }

        let granted: BTreeSet<_> = answers.iter().flatten().collect();
        let records = granted.into_iter();
        let records = records.filter_map(|name| registry.clusters.remove(name));
        tx.save_clusters(records.collect()).await?;
        let tokens: Vec<_> = registry.tokens.into_values().collect();
        tx.save_join_tokens(&tokens).await?;
        registry.voided.retain(|_, seq| *seq == tx.seq);
        tx.void_keys(registry.voided.into_keys()).await?;
        tx.commit().await?;
        Ok(answers)
    }
}

impl Registry {
    async fn load(conn: &mut Conn, requests: &[CertificateRequest]) -> Result<Self, StoreError> {
        let identities = requests.iter().map(|request| &request.identity);
        let hashes: BTreeSet<_> = identities.clone().map(|i| &*i.token_hash).collect();
        let tokens = conn.join_tokens_with(hashes.into_iter()).await?;
        let asked = requests.iter().map(|request| &*request.cluster);
        let names = asked.chain(tokens.values().map(|token| &*token.cluster));
        let clusters = conn.clusters(&names.collect::<Vec<_>>()).await?;
        let select = "SELECT hash, seq FROM voided_keys WHERE hash IN (VALUES {rows})";
        let keys = identities.map(|identity| args![&identity.key_hash]);
        let voided = conn.bulk(select, keys.collect()).await?;
        let entry = |row: &Row| Ok((row.text(0)?.to_owned(), row.int(1)?));
        Ok(Self {
            voided: voided
                .iter()
                .map(entry)
                .collect::<Result<_, StoreError>>()?,
            tokens,
            clusters,
        })
    }

    /// The refusal of a request that has neither a known token nor an enrolled key.
    fn unknown(
        &self,
        CertificateRequest { cluster, identity }: &CertificateRequest,
    ) -> Option<ChangeError> {
        if !identity.token_hash.is_empty() {
            let why = "the join token is not known to this hub: it is wrong, or was revoked";
            return (!self.tokens.contains_key(&identity.token_hash)).then(|| refuse(why));
        }
        let holder = self.clusters.get(cluster).and_then(|c| c.identity.as_ref());
        (holder.is_none_or(|holder| holder.key_hash != identity.key_hash))
            .then(|| refuse(&not_enrolled(cluster)))
    }

    /// A request that is refused changes nothing.
    fn decide(
        &mut self,
        request: &CertificateRequest,
        seq: i64,
        now: Millis,
    ) -> Result<String, ChangeError> {
        if let Some(refusal) = self.unknown(request) {
            return Err(refusal);
        }
        let CertificateRequest { cluster, identity } = request;
        if let Some(token) = self.tokens.get(&identity.token_hash) {
            let name = token.name_for(cluster).map_err(ChangeError::Refused)?;
            self.enrol(&name, token.clone(), identity.clone(), (seq, now))?;
            return Ok(name);
        }
        let holder = self.clusters.get_mut(cluster);
        if let Some(holder) = holder.and_then(|record| record.identity.as_mut()) {
            holder.issuer_hash.clone_from(&identity.issuer_hash);
            holder.expires_at = identity.expires_at;
        }
        Ok(cluster.clone())
    }

    fn enrol(
        &mut self,
        name: &str,
        mut token: JoinTokenRecord,
        mut identity: Identity,
        (seq, now): (i64, Millis),
    ) -> Result<(), ChangeError> {
        let new = || ClusterRecord::new(name, Source::Api, seq, now);
        let mut cluster = self.clusters.get(name).cloned().unwrap_or_else(new);
        let holder = cluster.identity.take();
        let same_key = (holder.as_ref()).is_some_and(|h| h.key_hash == identity.key_hash);
        let asks_again = same_key && holder.as_ref().is_some_and(|h| h.token_hash == token.hash);
        if !asks_again {
            if token.uses_left == 0 {
                return Err(refuse(
                    "the join token is spent: make a new one with `vitals join-token`",
                ));
            } else if token.expires_at <= now {
                return Err(refuse(
                    "the join token has expired: make a new one with `vitals join-token`",
                ));
            } else if token.is_pattern() && holder.is_some() {
                return Err(refuse(&format!(
                    "the name {name} is in use, and a pattern token cannot take it"
                )));
            } else if self.voided.get(&identity.key_hash) > Some(&token.created_seq) {
                return Err(refuse(
                    "this agent's cluster was removed or replaced after the join token was made",
                ));
            }
            token.uses_left -= 1;
            if cluster.source == Source::Api && cluster.origin().is_none() {
                cluster.labels.extend(token.labels.clone());
            }
            cluster.unheard(now, "its agent has joined, and has not reported yet");
            cluster.supersede(seq);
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
                self.voided.insert(holder.key_hash, seq);
            }
        }
        cluster.identity = Some(identity);
        self.clusters.insert(name.to_owned(), cluster);
        self.tokens.insert(token.hash.clone(), token);
        Ok(())
    }
}

fn refuse(why: &str) -> ChangeError {
    ChangeError::Refused(why.to_owned())
}

impl Tx {
    /// No join token from before this commit can bring these keys back.
    pub(super) async fn void_keys(
        &mut self,
        hashes: impl IntoIterator<Item = String>,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO voided_keys (hash, seq) VALUES {rows} \
             ON CONFLICT (hash) DO UPDATE SET seq = excluded.seq";
        // Two clusters may have had one key, and a statement may change a row only once.
        let hashes = BTreeSet::from_iter(hashes).into_iter();
        let rows = hashes.map(|hash| args![hash, self.seq]).collect();
        self.bulk(upsert, rows).await.map(drop)
    }
}
