//! `vitals backup`

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

use crate::{
    client::{self, Client},
    error::{Error, Result},
    output, runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals backup -f fleet.jsonl
  vitals backup -f - | gzip > fleet.jsonl.gz

A backup holds the CA's key: keep it as a secret.";

/// Save a running hub's whole store
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to write it. `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    client: client::Args,
}

pub fn run(args: Args) -> Result {
    let path = args.file.as_path();
    let cannot_write =
        |error: io::Error| Error::Failed(format!("cannot write {}: {error}", path.display()));
    runtime::on_this_thread(async {
        let client = args.client.client()?;
        if path == Path::new("-") {
            return download(&client, &mut io::stdout().lock(), cannot_write).await;
        }
        // Beside the target, so that a backup which breaks off never replaces a whole one.
        let mut file =
            NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(cannot_write)?;
        download(&client, &mut file, cannot_write).await?;
        file.as_file().sync_all().map_err(cannot_write)?;
        file.persist(path)
            .map_err(|error| cannot_write(error.error))?;
        output::note(&format!("saved {}", path.display()));
        Ok(())
    })
}

async fn download(
    client: &Client,
    out: &mut impl Write,
    cannot_write: impl Fn(io::Error) -> Error,
) -> Result {
    let mut response = client.get(&["backup"]).send().await?;
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(|error| client.unreachable(&error))?
    {
        out.write_all(&chunk).map_err(&cannot_write)?;
    }
    out.flush().map_err(cannot_write)
}
