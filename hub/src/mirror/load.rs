//! Reads the whole fleet: records, checkpoints, and the log since those.

use std::{collections::HashMap, sync::Arc, time::Duration};

use super::{catalog::Catalog, clusters::Clusters, fleet::Fleet};
use crate::store::{Store, StoreError};

pub(super) async fn load(store: &Store, default_grace: Duration) -> Result<Fleet, StoreError> {
    let mut conn = store.read().await?;
    conn.begin_snapshot().await?;
    let moment = conn.moment().await?;
    let catalog = Catalog::new(conn.definitions().await?)?;

    let mut clusters = Clusters::default();
    // For each cluster, the commit after which the log applies. What precedes its record is of
    // an earlier cluster of that name.
    let mut starts = HashMap::new();
    for record in conn.all_clusters().await? {
        starts.insert(record.name.clone(), record.created_seq);
        clusters.set_record(record, &catalog);
    }

    let mut after = Some(String::new());
    while let Some(last) = after.take() {
        for checkpoint in conn.checkpoints(&last).await? {
            if let Some(start) = starts.get_mut(&checkpoint.cluster)
                && *start <= checkpoint.seq
            {
                *start = checkpoint.seq;
                clusters.set_verdicts(&checkpoint.cluster, checkpoint.verdicts, &catalog);
            }
            after = Some(checkpoint.cluster);
        }
    }

    let mut after = Some(moment.head.compacted_seq);
    while let Some(last) = after.take() {
        for row in conn.log(last, moment.seq).await? {
            for delta in row.entry.deltas {
                if (starts.get(&*delta.cluster)).is_some_and(|start| *start < row.seq) {
                    clusters.apply_delta(row.seq, delta, &catalog);
                }
            }
            after = Some(row.seq);
        }
    }

    Ok(Fleet {
        catalog: Arc::new(catalog),
        tokens: Arc::new(conn.tokens().await?),
        log_seq: moment.head.log_seq,
        log_stamp: moment.head.log_stamp,
        reloads: 0,
        records_seq: moment.head.log_seq,
        definitions_seq: moment.head.definitions_seq,
        trust_seq: moment.head.trust_seq,
        moment,
        default_grace,
        clusters,
        narrowing: None,
    })
}
