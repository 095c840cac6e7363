//! Applying and deleting definitions.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use vitals_common::{
    Millis,
    api::{Action, Applied, Source},
    definition::{CLUSTER_LABEL, ClusterSpec, Definition, Kind, Metadata, Spec},
    dependencies::Dependencies,
    limits::DEFINITIONS_PER_KIND,
};

use super::{
    ChangeError, Conn, Durability, Store, StoreError, Tx,
    sql::{args, json},
};
use crate::cluster::{ClusterRecord, check_owner};

/// Any definition but a Cluster.
#[derive(Serialize, Deserialize)]
pub struct DefinitionRecord {
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: Box<RawValue>,
    pub source: Source,
    /// The commit that made it, which tells it from an earlier definition of that name.
    pub created_seq: i64,
    pub changed_at: Millis,
    /// Schema 1 kept neither.
    #[serde(default)]
    pub created_at: Millis,
    #[serde(default)]
    pub created_by: String,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ApplyOptions {
    pub dry_run: bool,
    /// Deletes the source's Addons and HealthRules that are not among those applied.
    pub prune: bool,
}

impl Store {
    /// Stores all of `definitions` or none. It reads and writes many rows with each statement,
    /// since every other write waits meanwhile.
    pub async fn apply(
        &self,
        definitions: &[Definition],
        (actor, source): (&str, Source),
        options: ApplyOptions,
    ) -> Result<Vec<Applied>, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let key = |record: DefinitionRecord| ((record.kind, record.metadata.name.clone()), record);
        let mut others: BTreeMap<_, _> = tx.definitions().await?.into_iter().map(key).collect();
        let named = definitions.iter().filter(|d| d.kind() == Kind::Cluster);
        let names: Vec<_> = named.map(|d| d.metadata.name.as_str()).collect();
        let mut changes = Changes {
            seq: tx.seq,
            now: tx.now,
            actor,
            source,
            stored_clusters: tx.clusters(&names).await?,
            clusters: BTreeMap::new(),
            definitions: BTreeMap::new(),
        };
        let mut applied = Vec::new();
        for definition in definitions {
            let (kind, name) = (definition.kind(), definition.metadata.name.clone());
            let action = match &definition.spec {
                Spec::Cluster(spec) => changes.cluster(&definition.metadata, spec)?,
                _ => changes.definition(definition, others.remove(&(kind, name.clone())))?,
            };
            applied.push(Applied { kind, name, action });
        }
        let mut pruned = Vec::new();
        // Silences are made by whoever is on call, and are in no file.
        let is_pruned = |_: &_, record: &mut DefinitionRecord| {
            options.prune && record.source == source && record.kind != Kind::Silence
        };
        for ((kind, name), _) in others.extract_if(.., is_pruned) {
            pruned.push((kind, name.clone()));
            let action = Action::Deleted;
            applied.push(Applied { kind, name, action });
        }
        refuse_cycle(definitions, others.values())?;
        for kind in [Kind::Addon, Kind::HealthRule, Kind::Silence] {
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
            tx.save_clusters(changes.clusters.into_values().collect())
                .await?;
            tx.save_definitions(changes.definitions.into_values())
                .await?;
            tx.remove_definitions(&pruned).await?;
            tx.commit().await?;
        }
        Ok(applied)
    }

    /// Deletes any definition but a Cluster, and tells whether there was one.
    pub async fn delete(&self, kind: Kind, name: &str, by: Source) -> Result<bool, ChangeError> {
        let mut tx = self.write(Durability::Synced).await?;
        let select = "SELECT body FROM definitions WHERE kind = $1 AND name = $2";
        let Some(row) = tx.row(select, args![kind.as_str(), name]).await? else {
            return Ok(false);
        };
        let owner = row.json::<DefinitionRecord>(0)?.source;
        check_owner(kind, name, owner, by).map_err(ChangeError::Refused)?;
        tx.remove_definitions(&[(kind, name.to_owned())]).await?;
        tx.commit().await?;
        Ok(true)
    }
}

