//! Writing, reading and pruning transitions.

use std::ops::Range;

use vitals_common::{
    Millis,
    api::Transition,
    history::{Phase, Unobserved},
};

use super::{
    Conn, StoreError, Tx,
    sql::{Row, args, json},
};
use crate::cluster::HistoryRow;

/// The most rows that one answer is worked out from. Past it, the window begins later.
pub const WINDOW_ROWS: i64 = 200_000;
/// How far back the rows of one incident are followed. Past it, the oldest still tells its start.
const LONGEST_INCIDENT_ROWS: usize = 2_000;
const PRUNE_STEP: i64 = 2_000;

pub struct Window {
    pub from: Millis,
    pub unobserved: Unobserved,
    rows: Vec<Row>,
    earlier: Vec<Transition>,
}

/// A transition or a change of image, as the JSON that was stored.
pub struct StoredEvent {
    pub id: i64,
    pub addon: String,
    pub cluster: String,
    pub json: String,
}

impl StoredEvent {
    pub(super) fn read(row: &Row) -> Result<Self, StoreError> {
        Ok(Self {
            id: row.int(0)?,
            addon: row.text(1)?.to_owned(),
            cluster: row.text(2)?.to_owned(),
            json: row.text(3)?.to_owned(),
        })
    }
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.earlier.is_empty()
    }

    /// By id, with what [`Conn::earlier`] finds before the window. It may take a second.
    pub fn transitions(&self) -> Result<Vec<Transition>, StoreError> {
        let parsed = self.rows.iter().map(|row| row.json(0));
        let mut transitions = parsed.collect::<Result<Vec<Transition>, _>>()?;
        transitions.extend_from_slice(&self.earlier);
        transitions.sort_by_key(|transition| transition.id);
        Ok(transitions)
    }
}

impl Conn {
    pub async fn events_after(
        &mut self,
        id: i64,
        limit: i64,
    ) -> Result<Vec<StoredEvent>, StoreError> {
        let select =
            "SELECT id, addon, cluster, body FROM history WHERE id > $1 ORDER BY id LIMIT $2";
        let rows = self.rows(select, args![id, limit]).await?;
        rows.iter().map(StoredEvent::read).collect()
    }

    /// The time of the oldest row that is kept.
    pub async fn first_event_at(&mut self) -> Result<Option<Millis>, StoreError> {
        let row = self
            .row(
                "SELECT happened_at FROM history ORDER BY id LIMIT 1",
                args![],
            )
            .await?;
        row.map(|row| row.int(0)).transpose()
    }

    /// Of an addon, a cluster, or both.
    pub async fn window(
        &mut self,
        addon: Option<&str>,
        cluster: Option<&str>,
        Range {
            start: mut from,
            end: to,
        }: Range<Millis>,
    ) -> Result<Window, StoreError> {
        let unobserved = self.unobserved(cluster, &mut from).await?;
        let is = |name: Option<&str>| name.map_or("<>", |_| "=");
        let scope = format!("addon {} $1 AND cluster {} $2", is(addon), is(cluster));
        let values = |from: Millis| args![addon.unwrap_or(""), cluster.unwrap_or(""), from];
        let within = |from: Millis| [values(from), args![to]].concat();
        let too_old = format!(
            "SELECT happened_at FROM history WHERE {scope} AND happened_at >= $3 AND happened_at <= $4 \
             ORDER BY happened_at DESC LIMIT 1 OFFSET {WINDOW_ROWS}"
        );
        if let Some(row) = self.row(&too_old, within(from)).await? {
            from = row.int(0)? + 1;
        }
        // The inner query reads the index alone, which for one cluster is far less than the table.
        let select = format!(
            "SELECT body FROM history WHERE id IN \
             (SELECT id FROM history WHERE {scope} AND happened_at >= $3 AND happened_at <= $4)"
        );
        let rows = self.rows(&select, within(from)).await?;
        let select = format!(
            "SELECT body, supersedes FROM history WHERE id IN \
             (SELECT MAX(id) FROM history WHERE {scope} AND happened_at < $3 GROUP BY addon, cluster)"
        );
        let last_before = self.rows(&select, values(from)).await?;
        let earlier = self.earlier(last_before).await?;
        Ok(Window {
            from,
            unobserved,
            rows,
            earlier,
        })
    }

