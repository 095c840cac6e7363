//! The fleet at one moment, with staleness worked out.

use std::{collections::HashMap, sync::Arc, time::Duration};

use vitals_common::{
    Millis,
    api::{Connection, Counts, TokenView},
    definition::CLUSTER_LABEL,
    history::Unobserved,
    judge::Notes,
    selector::{Labels, Reported, Selector},
    staleness::{self, Lease, Link},
    verdict::{CLUSTER_UNREACHABLE, Health, LastKnown, Status},
    versions::Images,
};

use super::{
    catalog::{Catalog, Narrowing},
    clusters::{Cluster, Clusters},
};
use crate::{
    cluster::{AddonVerdict, ClusterRecord, Refresh, State, Verdicts, unheard_message},
    intern::Interned,
    store::leases::Moment,
};

pub const NEVER_REPORTED: &str = "NeverReported";

#[derive(Clone)]
pub struct Fleet {
    pub moment: Moment,
    pub catalog: Arc<Catalog>,
    /// Operators' tokens, by hash.
    pub tokens: Arc<HashMap<String, TokenView>>,
    /// The last commits that were taken in of each part. They may be ahead of `moment`.
    pub log_seq: i64,
    pub records_seq: i64,
    pub definitions_seq: i64,
    pub(super) trust_seq: i64,
    pub(super) log_stamp: i64,
    /// How often this hub has had to read the whole fleet anew.
    pub reloads: u64,
    pub(super) default_grace: Duration,
    pub(super) clusters: Clusters,
    /// Set in what [`Fleet::within`] gives.
    pub(super) narrowing: Option<Arc<Narrowing>>,
}

/// A cluster at the fleet's moment.
#[derive(Clone, Copy)]
pub struct ClusterNow<'a> {
    pub record: &'a ClusterRecord,
    /// With the label of its name.
    pub labels: &'a Labels,
    pub connection: Connection,
    /// When it connected, or was last heard.
    pub since: Millis,
    pub grace: Duration,
    pub(super) fleet: &'a Fleet,
    cluster: &'a Cluster,
}

/// An addon on a cluster, as readers must see it.
#[derive(Clone, Copy)]
pub struct Cell<'a> {
    pub health: Health,
    pub reason: &'a str,
    /// The image or resource at fault, or empty.
    pub subject: &'a str,
    pub since: Millis,
    pub stale: bool,
    pub statuses: [Status; 3],
    pub statuses_since: [Millis; 3],
    pub images: &'a [String],
    /// The stored state is not shown, since there is none or the cluster is lost.
    pub unseen: bool,
    pub verdict: Option<&'a AddonVerdict>,
    state: Option<&'a State>,
    record: &'a ClusterRecord,
    last_heard: Millis,
}

/// An addon's clusters.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub counts: Counts,
    /// Those whose verdict stands but is not current.
    pub stale: Counts,
}

impl Tally {
    pub fn add(&mut self, cell: &Cell) {
        self.counts.add(cell.health);
        if cell.stands_stale() {
            self.stale.add(cell.health);
        }
    }

    /// For where staleness cannot be shown: what is Healthy and stale counts as Unknown.
    pub fn cautious(self) -> Counts {
        Counts {
            healthy: self.counts.healthy - self.stale.healthy,
            unknown: self.counts.unknown + self.stale.healthy,
            ..self.counts
        }
    }
}

