//! A hub among the systems that a fleet already runs.

mod inventories;
mod ocm;
mod postgres;
mod sni;

use std::{fs, path::PathBuf};

use anyhow::Result;
use serde_json::Value;
use vitals_lab::{Spoke, eventually, scratch};

use crate::agent::site::crd_path;

/// Applies a CRD, and waits until its stored version can be listed.
async fn install(spoke: &Spoke, crd: &Value) -> Result<()> {
    spoke.put(&crd_path(crd), crd).await?;
    let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap();
    let [group, version, plural] =
        ["/spec/group", "/spec/versions/0/name", "/spec/names/plural"].map(text);
    let all = format!("/apis/{group}/{version}/{plural}");
    eventually("the kind to be served", || spoke.get(&all), |_| true).await?;
    Ok(())
}

fn write_file(name: &str, text: &str) -> Result<PathBuf> {
    let path = scratch("neighbour")?.join(name);
    fs::write(&path, text)?;
    Ok(path)
}
