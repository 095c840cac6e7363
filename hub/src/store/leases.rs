//! Which hubs are alive, by the store's clock.

use std::collections::{BTreeSet, HashMap};

use vitals_common::{Millis, staleness::Lease};

use super::{Conn, Engine, Head, StoreError, Tx, sql::args};

/// A lease outlasts any grace by this long, so that readers can tell when it ended.
const KEPT_FOR: Millis = 30 * 24 * 3_600_000;

/// The store at one moment.
#[derive(Clone, Debug, Default)]
pub struct Moment {
    pub seq: i64,
    pub now: Millis,
    pub head: Head,
    pub leases: HashMap<i64, Lease>,
}

impl Moment {
    pub fn held_leases(&self) -> BTreeSet<i64> {
        let held = (self.leases.iter()).filter(|(_, lease)| lease.holds(self.now));
        held.map(|(id, _)| *id).collect()
    }

    /// A lease that is not known has ended.
    pub fn lease(&self, id: i64) -> Lease {
        self.leases.get(&id).copied().unwrap_or_default()
    }
}

impl Conn {
    pub async fn moment(&mut self) -> Result<Moment, StoreError> {
        let select = format!(
            "SELECT seq, {}, CAST(0 AS BIGINT), body FROM commit_head \
             UNION ALL SELECT id, renewed_at, valid_until, '' FROM leases",
            self.now_sql()
        );
        let mut moment = Moment::default();
        for row in self.rows(&select, args![]).await? {
            if row.text(3)?.is_empty() {
                let lease = Lease {
                    renewed_at: row.int(1)?,
                    valid_until: row.int(2)?,
                };
                moment.leases.insert(row.int(0)?, lease);
            } else {
                (moment.seq, moment.now, moment.head) = (row.int(0)?, row.int(1)?, row.json(3)?);
            }
        }
        Ok(moment)
    }
}

impl Tx {
    /// Takes a lease for a hub that has just started, and gives its id.
    pub async fn start_hub(&mut self, lifetime: Millis) -> Result<i64, StoreError> {
        let now = self.now;
        if self.engine == Engine::Sqlite {
            // One hub at a time opens a SQLite store, so the others are dead.
            self.run("UPDATE leases SET valid_until = renewed_at", args![])
                .await?;
        }
        // Counted from when a hub last ran, since the last leases tell when their clusters were last heard.
        let horizon = now.min(self.head.renewed_at) - KEPT_FOR;
        self.run("DELETE FROM leases WHERE renewed_at < $1", args![horizon])
            .await?;
        if !self
            .moment()
            .await?
            .leases
            .values()
            .any(|lease| lease.holds(now))
        {
            self.head.started_at = now;
            self.resume().await?;
        }
        self.renew_lease(self.seq, lifetime, 0).await?;
        Ok(self.seq)
    }

    /// Vouches for what the hub had heard `behind` ago, and gives the lease as it now stands.
    pub async fn renew_lease(
        &mut self,
        id: i64,
        lifetime: Millis,
        behind: Millis,
    ) -> Result<Lease, StoreError> {
        let now = self.now;
        if now - self.head.renewed_at > lifetime {
            self.resume().await?;
        }
        self.head.renewed_at = now;
        let upsert = "INSERT INTO leases (id, renewed_at, valid_until) VALUES ($1, $2, $3) ON CONFLICT (id) \
             DO UPDATE SET renewed_at = excluded.renewed_at, valid_until = excluded.valid_until";
        let lease = Lease {
            renewed_at: now - behind,
            valid_until: now - behind + lifetime,
        };
        self.run(upsert, args![id, lease.renewed_at, lease.valid_until])
            .await?;
        Ok(lease)
    }

    pub async fn end_lease(&mut self, id: i64) -> Result<(), StoreError> {
        self.run(
            "UPDATE leases SET valid_until = renewed_at WHERE id = $1",
            args![id],
        )
        .await
        .map(drop)
    }

    /// Whether the hub with `lease` is the leader for `task`. It becomes so if no live hub is.
    pub async fn lead(&mut self, task: &str, lease: i64) -> Result<bool, StoreError> {
        let now = self.now;
        let select = "SELECT lease FROM duties JOIN leases ON id = lease WHERE name = $1 AND valid_until > $2";
        if let Some(holder) = self.row(select, args![task, now]).await? {
            return Ok(holder.int(0)? == lease);
        }
        let upsert = "INSERT INTO duties (name, lease) VALUES ($1, $2) \
             ON CONFLICT (name) DO UPDATE SET lease = excluded.lease";
        self.run(upsert, args![task, lease]).await?;
        Ok(true)
    }

    /// Notes the hub with `lease` as a candidate for `task`, in a duty called `TASK/LEASE`.
    pub async fn stand_for(&mut self, task: &str, lease: i64) -> Result<(), StoreError> {
        let insert = "INSERT INTO duties (name, lease) VALUES ($1, $2) ON CONFLICT DO NOTHING";
        let candidacy = format!("{task}/{lease}");
        self.run(insert, args![&candidacy, lease]).await.map(drop)
    }

    /// Ends the hub's candidacy and its lead. Returns whether no live candidate is left.
    pub async fn stand_down(&mut self, task: &str, lease: i64) -> Result<bool, StoreError> {
        let (now, candidacies) = (self.now, format!("{task}/%"));
        let delete = "DELETE FROM duties WHERE (name = $1 OR name LIKE $2) \
             AND (lease = $3 OR lease NOT IN (SELECT id FROM leases WHERE valid_until > $4))";
        self.run(delete, args![task, &candidacies, lease, now])
            .await?;
        let select = "SELECT 1 FROM duties WHERE name LIKE $1 LIMIT 1";
        Ok(self.row(select, args![&candidacies]).await?.is_none())
    }

    /// Records that nothing was observed since any hub last renewed its lease.
    async fn resume(&mut self) -> Result<(), StoreError> {
        let (from, to) = (self.head.renewed_at, self.now);
        (self.head.renewed_at, self.head.resumed_at) = (to, to);
        if 0 < from && from < to {
            let insert =
                "INSERT INTO gaps (began_at, ended_at) VALUES ($1, $2) ON CONFLICT DO NOTHING";
            self.run(insert, args![from, to]).await?;
        }
        Ok(())
    }
}