impl Fleet {
    /// By name.
    pub fn clusters(&self) -> impl Iterator<Item = ClusterNow<'_>> {
        self.clusters.iter().filter_map(|cluster| self.now(cluster))
    }

    pub fn cluster_count(&self) -> usize {
        self.clusters.len()
    }

    pub fn selected<'a>(&'a self, selector: &Selector) -> impl Iterator<Item = ClusterNow<'a>> {
        // A gate for each cluster by name must not cost a scan for each.
        let named = selector.match_labels.get(CLUSTER_LABEL);
        let all = named.is_none().then(|| self.clusters());
        let found = all
            .into_iter()
            .flatten()
            .chain(named.and_then(|name| self.cluster(name)));
        found.filter(|cluster| cluster.is_selected_by(selector))
    }

    pub fn cluster(&self, name: &str) -> Option<ClusterNow<'_>> {
        self.now(self.clusters.get(name)?)
    }

    /// What the state machine takes of a cluster, with its lease as of `moment`.
    pub fn stored(
        &self,
        name: &str,
        moment: &Moment,
    ) -> Option<(&ClusterRecord, &Verdicts, Lease)> {
        let cluster = self.clusters.get(name)?;
        Some((
            &cluster.record,
            &cluster.verdicts,
            moment.lease(cluster.record.lease),
        ))
    }

    /// Adds the times that are unobserved and have not ended, which the store does not have yet.
    pub fn add_unobserved(&self, unobserved: &mut Unobserved) {
        if self.moment.held_leases().is_empty() {
            (unobserved.everywhere).push((self.moment.head.renewed_at, self.moment.now));
        }
        for cluster in self.clusters() {
            if matches!(
                cluster.connection,
                Connection::Stale | Connection::Disconnected
            ) {
                let times = unobserved.by_cluster.entry(cluster.record.name.clone());
                times.or_default().push((cluster.since, self.moment.now));
            }
        }
    }

    /// The selected clusters to which the catalog's addon at `addon` applies.
    pub fn column<'a>(
        &'a self,
        addon: usize,
        selector: &Selector,
    ) -> impl Iterator<Item = (ClusterNow<'a>, Cell<'a>)> {
        self.selected(selector)
            .filter_map(move |cluster| Some((cluster, cluster.cell(addon)?)))
    }

    /// One for each addon of the catalog.
    pub fn tallies(&self) -> Vec<Tally> {
        let mut tallies = vec![Tally::default(); self.catalog.addons.len()];
        for (addon, cell) in self.clusters().flat_map(ClusterNow::cells) {
            tallies[addon].add(&cell);
        }
        tallies
    }

    /// `None` if it lies outside the scope.
    fn now<'a>(&'a self, cluster: &'a Cluster) -> Option<ClusterNow<'a>> {
        if (self.narrowing.as_ref()).is_some_and(|scope| !scope.clusters.matches(&cluster.labels)) {
            return None;
        }
        let (record, moment) = (&*cluster.record, &self.moment);
        let grace = record.spec.grace.map_or(self.default_grace, |span| span.0);
        let (connection, since) = staleness::connection(
            (record.link, record.link_since),
            moment.lease(record.lease),
            (grace, moment.head.started_at),
            moment.now,
        );
        Some(ClusterNow {
            record,
            labels: &cluster.labels,
            connection,
            since,
            grace,
            fleet: self,
            cluster,
        })
    }
}

