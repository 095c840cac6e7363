//! What an alert says.

use std::collections::{BTreeMap, BTreeSet};

use super::{Notice, Resolution, Severity, State, Survey, Topic, occurrence::Sign};
use crate::{
    Millis,
    api::{AddonSpread, Connection, Link},
    explain::{Sample, common_ground, predicate},
    limits::{CLUSTERS_NAMED, MESSAGE_CHARS},
    selector::Labels,
    text::{counted, plain},
    timestamp,
    verdict::{CLUSTER_UNREACHABLE, CONTROLLERS_STOPPED, Health, Muting},
};

/// The name of the alert for clusters that are lost together.
pub const CLUSTERS_LOST: &str = "VitalsClustersLost";
/// A cluster's alert goes to whom this label of the cluster names.
const OWNER_LABEL: &str = "owner";

impl Notice {
    /// For `vitals alert test`.
    pub fn trial(owner: Option<String>, now: Millis) -> Self {
        Self {
            id: format!("{now}/trial"),
            name: "VitalsTrial".into(),
            severity: Severity::Info,
            health: Health::Healthy,
            reason: "Trial".into(),
            summary: "This is a trial from Vitals, and nothing is wrong".into(),
            owner,
            ..Self::blank(&[], now)
        }
    }

    /// Whether it is for a receiver that takes lost clusters as groups, or one that does not.
    pub fn suits(&self, takes_groups: bool) -> bool {
        match takes_groups {
            true => !self.grouped,
            false => self.name != CLUSTERS_LOST,
        }
    }

    /// As it reads to someone who sees only `clusters` of its clusters, and only some addons.
    /// `None` if they see nothing of it.
    pub fn narrowed(
        &self,
        clusters: Option<Vec<&str>>,
        has_addon: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        if self.addon.as_deref().is_some_and(|addon| !has_addon(addon)) {
            return None;
        }
        let mut own = self.clone();
        own.blocks.retain(|blocked| has_addon(&blocked.addon));
        let lacks_some = |own: &Vec<&str>| {
            own.len() < self.count || self.clusters.iter().any(|name| !own.contains(&&**name))
        };
        if let Some(clusters) = clusters.filter(lacks_some) {
            own.count = Some(clusters.len()).filter(|count| *count > 0)?;
            let named = clusters.into_iter().take(CLUSTERS_NAMED);
            own.clusters = named.map(String::from).collect();
            // These were worked out from all of its clusters.
            (own.message, own.blocks, own.links, own.update) = Default::default();
        }
        own.summary = match (&own.addon, &own.clusters[..]) {
            (Some(_), _) => own.cause_in_a_line(),
            _ if own.reason == CONTROLLERS_STOPPED => own.summary,
            (None, [only]) => format!("Cluster {only} is lost"),
            (None, _) => format!("{} clusters are lost together", own.count),
        };
        Some(own)
    }

    fn cause_in_a_line(&self) -> String {
        let Self {
            health,
            reason,
            subject,
            ..
        } = self;
        let mut place = match &self.clusters[..] {
            [only] => only.clone(),
            _ => counted(self.count, "cluster"),
        };
        if !self.labels.is_empty() {
            place += &format!(" ({})", pairs(&self.labels));
        }
        let addon = self.addon.as_deref().unwrap_or_default();
        let of = if subject.is_empty() { "" } else { " of " };
        let mut line = format!("{addon} is {health} on {place}: {reason}{of}{subject}");
        if !self.blocks.is_empty() {
            line += &format!("; it blocks {}", counted(self.blocks.len(), "addon"));
        }
        line
    }

    pub fn ended(self, resolution: Resolution, now: Millis) -> Self {
        Self {
            status: State::Resolved,
            update: None,
            ends_at: Some(timestamp(now).max(self.starts_at)),
            resolution: Some(resolution),
            ..self
        }
    }

