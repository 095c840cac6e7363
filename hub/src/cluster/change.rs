//! The inputs and answers of the state machine.

use std::{sync::Arc, time::Duration};

use vitals_common::{Millis, api::Source};
use vitals_proto::v1::Hello;

use super::{
    resource::{Resource, ResourceKey},
    verdicts::State,
};
use crate::intern::Interned;

/// A change to one cluster.
#[derive(Clone, Debug)]
pub struct Change {
    pub cluster: Arc<str>,
    /// The change holds only while the cluster has this epoch. `None` holds whatever it is.
    pub epoch: Option<i64>,
    pub op: Op,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Begins a session under `lease`, with a new epoch.
    Open {
        key_hash: String,
        hello: Box<Hello>,
        lease: i64,
    },
    Report(Report),
    /// The cluster was last heard at `since`. With `closed`, its session is over.
    Unheard {
        since: Millis,
        why: String,
        closed: bool,
    },
    /// The session broke a limit. What it had to say is not known, so no grace is given.
    CutOff {
        why: String,
    },
    /// Records the cluster as lost, if `grace` has really run out.
    Expire {
        grace: Duration,
    },
    /// Ends addons that no longer apply to a cluster which has no session.
    Retire {
        addons: Vec<Interned<str>>,
    },
    /// Asks the agent to read an addon anew.
    AskRefresh {
        addon: Interned<str>,
    },
    /// Forgets the cluster and voids its key. Its history stays, and says that it ended.
    Remove {
        by: Source,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// It has every addon with all its resources, and makes the cluster live.
    pub is_snapshot: bool,
    /// By name.
    pub addons: Vec<AddonReport>,
    pub refreshed: Option<Refreshed>,
}

#[derive(Clone, Debug)]
pub struct AddonReport {
    pub addon: Interned<str>,
    /// `None` if only values have changed.
    pub state: Option<Box<State>>,
    /// Both are sorted by key.
    pub put: Vec<Arc<Resource>>,
    pub removed: Vec<ResourceKey>,
}

/// A refresh of some addons, which was asked for no later than the commit `counter`.
#[derive(Clone, Debug)]
pub struct Refreshed {
    pub counter: i64,
    pub addons: Vec<Interned<str>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        epoch: i64,
    },
    /// The cluster has another epoch, or is gone.
    Superseded,
    Refused(String),
}

impl Change {
    /// About how many bytes it writes.
    pub fn size(&self) -> usize {
        /// A state, with its row of history.
        const STATE: usize = 800;
        const USUAL_ADDONS: usize = 20;
        let of_addon = |addon: &AddonReport| {
            let put: usize = addon.put.iter().map(|resource| resource.size()).sum();
            put + addon.removed.len() * 100 + addon.state.as_ref().map_or(0, |_| STATE)
        };
        match &self.op {
            Op::Report(report) => 100 + report.addons.iter().map(of_addon).sum::<usize>(),
            Op::AskRefresh { .. } => 100,
            Op::Open { .. } | Op::Unheard { .. } => STATE,
            Op::CutOff { .. } | Op::Expire { .. } | Op::Retire { .. } | Op::Remove { .. } => {
                STATE * USUAL_ADDONS
            }
        }
    }
}

impl Report {
    pub fn is_empty(&self) -> bool {
        !self.is_snapshot && self.addons.is_empty() && self.refreshed.is_none()
    }
}
