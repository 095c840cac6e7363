//! Threads for agents' connections alone. On a shared runtime the writer and the API would wait,
//! at every statement, behind thousands of sessions that are ready to run.

use std::io;

use tokio::runtime::{Builder, Runtime};

pub struct Threads(Option<Runtime>);

impl Threads {
    pub fn start() -> io::Result<Self> {
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.thread_name("agents").enable_all().build()?;
        Ok(Self(Some(runtime)))
    }

    /// The tasks that `spawn` starts run here, and so do those that they start.
    pub fn host(&self, spawn: impl FnOnce()) {
        let _entered = self.0.as_ref().map(Runtime::enter);
        spawn();
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A plain drop blocks, which a task may not.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
