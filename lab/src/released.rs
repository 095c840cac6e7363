//! The released binary, against which both promises of compatibility are tested.

use std::{env, fs, fs::File, path::Path, process::Command};

use anyhow::Result;

use crate::{
    Vitals,
    tools::{cache_directory, succeed},
};

/// Database schema 1, agent protocol v1 and the first form of an agent's identity.
const COMMIT: &str = "66e6c16";

impl Vitals {
    /// Built from this repository's history the first time, and kept in the lab's cache.
    pub async fn released() -> Result<Self> {
        Self::cached(format!("released-{COMMIT}"), false).await
    }

    /// As [`Self::released`], with Cargo's profile `release`.
    pub async fn released_optimised() -> Result<Self> {
        Self::cached(format!("released-{COMMIT}-optimised"), true).await
    }

    async fn cached(name: String, optimised: bool) -> Result<Self> {
        tokio::task::spawn_blocking(move || {
            let directory = cache_directory()?.join(name);
            fs::create_dir_all(&directory)?;
            let lock = File::create(directory.join("build.lock"))?;
            lock.lock()?;
            let binary = directory.join("vitals");
            if !binary.exists() {
                build(&directory, &binary, optimised)?;
            }
            Ok(Self::new(binary))
        })
        .await?
    }
}

fn build(directory: &Path, binary: &Path, optimised: bool) -> Result<()> {
    eprintln!("Building the released {COMMIT} in {}", directory.display());
    let sources = tempfile::tempdir_in(directory)?;
    let archive = sources.path().join("sources.tar");
    let mut git = Command::new("git");
    git.args(["archive", COMMIT, "--output"]).arg(&archive);
    succeed(git.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/..")))?;
    succeed(
        Command::new("tar")
            .arg("-xf")
            .arg(&archive)
            .current_dir(&sources),
    )?;
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args([
        "build",
        "--locked",
        "--bin",
        "vitals",
        "--target-dir",
        "target",
    ]);
    cargo.args(optimised.then_some("--release"));
    let built = if optimised {
        "target/release/vitals"
    } else {
        "target/debug/vitals"
    };
    succeed(cargo.env("CARGO_INCREMENTAL", "0").current_dir(&sources))?;
    Ok(fs::rename(sources.path().join(built), binary)?)
}
