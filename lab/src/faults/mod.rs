//! The fault test. Each round changes the spokes and the definitions while it breaks several things at
//! once, mends them, and then checks that:
//!
//! 1. the hubs' verdicts equal those of `vitals check` on the spokes' objects;
//! 2. no cluster that was cut off stayed green past its grace;
//! 3. whatever a hub acknowledged is there, and history has no repeat or contradiction.
//!
//! The seed fixes the faults and the changes. How they interleave is up to the machine.

mod acknowledged;
mod changes;
mod fault;
mod fleet;
mod verdicts;

use std::{
    collections::BTreeMap,
    fmt,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use fastrand::Rng;
use futures::future::try_join_all;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use vitals_common::api::Connection;

use self::{acknowledged::Acknowledged, changes::Change, fault::Fault, fleet::Fleet};
use crate::Vitals;

const GRACE: Duration = Duration::from_secs(4);
/// For a heartbeat that was on its way when the fault began, on a loaded machine.
const SLACK: Duration = Duration::from_secs(2);
const FAULTS_PER_ROUND: usize = 5;

#[derive(Clone, Debug, clap::Args)]
pub struct Plan {
    /// How many faults to inject
    #[arg(long, default_value_t = 200)]
    pub count: usize,
    /// Left out, a random one
    #[arg(long, default_value_t = fastrand::u64(..1_000_000), hide_default_value = true)]
    pub seed: u64,
    #[arg(long, value_enum, default_value = "postgres")]
    pub store: Store,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Store {
    /// Two hubs on PostgreSQL
    Postgres,
    /// One hub on SQLite
    Sqlite,
}

/// How long a round's faults last.
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    /// Within the grace, where old and new sessions overlap.
    Brief(Duration),
    /// Past the grace.
    Long,
    /// Past the grace, and with a hub left to ask.
    Watched,
}

impl Hold {
    fn duration(self) -> Duration {
        match self {
            Self::Brief(duration) => duration,
            Self::Long | Self::Watched => GRACE + SLACK + Duration::from_secs(1),
        }
    }
}

/// What a run that passed went through.
#[derive(Debug, Default)]
pub struct Report {
    pub faults: BTreeMap<&'static str, usize>,
    pub rounds: usize,
    pub changes: usize,
    pub acknowledged: usize,
    pub transitions: usize,
    /// Answers about a cluster that had been cut off for longer than its grace.
    pub reads_past_grace: usize,
    /// The longest that any cluster was seen to keep its verdicts once cut off.
    pub longest_kept: Duration,
    /// The longest from mending the last fault to right verdicts everywhere.
    pub slowest_recovery: Duration,
}

pub async fn run(vitals: &Vitals, plan: &Plan) -> Result<Report> {
    println!(
        "{} faults on {:?}, seed {}",
        plan.count, plan.store, plan.seed
    );
    let mut random = Rng::with_seed(plan.seed);
    let fleet = Fleet::start(vitals, plan.store).await?;
    let (mut acknowledged, mut report) = (Acknowledged::default(), Report::default());
    verdicts::await_agreement(&fleet).await?;
    let mut left = plan.count;
    while left > 0 {
        let hold = match report.rounds % 3 {
            0 => Hold::Watched,
            1 => Hold::Brief(Duration::from_millis(random.u64(..2500))),
            _ => Hold::Long,
        };
        let faults = loop {
            let faults = Fault::choose(&mut random, &fleet, left.min(FAULTS_PER_ROUND));
            if hold != Hold::Watched || Fault::leave_a_hub(&faults, &fleet) {
                break faults;
            }
        };
        left -= faults.len();
        report.rounds += 1;
        println!("round {}: {faults:?}", report.rounds);
        round(
            &fleet,
            (&faults, hold),
            random.fork(),
            &mut acknowledged,
            &mut report,
        )
        .await
        .with_context(|| format!("seed {}, round {}: {faults:?}", plan.seed, report.rounds))?;
    }
    (report.acknowledged, report.transitions) = acknowledged.totals();
    Ok(report)
}

async fn round(
    fleet: &Fleet,
    (faults, hold): (&[Fault], Hold),
    mut random: Rng,
    acknowledged: &mut Acknowledged,
    report: &mut Report,
) -> Result<()> {
    let newcomer = format!("newcomer-{}", report.rounds);
    let token = fleet.join_token(&newcomer, &[]).await?;
    let _agent = fleet.start_newcomer(&token)?;

    let mended = CancellationToken::new();
    let changing = Change::keep_making(fleet, random.fork(), &mended);
    let writing = acknowledged.keep_writing(fleet, random.fork(), &mended);
    let breaking = async {
        let mut cut_off = BTreeMap::new();
        for fault in faults {
            sleep(Duration::from_millis(random.u64(..300))).await;
            fault.inject(fleet)?;
            for site in fault.cuts_off(fleet) {
                cut_off
                    .entry(fleet.sites[site].name.clone())
                    .or_insert_with(Instant::now);
            }
            *report.faults.entry(fault.name()).or_default() += 1;
        }
        verdicts::watch_cut_off(fleet, &cut_off, hold, report).await?;
        try_join_all(faults.iter().map(|fault| fault.mend(fleet))).await?;
        mended.cancel();
        anyhow::Ok(())
    };
    let (changes, (), ()) = tokio::try_join!(changing, writing, breaking)?;
    report.changes += changes;

    let mended_at = Instant::now();
    verdicts::await_agreement(fleet).await?;
    report.slowest_recovery = report.slowest_recovery.max(mended_at.elapsed());
    let hub = &fleet.hubs[0];
    hub.await_connection(&newcomer, Connection::Connected)
        .await?;
    acknowledged.enrolled(newcomer);
    acknowledged.verify(fleet).await
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total: usize = self.faults.values().sum();
        writeln!(
            f,
            "Every invariant held through {total} faults in {} rounds.",
            self.rounds
        )?;
        for (name, count) in &self.faults {
            writeln!(f, "{count:>8}  {name}")?;
        }
        writeln!(f, "{:>8}  changes on the spokes", self.changes)?;
        writeln!(
            f,
            "{:>8}  acknowledged writes and enrolments, all kept",
            self.acknowledged
        )?;
        writeln!(f, "{:>8}  transitions in history", self.transitions)?;
        writeln!(
            f,
            "{:>8}  reads of a cluster cut off past its grace, all Unknown",
            self.reads_past_grace
        )?;
        writeln!(
            f,
            "{:>8.1?}  longest that a cut-off cluster kept its verdicts (grace {GRACE:?})",
            self.longest_kept
        )?;
        write!(f, "{:>8.1?}  slowest recovery", self.slowest_recovery)
    }
}
