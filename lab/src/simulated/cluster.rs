//! The Deployments of one simulated cluster, and which of their changes the hub has yet to hear.

use std::{mem, sync::Mutex};

use tokio::sync::Notify;

use super::workload::{Change, Deployment};

/// Stands for a Deployment's name, on every cluster of a fleet.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Workload(pub(super) usize);

pub(super) type Update = (Workload, Deployment);

#[derive(Default)]
pub(super) struct Cluster {
    state: Mutex<State>,
    pub changed: Notify,
}

#[derive(Default)]
struct State {
    /// By [`Workload`]. Those past the end have never changed.
    deployments: Vec<Deployment>,
    unsent: Vec<Update>,
    /// The agent has a stream with room in it. Otherwise changes merge, as a real agent's do.
    flowing: bool,
    merged: usize,
}

impl Cluster {
    /// Gives the Deployment's generation.
    pub fn change(&self, workload: Workload, change: Change) -> i64 {
        let mut state = self.state.lock().unwrap();
        if state.deployments.len() <= workload.0 {
            state.deployments.resize(workload.0 + 1, Deployment::FIRST);
        }
        state.deployments[workload.0].apply(change);
        let deployment = state.deployments[workload.0];
        if !state.flowing {
            let before = state.unsent.len();
            state.unsent.retain(|(unsent, _)| *unsent != workload);
            state.merged += before - state.unsent.len();
        }
        state.unsent.push((workload, deployment));
        self.changed.notify_one();
        deployment.generation
    }

    /// How many changes were overtaken by a later one before they were sent.
    pub fn merged(&self) -> usize {
        self.state.lock().unwrap().merged
    }

    /// Has changes merge until they are next taken.
    pub fn hold(&self) {
        self.state.lock().unwrap().flowing = false;
    }

    /// What is unsent, and how many of those go in one message.
    pub fn take_changes(&self) -> (Vec<Update>, usize) {
        let mut state = self.state.lock().unwrap();
        let flowed = mem::replace(&mut state.flowing, true);
        (
            mem::take(&mut state.unsent),
            if flowed { 1 } else { usize::MAX },
        )
    }

    /// Every Deployment as it is now, which leaves nothing unsent.
    pub fn take_snapshot(&self) -> impl Fn(Workload) -> Deployment + use<> {
        let mut state = self.state.lock().unwrap();
        state.unsent.clear();
        let all = state.deployments.clone();
        move |workload| all.get(workload.0).copied().unwrap_or(Deployment::FIRST)
    }
}
