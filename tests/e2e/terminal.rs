//! What commands do to a real terminal.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::Command,
    time::timeout,
};
use vitals_lab::{PATIENCE, simulated::Simulated, tool};

use crate::vitals;

#[tokio::test]
async fn ctrl_c_in_wait_erases_the_progress_and_restores_the_settings() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let cluster = "{apiVersion: vitals.dev/v1, kind: Cluster, metadata: {name: absent}}";
    hub.apply(&format!("{}\n---\n{cluster}", Simulated::addon("web", 1)))
        .await?;
    let shell = r#"trap : INT; stty cols 80 rows 24; "$PROGRAM" wait web; stty -a"#;
    let mut terminal = Command::new(tool("script")?)
        .args(["--quiet", "--command", shell, "/dev/null"])
        .env("PROGRAM", vitals().binary())
        .env("VITALS_CONFIG", hub.config())
        .envs([("SHELL", "/bin/sh"), ("TERM", "xterm")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let (mut keys, mut screen) =
        (terminal.stdin.take().zip(terminal.stdout.take())).context("no pipes")?;
    let mut shown = Vec::new();
    let interrupting = async {
        while !String::from_utf8_lossy(&shown).contains("0 of 1 cluster") {
            ensure!(
                screen.read_buf(&mut shown).await? > 0,
                "{}",
                String::from_utf8_lossy(&shown)
            );
        }
        keys.write_all(b"\x03").await?;
        Ok(screen.read_to_end(&mut shown).await?)
    };
    timeout(PATIENCE, interrupting).await??;
    let shown = String::from_utf8_lossy(&shown);
    let (progress, rest) = shown.split_once("Interrupted").context("no result")?;
    assert!(!progress.contains("^C"), "{progress:?}");
    let after_erasing = progress.rsplit("\x1b[2K").next().unwrap_or_default();
    assert!(!after_erasing.contains("cluster"), "{progress:?}");
    assert!(
        rest.split_whitespace().any(|setting| setting == "echoctl"),
        "{rest}"
    );
    Ok(())
}
