//! Changes of image. They are numbered apart from transitions, whose ids have no holes.

use std::ops::Range;

use vitals_common::{Millis, api::ImageChange};

use super::{
    Conn, StoreError, Tx,
    history::{StoredEvent, WINDOW_ROWS},
    sql::{args, json},
};

impl Conn {
    pub async fn image_changes_after(
        &mut self,
        id: i64,
        limit: i64,
    ) -> Result<Vec<StoredEvent>, StoreError> {
        let select =
            "SELECT id, addon, cluster, body FROM image_changes WHERE id > $1 ORDER BY id LIMIT $2";
        let rows = self.rows(select, args![id, limit]).await?;
        rows.iter().map(StoredEvent::read).collect()
    }

    /// The last that was committed no later than the transition `event`, or 0.
    pub async fn last_image_change_by(&mut self, event: i64) -> Result<i64, StoreError> {
        let select = "SELECT id FROM image_changes WHERE after_event < $1 ORDER BY id DESC LIMIT 1";
        (self.row(select, args![event]).await?).map_or(Ok(0), |row| row.int(0))
    }

    /// The latest within `range`, latest first.
    pub async fn image_changes(
        &mut self,
        addon: Option<&str>,
        cluster: Option<&str>,
        range: &Range<Millis>,
        limit: usize,
    ) -> Result<Vec<StoredEvent>, StoreError> {
        let select = format!(
            "SELECT id, addon, cluster, body FROM image_changes WHERE happened_at >= $1 AND happened_at <= $2 \
             AND ($3 = '' OR addon = $3) AND ($4 = '' OR cluster = $4) ORDER BY happened_at DESC, id DESC LIMIT {}",
            limit.min(WINDOW_ROWS as usize)
        );
        let values = args![
            range.start,
            range.end,
            addon.unwrap_or(""),
            cluster.unwrap_or("")
        ];
        self.rows(&select, values)
            .await?
            .iter()
            .map(StoredEvent::read)
            .collect()
    }
}

impl Tx {
    /// Numbers them. It comes before the commit's own rows of history are added.
    pub(super) async fn add_image_changes(
        &mut self,
        changes: Vec<ImageChange>,
    ) -> Result<(), StoreError> {
        let mut rows = Vec::new();
        for mut change in changes {
            self.head.last_image_change += 1;
            change.id = self.head.last_image_change;
            let (after, body) = (self.head.last_event, json(&change)?);
            rows.push(args![
                change.id,
                self.now,
                after,
                change.addon,
                change.cluster,
                body
            ]);
        }
        let insert = "INSERT INTO image_changes (id, happened_at, after_event, addon, cluster, body) VALUES {rows}";
        self.bulk(insert, rows).await.map(drop)
    }

    /// Prunes those from before `horizon` or beyond the latest `keep`.
    pub(super) async fn prune_image_changes(
        &mut self,
        horizon: Millis,
        keep: i64,
    ) -> Result<(), StoreError> {
        let surplus = self.head.last_image_change.saturating_sub(keep);
        self.run("DELETE FROM image_changes WHERE id <= $1", args![surplus])
            .await?;
        let delete = "DELETE FROM image_changes WHERE happened_at < $1";
        self.run(delete, args![horizon]).await.map(drop)
    }
}
