//! What an alert says. Webhooks get it as it is.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Survey, Topic, occurrence::Sign};
use crate::{
    Millis,
    limits::MESSAGE_CHARS,
    text::plain,
    timestamp,
    verdict::{CONTROLLERS_STOPPED, Health},
};

const CLUSTERS_NAMED: usize = 20;
/// A cluster's alert goes to whom this label of the cluster names.
const OWNER_LABEL: &str = "owner";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    /// The same from an alert's beginning to its end, and another if it comes back.
    pub id: String,
    pub status: State,
    pub name: String,
    pub severity: Severity,
    /// `None` for an alert about a whole cluster.
    pub addon: Option<String>,
    pub health: Health,
    pub reason: String,
    /// The image or resource at fault, or empty.
    pub subject: String,
    pub summary: String,
    pub message: String,
    pub owner: Option<String>,
    pub runbook: Option<String>,
    pub count: usize,
    /// The first of its clusters, by name.
    pub clusters: Vec<String>,
    pub starts_at: Timestamp,
    pub ends_at: Option<Timestamp>,
    pub resolution: Option<Resolution>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Firing,
    Resolved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Warning,
}

/// How an alert ended. Of several clusters' endings, the first in this order counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Resolution {
    /// It still fails, by another cause, which has an alert of its own.
    Superseded,
    /// Its controller has been told to stop, which mends nothing.
    Suspended,
    Recovered,
    /// The addon or the cluster is gone, or the one no longer applies to the other.
    Removed,
}

impl Notice {
    /// `earlier` is what the same alert said last.
    pub(super) fn new(
        topic: &Topic,
        clusters: &[&str],
        survey: &Survey,
        earlier: Option<&Self>,
        now: Millis,
    ) -> Self {
        let mut notice = Self::about(topic, clusters, survey, now);
        if let Some(earlier) = earlier {
            // To Alertmanager, an alert with another owner would be another alert.
            notice.owner.clone_from(&earlier.owner);
            notice.id.clone_from(&earlier.id);
            notice.starts_at = earlier.starts_at;
            if notice.message.is_empty() {
                notice.message.clone_from(&earlier.message);
            }
        }
        for text in [&mut notice.summary, &mut notice.message] {
            *text = plain(text, MESSAGE_CHARS);
        }
        notice
    }

    fn about(topic: &Topic, clusters: &[&str], survey: &Survey, now: Millis) -> Self {
        let named = clusters.iter().take(CLUSTERS_NAMED);
        let lost = Self {
            id: String::new(),
            status: State::Firing,
            name: "VitalsClusterLost".into(),
            severity: Severity::Critical,
            addon: None,
            health: Health::Unknown,
            reason: "ClusterUnreachable".into(),
            subject: String::new(),
            summary: String::new(),
            message: String::new(),
            owner: None,
            runbook: None,
            count: clusters.len(),
            clusters: named.map(|&name| name.into()).collect(),
            starts_at: timestamp(now),
            ends_at: None,
            resolution: None,
        };
        let owner_of = |name: &str| survey.clusters.get(name)?.labels.get(OWNER_LABEL).cloned();
        match topic {
            Topic::LostCluster(name) => {
                let cluster = survey.clusters.get(&**name);
                let addons = survey.addons.values();
                let addons: Vec<_> = addons
                    .filter(|a| cluster.is_some_and(|c| c.has(a)))
                    .collect();
                let owners: BTreeSet<_> = addons.iter().flat_map(|a| a.owner.as_deref()).collect();
                let mut summary = format!(
                    "Cluster {name} is lost, which leaves {} unseen",
                    counted(addons.len(), "addon")
                );
                if !owners.is_empty() {
                    summary += &format!(" (of {})", Vec::from_iter(owners).join(", "));
                }
                Self {
                    id: format!("{now}/{name}"),
                    summary,
                    message: cluster.map_or("", |cluster| &cluster.message).into(),
                    owner: owner_of(name),
                    ..lost
                }
            }
            Topic::ControllersStopped(name) => Self {
                id: format!("{now}/{name}/{CONTROLLERS_STOPPED}"),
                name: "VitalsControllersStopped".into(),
                reason: CONTROLLERS_STOPPED.into(),
                summary: format!(
                    "The controllers of cluster {name} have stopped, which freezes the status of its workloads"
                ),
                message: "the Lease kube-system/kube-controller-manager has expired".into(),
                owner: owner_of(name),
                ..lost
            },
            Topic::Cause {
                addon,
                health,
                reason,
                subject,
            } => {
                let spec = survey.addons.get(&**addon);
                let seen = clusters
                    .iter()
                    .find(|name| survey.sign(topic, name) == Sign::Failing);
                let trouble = seen.and_then(|name| survey.clusters.get(name)?.trouble(addon));
                let (name, severity) = match health {
                    Health::Unknown => ("VitalsAddonUnseen", Severity::Warning),
                    _ => ("VitalsAddonFailing", Severity::Critical),
                };
                let of = if subject.is_empty() { "" } else { " of " };
                let place = match clusters {
                    [only] => (*only).to_owned(),
                    _ => counted(clusters.len(), "cluster"),
                };
                Self {
                    id: format!("{now}/{addon}/{health}/{reason}/{subject}"),
                    name: name.into(),
                    severity,
                    addon: Some(addon.clone()),
                    health: *health,
                    reason: reason.clone(),
                    subject: subject.clone(),
                    summary: format!("{addon} is {health} on {place}: {reason}{of}{subject}"),
                    message: trouble.map_or("", |trouble| trouble.message).into(),
                    owner: spec.and_then(|spec| spec.owner.clone()),
                    runbook: spec.and_then(|spec| spec.runbook.clone()),
                    ..lost
                }
            }
        }
    }

    pub(super) fn ended(self, resolution: Resolution, now: Millis) -> Self {
        Self {
            status: State::Resolved,
            ends_at: Some(timestamp(now).max(self.starts_at)),
            resolution: Some(resolution),
            ..self
        }
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
