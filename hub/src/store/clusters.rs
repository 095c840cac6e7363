//! A cluster's definition, identity and stream.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use vitals_common::{
    Millis, api::Source, definition::ClusterSpec, selector::Labels, staleness::Link,
};

use super::{
    Conn, StoreError, Tx,
    sql::{Row, args, json},
    states::StateChanges,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterRecord {
    pub name: String,
    /// The commit that made it, which tells it from an earlier cluster of that name.
    pub created_seq: i64,
    pub source: Source,
    pub labels: Labels,
    pub spec: ClusterSpec,
    pub identity: Option<Identity>,
    /// Only the session with this epoch may write the cluster's verdicts.
    pub epoch: i64,
    /// The lease of the hub that holds that session, or 0.
    pub lease: i64,
    pub link: Link,
    pub link_since: Millis,
    /// Why the link is not live.
    pub link_message: String,
    pub agent_version: String,
    pub kubernetes_version: String,
    pub refresh_wanted: i64,
    pub refresh_answered: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub key_hash: String,
    /// The join token that it spent.
    pub token_hash: String,
    /// The UID of `kube-system`, or empty until an agent could read it.
    pub uid: String,
    /// The CA and the end of its latest certificate.
    pub issuer_hash: String,
    pub expires_at: Millis,
}

impl ClusterRecord {
    pub fn new(name: &str, source: Source, tx: &Tx) -> Self {
        Self {
            name: name.to_owned(),
            created_seq: tx.seq,
            source,
            labels: Labels::new(),
            spec: ClusterSpec::default(),
            identity: None,
            epoch: tx.seq,
            lease: 0,
            link: Link::Never,
            link_since: tx.now,
            link_message: "no agent has joined".to_owned(),
            agent_version: String::new(),
            kubernetes_version: String::new(),
            refresh_wanted: 0,
            refresh_answered: 0,
        }
    }

    /// Notes that the cluster was last heard at `since`. A grace that is running runs on.
    pub fn unheard(&mut self, since: Millis, why: &str) {
        if self.link == Link::Live {
            (self.link, self.link_since) = (Link::Stale, since.max(self.link_since));
        }
        why.clone_into(&mut self.link_message);
    }

    /// Takes the cluster from the session that holds it.
    pub fn supersede(&mut self, epoch: i64) {
        (self.epoch, self.lease) = (epoch, 0);
    }
}

impl Identity {
    /// Checks that `uid` is the cluster that enrolled, or learns it. An empty one says nothing.
    pub fn confirm_uid(&mut self, uid: &str) -> Result<(), String> {
        if self.uid.is_empty() {
            uid.clone_into(&mut self.uid);
        } else if !uid.is_empty() && self.uid != uid {
            return Err(format!(
                "the name belongs to a cluster whose kube-system UID is {}, not {uid}: \
                 if it was rebuilt, join with a token made with --replace",
                self.uid
            ));
        }
        Ok(())
    }
}

impl Conn {
    pub async fn cluster(&mut self, name: &str) -> Result<Option<ClusterRecord>, StoreError> {
        let row = self
            .row("SELECT body FROM clusters WHERE name = $1", args![name])
            .await?;
        row.map(|row| row.json(0)).transpose()
    }

    /// Rows of name, epoch and record, for those of `names` that exist.
    pub(super) async fn cluster_rows<'a>(
        &mut self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<Row>, StoreError> {
        let names = names.into_iter().map(|name| args![name]).collect();
        self.bulk(
            "SELECT name, epoch, body FROM clusters WHERE name IN (VALUES {rows})",
            names,
        )
        .await
    }

    /// Those of `claims` whose cluster has another epoch, or is gone. It seldom gives a row,
    /// which is what makes it cheap.
    pub(super) async fn outdated_epochs<'a>(
        &mut self,
        claims: impl Iterator<Item = (&'a str, i64)>,
    ) -> Result<HashSet<(String, i64)>, StoreError> {
        let select = "SELECT column1, column2 FROM (VALUES {rows}) AS claims WHERE NOT EXISTS \
             (SELECT 1 FROM clusters WHERE name = column1 AND epoch = column2)";
        let claims = claims.map(|(name, epoch)| args![name, epoch]).collect();
        let claim = |row: &Row| Ok((row.text(0)?.to_owned(), row.int(1)?));
        self.bulk(select, claims).await?.iter().map(claim).collect()
    }

    pub async fn clusters_after(&mut self, seq: i64) -> Result<Vec<ClusterRecord>, StoreError> {
        let rows = self
            .rows("SELECT body FROM clusters WHERE seq > $1", args![seq])
            .await?;
        rows.iter().map(|row| row.json(0)).collect()
    }

    pub async fn cluster_names(&mut self) -> Result<Vec<String>, StoreError> {
        let rows = self.rows("SELECT name FROM clusters", args![]).await?;
        rows.iter().map(|row| Ok(row.text(0)?.to_owned())).collect()
    }
}

impl Tx {
    pub async fn save_clusters(&mut self, records: &[ClusterRecord]) -> Result<(), StoreError> {
        let row =
            |record: &ClusterRecord| Ok(args![&record.name, self.seq, record.epoch, json(record)?]);
        let rows = records.iter().map(row).collect::<Result<_, StoreError>>()?;
        let upsert = "INSERT INTO clusters (name, seq, epoch, body) VALUES {rows} ON CONFLICT (name) \
             DO UPDATE SET seq = excluded.seq, epoch = excluded.epoch, body = excluded.body";
        self.bulk(upsert, rows).await.map(drop)
    }

    /// Forgets the cluster and voids its key. Its history stays, and says that it ended.
    pub(super) async fn remove_cluster(
        &mut self,
        record: &ClusterRecord,
    ) -> Result<(), StoreError> {
        let mut states = StateChanges::load(self, &[&record.name], &[]).await?;
        states.end(&record.name, |_| true);
        states.save(self).await?;
        for delete in [
            "DELETE FROM resources WHERE cluster = $1",
            "DELETE FROM states WHERE cluster = $1",
            "DELETE FROM clusters WHERE name = $1",
        ] {
            self.run(delete, args![&record.name]).await?;
        }
        self.head.removals_seq = self.seq;
        if let Some(identity) = &record.identity {
            self.void_key(&identity.key_hash).await?;
        }
        Ok(())
    }

    /// Asks the agents of `names` for a refresh, whose number is this commit's.
    pub async fn ask_refresh(&mut self, names: &[String]) -> Result<(), StoreError> {
        // In parts, since PostgreSQL ends a transaction that idles while all are parsed.
        for names in names.chunks(1024) {
            let mut records = Vec::new();
            for row in self.cluster_rows(names.iter().map(String::as_str)).await? {
                records.push(ClusterRecord {
                    refresh_wanted: self.seq,
                    ..row.json(2)?
                });
            }
            self.save_clusters(&records).await?;
        }
        Ok(())
    }
}