impl<'a> ClusterNow<'a> {
    /// The catalog's addon at `addon`, if it applies here.
    pub fn cell(self, addon: usize) -> Option<Cell<'a>> {
        let slot = match &self.fleet.narrowing {
            Some(scope) => *scope.positions.get(addon)?,
            None => addon,
        };
        let wanted = self.cluster.slots.get(slot)?.wanted?;
        let verdict = self.cluster.verdict(slot);
        let state = verdict.and_then(|verdict| verdict.state.as_ref());
        let lost = self.connection == Connection::Disconnected;
        let since = match state {
            Some(state) if state.last_known.is_some() => state.since,
            _ if lost => self
                .since
                .saturating_add(staleness::millis(self.grace))
                .min(self.fleet.moment.now),
            _ => self.since.max(self.fleet.catalog.addons[addon].changed_at),
        };
        let mut cell = Cell {
            health: Health::Unknown,
            reason: if lost {
                CLUSTER_UNREACHABLE
            } else {
                NEVER_REPORTED
            },
            subject: "",
            since,
            stale: self.connection != Connection::Connected
                || state.is_none_or(|s| s.digest != wanted),
            statuses: [Status::Unknown; 3],
            statuses_since: [since; 3],
            images: state.map_or(&[], |state| &state.images),
            unseen: true,
            verdict,
            state,
            record: self.record,
            last_heard: self.since,
        };
        if let Some(state) = state.filter(|_| !lost) {
            (cell.health, cell.reason, cell.subject) =
                (state.health, &state.reason, &state.subject);
            (cell.since, cell.unseen) = (state.since, false);
            (cell.statuses, cell.statuses_since) = (state.statuses, state.statuses_since);
        }
        Some(cell)
    }

    /// Each addon that applies here, with its position in the catalog.
    pub fn cells(self) -> impl Iterator<Item = (usize, Cell<'a>)> {
        (0..self.fleet.catalog.addons.len())
            .filter_map(move |addon| Some((addon, self.cell(addon)?)))
    }

    /// By its labels, and by the versions that its agent reports.
    pub fn is_selected_by(self, selector: &Selector) -> bool {
        selector.matches_reported(self.labels, self.reported())
    }

    pub fn label(self, key: &str) -> Option<&'a str> {
        (self.labels.get(key).map(String::as_str)).or_else(|| self.reported().get(key))
    }

    fn reported(self) -> Reported<'a> {
        Reported {
            kubernetes: &self.record.kubernetes_version,
            agent: &self.record.agent_version,
        }
    }

    /// Its addons by health, and those of them that are stale.
    pub fn tally(self) -> Tally {
        let mut tally = Tally::default();
        self.cells().for_each(|(_, cell)| tally.add(&cell));
        tally
    }

    /// Whether it is Disconnected only because no hub was there to hear it. It is recorded as lost
    /// once its grace has run with a hub there.
    pub fn is_awaited(self) -> bool {
        self.connection == Connection::Disconnected && self.record.link != Link::Lost
    }

    /// The worst of `counts`. With no addon, a cluster is as healthy as it is heard.
    pub fn health(self, counts: Counts) -> Health {
        let heard = matches!(self.connection, Connection::Connected | Connection::Stale);
        counts.worst().unwrap_or(if heard {
            Health::Healthy
        } else {
            Health::Unknown
        })
    }

    pub fn controllers_stopped(self) -> bool {
        self.cells()
            .any(|(_, cell)| cell.notes().controllers_stopped)
    }

    /// Why it is not connected, or empty.
    pub fn message(self) -> String {
        match self.connection {
            Connection::Connected => String::new(),
            Connection::NeverConnected => self.record.link_message.clone(),
            _ => unheard_message(self.since, &self.record.link_message),
        }
    }

    /// What is stored, whether or not it can still be believed.
    pub fn verdicts(self) -> &'a Verdicts {
        &self.cluster.verdicts
    }

    /// Whether the log changed its verdicts after the commit `seq`.
    pub fn logged_after(self, seq: i64) -> bool {
        self.cluster.logged_seq > seq
    }

    /// Addons that have a verdict here and no longer apply.
    pub fn leftovers(self) -> Vec<Interned<str>> {
        let applies = |addon: &str| {
            let position = self.fleet.catalog.position(addon);
            position.is_some_and(|at| self.cluster.slots[at].wanted.is_some())
        };
        let addons = self.verdicts().all().iter().map(|verdict| &verdict.addon);
        addons.filter(|addon| !applies(addon)).cloned().collect()
    }
}

impl<'a> Cell<'a> {
    /// It shows a health that may no longer hold.
    pub fn stands_stale(&self) -> bool {
        self.stale && self.health != Health::Unknown
    }

    /// Of a lost cluster, the last that were known.
    pub fn running(&self) -> Images<'a> {
        self.state.map(State::running).unwrap_or_default()
    }

    pub fn refresh(&self) -> Refresh {
        (self.verdict.map(|verdict| verdict.refresh)).unwrap_or_default()
    }

    /// The stored state, if that is what is shown.
    fn shown(&self) -> Option<&'a State> {
        self.state.filter(|_| !self.unseen)
    }

    pub fn notes(&self) -> &'a Notes {
        static NONE: Notes = Notes {
            warnings: Vec::new(),
            controllers_stopped: false,
            failing_checks: Vec::new(),
            unconfirmed_check: None,
        };
        self.shown()
            .and_then(|state| state.notes.as_deref())
            .unwrap_or(&NONE)
    }

    /// The message of the stored state, if that is what is shown.
    pub fn judged_message(&self) -> Option<&'a str> {
        self.shown().map(|state| &*state.message)
    }

    pub fn message(&self) -> String {
        match self.state {
            Some(state) if !self.unseen => state.message.to_string(),
            _ if self.reason == CLUSTER_UNREACHABLE => {
                unheard_message(self.last_heard, &self.record.link_message)
            }
            _ if self.record.link_message.is_empty() => {
                "the agent has not reported on it yet".to_owned()
            }
            _ => self.record.link_message.clone(),
        }
    }

    pub fn last_known(&self) -> Option<LastKnown> {
        let state = self.state?;
        let hidden = || LastKnown {
            health: state.health,
            reason: state.reason.to_string(),
        };
        state
            .last_known
            .as_deref()
            .cloned()
            .or_else(|| self.unseen.then(hidden))
    }
}
