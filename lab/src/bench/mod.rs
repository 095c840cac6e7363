//! `cargo benchmark`: measures an optimised binary beside the last release, and prints tables.
//! It asserts no speed, and uses nothing of a hub that an operator could not.

mod fleet;
mod flood;
mod gate;
mod measure;
mod month;
mod outage;
mod reads;
mod restart;
mod rig;
mod rollout;
mod spoke;
mod steady;
mod table;
mod testbed;
mod tracker;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ValueEnum, builder::RangedU64ValueParser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::table::Table;
use crate::{Postgres, Vitals};

#[derive(clap::Args)]
pub struct Plan {
    /// What to measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "spoke,sqlite,postgres,report"
    )]
    parts: Vec<Part>,
    /// The sizes of fleet to run on SQLite. PostgreSQL, the report and the soak take the last
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=100_000))]
    clusters: Vec<usize>,
    /// What each fleet does once it is enrolled, in this order
    #[arg(long, value_delimiter = ',')]
    #[arg(default_value = "idle,steady,reads,page,flood,rollout,outage,wait,restart")]
    loads: Vec<Load>,
    /// Changes a second in the steady load and the rollouts, whatever the fleet's size
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// How long each of those two lasts
    #[arg(long, default_value = "20s")]
    load_for: humantime::Duration,
    /// How long to wait for a hub to catch up. Enrolling gets three times as long
    #[arg(long, default_value = "60s")]
    patience: humantime::Duration,
    /// How long the soak lasts
    #[arg(long, default_value = "20m")]
    soak_for: humantime::Duration,
    /// Compare fleets with this `vitals` binary, and do not build the last release
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Compare fleets with nothing
    #[arg(long, conflicts_with = "baseline")]
    no_baseline: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// The real agent on a real API server, beside a bare watch
    Spoke,
    /// Simulated fleets on one hub
    Sqlite,
    /// A simulated fleet on two hubs
    Postgres,
    /// A month's report from the daily sums
    Report,
    /// A hub's memory under changes that go on and on
    Soak,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Load {
    /// Heartbeats alone
    Idle,
    /// Changes at random, of which a tenth are transitions
    Steady,
    /// The summary, `explain` and the metrics
    Reads,
    /// The page's first grid, in Chromium
    Page,
    /// A few changes, beside an agent that sends all it can
    Flood,
    /// Every addon rolls out in steps
    Rollout,
    /// Every addon of every cluster fails within 10 s, and then recovers
    Outage,
    /// `vitals wait` on every cluster
    Wait,
    /// SIGKILL of a hub
    Restart,
}

pub async fn run(vitals: &Vitals, plan: &Plan) -> Result<()> {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(
        Resource::Nofile,
        Rlimit {
            current: maximum,
            maximum,
        },
    )?;
    let baseline = plan.baseline().await?;
    let builds = [("", Some(vitals)), (", baseline", baseline.as_ref())];
    let builds = builds.map(|(label, build)| Some((label, build?)));
    let largest = plan.clusters.last().copied().unwrap_or(1);
    let mut failures = 0;
    for part in &plan.parts {
        let mut table = Table::default();
        match part {
            Part::Spoke => spoke::measure(vitals, table.column("One real cluster")).await?,
            Part::Sqlite => {
                for &clusters in &plan.clusters {
                    for (label, build) in builds.iter().flatten() {
                        let column = table.column(&format!("{clusters} on SQLite{label}"));
                        let outcome = fleet::measure(build, plan, clusters, None, column).await;
                        failures += column.put_failure(outcome);
                    }
                }
            }
            Part::Postgres => {
                for (label, build) in builds.iter().flatten() {
                    let column =
                        table.column(&format!("{largest} on two hubs and PostgreSQL{label}"));
                    let postgres = Postgres::start().await?;
                    let outcome =
                        fleet::measure(build, plan, largest, Some(&postgres), column).await;
                    failures += column.put_failure(outcome);
                }
            }
            Part::Report => {
                month::measure(
                    vitals,
                    largest,
                    table.column(&format!("{largest} clusters")),
                )
                .await?;
            }
            Part::Soak => {
                let column = table.column(&format!("Soak of {largest}"));
                fleet::soak(vitals, plan, largest, column).await?;
            }
        }
        println!("{table}");
    }
    ensure!(
        failures == 0,
        "{failures} of the fleets could not be measured to the end"
    );
    Ok(())
}

impl Plan {
    async fn baseline(&self) -> Result<Option<Vitals>> {
        let has_fleets = self.parts.contains(&Part::Sqlite) || self.parts.contains(&Part::Postgres);
        Ok(Some(match &self.baseline {
            Some(path) => Vitals::new(path.canonicalize()?),
            None if self.no_baseline || !has_fleets => return Ok(None),
            None if cfg!(debug_assertions) => Vitals::released().await?,
            None => Vitals::released_optimised().await?,
        }))
    }
}
