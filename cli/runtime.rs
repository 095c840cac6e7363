//! Each command starts the runtime that it needs, so that an agent pays for no thread pool.

use std::time::Duration;

use tokio::{
    runtime::Builder,
    signal::unix::{SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

/// A blocked thread, such as a name lookup or a credential plugin, delays the exit no longer.
const BLOCKED_THREAD_WAIT: Duration = Duration::from_millis(200);

pub fn on_this_thread<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    run(Builder::new_current_thread(), work)
}

pub fn on_all_cores<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    run(Builder::new_multi_thread(), work)
}

fn run<T>(mut builder: Builder, work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = builder
        .enable_all()
        .build()
        .map_err(|error| Error::Failed(format!("cannot start the runtime: {error}")))?;
    let result = runtime.block_on(work);
    runtime.shutdown_timeout(BLOCKED_THREAD_WAIT);
    result
}

/// A token that SIGTERM or SIGINT cancels. A second signal ends the process at once.
/// Call it inside a runtime.
pub fn stop_on_signal() -> Result<CancellationToken> {
    let listen = |kind| {
        signal(kind).map_err(|error| Error::Failed(format!("cannot listen for signals: {error}")))
    };
    let mut terminate = listen(SignalKind::terminate())?;
    let mut interrupt = listen(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        loop {
            let kind = tokio::select! {
                _ = terminate.recv() => SignalKind::terminate(),
                _ = interrupt.recv() => SignalKind::interrupt(),
            };
            if signalled.is_cancelled() {
                std::process::exit(128 + kind.as_raw_value());
            }
            signalled.cancel();
        }
    });
    Ok(stop)
}
