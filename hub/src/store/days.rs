//! The daily sums, and the rows of history that they are made from.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, de::Error};
use vitals_common::{
    Millis,
    report::{Day, Step},
    verdict::{Health, Status},
};

use super::{
    Conn, StoreError, Tx,
    packing::{pack_bytes, unpack_bytes},
    sql::{Row, args},
};

const DAYS_PER_READ: i64 = 32;
const STEPS_PER_READ: i64 = 10_000;

pub struct StoredDay {
    pub began_at: Millis,
    packed: String,
}

/// A row of history that is not parsed yet.
pub struct StoredStep(Row);

impl StoredDay {
    pub fn new(began_at: Millis, day: &Day) -> Self {
        let packed = pack_bytes(&day.to_bytes());
        Self { began_at, packed }
    }

    pub fn unpack(&self) -> Result<Day, StoreError> {
        Ok(Day::from_bytes(&unpack_bytes(&self.packed)?).map_err(serde_json::Error::custom)?)
    }
}

impl StoredStep {
    pub fn id(&self) -> Result<i64, StoreError> {
        self.0.int(0)
    }

    /// The row before of the same addon and cluster, or 0.
    pub fn supersedes(&self) -> Result<i64, StoreError> {
        self.0.int(1)
    }

    /// With its cluster and its addon.
    pub fn parse(&self) -> Result<(&str, &str, Step), StoreError> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Needed<'a> {
            at: Timestamp,
            addon: &'a str,
            cluster: &'a str,
            health: Option<Health>,
            available: Status,
            incident_start: Option<Timestamp>,
        }
        let row: Needed = serde_json::from_str(self.0.text(2)?)?;
        let step = Step {
            at: row.at.as_millisecond(),
            health: row.health,
            available: row.available,
            incident_start: row.incident_start.map(Timestamp::as_millisecond),
        };
        Ok((row.cluster, row.addon, step))
    }
}

impl Conn {
    /// The first few that begin within `range`, in order.
    pub async fn days(&mut self, range: Range<Millis>) -> Result<Vec<StoredDay>, StoreError> {
        let select = "SELECT began_at, body FROM days WHERE began_at >= $1 AND began_at < $2 ORDER BY began_at LIMIT $3";
        let day = |row: &Row| {
            Ok(StoredDay {
                began_at: row.int(0)?,
                packed: row.text(1)?.to_owned(),
            })
        };
        let rows = self
            .rows(select, args![range.start, range.end, DAYS_PER_READ])
            .await?;
        rows.iter().map(day).collect()
    }

    /// The next few, in order.
    pub async fn steps_after(&mut self, id: i64) -> Result<Vec<StoredStep>, StoreError> {
        let select = "SELECT id, supersedes, body FROM history WHERE id > $1 ORDER BY id LIMIT $2";
        let rows = self.rows(select, args![id, STEPS_PER_READ]).await?;
        Ok(rows.into_iter().map(StoredStep).collect())
    }

    pub async fn steps_with(&mut self, ids: Vec<i64>) -> Result<Vec<StoredStep>, StoreError> {
        let select = "SELECT id, supersedes, body FROM history WHERE id IN (VALUES {rows})";
        let rows = self.bulk(select, ids.into_iter().map(|id| args![id]).collect());
        Ok(rows.await?.into_iter().map(StoredStep).collect())
    }

    /// The last row of history from before `time`, if its id is `least` or more.
    pub async fn last_event_before(
        &mut self,
        time: Millis,
        least: i64,
    ) -> Result<Option<i64>, StoreError> {
        let select =
            "SELECT id FROM history WHERE id >= $1 AND happened_at < $2 ORDER BY id DESC LIMIT 1";
        let row = self.row(select, args![least, time]).await?;
        row.map(|row| row.int(0)).transpose()
    }
}

impl Tx {
    pub async fn save_days(
        &mut self,
        days: Vec<StoredDay>,
        horizon: Millis,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO days (began_at, body) VALUES ($1, $2) \
             ON CONFLICT (began_at) DO UPDATE SET body = excluded.body";
        for day in days {
            self.run(upsert, args![day.began_at, day.packed]).await?;
        }
        let delete = "DELETE FROM days WHERE began_at < $1";
        self.run(delete, args![horizon]).await.map(drop)
    }
}