fn refuse_cycle<'a>(
    applied: &[Definition],
    kept: impl Iterator<Item = &'a DefinitionRecord>,
) -> Result<(), ChangeError> {
    #[derive(Deserialize)]
    struct Declared {
        #[serde(default, rename = "dependsOn")]
        on: Vec<String>,
    }
    let mut addons = Vec::new();
    for Definition { metadata, spec } in applied {
        if let Spec::Addon(spec) = spec {
            addons.push((metadata.name.as_str(), spec.depends_on.clone()));
        }
    }
    if addons.iter().all(|(_, on)| on.is_empty()) {
        return Ok(());
    }
    for record in kept.filter(|record| record.kind == Kind::Addon) {
        let declared: Declared =
            serde_json::from_str(record.spec.get()).map_err(StoreError::from)?;
        addons.push((&record.metadata.name, declared.on));
    }
    let checked = Dependencies::new(addons.iter().map(|(name, on)| (*name, &on[..]))).check();
    checked.map_err(|cycle| ChangeError::Refused(cycle.to_string()))
}

impl Conn {
    pub async fn definitions(&mut self) -> Result<Vec<DefinitionRecord>, StoreError> {
        let rows = self.rows("SELECT body FROM definitions", args![]).await?;
        rows.iter().map(|row| row.json(0)).collect()
    }
}

impl Tx {
    async fn save_definitions(
        &mut self,
        records: impl Iterator<Item = DefinitionRecord>,
    ) -> Result<(), StoreError> {
        let mut rows = Vec::new();
        for record in records {
            let name = &record.metadata.name;
            rows.push(args![record.kind.as_str(), name, json(&record)?]);
            self.head.definitions_seq = self.seq;
        }
        let upsert = "INSERT INTO definitions (kind, name, body) VALUES {rows} \
             ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body";
        self.bulk(upsert, rows).await.map(drop)
    }

    async fn remove_definitions(&mut self, names: &[(Kind, String)]) -> Result<(), StoreError> {
        if !names.is_empty() {
            self.head.definitions_seq = self.seq;
        }
        let rows = names.iter().map(|(kind, name)| args![kind.as_str(), name]);
        let delete = "DELETE FROM definitions WHERE (kind, name) IN \
             (SELECT column1, column2 FROM (VALUES {rows}) AS gone)";
        self.bulk(delete, rows.collect()).await.map(drop)
    }
}

/// The rows that one `apply` is to write.
struct Changes<'a> {
    actor: &'a str,
    seq: i64,
    now: Millis,
    source: Source,
    stored_clusters: HashMap<String, ClusterRecord>,
    clusters: BTreeMap<String, ClusterRecord>,
    definitions: BTreeMap<(Kind, String), DefinitionRecord>,
}

impl Changes<'_> {
    fn definition(
        &mut self,
        definition: &Definition,
        before: Option<DefinitionRecord>,
    ) -> Result<Action, ChangeError> {
        let (kind, metadata, source) = (definition.kind(), &definition.metadata, self.source);
        let spec = to_raw_value(&definition.spec).map_err(StoreError::from)?;
        if let Some(before) = &before {
            check_owner(kind, &metadata.name, before.source, source)
                .map_err(ChangeError::Refused)?;
            if (&before.metadata, before.spec.get(), before.source)
                == (metadata, spec.get(), source)
            {
                return Ok(Action::Unchanged);
            }
        }
        let record = DefinitionRecord {
            kind,
            metadata: metadata.clone(),
            spec,
            source,
            created_seq: (before.as_ref()).map_or(self.seq, |before| before.created_seq),
            changed_at: self.now,
            created_at: before.as_ref().map_or(self.now, |before| before.created_at),
            created_by: (before.as_ref())
                .map_or(self.actor, |before| &before.created_by)
                .to_owned(),
        };
        self.definitions
            .insert((kind, metadata.name.clone()), record);
        Ok(before.map_or(Action::Created, |_| Action::Updated))
    }

    fn cluster(&mut self, metadata: &Metadata, spec: &ClusterSpec) -> Result<Action, ChangeError> {
        let (name, source) = (&metadata.name, self.source);
        let before = self.stored_clusters.get(name);
        let new = || ClusterRecord::new(name, source, self.seq, self.now);
        let mut record = before.cloned().unwrap_or_else(new);
        check_owner(Kind::Cluster, name, record.source, source).map_err(ChangeError::Refused)?;
        (record.labels, record.spec, record.source) =
            (metadata.labels.clone(), spec.clone(), source);
        record.labels.remove(CLUSTER_LABEL);
        if before == Some(&record) {
            return Ok(Action::Unchanged);
        }
        self.clusters.insert(name.clone(), record);
        Ok(before.map_or(Action::Created, |_| Action::Updated))
    }
}
