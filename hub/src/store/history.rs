//! Reading and pruning transitions.

use vitals_common::{Millis, api::Transition};

use super::{
    Conn, StoreError, Tx,
    sql::{Row, args},
};

/// The most rows that one answer is worked out from. Past it, the window begins later.
const WINDOW_ROWS: i64 = 200_000;
const PRUNE_STEP: i64 = 2_000;

pub struct Window {
    pub from: Millis,
    /// By id, with each cluster's last one from before the window.
    pub transitions: Vec<Transition>,
    pub gaps: Vec<(Millis, Millis)>,
}

impl Conn {
    pub async fn events_after(
        &mut self,
        id: i64,
        limit: i64,
    ) -> Result<Vec<Transition>, StoreError> {
        let select = "SELECT body FROM history WHERE id > $1 ORDER BY id LIMIT $2";
        self.rows(select, args![id, limit])
            .await?
            .iter()
            .map(|row| row.json(0))
            .collect()
    }

    pub async fn window(
        &mut self,
        addon: &str,
        cluster: Option<&str>,
        mut from: Millis,
    ) -> Result<Window, StoreError> {
        let (pair, cluster) = match cluster {
            Some(cluster) => ("addon = $1 AND cluster = $2", cluster),
            None => ("addon = $1 AND cluster <> $2", ""),
        };
        let too_old = format!(
            "SELECT happened_at FROM history WHERE {pair} AND happened_at >= $3 \
             ORDER BY happened_at DESC LIMIT 1 OFFSET {WINDOW_ROWS}"
        );
        if let Some(row) = self.row(&too_old, args![addon, cluster, from]).await? {
            from = row.int(0)? + 1;
        }
        let select = format!(
            "SELECT body FROM history WHERE {pair} AND happened_at >= $3 UNION ALL \
             SELECT body FROM history WHERE id IN \
             (SELECT MAX(id) FROM history WHERE {pair} AND happened_at < $3 GROUP BY cluster)"
        );
        let rows = self.rows(&select, args![addon, cluster, from]).await?;
        let mut transitions: Vec<Transition> = rows
            .into_iter()
            .map(|row| row.json(0))
            .collect::<Result<_, _>>()?;
        transitions.sort_by_key(|transition| transition.id);

        let select = "SELECT began_at, ended_at FROM gaps WHERE ended_at > $1 ORDER BY began_at";
        let gap = |row: &Row| Ok((row.int(0)?, row.int(1)?));
        let gaps = self
            .rows(select, args![from])
            .await?
            .iter()
            .map(gap)
            .collect::<Result<_, StoreError>>()?;
        Ok(Window {
            from,
            transitions,
            gaps,
        })
    }
}

impl Tx {
    /// Prunes a step of the rows from before `horizon` or beyond the latest `keep`, and says
    /// whether more may be due. The last pruned row of each addon and cluster stays, since it
    /// tells the state in which the kept history begins.
    pub async fn prune_history(&mut self, horizon: Millis, keep: i64) -> Result<bool, StoreError> {
        let (after, surplus) = (
            self.head.pruned_event,
            self.head.last_event.saturating_sub(keep),
        );
        let due = "SELECT COALESCE(MAX(id), $1) FROM history \
             WHERE id > $1 AND id <= $2 AND (happened_at < $3 OR id <= $4)";
        let row = self
            .row(due, args![after, after + PRUNE_STEP, horizon, surplus])
            .await?;
        let through = row.map_or(Ok(after), |row| row.int(0))?;
        for delete in [
            "DELETE FROM history WHERE id IN (SELECT supersedes FROM history WHERE id > $1 AND id <= $2)",
            "DELETE FROM history WHERE id > $1 AND id <= $2 AND ends = 1",
        ] {
            self.run(delete, args![after, through]).await?;
        }
        self.run("DELETE FROM gaps WHERE ended_at < $1", args![horizon])
            .await?;
        self.head.pruned_event = through;
        Ok(through == after + PRUNE_STEP)
    }
}
