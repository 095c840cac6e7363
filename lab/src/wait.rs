use std::{
    fmt::Debug,
    panic::Location,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};

use crate::process::recent_logs;

/// How long the lab waits for anything. Long, since the machine may be loaded.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Calls `fetch` until what it gives `holds`, and returns that. An error from `fetch` means "not yet".
/// If time runs out, the error has the last value and the tails of the test's logs.
///
/// ```ignore
/// eventually("two clusters", || hub.get::<Fleet>("/api/v1/fleet"), |fleet| fleet.total == 2).await?;
/// ```
#[track_caller]
pub fn eventually<T: Debug, F: Future<Output = Result<T>>>(
    what: &str,
    fetch: impl FnMut() -> F,
    holds: impl FnMut(&T) -> bool,
) -> impl Future<Output = Result<T>> {
    eventually_within(PATIENCE, what, fetch, holds)
}

/// As [`eventually`], with a deadline of its own.
#[track_caller]
pub fn eventually_within<T: Debug, F: Future<Output = Result<T>>>(
    patience: Duration,
    what: &str,
    mut fetch: impl FnMut() -> F,
    mut holds: impl FnMut(&T) -> bool,
) -> impl Future<Output = Result<T>> {
    let (caller, what) = (Location::caller(), what.to_owned());
    async move {
        let start = Instant::now();
        loop {
            let last = match tokio::time::timeout(patience, fetch()).await {
                Ok(Ok(value)) if holds(&value) => return Ok(value),
                Ok(Ok(value)) => format!("{value:?}"),
                Ok(Err(error)) => format!("{error:#}"),
                Err(_) => "no answer".into(),
            };
            if start.elapsed() > patience {
                bail!(
                    "{caller}: waited {patience:?} for {what}\nlast seen: {last}\n{}",
                    recent_logs()
                );
            }
            let pause = start.elapsed() / 8;
            tokio::time::sleep(pause.clamp(Duration::from_millis(25), Duration::from_millis(250)))
                .await;
        }
    }
}
