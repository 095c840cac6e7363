//! Evidence beyond status: the values that agents send of it, and the rules that read them.
//!
//! These rules are laid over what a resource's status says, and can only make that worse.

pub mod certificate;
pub(crate) mod cron_job;
pub(crate) mod serving;
pub(crate) mod workloads;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use self::certificate::Validity;
use crate::{
    judgement::{Judgement, unreadable},
    moment::Moment,
    parse_time,
    verdict::{Feedback, Health, ResourceId},
    well_known::{self, Values},
    workload::Family,
};

/// No probe's own feedback can have one of these names, since they hold a `/`.
pub(crate) mod name {
    /// Why evidence may not be read.
    pub const MISSING: &str = "Evidence/Missing";
    /// Why evidence that a Healthy verdict rests on could not be read just now.
    pub const UNREACHABLE: &str = "Evidence/Unreachable";
    /// A digest of the pod template, while the resource may be on its way to a new one.
    pub const TEMPLATE: &str = "Evidence/Template";
    /// The images of a workload's pods, where its template and its counts would suggest others.
    pub const RUNNING: &str = "Evidence/Running";
    pub const RESTARTS: &str = "Evidence/Restarts";
    /// When `PodFault` lapses, if its container goes on running.
    pub const POD_FAULT_UNTIL: &str = "Evidence/PodFaultUntil";
    /// What ails an unready pod, where `PodFault` is absent or may lapse.
    pub const POD_CAUSE: &str = "Evidence/PodCause";
    /// A Job has no pod running.
    pub const NOT_STARTED: &str = "Evidence/NotStarted";
    /// How many pods of a DaemonSet are on nodes that left its count by going NotReady.
    pub const PODS_ON_LOST_NODES: &str = "Evidence/PodsOnLostNodes";
    pub const CONTROLLERS_STOPPED: &str = "Evidence/ControllersStopped";
    pub const EMPTY_PORTS: &str = "Evidence/EmptyPorts";
    pub const WEBHOOK_FAULT: &str = "Evidence/WebhookFault";
    pub const BUNDLES: &str = "Evidence/Bundles";
    pub const LEASE: &str = "Evidence/Lease";
    pub const SCHEDULE: &str = "Evidence/Schedule";
    /// Why the parts of a Flux or Argo CD object cannot be probed.
    pub const PARTS_UNKNOWN: &str = "Evidence/PartsUnknown";
}

const NOT_BEFORE: &str = ".status.notBefore";
const NOT_AFTER: &str = ".status.notAfter";
const CONVERSION: &str = ".spec.conversion.strategy";
const SELECTOR: &str = ".spec.selector";

/// The kinds that have evidence of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Runner(Family),
    Service,
    Webhooks,
    Crd,
    ApiService,
    Certificate,
    Lease,
    CronJob,
}

impl Kind {
    pub fn of(group: &str, kind: &str) -> Option<Self> {
        Some(match (group, kind) {
            ("", "Service") => Self::Service,
            (
                "admissionregistration.k8s.io",
                "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration",
            ) => Self::Webhooks,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Crd,
            ("apiregistration.k8s.io", "APIService") => Self::ApiService,
            ("cert-manager.io", "Certificate") => Self::Certificate,
            ("coordination.k8s.io", "Lease") => Self::Lease,
            ("batch", "CronJob") => Self::CronJob,
            _ => Self::Runner(Some(Family::of(group, kind)).filter(|f| *f != Family::Other)?),
        })
    }

    /// What goes unseen where the agent sends no evidence, if anything does.
    fn blind_spot(self, feedback: &Feedback) -> Option<&'static str> {
        Some(match self {
            Self::Runner(Family::Job) | Self::Certificate => return None,
            Self::Service if !feedback.contains_key(SELECTOR) => return None,
            Self::Crd if feedback.text(CONVERSION) != Some("Webhook") => return None,
            Self::Runner(_) => "restarts, or why pods are not ready",
            Self::Service => "endpoints",
            Self::Webhooks | Self::Crd => "whether webhooks can be called",
            Self::ApiService => "the dates of its CA bundle",
            Self::Lease => "whether it is renewed",
            Self::CronJob => "missed and overdue runs",
        })
    }
}

/// The groups for which [`paths`] has an answer.
pub(crate) const GROUPS_WITH_PATHS: [&str; 3] = ["", "apiextensions.k8s.io", "cert-manager.io"];

