//! Where alerts go.

use std::{sync::atomic::AtomicU64, time::Duration};

use reqwest::{Client, Url, redirect};

use super::payload::{self, Kind};
use crate::digest::sha256_hex;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);

/// Where alerts go. With no receiver, the hub raises none.
#[derive(Clone)]
pub struct AlertConfig {
    pub alertmanagers: Vec<Url>,
    pub webhooks: Vec<Url>,
    /// How long a failure, or a recovery, must last to be told.
    pub after: Duration,
    /// Where people open the page.
    pub external_url: Option<Url>,
}

pub struct Receivers {
    pub all: Vec<Receiver>,
    /// Notices that were given up: refused as malformed, or pushed out of a full outbox.
    pub dropped: AtomicU64,
}

pub struct Receiver {
    /// Such as `webhook 2`. Logs and metrics have this, since a URL may hold a secret.
    pub name: String,
    /// Names its part of the outbox.
    pub key: String,
    pub failures: AtomicU64,
    pub(super) kind: Kind,
    pub(super) url: Url,
    pub(super) client: Client,
}

impl Default for AlertConfig {
    fn default() -> Self {
        Self {
            alertmanagers: Vec::new(),
            webhooks: Vec::new(),
            after: Duration::from_secs(60),
            external_url: None,
        }
    }
}

impl Receivers {
    pub fn new(config: &AlertConfig) -> reqwest::Result<Self> {
        let mut receivers: Vec<Receiver> = Vec::new();
        let kinds = [
            (Kind::Alertmanager, "alertmanager", &config.alertmanagers),
            (Kind::Webhook, "webhook", &config.webhooks),
        ];
        for (kind, word, urls) in kinds {
            for (number, url) in (1..).zip(urls) {
                let url = payload::endpoint(kind, url);
                let key = sha256_hex(format!("{word} {url}").as_bytes());
                // A redirected POST arrives as a GET, whose success would hide the loss.
                let client = Client::builder()
                    .redirect(redirect::Policy::none())
                    .timeout(ANSWER_TIMEOUT)
                    .build()?;
                if receivers.iter().all(|receiver| receiver.key != key) {
                    let name = format!("{word} {number}");
                    receivers.push(Receiver {
                        name,
                        key,
                        failures: AtomicU64::new(0),
                        kind,
                        url,
                        client,
                    });
                }
            }
        }
        Ok(Self {
            all: receivers,
            dropped: AtomicU64::new(0),
        })
    }
}
