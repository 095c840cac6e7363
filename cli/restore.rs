//! `vitals restore`

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
};

use vitals_hub::{BackupError, Config};

use crate::{
    error::{Error, Result},
    output, runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals restore -f fleet.jsonl --data-dir /var/lib/vitals
  vitals restore -f fleet.jsonl --database-url postgres://vitals@db/vitals

Then start a hub on it, at the address that the agents know. They and operators' tokens work as before.";

/// Fill an empty database, of either engine, from a backup
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What `vitals backup` saved. `-` is standard input
    #[arg(short, long, value_name = "FILE")]
    file: PathBuf,
    /// Restore into the SQLite database of this directory
    #[arg(
        long,
        env = "VITALS_DATA_DIR",
        value_name = "DIR",
        required_unless_present = "database_url"
    )]
    data_dir: Option<PathBuf>,
    /// Restore into this PostgreSQL database
    #[arg(
        long,
        env = "VITALS_DATABASE_URL",
        value_name = "URL",
        hide_env_values = true
    )]
    database_url: Option<String>,
}

pub fn run(args: Args) -> Result {
    let name = args.file.display();
    let backup: Box<dyn BufRead> = if args.file == Path::new("-") {
        Box::new(io::stdin().lock())
    } else {
        let file = File::open(&args.file)
            .map_err(|error| Error::Usage(format!("cannot read {name}: {error}")))?;
        Box::new(BufReader::new(file))
    };
    let mut config = Config::new(args.data_dir.unwrap_or_default());
    config.database_url = args.database_url;
    let rows = runtime::on_this_thread(async {
        vitals_hub::restore(&config, backup)
            .await
            .map_err(|error| match error {
                BackupError::Store(_) => Error::failed(error),
                BackupError::NotEmpty => Error::usage(error),
                _ => Error::Usage(format!("{name}: {error}")),
            })
    })?;
    output::print(&format!("restored {rows} rows\n"))
}
