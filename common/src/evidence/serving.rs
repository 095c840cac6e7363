//! Whether Services and webhooks have something behind them that can answer.

use serde::{Deserialize, Serialize};

use super::{
    Judged,
    certificate::{self, Validity},
    name, read, transient,
};
use crate::{judgement::Judgement, moment::Moment, verdict::Feedback};

/// What the API server does when it cannot call a webhook. The gravest is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum OnFailure {
    Refuse,
    FailConversion,
    Ignore,
}

/// Why a webhook cannot be called. What explains most is the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(clippy::enum_variant_names, reason = "agents send these names")]
pub(crate) enum Obstacle {
    NoService,
    NoPort,
    NoEndpoints,
    NoBundle,
    NoCertificate,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct WebhookFault {
    pub on_failure: OnFailure,
    pub obstacle: Obstacle,
    /// Empty for a conversion webhook.
    pub webhook: String,
    /// As `NAMESPACE/NAME`. Empty where the webhook has a URL.
    pub service: String,
    pub port: i64,
}

/// The dates of the last certificate to end in a `caBundle`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Bundle {
    /// Empty where the resource has only one bundle to give.
    pub webhook: String,
    #[serde(flatten)]
    pub validity: Validity,
}

pub(super) fn service(feedback: &Feedback, base: Judgement) -> Judged {
    let Some(ports) = read::<Vec<String>>(feedback, name::EMPTY_PORTS)? else {
        return Ok(base);
    };
    let message = match ports.as_slice() {
        [] => "it has no serving endpoint".into(),
        [port] => format!("port {port} has no serving endpoint"),
        ports => format!("ports {} have no serving endpoint", ports.join(", ")),
    };
    Ok(base.overruled_by(transient("NoEndpoints", message)))
}

pub(super) fn webhooks(feedback: &Feedback, mut base: Judgement, moment: &Moment) -> Judged {
    if let Some(fault) = read::<WebhookFault>(feedback, name::WEBHOOK_FAULT)? {
        base = base.overruled_by(fault.judgement());
    }
    let bundles: Vec<Bundle> = read(feedback, name::BUNDLES)?.unwrap_or_default();
    Ok(bundles.iter().fold(base, |base, bundle| {
        let what = match bundle.webhook.as_str() {
            "" => "its CA bundle".into(),
            webhook => format!("the CA bundle of webhook {webhook}"),
        };
        certificate::judge(bundle.validity, &what, base, moment)
    }))
}

impl WebhookFault {
    fn judgement(&self) -> Judgement {
        const UNREACHABLE: &str = "WebhookUnreachable";
        const NO_BUNDLE: &str = "NoCaBundle";
        let Self { service, port, .. } = self;
        let (reason, why) = match self.obstacle {
            Obstacle::NoService => (UNREACHABLE, format!("Service {service} does not exist")),
            Obstacle::NoPort => (UNREACHABLE, format!("Service {service} has no port {port}")),
            Obstacle::NoEndpoints => (
                UNREACHABLE,
                format!("Service {service} has no serving endpoint on port {port}"),
            ),
            Obstacle::NoBundle => (NO_BUNDLE, "it has no caBundle".into()),
            Obstacle::NoCertificate => (NO_BUNDLE, "its caBundle holds no certificate".into()),
        };
        let webhook = match self.webhook.as_str() {
            "" => "its conversion webhook".into(),
            name => format!("webhook {name}"),
        };
        let effect = match self.on_failure {
            OnFailure::Refuse => "the writes that it covers are refused",
            OnFailure::FailConversion => "reads and writes that need conversion are refused",
            OnFailure::Ignore => "the writes that it covers pass unchecked",
        };
        transient(
            reason,
            format!("{webhook} cannot be called, so {effect}: {why}"),
        )
    }
}
