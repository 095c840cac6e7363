//! Directories that go when this process does, however it ends.

use std::{
    env, fs,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::Mutex,
};

use anyhow::Result;

/// The root, and the shell that removes it once its standard input closes.
static ROOT: Mutex<Option<(PathBuf, Child)>> = Mutex::new(None);

/// A new, empty directory whose name begins with `name`.
pub fn scratch(name: &str) -> Result<PathBuf> {
    let path = root()?.join(format!("{name}-{}", crate::random_word(6)));
    fs::create_dir(&path)?;
    Ok(path)
}

fn root() -> Result<PathBuf> {
    let mut root = ROOT.lock().unwrap_or_else(|poison| poison.into_inner());
    if let Some((path, _)) = &*root {
        return Ok(path.clone());
    }
    let path = tempfile::Builder::new()
        .prefix("vitals-lab-")
        .tempdir()?
        .keep();
    let script = match env::var_os("VITALS_LAB_KEEP") {
        Some(_) => "",
        // The pause lets the processes that write there be killed first.
        None => r#"read -r _; sleep 1; rm -rf "$1""#,
    };
    let sweeper = watchdog(script).arg(&path).spawn()?;
    *root = Some((path.clone(), sweeper));
    Ok(path)
}

/// A shell whose standard input closes when this process ends. Ctrl-C does not reach it.
pub(crate) fn watchdog(script: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", script, "vitals-lab-watchdog"])
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}
