//! What a resource needs beyond its own status, and how that is added to its feedback.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::{
    cron_job,
    endpoints::Selecting,
    facts::{Gap, Lookup, Scope, Source, only},
    lease::{CONTROLLER_MANAGER, LeaseFacts},
    owned::{self, EvidenceQuery, PodFacts},
    read::{self, str_of},
    unready,
    webhooks::{self, Webhook},
};
use crate::{
    evidence::{Kind, name},
    text,
    verdict::Feedback,
    versions,
    well_known::{self, Values},
    workload::{Counts, Family, Shape},
};

/// Past this many nodes with unready pods, all nodes are looked at together.
const NODES_BY_NAME: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub enum Needs {
    Workload(Workload),
    Job(Job),
    Service(Selecting),
    Webhooks(Vec<Webhook>),
    Lease(LeaseFacts),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    query: EvidenceQuery,
    shape: Shape,
    is_settled: bool,
    pub(super) wants_pods: bool,
    /// Those of its pod template.
    labels: Box<[(Box<str>, Box<str>)]>,
    /// A DaemonSet's pods on nodes that it no longer counts.
    misscheduled: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    query: EvidenceQuery,
    active: usize,
    /// It has never had a pod that ended.
    is_new: bool,
}

/// Adds what `object` itself shows to `out`, and gives what other objects must. `unsettled` is
/// set for a workload or Job whose pods could tell a cause.
pub(super) fn of(
    (kind, name): (Kind, &str),
    object: &Value,
    unsettled: Option<&EvidenceQuery>,
    out: &mut Feedback,
) -> Option<Needs> {
    let count = |path| read::count(object, path).ok().flatten();
    let amount = |path| count(path).map_or(0, |count| count as usize);
    let mut with_bundles = |webhooks: Vec<Webhook>| {
        set_list(out, name::BUNDLES, webhooks::bundles(&webhooks));
        (!webhooks.is_empty()).then_some(Needs::Webhooks(webhooks))
    };
    match kind {
        Kind::Runner(Family::Counted(shape)) => {
            let labels = object["spec"]["template"]["metadata"]["labels"].as_object();
            let labels = labels.into_iter().flatten();
            Some(Needs::Workload(Workload {
                query: EvidenceQuery::of(name, object),
                shape,
                is_settled: unsettled.is_none(),
                wants_pods: Counts::read(shape, out)?.wanted > 0,
                labels: labels
                    .map(|(key, value)| (key.as_str().into(), str_of(value).into()))
                    .collect(),
                misscheduled: amount("status.numberMisscheduled"),
            }))
        }
        Kind::Runner(Family::Job) if count("spec.parallelism") != Some(0) => {
            Some(Needs::Job(Job {
                query: unsettled?.clone(),
                active: amount("status.active"),
                is_new: amount("status.succeeded") + amount("status.failed") == 0,
            }))
        }
        Kind::Service => Selecting::of(object).map(Needs::Service),
        Kind::Webhooks => with_bundles(webhooks::of_configuration(object)),
        Kind::Crd => with_bundles(webhooks::of_crd(object)),
        Kind::Lease => Some(Needs::Lease(LeaseFacts::of(object))),
        Kind::ApiService => {
            set_list(out, name::BUNDLES, webhooks::bundle_of_api_service(object));
            None
        }
        Kind::CronJob => {
            out.set_json(name::SCHEDULE, cron_job::runs(object));
            None
        }
        Kind::Runner(_) | Kind::Certificate => None,
    }
}

fn set_list(feedback: &mut Feedback, name: &str, items: Vec<impl Serialize>) {
    feedback.set_json(name, Some(items).filter(|items| !items.is_empty()));
}

impl Needs {
    /// Adds the evidence to `feedback`, which is as the extractor gave it. Returns false while
    /// evidence is unseen without which the resource might pass for Healthy.
    pub fn add_to(&self, feedback: &mut Feedback, lookup: &impl Lookup) -> bool {
        let mut report = Report {
            feedback,
            is_complete: true,
        };
        match self {
            Self::Workload(workload) => workload.add_to(&mut report, lookup),
            Self::Job(job) => job.add_to(&mut report, lookup),
            Self::Service(service) => {
                let empty = report.decisive(service.empty_ports(lookup));
                report.feedback.set_json(name::EMPTY_PORTS, empty.flatten());
            }
            Self::Webhooks(webhooks) => {
                let faults = webhooks.iter().filter_map(|webhook| {
                    let blockage = report.decisive(webhook.blockage(lookup)).flatten();
                    Some(webhook.fault(blockage.or(webhook.distrust())?))
                });
                let gravest = faults.min();
                report.feedback.set_json(name::WEBHOOK_FAULT, gravest);
            }
            Self::Lease(lease) => {
                let expired = report.decisive(lookup.has_expired(lease).ok_or(Gap::Unseen));
                report
                    .feedback
                    .set_json(name::LEASE, Some(lease.reported(expired == Some(true))));
            }
        }
        report.is_complete
    }

