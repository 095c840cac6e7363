//! Threads for agents' connections alone, one for each core. On a shared runtime the writer and
//! the API would wait behind thousands of sessions, and threads would wake each other for each message.

use std::{io, num::NonZero, sync::Arc, thread, time::Duration};

use tokio::{
    runtime::{Builder, Handle},
    task::yield_now,
    time::{Instant, sleep},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    mirror::Mirror,
    sync::lock,
    writer::{ReadProgress, Writer},
};

/// A message passes a connection's task and a session's, and a full window takes a few rounds more.
const ROUNDS_TO_READ_ALL: usize = 8;

/// They end when this is dropped.
pub struct Threads {
    handles: Vec<Handle>,
    _running: DropGuard,
}

impl Threads {
    pub fn start(writer: &Writer, mirror: &Arc<Mirror>) -> io::Result<Self> {
        let (stop, mut handles) = (CancellationToken::new(), Vec::new());
        let running = stop.clone().drop_guard();
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            let (built, handle) = std::sync::mpsc::channel();
            let (stop, mirror) = (stop.clone(), mirror.clone());
            let tracking = track_progress(writer.add_reader(), writer.renews_every() / 2);
            let run = move || {
                let runtime = Builder::new_current_thread()
                    .enable_all()
                    .on_thread_park(move || thread::sleep(nap(mirror.subscriptions.count())))
                    .build();
                let runtime = match runtime {
                    Ok(runtime) => runtime,
                    Err(error) => return drop(built.send(Err(error))),
                };
                let _ = built.send(Ok(runtime.handle().clone()));
                // As a task, it queues with the sessions. If it ends, the hub's lease runs out.
                runtime.spawn(tracking);
                runtime.block_on(stop.cancelled());
            };
            thread::Builder::new().name("agents".into()).spawn(run)?;
            handles.push(handle.recv().map_err(io::Error::other)??);
        }
        Ok(Self {
            handles,
            _running: running,
        })
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.handles.clone()
    }
}

/// How long a thread with nothing to do sleeps before it looks at its sockets again. Waking costs
/// more than reading a message does, so a large fleet is served a few messages at a time.
fn nap(streams: usize) -> Duration {
    const EACH_THOUSAND: Duration = Duration::from_millis(1);
    EACH_THOUSAND * (streams / 1000).min(10) as u32
}

/// A thread that is overloaded falls behind here as it does on its sockets.
async fn track_progress(progress: ReadProgress, every: Duration) {
    loop {
        let began = Instant::now();
        for _ in 0..ROUNDS_TO_READ_ALL {
            yield_now().await;
        }
        *lock(&progress) = began;
        sleep(every).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[tokio::test]
    async fn progress_waits_for_the_tasks_that_were_ready_before_it() {
        let start = Instant::now() - Duration::from_secs(1);
        let progress = Arc::new(Mutex::new(start));
        let seen = progress.clone();
        tokio::spawn(track_progress(progress.clone(), Duration::ZERO));
        let busy_session = tokio::spawn(async move {
            for _ in 0..ROUNDS_TO_READ_ALL / 2 {
                yield_now().await;
            }
            *lock(&seen)
        });
        assert_eq!(busy_session.await.unwrap(), start);
        while *lock(&progress) == start {
            yield_now().await;
        }
    }
}
