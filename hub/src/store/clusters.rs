//! Clusters' records. Each change to one goes into the log too.

use std::collections::HashMap;

use super::{
    Conn, StoreError, Tx,
    sql::{Row, args, json},
};
use crate::cluster::{Batch, ClusterRecord, Decided};

/// PostgreSQL ends a transaction that idles while very many are parsed or encoded.
const RECORDS_AT_ONCE: usize = 1024;

impl Conn {
    /// Those of `names` that exist.
    pub(super) async fn clusters(
        &mut self,
        names: &[&str],
    ) -> Result<HashMap<String, ClusterRecord>, StoreError> {
        let select = "SELECT body FROM clusters WHERE name IN (VALUES {rows})";
        let mut found = HashMap::new();
        for names in names.chunks(RECORDS_AT_ONCE) {
            let names = names.iter().map(|name| args![*name]).collect();
            for row in self.bulk(select, names).await? {
                let record: ClusterRecord = row.json(0)?;
                found.insert(record.name.clone(), record);
            }
        }
        Ok(found)
    }

    pub async fn all_clusters(&mut self) -> Result<Vec<ClusterRecord>, StoreError> {
        let rows = self.rows("SELECT body FROM clusters", args![]).await?;
        rows.iter().map(|row: &Row| row.json(0)).collect()
    }
}

impl Tx {
    /// Each cluster may be among `records` once.
    pub(super) async fn save_clusters(
        &mut self,
        records: Vec<ClusterRecord>,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO clusters (name, seq, epoch, body) VALUES {rows} ON CONFLICT (name) \
             DO UPDATE SET seq = excluded.seq, epoch = excluded.epoch, body = excluded.body";
        for records in records.chunks(RECORDS_AT_ONCE) {
            let row = |record: &ClusterRecord| {
                Ok(args![&record.name, self.seq, record.epoch, json(record)?])
            };
            let rows = records.iter().map(row).collect::<Result<_, StoreError>>()?;
            self.bulk(upsert, rows).await?;
        }
        self.entry.records.extend(records);
        Ok(())
    }

    /// Writes what the state machine decided, and gives the number of transitions.
    pub async fn save_batch(&mut self, batch: Batch) -> Result<usize, StoreError> {
        let Decided {
            entry,
            history,
            image_changes,
            unheard,
            voided_keys,
        } = batch.finish();
        self.save_clusters(entry.records).await?;
        for delete in [
            "DELETE FROM checkpoints WHERE cluster IN (VALUES {rows})",
            "DELETE FROM clusters WHERE name IN (VALUES {rows})",
        ] {
            let names = entry.removed.iter().map(|name| args![name]).collect();
            self.bulk(delete, names).await?;
        }
        self.void_keys(voided_keys).await?;
        self.add_unheard(unheard).await?;
        self.add_image_changes(image_changes).await?;
        self.add_history(&history).await?;
        (self.entry.deltas, self.entry.removed) = (entry.deltas, entry.removed);
        Ok(history.len())
    }
}
