//! Converts the verdicts and alerts of schema 1, which SQL alone cannot do.
//!
//! It goes in steps that each stand alone, so a hub may stop at any point, and several may help.

use std::{collections::BTreeMap, sync::Arc};

use vitals_common::{alerts::Ledger, judge::Judgement, verdict::ResourceVerdict};

use super::{
    Durability, Engine, Store, StoreError, Tx,
    alerts::AlertChanges,
    log::EncodedCheckpoint,
    sql::{Row, args},
};
use crate::{
    cluster::{AddonDelta, Resource, ResourceKey, Values, Verdicts},
    intern::Interned,
};

const CLUSTERS_PER_STEP: i64 = 64;

impl Store {
    pub(super) async fn convert_schema_1(&self) -> Result<(), StoreError> {
        let old_table = match self.engine {
            Engine::Sqlite => "SELECT 1 FROM sqlite_master WHERE name = 'states'",
            Engine::Postgres => "SELECT 1 WHERE to_regclass('states') IS NOT NULL",
        };
        loop {
            let mut tx = self.write(Durability::Soft).await?;
            if tx.row(old_table, args![]).await?.is_none() {
                return tx.commit().await.map(drop);
            }
            tx.allow_idling().await?;
            let next = "SELECT DISTINCT cluster FROM states ORDER BY cluster LIMIT $1";
            let clusters = tx.rows(next, args![CLUSTERS_PER_STEP]).await?;
            for row in &clusters {
                convert_cluster(&mut tx, row.text(0)?).await?;
            }
            if clusters.is_empty() {
                // Each alert had its clusters in its own row.
                let alerts = tx.alert_ledger().await?;
                tx.save_alerts(AlertChanges::between(&Ledger::new(), &alerts)?)
                    .await?;
                tx.script("DROP TABLE states; DROP TABLE resources").await?;
            }
            tx.commit().await?;
        }
    }
}

async fn convert_cluster(tx: &mut Tx, cluster: &str) -> Result<(), StoreError> {
    let take = "DELETE FROM states WHERE cluster = $1 RETURNING addon, body";
    let mut addons = BTreeMap::new();
    for row in tx.rows(take, args![cluster]).await? {
        // An empty body marked an addon that was gone.
        if !row.text(1)?.is_empty() {
            let delta = AddonDelta {
                state: Some(row.json(1)?),
                ..AddonDelta::empty(row.text(0)?.into())
            };
            addons.insert(row.text(0)?.to_owned(), delta);
        }
    }
    let take = "DELETE FROM resources WHERE cluster = $1 RETURNING addon, resource, clock, body";
    for row in tx.rows(take, args![cluster]).await? {
        if let Some(addon) = addons.get_mut(row.text(0)?) {
            match resource(&row) {
                Ok(resource) => addon.put.push(Arc::new(resource)),
                // One such row must not keep the hub from starting. The agent sends it again.
                Err(error) => tracing::warn!(cluster, %error, "a resource was left out"),
            }
        }
    }
    let mut verdicts = Verdicts::default();
    for delta in addons.into_values() {
        verdicts.apply(delta);
    }
    let checkpoint = EncodedCheckpoint::new(cluster, tx.seq, &verdicts)?;
    tx.save_checkpoints(vec![checkpoint]).await
}

fn resource(row: &Row) -> Result<Resource, StoreError> {
    let verdict: ResourceVerdict = row.json(3)?;
    // The key ended in the position of the probe's field.
    let field = row.text(1)?.rsplit('/').next();
    Ok(Resource {
        judgement: Interned::new(Judgement::of_verdict(&verdict)),
        clock: row.json(2)?,
        values: Values::new(&verdict.feedback),
        key: ResourceKey {
            id: Interned::new(verdict.id),
            field: field.and_then(|text| text.parse().ok()).unwrap_or(0),
        },
    })
}