    /// `earlier` is what the same alert said last.
    pub(super) fn new(
        topic: &Topic,
        clusters: &[&str],
        survey: &Survey,
        earlier: Option<&Self>,
        now: Millis,
    ) -> Self {
        let mut notice = Self::blank(clusters, now);
        match topic {
            Topic::Cause { .. } => notice.tell_cause(topic, clusters, survey),
            Topic::LostCluster(name) => notice.tell_loss(name, survey),
            Topic::LostTogether { .. } => notice.tell_losses(clusters, survey),
            Topic::ControllersStopped(name) => notice.tell_stopped_controllers(name),
        }
        let first = clusters.first().and_then(|name| survey.clusters.get(name));
        notice.labels = match topic {
            Topic::Cause { labels, .. } | Topic::LostTogether { labels, .. } => labels.clone(),
            _ => first.map_or_else(Labels::new, |first| survey.split_labels(first.labels)),
        };
        if notice.addon.is_none() {
            let owner_of = |name| survey.clusters.get(name)?.labels.get(OWNER_LABEL);
            let owner = clusters.first().and_then(owner_of);
            let is_shared = clusters.iter().all(|name| owner_of(name) == owner);
            notice.owner = owner.filter(|_| is_shared).cloned();
        }
        notice.id = format!("{now}/{}", identity(topic));
        if let Some(earlier) = earlier {
            notice.continue_from(earlier);
        }
        for text in [&mut notice.summary, &mut notice.message] {
            *text = plain(text, MESSAGE_CHARS);
        }
        notice
    }

    /// To Alertmanager, an alert with another owner, severity or label would be another alert.
    fn continue_from(&mut self, earlier: &Self) {
        self.id.clone_from(&earlier.id);
        self.owner.clone_from(&earlier.owner);
        self.labels.clone_from(&earlier.labels);
        (self.severity, self.starts_at) = (earlier.severity, earlier.starts_at);
        (self.update, self.grouped) = (earlier.update, earlier.grouped);
        if self.message.is_empty() {
            self.message.clone_from(&earlier.message);
        }
    }

    fn blank(clusters: &[&str], now: Millis) -> Self {
        let named = clusters.iter().take(CLUSTERS_NAMED);
        Self {
            id: String::new(),
            status: State::Firing,
            update: None,
            name: String::new(),
            severity: Severity::Critical,
            addon: None,
            health: Health::Unknown,
            reason: CLUSTER_UNREACHABLE.into(),
            subject: String::new(),
            labels: Labels::new(),
            summary: String::new(),
            message: String::new(),
            owner: None,
            runbook: None,
            count: clusters.len(),
            clusters: named.map(|&name| name.into()).collect(),
            blocks: Vec::new(),
            links: Vec::new(),
            grouped: false,
            starts_at: timestamp(now),
            ends_at: None,
            resolution: None,
        }
    }

    fn tell_cause(&mut self, topic: &Topic, clusters: &[&str], survey: &Survey) {
        let Topic::Cause {
            addon,
            health,
            reason,
            subject,
            labels,
        } = topic
        else {
            return;
        };
        let spec = survey.addons.get(&**addon);
        let severity = spec.and_then(|spec| spec.severity).unwrap_or_default();
        (self.name, self.severity) = match health {
            Health::Unknown => ("VitalsAddonUnseen".into(), severity.max(Severity::Warning)),
            _ => ("VitalsAddonFailing".into(), severity),
        };
        (self.addon, self.health) = (Some(addon.clone()), *health);
        (self.reason, self.subject) = (reason.clone(), subject.clone());
        self.owner = spec.and_then(|spec| spec.owner.clone());
        self.runbook = spec.and_then(|spec| spec.runbook.clone());
        let seen = (clusters.iter()).find(|name| survey.sign(topic, name) == Sign::Failing);
        let trouble = seen.and_then(|name| survey.clusters.get(name)?.trouble(addon));
        self.message = trouble.map_or("", |trouble| trouble.message).into();
        self.blocks = blocked_by(addon, clusters, survey);
        self.labels.clone_from(labels);
        self.summary = self.cause_in_a_line();
    }

