use std::{sync::Arc, time::Duration};

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::admission::Admission;
use crate::{counters::Counters, mirror::Mirror, trust::Trust, writer::Writer};

/// What agents' connections need of the hub.
pub struct Services {
    pub mirror: Arc<Mirror>,
    pub writer: Arc<Writer>,
    pub trust: Arc<Trust>,
    pub counters: Arc<Counters>,
    pub admission: Arc<Admission>,
    pub certificate_lifetime: Duration,
    pub stop: CancellationToken,
    /// Connections and sessions, which a stopping hub waits for.
    pub tasks: TaskTracker,
}