    /// Whether a change of `pod` could alter the evidence.
    pub fn depends_on(&self, pod: &PodFacts) -> bool {
        match self {
            Self::Workload(Workload {
                query, is_settled, ..
            }) => !is_settled || query.owns(pod, &[]),
            Self::Job(job) => job.query.owns(pod, &[]),
            _ => false,
        }
    }
}

/// Feedback that is being completed.
struct Report<'a> {
    feedback: &'a mut Feedback,
    is_complete: bool,
}

impl Report<'_> {
    /// Takes evidence that can only name the cause of a fault which the status shows.
    fn explanatory<T>(&mut self, found: Result<T, Gap>) -> Option<T> {
        let why = match &found {
            Ok(_) | Err(Gap::Unseen | Gap::Unreachable(_)) => return found.ok(),
            Err(Gap::Unavailable(why)) => why.clone(),
            Err(Gap::Forbidden(why)) => {
                format!("{why}: grant it get, list and watch, as the agent's present chart does")
            }
        };
        self.note(name::MISSING, &why);
        None
    }

    /// Takes evidence that can show a fault which the status hides.
    fn decisive<T>(&mut self, found: Result<T, Gap>) -> Option<T> {
        match &found {
            Err(Gap::Unseen) => self.is_complete = false,
            Err(Gap::Unreachable(why)) => self.note(name::UNREACHABLE, why),
            _ => {}
        }
        self.explanatory(found)
    }

    fn note(&mut self, name: &str, why: &str) {
        (self.feedback.entry(name.into())).or_insert_with(|| text::plain(why, 400).into());
    }

    /// Adds what the pods of `query` show, and gives its own.
    fn pods<'a>(
        &mut self,
        query: &EvidenceQuery,
        is_settled: bool,
        lookup: &'a impl Lookup,
    ) -> Vec<&'a PodFacts> {
        let mut find = |source| {
            let found = lookup.find(Scope::new(source, &query.namespace, &query.label_selector));
            if let Err(Gap::Forbidden(why) | Gap::Unavailable(why) | Gap::Unreachable(why)) = &found
                && !is_settled
            {
                self.note(well_known::EVIDENCE_ERROR, why);
            }
            match is_settled {
                true => self.decisive(found),
                false => self.explanatory(found),
            }
        };
        let pods = find(Source::Pods);
        let sets = (query.replica_sets && !is_settled).then(|| find(Source::ReplicaSets));
        let pods: Vec<_> = only!(Pod in pods.unwrap_or_default()).collect();
        let sets: Vec<_> = only!(ReplicaSet in sets.flatten().unwrap_or_default()).collect();
        if !is_settled {
            owned::add_evidence(self.feedback, query, Ok((&pods, &sets)));
        }
        pods.into_iter()
            .filter(|pod| query.owns(pod, &sets))
            .collect()
    }

    /// Adds the images that `pods` run, unless a hub would infer just those.
    fn running(&mut self, shape: Shape, pods: &[&PodFacts]) {
        let images = pods.iter().flat_map(|pod| &pod.images);
        let images: BTreeSet<&str> = images.map(|image| &**image).collect();
        // With no pod, the counts say as much, or else the pods could not be read.
        if !images.is_empty()
            && !images
                .iter()
                .copied()
                .eq(versions::inferred(shape, self.feedback))
        {
            let images = images.into_iter().take(versions::MOST_IMAGES);
            let images = images.map(|image| text::plain(image, 400));
            self.feedback.set(name::RUNNING, Vec::from_iter(images));
        }
    }

    /// Adds the fault that stands where the pods' own statuses show none that lasts.
    fn cause(&mut self, namespace: &str, pods: &[&PodFacts], lookup: &impl Lookup) {
        let lapses = self.feedback.contains_key(name::POD_FAULT_UNTIL);
        if self.feedback.contains_key(well_known::POD_FAULT) && !lapses {
            return;
        }
        let unready = pods.iter().filter_map(|pod| pod.unready.as_deref());
        let placed: Vec<_> = unready
            .filter(|unready| !unready.pod.node.is_empty())
            .collect();
        let mut faults: Vec<_> = pods
            .iter()
            .flat_map(|pod| pod.lasting_faults())
            .cloned()
            .collect();
        if !placed.is_empty() {
            let events = self.explanatory(lookup.find(Scope::new(Source::Events, namespace, "")));
            let events: Vec<_> = only!(Event in events.unwrap_or_default()).collect();
            let mut nodes: Vec<_> = placed.iter().map(|unready| &*unready.pod.node).collect();
            nodes.sort_unstable();
            nodes.dedup();
            if nodes.len() > NODES_BY_NAME {
                nodes = vec![""];
            }
            let nodes = nodes.iter().filter_map(|node| {
                self.explanatory(lookup.find(Scope::new(Source::Nodes, "", node)))
            });
            let lost: Vec<_> = only!(NodeNotReady in nodes.flatten()).collect();
            faults.extend(placed.iter().filter_map(
                |unready| match lost.contains(&&unready.pod.node) {
                    true => Some(unready.on_lost_node()),
                    false => unready.by_events(&events),
                },
            ));
        }
        let worst = faults.iter().min_by(|a, b| a.order().cmp(&b.order()));
        self.feedback.set_json(name::POD_CAUSE, worst);
    }
}

