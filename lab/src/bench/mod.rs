//! `cargo benchmark`: measures the release binary, and prints tables. It asserts no speed.

mod fleet;
mod load;
mod measure;
mod reads;
mod rig;
mod spoke;
mod table;

use anyhow::Result;
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::table::Table;
use crate::{Postgres, Vitals};

#[derive(clap::Args)]
pub struct Plan {
    /// What to measure
    #[arg(long, value_delimiter = ',', default_value = "spoke,sqlite,postgres")]
    parts: Vec<Part>,
    /// The sizes of fleet to run on SQLite. PostgreSQL and the soak take the last
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000")]
    clusters: Vec<usize>,
    /// Changes a second, whatever the fleet's size
    #[arg(long, default_value_t = 10_000)]
    rate: u32,
    /// How long the changes last
    #[arg(long, default_value = "60s")]
    load_for: humantime::Duration,
    /// How long the soak lasts
    #[arg(long, default_value = "20m")]
    soak_for: humantime::Duration,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The real agent on a real API server, beside a bare watch
    Spoke,
    /// Simulated fleets on one hub
    Sqlite,
    /// A simulated fleet on two hubs
    Postgres,
    /// A hub's memory under changes that go on and on
    Soak,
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
    let largest = plan.clusters.last().copied().unwrap_or(1);
    for part in &plan.parts {
        let mut table = Table::default();
        match part {
            Part::Spoke => spoke::measure(vitals, table.column("One real cluster")).await?,
            Part::Sqlite => {
                for &clusters in &plan.clusters {
                    let column = table.column(&format!("{clusters} on SQLite"));
                    fleet::measure(vitals, plan, clusters, None, column).await?;
                }
            }
            Part::Postgres => {
                let column = table.column(&format!("{largest} on two hubs and PostgreSQL"));
                fleet::measure(
                    vitals,
                    plan,
                    largest,
                    Some(&Postgres::start().await?),
                    column,
                )
                .await?;
            }
            Part::Soak => {
                fleet::soak(
                    vitals,
                    plan,
                    largest,
                    table.column(&format!("Soak of {largest}")),
                )
                .await?
            }
        }
        println!("{table}");
    }
    Ok(())
}