    /// `rows`, and before each the rest of any incident that it may be part of.
    async fn earlier(&mut self, mut rows: Vec<Row>) -> Result<Vec<Transition>, StoreError> {
        let select = "SELECT body, supersedes FROM history WHERE id IN (VALUES {rows})";
        let mut found = Vec::new();
        for _ in 0..LONGEST_INCIDENT_ROWS {
            let mut before = Vec::new();
            for row in &rows {
                let transition = row.json(0)?;
                if !matches!(Phase::of(&transition), Phase::Over(_)) {
                    before.push(args![row.int(1)?]);
                }
                found.push(transition);
                tokio::task::consume_budget().await;
            }
            if before.is_empty() || found.len() > WINDOW_ROWS as usize {
                break;
            }
            rows = self.bulk(select, before).await?;
        }
        Ok(found)
    }
}

impl Tx {
    pub(super) async fn add_history(&mut self, rows: &[HistoryRow]) -> Result<(), StoreError> {
        let mut values = Vec::with_capacity(rows.len());
        for HistoryRow {
            transition: row,
            supersedes,
        } in rows
        {
            let (ends, body) = (i64::from(row.health.is_none()), json(row)?);
            let (addon, cluster) = (&row.addon, &row.cluster);
            values.push(args![
                row.id,
                self.now,
                addon,
                cluster,
                *supersedes,
                ends,
                body
            ]);
            self.head.last_event = row.id;
        }
        let insert = "INSERT INTO history (id, happened_at, addon, cluster, supersedes, ends, body) VALUES {rows}";
        self.bulk(insert, values).await.map(drop)
    }

    /// Prunes a step of the rows from before `horizon` or beyond the latest `keep`, and says
    /// whether more may be due. The last pruned row of each addon and cluster stays, since it
    /// tells the state in which the kept history begins.
    pub async fn prune_history(&mut self, horizon: Millis, keep: i64) -> Result<bool, StoreError> {
        let (after, surplus) = (
            self.head.pruned_event,
            self.head.last_event.saturating_sub(keep),
        );
        let due = "SELECT COALESCE(MAX(id), $1), COALESCE(MAX(happened_at), 0) FROM history \
             WHERE id > $1 AND id <= $2 AND (happened_at < $3 OR id <= $4)";
        // Incidents and the daily sums must have read a row before it goes.
        let read = self.head.gathered_event.min(self.head.summed_event);
        let last = (after + PRUNE_STEP).min(read);
        let row = self.row(due, args![after, last, horizon, surplus]).await?;
        let row = row.ok_or(sqlx::Error::RowNotFound)?;
        let (through, latest) = (row.int(0)?, row.int(1)?);
        if latest >= horizon {
            self.head.cut_at = self.head.cut_at.max(latest);
        }
        for delete in [
            "DELETE FROM history WHERE id IN (SELECT supersedes FROM history WHERE id > $1 AND id <= $2)",
            "DELETE FROM history WHERE id > $1 AND id <= $2 AND ends = 1",
        ] {
            self.run(delete, args![after, through]).await?;
        }
        let summed = horizon.min(self.head.summed_to);
        self.run("DELETE FROM gaps WHERE ended_at < $1", args![summed])
            .await?;
        self.prune_unheard(summed, keep).await?;
        self.prune_image_changes(horizon, keep).await?;
        self.prune_notices(horizon).await?;
        self.prune_incidents(horizon.max(self.head.cut_at)).await?;
        (self.head.pruned_event, self.head.pruned_to) = (through, horizon.max(self.head.pruned_to));
        Ok(through == after + PRUNE_STEP)
    }
}
