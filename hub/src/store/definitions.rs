//! Applying and deleting definitions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use vitals_common::{
    Millis,
    api::{Action, Applied, Source},
    definition::{CLUSTER_LABEL, ClusterSpec, Definition, Kind, Metadata, Spec},
    limits::DEFINITIONS_PER_KIND,
};

use super::{
    ChangeError, Conn, Durability, Store, StoreError, Tx,
    clusters::ClusterRecord,
    sql::{args, json},
};

/// An Addon or a HealthRule.
#[derive(Serialize, Deserialize)]
pub struct DefinitionRecord {
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: Box<RawValue>,
    pub source: Source,
    /// The commit that made it, which tells it from an earlier definition of that name.
    pub created_seq: i64,
    pub changed_at: Millis,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions {
    pub dry_run: bool,
    /// Deletes the source's Addons and HealthRules that are not among those applied.
    pub prune: bool,
}

impl Store {
    /// Stores all of `definitions` or none. A custom resource may take one over from the API,
    /// and never the other way round.
    pub async fn apply(
        &self,
        definitions: &[Definition],
        source: Source,
        options: ApplyOptions,
    ) -> Result<Vec<Applied>, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let key = |record: DefinitionRecord| ((record.kind, record.metadata.name.clone()), record);
        let mut others: BTreeMap<_, _> = tx.definitions().await?.into_iter().map(key).collect();
        let mut applied = Vec::new();
        for definition in definitions {
            let (kind, name) = (definition.kind(), definition.metadata.name.clone());
            let action = match &definition.spec {
                Spec::Cluster(spec) => tx.apply_cluster(&definition.metadata, spec, source).await?,
                _ => {
                    let before = others.remove(&(kind, name.clone()));
                    tx.apply_definition(definition, source, before).await?
                }
            };
            applied.push(Applied { kind, name, action });
        }
        for ((kind, name), _) in others.extract_if(.., |_, r| options.prune && r.source == source) {
            tx.remove_definition(kind, &name).await?;
            applied.push(Applied {
                kind,
                name,
                action: Action::Deleted,
            });
        }
        for kind in [Kind::Addon, Kind::HealthRule] {
            let kept = applied
                .iter()
                .filter(|a| a.kind == kind && a.action != Action::Deleted);
            if kept.count() + others.keys().filter(|key| key.0 == kind).count()
                > DEFINITIONS_PER_KIND
            {
                let limit = format!(
                    "a hub holds at most {DEFINITIONS_PER_KIND} {}s",
                    kind.as_str()
                );
                return Err(ChangeError::Refused(limit));
            }
        }
        if !options.dry_run {
            tx.commit().await?;
        }
        Ok(applied)
    }

    pub async fn delete(&self, kind: Kind, name: &str, by: Source) -> Result<Applied, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let absent = || ChangeError::NotFound(format!("there is no {} {name}", kind.as_str()));
        if kind == Kind::Cluster {
            let record = tx.cluster(name).await?.ok_or_else(absent)?;
            check_owner(kind, name, record.source, by)?;
            tx.remove_cluster(&record).await?;
        } else {
            let select = "SELECT body FROM definitions WHERE kind = $1 AND name = $2";
            let row = tx
                .row(select, args![kind.as_str(), name])
                .await?
                .ok_or_else(absent)?;
            check_owner(kind, name, row.json::<DefinitionRecord>(0)?.source, by)?;
            tx.remove_definition(kind, name).await?;
        }
        tx.commit().await?;
        Ok(Applied {
            kind,
            name: name.to_owned(),
            action: Action::Deleted,
        })
    }
}

impl Conn {
    pub async fn definitions(&mut self) -> Result<Vec<DefinitionRecord>, StoreError> {
        let rows = self.rows("SELECT body FROM definitions", args![]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }
}

impl Tx {
    async fn apply_definition(
        &mut self,
        definition: &Definition,
        source: Source,
        before: Option<DefinitionRecord>,
    ) -> Result<Action, ChangeError> {
        let (kind, metadata) = (definition.kind(), definition.metadata.clone());
        let spec = to_raw_value(&definition.spec).map_err(StoreError::from)?;
        if let Some(before) = &before {
            check_owner(kind, &metadata.name, before.source, source)?;
            if (&before.metadata, before.spec.get(), before.source)
                == (&metadata, spec.get(), source)
            {
                return Ok(Action::Unchanged);
            }
        }
        let created_seq = before
            .as_ref()
            .map_or(self.seq, |before| before.created_seq);
        let record = DefinitionRecord {
            kind,
            metadata,
            spec,
            source,
            created_seq,
            changed_at: self.now,
        };
        let upsert = "INSERT INTO definitions (kind, name, body) VALUES ($1, $2, $3) \
             ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body";
        self.run(
            upsert,
            args![kind.as_str(), &record.metadata.name, json(&record)?],
        )
        .await?;
        self.head.definitions_seq = self.seq;
        Ok(if before.is_some() {
            Action::Updated
        } else {
            Action::Created
        })
    }

    async fn apply_cluster(
        &mut self,
        metadata: &Metadata,
        spec: &ClusterSpec,
        source: Source,
    ) -> Result<Action, ChangeError> {
        let before = self.cluster(&metadata.name).await?;
        let mut record = before
            .clone()
            .unwrap_or_else(|| ClusterRecord::new(&metadata.name, source, self));
        check_owner(Kind::Cluster, &record.name, record.source, source)?;
        (record.labels, record.spec, record.source) =
            (metadata.labels.clone(), spec.clone(), source);
        record.labels.remove(CLUSTER_LABEL);
        if before.as_ref() == Some(&record) {
            return Ok(Action::Unchanged);
        }
        self.save_clusters(&[record]).await?;
        Ok(if before.is_some() {
            Action::Updated
        } else {
            Action::Created
        })
    }

    async fn remove_definition(&mut self, kind: Kind, name: &str) -> Result<(), StoreError> {
        self.head.definitions_seq = self.seq;
        let delete = "DELETE FROM definitions WHERE kind = $1 AND name = $2";
        self.run(delete, args![kind.as_str(), name]).await.map(drop)
    }
}

fn check_owner(kind: Kind, name: &str, owner: Source, by: Source) -> Result<(), ChangeError> {
    if (owner, by) == (Source::Crd, Source::Api) {
        return Err(ChangeError::Refused(format!(
            "{} {name} comes from a custom resource on the management cluster: change it there",
            kind.as_str()
        )));
    }
    Ok(())
}
