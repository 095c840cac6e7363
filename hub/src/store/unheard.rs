//! Times in which clusters were stale or lost, which history counts as unobserved.

use std::collections::HashMap;

use vitals_common::{Millis, history::Unobserved};

use super::{
    Conn, StoreError, Tx,
    sql::{Row, args},
};
use crate::cluster::Unheard;

/// The most rows that one answer is worked out from.
const ROWS_READ: usize = 500_000;

type ByCluster = HashMap<String, Vec<(Millis, Millis)>>;

impl Conn {
    /// The times that ended after `from`, and those in which no hub ran. Where there are too many,
    /// `from` is moved on.
    pub async fn unobserved(
        &mut self,
        cluster: Option<&str>,
        from: &mut Millis,
    ) -> Result<Unobserved, StoreError> {
        let select = format!(
            "SELECT cluster, began_at, ended_at FROM unheard WHERE ended_at > $1 \
             AND ($2 = '' OR cluster = $2) ORDER BY ended_at DESC LIMIT {ROWS_READ}"
        );
        let rows = self.rows(&select, args![*from, cluster.unwrap_or_default()]);
        let (rows, mut found) = (rows.await?, ByCluster::new());
        for row in &rows {
            let times = found.entry(row.text(0)?.to_owned()).or_default();
            times.push((row.int(1)?, row.int(2)?));
        }
        if let Some(oldest) = rows.get(ROWS_READ - 1) {
            *from = oldest.int(2)?;
        }
        let select = "SELECT began_at, ended_at FROM gaps WHERE ended_at > $1 ORDER BY began_at";
        let gap = |row: &Row| Ok((row.int(0)?, row.int(1)?));
        let gaps = self.rows(select, args![*from]).await?;
        Ok(Unobserved {
            everywhere: gaps.iter().map(gap).collect::<Result<_, StoreError>>()?,
            by_cluster: found,
        })
    }
}

impl Tx {
    pub(super) async fn add_unheard(&mut self, ended: Vec<Unheard>) -> Result<(), StoreError> {
        let mut rows = Vec::new();
        for Unheard { cluster, since } in ended {
            self.head.last_unheard += 1;
            rows.push(args![self.head.last_unheard, cluster, since, self.now]);
        }
        let insert = "INSERT INTO unheard (id, cluster, began_at, ended_at) VALUES {rows}";
        self.bulk(insert, rows).await.map(drop)
    }

    /// Prunes those from before `horizon` or beyond the latest `keep`.
    pub(super) async fn prune_unheard(
        &mut self,
        horizon: Millis,
        keep: i64,
    ) -> Result<(), StoreError> {
        let delete = "DELETE FROM unheard WHERE ended_at < $1";
        self.run(delete, args![horizon]).await?;
        let surplus = self.head.last_unheard.saturating_sub(keep);
        let delete = "DELETE FROM unheard WHERE id <= $1 RETURNING ended_at";
        for row in self.rows(delete, args![surplus]).await? {
            self.head.cut_at = self.head.cut_at.max(row.int(0)?);
        }
        Ok(())
    }
}
