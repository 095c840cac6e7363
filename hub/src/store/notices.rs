//! The notices that were raised, and those that receivers have still to take.

use std::collections::BTreeSet;

use vitals_common::{
    Millis,
    api::{Notice, PastNotice},
    timestamp,
};

use super::{
    Conn, StoreError, Tx,
    sql::{Row, args, json},
};

/// The outbox keeps the latest notices alone, however long a receiver is down.
const OUTBOX_NOTICES: i64 = 50_000;
const NOTICES_KEPT: i64 = 100_000;
/// Only the leader, whose lease is `$1`, finds anything to send.
const IS_LEADER: &str = "EXISTS (SELECT 1 FROM duties WHERE name = 'alerting' AND lease = $1)";
/// Among the receivers, it tells a hub that had none from one that never recorded them.
const RECORDED: &str = "";

/// A notice, and the keys of the receivers that are to get it.
pub struct Addressed<'a> {
    pub notice: &'a Notice,
    pub receivers: Vec<&'a str>,
    /// It is no repeat for a receiver that has just been added.
    pub is_new: bool,
}

impl Conn {
    /// In order.
    pub async fn notices_since(&mut self, from: Millis) -> Result<Vec<PastNotice>, StoreError> {
        let select =
            "SELECT raised_at, body FROM notices WHERE raised_at >= $1 ORDER BY raised_at, id";
        let past = |row: &Row| {
            Ok(PastNotice {
                at: timestamp(row.int(0)?),
                notice: row.json(1)?,
            })
        };
        self.rows(select, args![from])
            .await?
            .iter()
            .map(past)
            .collect()
    }

    /// `None` until a leader has recorded them.
    pub async fn receivers(&mut self) -> Result<Option<BTreeSet<String>>, StoreError> {
        let mut keys = BTreeSet::new();
        for row in self.rows("SELECT receiver FROM receivers", args![]).await? {
            keys.insert(row.text(0)?.to_owned());
        }
        Ok(keys.remove(RECORDED).then_some(keys))
    }

    pub async fn leads_alerting(&mut self, lease: i64) -> Result<bool, StoreError> {
        let select = format!("SELECT 1 WHERE {IS_LEADER}");
        Ok(self.row(&select, args![lease]).await?.is_some())
    }

    /// The oldest notices that wait for `receiver`, with their numbers.
    pub async fn outbox(
        &mut self,
        lease: i64,
        receiver: &str,
        limit: usize,
    ) -> Result<Vec<(i64, Notice)>, StoreError> {
        let select = format!(
            "SELECT id, body FROM outbox WHERE {IS_LEADER} AND receiver = $2 ORDER BY id LIMIT {limit}"
        );
        let rows = self.rows(&select, args![lease, receiver]).await?;
        rows.iter()
            .map(|row| Ok((row.int(0)?, row.json(1)?)))
            .collect()
    }

    pub async fn count_outbox(&mut self, receiver: &str) -> Result<i64, StoreError> {
        let select = "SELECT COUNT(*) FROM outbox WHERE receiver = $1";
        (self.row(select, args![receiver]).await?).map_or(Ok(0), |row| row.int(0))
    }
}

impl Tx {
    /// Records and queues notices as of `raised_at`. Gives the number of older ones that made way.
    pub async fn post_notices(
        &mut self,
        notices: &[Addressed<'_>],
        raised_at: Millis,
    ) -> Result<u64, StoreError> {
        if notices.is_empty() {
            return Ok(0);
        }
        let (mut raised, mut queued) = (Vec::new(), Vec::new());
        for Addressed {
            notice,
            receivers,
            is_new,
        } in notices
        {
            self.head.last_notice += 1;
            let (id, body) = (self.head.last_notice, json(notice)?);
            queued.extend(receivers.iter().map(|&key| args![key, id, body.clone()]));
            raised.extend(is_new.then(|| args![id, raised_at, body]));
        }
        self.bulk(
            "INSERT INTO notices (id, raised_at, body) VALUES {rows}",
            raised,
        )
        .await?;
        self.bulk(
            "INSERT INTO outbox (receiver, id, body) VALUES {rows}",
            queued,
        )
        .await?;
        let too_old = self.head.last_notice - OUTBOX_NOTICES;
        self.run("DELETE FROM outbox WHERE id <= $1", args![too_old])
            .await
    }

    pub async fn clear_outbox(&mut self, receiver: &str, up_to: i64) -> Result<(), StoreError> {
        let delete = "DELETE FROM outbox WHERE receiver = $1 AND id <= $2";
        self.run(delete, args![receiver, up_to]).await.map(drop)
    }

    pub async fn set_receivers(&mut self, keys: &BTreeSet<String>) -> Result<(), StoreError> {
        self.run("DELETE FROM receivers", args![]).await?;
        let keys = keys.iter().map(String::as_str).chain([RECORDED]);
        let rows = keys.map(|key| args![key]).collect();
        self.bulk("INSERT INTO receivers (receiver) VALUES {rows}", rows)
            .await
            .map(drop)
    }

    pub(super) async fn prune_notices(&mut self, horizon: Millis) -> Result<(), StoreError> {
        let surplus = self.head.last_notice - NOTICES_KEPT;
        self.run("DELETE FROM notices WHERE id <= $1", args![surplus])
            .await?;
        let delete = "DELETE FROM notices WHERE raised_at < $1";
        self.run(delete, args![horizon]).await.map(drop)
    }
}
