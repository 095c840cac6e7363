//! Incidents of the fleet.

use vitals_common::{Millis, api::FleetIncident, dependencies::Dependencies, incident::Record};

use super::{
    Conn, StoreError, Tx,
    packing::{pack, unpack},
    sql::{Arg, Row, args, json},
};

/// The `ended_at` of one that has not.
const OPEN: Millis = Millis::MAX;
const INCIDENTS_PER_READ: usize = 256;

/// An incident that is ready to be written, so that no transaction waits for its encoding.
pub struct EncodedIncident(Vec<Arg>);

impl EncodedIncident {
    pub fn new(record: &Record, dependencies: &Dependencies) -> Result<Option<Self>, StoreError> {
        let Some(summary) = record.describe(dependencies) else {
            return Ok(None);
        };
        let ended_at = summary.end.map_or(OPEN, |end| end.as_millisecond());
        let members = pack(record)?.text;
        let addons = listed(summary.addons.iter().map(|part| &*part.addon));
        let clusters = listed(record.clusters().into_iter());
        let row = args![
            record.id,
            ended_at,
            addons,
            clusters,
            json(&summary)?,
            members
        ];
        Ok(Some(Self(row)))
    }
}

/// An incident that is not parsed yet.
pub struct StoredIncident(Row);

impl StoredIncident {
    /// Where it stands in the order of [`Conn::incidents`].
    pub fn place(&self) -> Result<(Millis, i64), StoreError> {
        Ok((self.0.int(0)?, self.0.int(1)?))
    }

    pub fn clusters(&self) -> Result<impl Iterator<Item = &str>, StoreError> {
        Ok(self.0.text(2)?.split_ascii_whitespace())
    }

    pub fn summary(&self) -> Result<FleetIncident, StoreError> {
        self.0.json(3)
    }

    pub fn record(&self) -> Result<Record, StoreError> {
        Ok(unpack(self.0.text(4)?)?)
    }
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.flat_map(|name| [" ", name]).chain([" "]).collect()
}

impl Conn {
    pub async fn open_incidents(&mut self) -> Result<Vec<Record>, StoreError> {
        let select = "SELECT members FROM incidents WHERE ended_at = $1";
        let rows = self.rows(select, args![OPEN]).await?;
        rows.iter().map(|row| Ok(unpack(row.text(0)?)?)).collect()
    }

    /// The next few that reach past `from`, in the order in which they ended: open ones first,
    /// then the latest. They come after the one at `place`.
    /// `addon` and `cluster` must be names, which hold nothing that LIKE takes for a wildcard.
    pub async fn incidents(
        &mut self,
        addon: Option<&str>,
        cluster: Option<&str>,
        from: Millis,
        place: Option<(Millis, i64)>,
    ) -> Result<Vec<StoredIncident>, StoreError> {
        let has = |name: Option<&str>| name.map_or("%".to_owned(), |name| format!("% {name} %"));
        let select = format!(
            "SELECT ended_at, id, clusters, summary, members FROM incidents WHERE ended_at >= $1 \
             AND addons LIKE $2 AND clusters LIKE $3 AND (ended_at, id) < ($4, $5) \
             ORDER BY ended_at DESC, id DESC LIMIT {INCIDENTS_PER_READ}"
        );
        let (ended_at, id) = place.unwrap_or((OPEN, i64::MAX));
        let rows = self.rows(&select, args![from, has(addon), has(cluster), ended_at, id]);
        Ok(rows.await?.into_iter().map(StoredIncident).collect())
    }
}

impl Tx {
    /// Records that `changed` and `absorbed` take in the events through `event`.
    pub async fn save_incidents(
        &mut self,
        changed: Vec<EncodedIncident>,
        absorbed: &[i64],
        event: i64,
    ) -> Result<(), StoreError> {
        let upsert = "INSERT INTO incidents (id, ended_at, addons, clusters, summary, members) \
             VALUES {rows} ON CONFLICT (id) DO UPDATE SET ended_at = excluded.ended_at, \
             addons = excluded.addons, clusters = excluded.clusters, summary = excluded.summary, \
             members = excluded.members";
        self.bulk(upsert, changed.into_iter().map(|row| row.0).collect())
            .await?;
        let delete = "DELETE FROM incidents WHERE id IN (VALUES {rows})";
        self.bulk(delete, absorbed.iter().map(|id| args![*id]).collect())
            .await?;
        (self.head.incidents_seq, self.head.gathered_event) = (self.seq, event);
        Ok(())
    }

    pub(super) async fn prune_incidents(&mut self, horizon: Millis) -> Result<(), StoreError> {
        let delete = "DELETE FROM incidents WHERE ended_at < $1";
        self.run(delete, args![horizon]).await.map(drop)
    }
}
