use std::{path::PathBuf, sync::Arc, time::Duration};

use axum::extract::State;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::recorder::Recorder;
use crate::{
    alerts::{Firing, Receivers},
    counters::Counters,
    definitions::Definitions,
    kubernetes::Management,
    mirror::Mirror,
    oidc::Oidc,
    store::Store,
    trust::Trust,
    writer::Writer,
};

/// What each handler is given.
pub type Hub = State<Arc<Services>>;

/// What the API needs of the hub.
pub struct Services {
    pub store: Store,
    /// The whole fleet. A handler reads it through the caller's `Access`.
    pub mirror: Arc<Mirror>,
    pub writer: Arc<Writer>,
    pub definitions: Definitions,
    pub trust: Arc<Trust>,
    pub kubernetes: Management,
    pub oidc: Option<Oidc>,
    pub recorder: Recorder,
    pub history_retention: Duration,
    pub version: String,
    pub receivers: Arc<Receivers>,
    pub firing: Firing,
    pub counters: Arc<Counters>,
    /// Where agents reach the hub, as `HOST:PORT`.
    pub advertised: String,
    pub data_dir: PathBuf,
    pub stop: CancellationToken,
    /// Connections, which a stopping hub waits for.
    pub tasks: TaskTracker,
}
