//! The fleet at one moment, as far as alerts need it.

use std::collections::{BTreeMap, HashMap};

use super::{Resolution, Topic, occurrence::Sign};
use crate::{
    Millis,
    api::Connection,
    definition::AddonSpec,
    plan,
    selector::Labels,
    verdict::{CONTROLLERS_STOPPED, Health},
};

#[derive(Clone, Debug, Default)]
pub struct Survey<'a> {
    /// When hubs last came back from a time in which none ran.
    pub watched_since: Millis,
    pub addons: BTreeMap<&'a str, &'a AddonSpec>,
    pub clusters: HashMap<&'a str, ClusterSight<'a>>,
    /// The labels of clusters that alerts are split by.
    pub split_by: &'a [String],
    /// So many clusters that are lost together form a group.
    pub group_lost: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct ClusterSight<'a> {
    pub labels: &'a Labels,
    pub connection: Connection,
    /// Read only while it is not Connected.
    pub last_heard: Millis,
    /// A silence covers the cluster as a whole.
    pub is_silenced: bool,
    /// The addons that another silence covers here.
    pub silenced_addons: Vec<&'a str>,
    /// Why it is not Connected.
    pub message: String,
    /// An addon has a workload whose status is frozen.
    pub controllers_stopped: bool,
    /// Each addon that is not Healthy, or is stale. Read only while the cluster is Connected.
    pub troubles: Vec<Trouble<'a>>,
    /// Each of those that is blocked, with each of its roots.
    pub blocked: Vec<(&'a str, &'a str)>,
}

#[derive(Clone, Copy, Debug)]
pub struct Trouble<'a> {
    pub addon: &'a str,
    pub health: Health,
    pub reason: &'a str,
    pub subject: &'a str,
    pub message: &'a str,
    pub stale: bool,
}

impl<'a> Survey<'a> {
    /// The clusters that are seen failing, by topic.
    pub(super) fn failing(&self) -> BTreeMap<Topic, Vec<&'a str>> {
        let mut failing: BTreeMap<Topic, Vec<&str>> = BTreeMap::new();
        for (&name, cluster) in &self.clusters {
            let topics = match cluster.connection {
                Connection::Connected => {
                    let stopped = (cluster.controllers_stopped)
                        .then(|| Topic::ControllersStopped(name.into()));
                    let troubles = cluster.troubles.iter();
                    let own = troubles.filter(|trouble| !cluster.is_blocked(trouble.addon));
                    let topics = own.filter_map(|trouble| self.topic(trouble, cluster));
                    topics.chain(stopped).collect()
                }
                Connection::Disconnected => vec![Topic::LostCluster(name.into())],
                Connection::Stale | Connection::NeverConnected => Vec::new(),
            };
            for topic in topics {
                failing.entry(topic).or_default().push(name);
            }
        }
        failing
    }

    pub(super) fn has_dependencies(&self, addon: &str) -> bool {
        let declared = self
            .addons
            .get(addon)
            .into_iter()
            .flat_map(|spec| &spec.depends_on);
        declared
            .into_iter()
            .any(|name| self.addons.contains_key(&**name))
    }

    pub(super) fn is_silenced(&self, topic: &Topic, cluster: &str) -> bool {
        self.clusters
            .get(cluster)
            .is_some_and(|cluster| match topic {
                _ if cluster.is_silenced => true,
                Topic::Cause { addon, .. } => cluster.silenced_addons.contains(&&**addon),
                _ => false,
            })
    }

    pub(super) fn split_labels(&self, labels: &Labels) -> Labels {
        let found = self
            .split_by
            .iter()
            .filter_map(|key| labels.get_key_value(key));
        found
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    fn topic(&self, trouble: &Trouble, cluster: &ClusterSight) -> Option<Topic> {
        let is_own = trouble.reason != CONTROLLERS_STOPPED;
        (!trouble.stale && trouble.health <= Health::Unknown && is_own).then(|| Topic::Cause {
            addon: trouble.addon.into(),
            health: trouble.health,
            reason: trouble.reason.into(),
            subject: trouble.subject.into(),
            labels: self.split_labels(cluster.labels),
        })
    }

    pub(super) fn sign(&self, topic: &Topic, cluster: &str) -> Sign {
        let Some(cluster) = self.clusters.get(cluster) else {
            return Sign::Over(Resolution::Removed);
        };
        let is_unseen = |trouble: &Trouble| trouble.stale || trouble.reason == "Pending";
        let (addon, health) = match (topic, cluster.connection) {
            (Topic::Cause { addon, health, .. }, _) => (addon, health),
            (Topic::LostCluster(_) | Topic::LostTogether { .. }, Connection::Disconnected) => {
                return Sign::Failing;
            }
            (Topic::ControllersStopped(_), Connection::Connected)
                if cluster.controllers_stopped =>
            {
                return Sign::Failing;
            }
            (Topic::ControllersStopped(_), _) if cluster.troubles.iter().any(is_unseen) => {
                return Sign::Unclear;
            }
            (_, Connection::Connected) => return Sign::Over(Resolution::Recovered),
            _ => return Sign::Unclear,
        };
        if !self.addons.get(&**addon).is_some_and(|s| cluster.has(s)) {
            return Sign::Over(Resolution::Removed);
        }
        if cluster.connection != Connection::Connected {
            return Sign::Unclear;
        }
        let Some(trouble) = cluster.trouble(addon) else {
            return Sign::Over(Resolution::Recovered);
        };
        match trouble.health {
            _ if trouble.stale => Sign::Unclear,
            _ if cluster.is_blocked(addon) => Sign::Over(Resolution::Blocked),
            _ if self.topic(trouble, cluster).as_ref() == Some(topic) => Sign::Failing,
            Health::Healthy => Sign::Over(Resolution::Recovered),
            Health::Suspended => Sign::Over(Resolution::Suspended),
            Health::Degraded | Health::Missing => Sign::Over(Resolution::Superseded),
            // A fault may lie behind what cannot be read, or has not settled.
            Health::Unknown | Health::Progressing if *health != Health::Unknown => Sign::Unclear,
            Health::Unknown => Sign::Over(Resolution::Superseded),
            Health::Progressing => Sign::Over(Resolution::Recovered),
        }
    }
}

impl ClusterSight<'_> {
    pub(super) fn has(&self, addon: &AddonSpec) -> bool {
        plan::positions(addon, self.labels).next().is_some()
    }

    fn is_blocked(&self, addon: &str) -> bool {
        self.blocked.iter().any(|(blocked, _)| *blocked == addon)
    }

    pub(super) fn trouble(&self, addon: &str) -> Option<&Trouble<'_>> {
        self.troubles.iter().find(|trouble| trouble.addon == addon)
    }
}
