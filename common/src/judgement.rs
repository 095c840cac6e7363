//! What the rules say of one resource at one moment.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::{
    Millis, limits, text,
    verdict::{
        Condition, ConditionType, FailingPod, Feedback, Health, ResourceId, ResourceVerdict,
        Status, Warning,
    },
};

pub(crate) const REASON_CHARS: usize = 100;

/// A hub stores these, so the names of their fields are part of its database's format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Judgement {
    pub health: Health,
    statuses: [Status; 3],
    reason: Cow<'static, str>,
    message: Box<str>,
    /// Seldom set on a Healthy resource, of which a hub holds very many.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    detail: Option<Box<Detail>>,
}

/// What is skipped serves [`crate::time::advance`] alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Detail {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<FailingPod>,
    /// The counts that tell why a workload is not Available.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shortfall: Option<String>,
    #[serde(skip)]
    pub progress: Progress,
    /// The fault often passes by itself.
    #[serde(skip)]
    pub transient: bool,
    /// It may be Progressing for any length of time.
    #[serde(skip)]
    pub no_deadline: bool,
    /// A DaemonSet that serves on some nodes and has no lasting fault.
    #[serde(skip)]
    pub partly_serving: bool,
    /// A CronJob with a run under way, whose status does not say how the last one ended.
    #[serde(skip)]
    pub mid_run: bool,
    /// A CronJob whose run is overdue or has not started.
    #[serde(skip)]
    pub late: bool,
    /// A workload that is scaled to zero, or that no node is meant to run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wants_no_pods: bool,
    /// Of a check that has not passed since the latest refresh, the last one after which it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub passed_after_refresh: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    /// When time alone may change what the rules say.
    #[serde(skip)]
    pub changes_at: Option<Millis>,
}

/// What rises while a resource gets somewhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Progress {
    /// Stands for the pod template. It is 0 where there is none.
    pub revision: i64,
    pub updated: i64,
    pub available: i64,
}

impl Judgement {
    /// Healthy makes the three conditions True, Unknown makes them Unknown, all else False.
    pub fn new(health: Health, reason: &'static str, message: String) -> Self {
        let status = match health {
            Health::Healthy => Status::True,
            Health::Unknown => Status::Unknown,
            _ => Status::False,
        };
        Self {
            health,
            statuses: [status; 3],
            reason: Cow::Borrowed(reason),
            message: one_line(message),
            detail: None,
        }
    }

    /// Takes the reason from a spoke's or a user's text, unless that is empty.
    pub(crate) fn because(mut self, reason: &str) -> Self {
        if !reason.trim().is_empty() {
            self.reason = text::plain(reason.trim(), REASON_CHARS).into();
        }
        self
    }

    /// Sets the two lower rungs of a resource that is not Healthy.
    pub(crate) fn standing(mut self, available: bool, ready: bool) -> Self {
        if self.health != Health::Healthy {
            let status = |holds| if holds { Status::True } else { Status::False };
            let ready = status(available && ready);
            self.statuses = [status(available), ready, ready.min(self.statuses[2])];
        }
        self
    }

    pub(crate) fn with(mut self, change: impl FnOnce(&mut Detail)) -> Self {
        if self.health != Health::Healthy {
            change(self.detail.get_or_insert_default());
        }
        self
    }

    /// Marks a CronJob that has a run under way. Each success is its progress.
    pub(crate) fn mid_run(mut self, progress: Progress) -> Self {
        let detail = self.detail.get_or_insert_default();
        (detail.progress, detail.mid_run, detail.no_deadline) = (progress, true, true);
        self
    }

    pub(crate) fn wanting_no_pods(mut self) -> Self {
        self.detail.get_or_insert_default().wants_no_pods = true;
        self
    }

    pub(crate) fn last_passed_after(mut self, refresh: Option<i64>) -> Self {
        if refresh.is_some() {
            self.detail.get_or_insert_default().passed_after_refresh = refresh;
        }
        self
    }

    /// Degraded, whatever the tolerance.
    pub(crate) fn has_lasting_fault(&self) -> bool {
        self.health == Health::Degraded && !self.detail().is_some_and(|detail| detail.transient)
    }

    /// `fault` in its place, with its warnings and progress. One that may pass hides no lasting one.
    pub(crate) fn overruled_by(self, fault: Self) -> Self {
        if self.has_lasting_fault() && !fault.has_lasting_fault() {
            return self;
        }
        let Detail {
            warnings, progress, ..
        } = self.detail.map(|detail| *detail).unwrap_or_default();
        fault.with(|detail| (detail.warnings, detail.progress) = (warnings, progress))
    }

