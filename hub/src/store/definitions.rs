//! The rows of Addons, HealthRules and Silences.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use vitals_common::{
    Millis,
    api::Source,
    definition::{Definition, Kind, Metadata, Spec},
};

use super::{
    Conn, StoreError, Tx,
    sql::{args, json},
};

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

impl DefinitionRecord {
    pub(super) fn definition(&self) -> Result<Definition, StoreError> {
        Ok(Definition {
            metadata: self.metadata.clone(),
            spec: Spec::from_json(self.kind, self.spec.get())?,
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
    pub(super) async fn save_definitions(
        &mut self,
        records: Vec<&DefinitionRecord>,
    ) -> Result<(), StoreError> {
        let mut rows = Vec::new();
        for record in records {
            let name = &record.metadata.name;
            rows.push(args![record.kind.as_str(), name, json(record)?]);
            self.head.definitions_seq = self.seq;
        }
        let upsert = "INSERT INTO definitions (kind, name, body) VALUES {rows} \
             ON CONFLICT (kind, name) DO UPDATE SET body = excluded.body";
        self.bulk(upsert, rows).await.map(drop)
    }

    pub(super) async fn remove_definitions(
        &mut self,
        names: &[(Kind, String)],
    ) -> Result<(), StoreError> {
        if !names.is_empty() {
            self.head.definitions_seq = self.seq;
        }
        let rows = names.iter().map(|(kind, name)| args![kind.as_str(), name]);
        let delete = "DELETE FROM definitions WHERE (kind, name) IN \
             (SELECT column1, column2 FROM (VALUES {rows}) AS gone)";
        self.bulk(delete, rows.collect()).await.map(drop)
    }
}
