//! The verdicts of one cluster's addons. A checkpoint is this, as JSON.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use vitals_common::{
    Millis,
    history::Phase,
    judge::{Notes, Summary, summarise},
    verdict::{Condition, Health, LastKnown, Status},
    versions::{Images, Running},
};

use super::resource::{Resource, ResourceKey};
use crate::intern::Interned;

/// By the addon's name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Verdicts(pub(super) Vec<AddonVerdict>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AddonVerdict {
    pub addon: Interned<str>,
    /// `None` where a refresh was asked for before the first report.
    pub state: Option<State>,
    /// By key.
    pub resources: Vec<Arc<Resource>>,
    pub refresh: Refresh,
}

/// An addon's verdict on a cluster, without its resources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Stands for the definitions that it was judged by.
    pub digest: u64,
    pub health: Health,
    pub reason: Interned<str>,
    pub message: Interned<str>,
    pub subject: Interned<str>,
    pub since: Millis,
    pub statuses: [Status; 3],
    pub statuses_since: [Millis; 3],
    /// What its workloads are meant to run.
    pub images: Interned<Vec<String>>,
    /// What their pods run, and since when each. Clusters share the one list, and not the other.
    #[serde(default = "none_running")]
    pub running: Interned<Vec<Running>>,
    #[serde(default)]
    pub running_since: Box<[Millis]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<Interned<Notes>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_known: Option<Box<LastKnown>>,
    /// Its latest row of history.
    pub last_event: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incident: Option<Box<OpenIncident>>,
}

/// What outlasts a time in which a failing addon is not seen.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenIncident {
    pub start: Millis,
    /// The last health that it was seen failing with, and when that began.
    pub health: Health,
    pub since: Millis,
}

/// Numbers of commits. The addon was read anew after `answered` was committed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refresh {
    pub wanted: i64,
    pub answered: i64,
}

impl Verdicts {
    pub fn all(&self) -> &[AddonVerdict] {
        &self.0
    }

    pub fn get(&self, addon: &str) -> Option<&AddonVerdict> {
        self.position(addon).ok().map(|at| &self.0[at])
    }

    pub fn position(&self, addon: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|known| (*known.addon).cmp(addon))
    }

    /// A fleet has very many of these lists, and they seldom grow again.
    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
        (self.0.iter_mut()).for_each(|verdict| verdict.resources.shrink_to_fit());
    }

    /// About how many bytes its checkpoint takes.
    pub fn size(&self) -> usize {
        const STATE: usize = 400;
        let resources = self.0.iter().flat_map(|verdict| &verdict.resources);
        self.0.len() * STATE + resources.map(|resource| resource.size()).sum::<usize>()
    }
}

impl AddonVerdict {
    /// Worked out from the resources, which saves storing them.
    pub fn conditions(&self) -> [Condition; 3] {
        let resources = self.resources.iter();
        summarise(resources.map(|resource| (&*resource.key.id, &*resource.judgement))).conditions
    }

    pub(super) fn position(&self, key: &ResourceKey) -> Result<usize, usize> {
        (self.resources).binary_search_by(|resource| resource.key.cmp(key))
    }
}

impl State {
    /// Its times and its row of history are set when it is committed.
    pub fn new(summary: Summary, digest: u64, images: Vec<String>, running: Vec<Running>) -> Self {
        Self {
            digest,
            health: summary.health,
            reason: summary.reason.as_str().into(),
            message: summary.message.as_str().into(),
            subject: summary.subject.as_str().into(),
            since: 0,
            statuses: summary.conditions.map(|condition| condition.status),
            statuses_since: [0; 3],
            images: Interned::new(images),
            running: Interned::new(running),
            running_since: Box::default(),
            notes: (summary.notes != Notes::default()).then(|| Interned::new(summary.notes)),
            last_known: None,
            last_event: 0,
            incident: None,
        }
    }

    pub fn running(&self) -> Images<'_> {
        Images {
            list: &self.running,
            since: &self.running_since,
        }
    }

    pub(super) fn phase(&self) -> Phase {
        Phase::new(Some(self.health), self.statuses[0])
    }

    /// A state of schema 1 names none, though it fails.
    pub(super) fn open_incident(&self) -> Option<OpenIncident> {
        let own = matches!(self.phase(), Phase::Failing(_)).then_some(OpenIncident {
            start: self.since,
            health: self.health,
            since: self.since,
        });
        self.incident.as_deref().copied().or(own)
    }

    /// Whether history tells it from `other`. The reasons of a rollout's steps are no news.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        let has_cause = self.health <= Health::Unknown;
        (self.health, self.statuses) != (other.health, other.statuses)
            || (has_cause && (&self.reason, &self.subject) != (&other.reason, &other.subject))
    }
}

/// A state of schema 1 has none, until its agent reports again.
fn none_running() -> Interned<Vec<Running>> {
    Interned::new(Vec::new())
}