impl Workload {
    pub(super) fn label(&self, key: &str) -> Option<&str> {
        let found = self.labels.iter().find(|(own, _)| **own == *key);
        found.map(|(_, value)| &**value)
    }

    fn add_to(&self, report: &mut Report, lookup: &impl Lookup) {
        let namespace = &self.query.namespace;
        let pods = report.pods(&self.query, self.is_settled, lookup);
        let restarts = pods.iter().filter_map(|pod| pod.restarts.as_deref());
        let longest = restarts.max_by_key(|restarts| (restarts.until, &restarts.pod.name));
        report.feedback.set_json(name::RESTARTS, longest);
        report.running(self.shape, &pods);
        if !self.is_settled {
            report.cause(namespace, &pods, lookup);
        }
        if self.misscheduled > 0 {
            // With the nodes unknown, nothing shows that a taint is all that keeps them out.
            let nodes = report.decisive(lookup.find(Scope::new(Source::Nodes, "", "")));
            let lost = nodes.map_or(self.misscheduled, |lost| lost.len().min(self.misscheduled));
            report
                .feedback
                .set_some(name::PODS_ON_LOST_NODES, (lost > 0).then_some(lost));
        }
        let (system, controller_manager) = CONTROLLER_MANAGER;
        match lookup.find(Scope::new(Source::ControlPlane, system, controller_manager)) {
            Ok(leases) => {
                let lease = only!(Lease in leases).next();
                let expired = lease.map_or(Some(false), |lease| lookup.has_expired(lease));
                let stopped = report.decisive(expired.ok_or(Gap::Unseen));
                report
                    .feedback
                    .set_flag(name::CONTROLLERS_STOPPED, stopped == Some(true));
            }
            Err(Gap::Unseen) => report.is_complete = false,
            // The role may be an old one, which is better said now than in the middle of an outage.
            Err(Gap::Forbidden(_)) => {
                report.explanatory(lookup.find(Scope::new(Source::Events, namespace, "")));
            }
            Err(Gap::Unavailable(_) | Gap::Unreachable(_)) => {}
        }
    }
}

impl Job {
    fn add_to(&self, report: &mut Report, lookup: &impl Lookup) {
        let namespace = &self.query.namespace;
        let pods = report.pods(&self.query, false, lookup);
        report.cause(namespace, &pods, lookup);
        let unready = pods.iter().filter_map(|pod| pod.unready.as_deref());
        let preparing = unready.filter(|unready| unready.is_preparing()).count();
        report
            .feedback
            .set_flag(name::NOT_STARTED, preparing >= self.active);
        if self.active == 0 && self.is_new && pods.is_empty() {
            let events = report.explanatory(lookup.find(Scope::new(Source::Events, namespace, "")));
            let events: Vec<_> = only!(Event in events.unwrap_or_default()).collect();
            let refusal = unready::refusal(&events, &self.query.name, &self.query.uid);
            report.feedback.set_json(name::POD_CAUSE, refusal);
        }
    }
}
