//! The settings of alerts.

use std::time::Duration;

use reqwest::Url;

/// When alerts are raised, and where they go.
#[derive(Clone)]
pub struct AlertConfig {
    /// Short for `receivers` of these two kinds that have no owner.
    pub alertmanagers: Vec<Url>,
    pub webhooks: Vec<Url>,
    pub receivers: Vec<ReceiverConfig>,
    /// How long a failure, or a recovery, must last to be told.
    pub after: Duration,
    /// Labels of clusters. There is one alert for each of their values.
    pub split_by: Vec<String>,
    /// So many clusters that are lost together are one alert, for every receiver.
    pub group_lost: Option<usize>,
    /// Where people open the page.
    pub external_url: Option<Url>,
}

#[derive(Clone)]
pub struct ReceiverConfig {
    /// It gets this owner's alerts alone, and takes them from receivers of its kind that have none.
    pub owner: Option<String>,
    pub destination: Destination,
}

#[derive(Clone)]
pub enum Destination {
    Alertmanager(Url),
    Webhook(Url),
    Slack(Url),
    PagerDuty { url: Url, key: String },
}

impl Default for AlertConfig {
    fn default() -> Self {
        Self {
            alertmanagers: Vec::new(),
            webhooks: Vec::new(),
            receivers: Vec::new(),
            after: Duration::from_secs(60),
            split_by: Vec::new(),
            group_lost: None,
            external_url: None,
        }
    }
}

impl Destination {
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Self::Alertmanager(_) => "alertmanager",
            Self::Webhook(_) => "webhook",
            Self::Slack(_) => "slack",
            Self::PagerDuty { .. } => "pagerduty",
        }
    }

    /// Whether a person reads each notice, with no program between to group them.
    pub(super) fn reaches_people(&self) -> bool {
        matches!(self, Self::Slack(_) | Self::PagerDuty { .. })
    }
}