    /// Adds a risk that alters no health.
    pub fn warned(mut self, reason: &str, message: &str) -> Self {
        let warnings = &mut self.detail.get_or_insert_default().warnings;
        warnings.push(Warning {
            reason: text::plain(reason, REASON_CHARS),
            message: text::plain(message, limits::MESSAGE_CHARS),
        });
        self
    }

    pub(crate) fn changing_at(mut self, time: Option<Millis>) -> Self {
        if time.is_some() {
            self.detail.get_or_insert_default().changes_at = time;
        }
        self
    }

    /// The same judgement under a message that tells more.
    pub(crate) fn reworded(mut self, message: String) -> Self {
        self.message = one_line(message);
        self
    }

    /// Worst first, and then in a fixed order.
    pub(crate) fn rank(&self) -> (Health, &str, &str) {
        (self.health, self.reason(), self.message())
    }

    pub(crate) fn detail(&self) -> Option<&Detail> {
        self.detail.as_deref()
    }

    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Available, Ready and Deployed.
    pub fn statuses(&self) -> [Status; 3] {
        self.statuses
    }

    pub fn warnings(&self) -> &[Warning] {
        self.detail().map_or(&[], |detail| &detail.warnings)
    }

    pub fn pod(&self) -> Option<&FailingPod> {
        self.detail()?.pod.as_ref()
    }

    pub(crate) fn condition(&self, r#type: ConditionType) -> Condition {
        let status = self.statuses[r#type as usize];
        let shortfall = self.detail().and_then(|detail| detail.shortfall.as_deref());
        let (reason, message) = match (status, r#type, shortfall) {
            (Status::True, ..) => ("", ""),
            (_, ConditionType::Available, Some(shortfall)) => (self.reason(), shortfall),
            _ => (self.reason(), self.message()),
        };
        Condition {
            r#type,
            status,
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// Without what only the clock needs, so that it equals what is read back from the store.
    pub fn into_stored(mut self) -> Self {
        if let Some(detail) = &mut self.detail {
            **detail = Detail {
                pod: detail.pod.take(),
                shortfall: detail.shortfall.take(),
                wants_no_pods: detail.wants_no_pods,
                passed_after_refresh: detail.passed_after_refresh,
                warnings: std::mem::take(&mut detail.warnings),
                ..Detail::default()
            };
        }
        self.detail.take_if(|detail| **detail == Detail::default());
        self
    }

    /// The judgement that gives `verdict`.
    pub fn of_verdict(verdict: &ResourceVerdict) -> Self {
        let condition = |r#type| verdict.conditions.iter().find(|c| c.r#type == r#type);
        let shortfall = condition(ConditionType::Available)
            .filter(|c| c.status != Status::True && c.message != verdict.message);
        let detail = Detail {
            pod: verdict.pod.clone(),
            shortfall: shortfall.map(|condition| condition.message.clone()),
            warnings: verdict.warnings.clone(),
            ..Detail::default()
        };
        let status = |r#type| condition(r#type).map_or(Status::Unknown, |c| c.status);
        let judgement = Self {
            health: verdict.health,
            statuses: ConditionType::ALL.map(status),
            reason: verdict.reason.clone().into(),
            message: verdict.message.as_str().into(),
            detail: Some(Box::new(detail)),
        };
        judgement.into_stored()
    }

    pub fn to_verdict(&self, id: ResourceId, feedback: Feedback) -> ResourceVerdict {
        ResourceVerdict {
            id,
            health: self.health,
            reason: self.reason().into(),
            message: self.message().into(),
            since: None,
            stale: false,
            conditions: ConditionType::ALL
                .map(|r#type| self.condition(r#type))
                .into(),
            pod: self.pod().cloned(),
            warnings: self.warnings().to_vec(),
            feedback,
        }
    }
}

fn one_line(message: String) -> Box<str> {
    let is_plain = message.len() <= limits::MESSAGE_CHARS
        && message.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    match is_plain {
        true => message.into(),
        false => text::plain(&message, limits::MESSAGE_CHARS).into(),
    }
}

pub(crate) fn unreadable(why: &str) -> Judgement {
    Judgement::new(
        Health::Unknown,
        "Unreadable",
        format!("it cannot be read: {why}"),
    )
}

pub(crate) fn terminating() -> Judgement {
    Judgement::new(
        Health::Progressing,
        "Terminating",
        "it is being deleted".into(),
    )
}
