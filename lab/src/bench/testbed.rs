//! A simulated fleet on a [`Rig`], and the waits that every load needs. Each wait is bounded.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use anyhow::Result;
use tokio::time::{sleep, timeout};
use vitals_common::{api::Fleet, verdict::Health};

use super::{
    Plan,
    rig::{ADDONS, Cpu, Rig, WORKLOADS, addon_name},
    table::Column,
    tracker::Ran,
};
use crate::simulated::{Change, Simulated, Workload};

const QUIET_FOR: Duration = Duration::from_millis(500);

pub struct Testbed<'a> {
    pub fleet: Simulated,
    pub rig: Rig<'a>,
    pub plan: &'a Plan,
    pub clusters: usize,
    /// What the hubs and their database use when nothing changes.
    pub resting_cores: Cell<f64>,
    workloads: Vec<[Workload; WORKLOADS]>,
}

/// One addon on one cluster.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pair {
    pub cluster: usize,
    pub addon: usize,
}

impl<'a> Testbed<'a> {
    /// The fleet has its keys, and is not enrolled.
    pub async fn prepare(rig: Rig<'a>, plan: &'a Plan, clusters: usize) -> Result<Self> {
        let fleet = Simulated::prepare(&rig.hubs.iter().collect::<Vec<_>>(), clusters).await?;
        let of_addon = |addon| {
            std::array::from_fn(|index| fleet.workload(&format!("{}-{index}", addon_name(addon))))
        };
        Ok(Self {
            workloads: (0..ADDONS).map(of_addon).collect(),
            fleet,
            rig,
            plan,
            clusters,
            resting_cores: Cell::new(0.0),
        })
    }

    pub fn pairs(&self) -> usize {
        self.clusters * ADDONS
    }

    /// Every pair once, and then again. Neighbours differ in both cluster and addon.
    pub fn nth_pair(&self, index: usize) -> Pair {
        let cluster = index % self.clusters;
        let addon = (index / self.clusters + cluster) % ADDONS;
        Pair { cluster, addon }
    }

    /// Gives the Deployment's generation.
    pub fn change(&self, pair: Pair, workload: usize, change: Change) -> i64 {
        (self.fleet).change(pair.cluster, self.workloads[pair.addon][workload], change)
    }

    pub async fn summary(&self) -> Result<Fleet> {
        self.rig.hub().get("/api/v1/fleet?limit=1").await
    }

    /// Waits until every verdict has this health and is fresh. Gives whether that came in time.
    pub async fn await_all(&self, health: Health) -> bool {
        let all = |fleet: Fleet| {
            let counts = fleet.addons.iter().map(|addon| addon.counts.get(health));
            fleet.stale == 0 && counts.sum::<u32>() as usize == self.pairs()
        };
        self.until(async || self.summary().await.is_ok_and(all))
            .await
    }

    /// Gives whether `holds` came true in time. It asks ever less often, since asking costs the hub.
    pub async fn until(&self, mut holds: impl AsyncFnMut() -> bool) -> bool {
        let began = Instant::now();
        let asking = async {
            while !holds().await {
                sleep((began.elapsed() / 8).clamp(Duration::from_millis(5), QUIET_FOR)).await;
            }
        };
        timeout(*self.plan.patience, asking).await.is_ok()
    }

    /// Watches the hubs and their database for a moment.
    pub async fn is_quiet(&self) -> bool {
        let cores = self.rig.cores_over(QUIET_FOR).await;
        cores.is_ok_and(|cores| cores <= self.resting_cores.get() * 1.5 + 0.05)
    }

    /// The CPU used from `before` until the hubs are quiet, since what they put off is part of the
    /// cost. The words are `over ` if they were still at work, and otherwise none.
    pub async fn cpu_until_quiet(&self, before: Cpu) -> Result<(Cpu, &'static str)> {
        let ended = self.until(async || self.is_quiet().await).await;
        Ok((self.rig.cpu()? - before, if ended { "" } else { "over " }))
    }

    /// The rows that every load of changes has.
    pub async fn report(&self, load: &str, ran: &Ran, out: &mut Column) -> Result<()> {
        let mut put = |row: &str, value: String| out.put(&format!("{load}: {row}"), value);
        let (sent, timed, unshown) = (ran.sent, ran.delays.len(), ran.unshown);
        put(
            "changes sent, and merged unsent",
            format!("{sent}, {}", ran.merged),
        );
        put(
            "transitions timed, and never shown",
            format!("{timed}, {unshown}"),
        );
        put(
            "delay of a transition, median and p99",
            ran.median_and_p99(),
        );
        let (spent, over) = match ran.timed_out {
            true => (self.rig.cpu()? - ran.cpu_before, "over "),
            false => self.cpu_until_quiet(ran.cpu_before).await?,
        };
        put("CPU per change", format!("{over}{}", spent.each(sent)));
        let own = format!("{}, {:.0?}", spent.load_each(sent), ran.sent_late_by);
        put("the load's own CPU per change, and its longest lag", own);
        Ok(())
    }
}