    fn tell_loss(&mut self, name: &str, survey: &Survey) {
        let cluster = survey.clusters.get(name);
        let addons = survey.addons.values();
        let addons: Vec<_> = addons
            .filter(|a| cluster.is_some_and(|c| c.has(a)))
            .collect();
        let owners: BTreeSet<_> = addons.iter().flat_map(|a| a.owner.as_deref()).collect();
        self.name = "VitalsClusterLost".into();
        let unseen = counted(addons.len(), "addon");
        self.summary = format!("Cluster {name} is lost, which leaves {unseen} unseen");
        if !owners.is_empty() {
            self.summary += &format!(" (of {})", Vec::from_iter(owners).join(", "));
        }
        self.message = cluster.map_or("", |cluster| &cluster.message).into();
    }

    fn tell_losses(&mut self, clusters: &[&str], survey: &Survey) {
        self.name = CLUSTERS_LOST.into();
        self.links = what_sets_apart(clusters, survey);
        self.summary = match clusters {
            [only] => format!("Cluster {only} is still lost"),
            _ => format!("{} clusters are lost together", clusters.len()),
        };
        let shared = self.links.iter().map(|link| match link.failing {
            all if all == clusters.len() => format!("all {}", predicate(link)),
            some => format!("{some} {}", predicate(link)),
        });
        if !self.links.is_empty() {
            self.summary += &format!(": {}", Vec::from_iter(shared).join(", and "));
        }
        let first = clusters.first().and_then(|name| survey.clusters.get(name));
        self.message = first.map_or("", |cluster| &cluster.message).into();
    }

    fn tell_stopped_controllers(&mut self, name: &str) {
        (self.name, self.reason) = (
            "VitalsControllersStopped".into(),
            CONTROLLERS_STOPPED.into(),
        );
        self.summary = format!(
            "The controllers of cluster {name} have stopped, which freezes the status of its workloads"
        );
        self.message = "the Lease kube-system/kube-controller-manager has expired".into();
    }
}

fn identity(topic: &Topic) -> String {
    let (own, labels) = match topic {
        Topic::LostCluster(name) => return name.clone(),
        Topic::ControllersStopped(name) => return format!("{name}/{CONTROLLERS_STOPPED}"),
        Topic::LostTogether { last_heard, labels } => {
            (format!("{CLUSTERS_LOST}/{last_heard}"), labels)
        }
        Topic::Cause {
            addon,
            health,
            reason,
            subject,
            labels,
        } => (format!("{addon}/{health}/{reason}/{subject}"), labels),
    };
    match labels.is_empty() {
        true => own,
        false => format!("{own}/{}", pairs(labels)),
    }
}

fn pairs(labels: &Labels) -> String {
    let pairs = labels.iter().map(|(key, value)| format!("{key}={value}"));
    Vec::from_iter(pairs).join(",")
}

fn blocked_by(root: &str, clusters: &[&str], survey: &Survey) -> Vec<AddonSpread> {
    let sights = clusters.iter().filter_map(|name| survey.clusters.get(name));
    let mut counts = BTreeMap::<_, usize>::new();
    for (addon, _) in sights
        .flat_map(|sight| &sight.blocked)
        .filter(|(_, by)| *by == root)
    {
        *counts.entry(*addon).or_default() += 1;
    }
    let spread = |(addon, count): (&str, _)| AddonSpread {
        addon: addon.into(),
        count,
    };
    counts.into_iter().map(spread).collect()
}

/// `lost` is sorted.
fn what_sets_apart(lost: &[&str], survey: &Survey) -> Vec<Link> {
    let samples = survey.clusters.iter().filter_map(|(&name, cluster)| {
        let health = match lost.binary_search(&name) {
            Ok(_) => Health::Unknown,
            Err(_) if cluster.connection == Connection::Connected => Health::Healthy,
            Err(_) => return None,
        };
        Some(Sample {
            cluster: name,
            labels: cluster.labels,
            kubernetes_version: "",
            health,
            reason: "",
            subject: "",
            message: "",
            since: 0,
            stale: false,
            images: &[],
            running: Default::default(),
            muting: Muting::NONE,
        })
    });
    common_ground(&samples.collect::<Vec<_>>())
}