/// The kind in `group` of which these rules read paths, which any agent can report, and the paths.
pub(crate) fn paths(group: &str) -> Option<(&'static str, &'static [&'static str])> {
    match group {
        "" => Some(("Service", &[SELECTOR])),
        "apiextensions.k8s.io" => Some(("CustomResourceDefinition", &[CONVERSION])),
        "cert-manager.io" => Some(("Certificate", &[NOT_BEFORE, NOT_AFTER])),
        _ => None,
    }
}

/// A Lease without its renewals, which the agent times.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lease {
    pub holder: String,
    pub seconds: i64,
    pub expired: bool,
}

/// Lays the evidence in `feedback` over `base`, which is what the status says.
pub(crate) fn judge(
    id: &ResourceId,
    feedback: &Feedback,
    min_ready: Option<u32>,
    base: Judgement,
    moment: &Moment,
) -> Judgement {
    let Some(kind) = Kind::of(&id.group, &id.kind) else {
        return base;
    };
    if feedback.flag(well_known::DELETING) || feedback.contains_key(well_known::UNREADABLE) {
        return base;
    }
    let judged = match kind {
        Kind::Runner(family) => workloads::judge(family, feedback, min_ready, base, moment),
        Kind::Service => serving::service(feedback, base),
        Kind::Webhooks | Kind::Crd | Kind::ApiService => serving::webhooks(feedback, base, moment),
        Kind::Certificate => Ok(issued(feedback, base, moment)),
        Kind::Lease => lease(feedback, base),
        Kind::CronJob => cron_job::judge(feedback, base, moment),
    };
    let judged = judged.unwrap_or_else(|name| unreadable(&format!("{name} has an unknown form")));
    let judged = match feedback.text(name::UNREACHABLE) {
        Some(why) if judged.health == Health::Healthy => {
            Judgement::new(Health::Unknown, "Unreachable", why.into())
        }
        _ => judged,
    };
    match feedback.text(name::MISSING) {
        Some(why) => judged.warned(EVIDENCE_MISSING, why),
        None => judged,
    }
}

pub(crate) const EVIDENCE_MISSING: &str = "EvidenceMissing";

/// Says what an agent that sends no evidence leaves unseen.
pub(crate) fn warn_of_old_agent(
    id: &ResourceId,
    feedback: &Feedback,
    base: Judgement,
) -> Judgement {
    match Kind::of(&id.group, &id.kind).and_then(|kind| kind.blind_spot(feedback)) {
        Some(unseen) => {
            let message = format!("the agent is too old to report {unseen}: upgrade it");
            base.warned(EVIDENCE_MISSING, &message)
        }
        None => base,
    }
}

/// Fails with the name of a value that cannot be read, which must not pass for absent.
type Judged = Result<Judgement, &'static str>;

fn read<T: DeserializeOwned>(
    feedback: &Feedback,
    name: &'static str,
) -> Result<Option<T>, &'static str> {
    let value = feedback.get(name).map(T::deserialize);
    value.transpose().map_err(|_| name)
}

/// A fault that often passes, so that it is Progressing until it has lasted the tolerance.
fn transient(reason: &'static str, message: String) -> Judgement {
    Judgement::new(Health::Degraded, reason, message).with(|detail| detail.transient = true)
}

fn issued(feedback: &Feedback, base: Judgement, moment: &Moment) -> Judgement {
    let time = |path| parse_time(feedback.text(path)?);
    let Some(not_after) = time(NOT_AFTER) else {
        return base;
    };
    let validity = Validity {
        not_before: time(NOT_BEFORE).unwrap_or(not_after),
        not_after,
    };
    certificate::judge(validity, "its certificate", base, moment)
}

fn lease(feedback: &Feedback, base: Judgement) -> Judged {
    let Some(Lease {
        holder,
        seconds,
        expired,
    }) = read(feedback, name::LEASE)?
    else {
        return Ok(base);
    };
    let message = match (holder.as_str(), expired) {
        ("", _) => "it has no holder".into(),
        (_, true) => format!("its holder {holder} has not renewed it for {seconds}s"),
        (_, false) if base.reason() == "Exists" => {
            return Ok(Judgement::new(
                base.health,
                "Held",
                format!("{holder} holds it"),
            ));
        }
        (_, false) => return Ok(base),
    };
    Ok(base.overruled_by(transient("LeaseExpired", message)))
}
