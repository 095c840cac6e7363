//! Which receivers there are, and which of them gets a notice.

use std::{
    collections::{BTreeSet, HashMap},
    sync::atomic::AtomicU64,
    time::Duration,
};

use reqwest::{Client, Url, redirect};
use vitals_common::alerts::Notice;

use super::{AlertConfig, Destination, ReceiverConfig, payload};
use crate::digest::sha256_hex;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// For Slack and PagerDuty, where no flag sets it.
const USUAL_GROUP: usize = 5;

pub struct Receivers {
    pub all: Vec<Receiver>,
    /// Notices that were given up: refused for good, or pushed out of a full outbox.
    pub dropped: AtomicU64,
    pub(super) config: AlertConfig,
}

pub struct Receiver {
    /// Such as `webhook 2`. Logs and metrics have this, since a URL may hold a secret.
    pub name: String,
    /// Names its part of the outbox.
    pub key: String,
    pub failures: AtomicU64,
    pub(super) owner: Option<String>,
    pub(super) destination: Destination,
    pub(super) url: Url,
    pub(super) client: Client,
}

impl Receivers {
    pub fn new(config: &AlertConfig) -> reqwest::Result<Self> {
        let shared = (config
            .alertmanagers
            .iter()
            .cloned()
            .map(Destination::Alertmanager))
        .chain(config.webhooks.iter().cloned().map(Destination::Webhook))
        .map(|destination| ReceiverConfig {
            owner: None,
            destination,
        });
        let (mut all, mut numbers) = (Vec::<Receiver>::new(), HashMap::<_, u32>::new());
        for ReceiverConfig { owner, destination } in shared.chain(config.receivers.clone()) {
            let (kind, url) = (destination.kind(), payload::endpoint(&destination));
            let number = numbers.entry(kind).and_modify(|n| *n += 1).or_insert(1);
            let secret = match &destination {
                Destination::PagerDuty { key, .. } => Some(key.as_str()),
                _ => None,
            };
            let identity = [Some(kind), Some(url.as_str()), secret, owner.as_deref()];
            let key = sha256_hex(
                Vec::from_iter(identity.into_iter().flatten())
                    .join(" ")
                    .as_bytes(),
            );
            if all.iter().any(|receiver| receiver.key == key) {
                continue;
            }
            // A redirected POST arrives as a GET, whose success would hide the loss.
            let client = Client::builder().redirect(redirect::Policy::none());
            all.push(Receiver {
                name: format!("{kind} {number}"),
                key,
                failures: AtomicU64::new(0),
                owner,
                destination,
                url,
                client: client.timeout(ANSWER_TIMEOUT).build()?,
            });
        }
        Ok(Self {
            all,
            dropped: AtomicU64::new(0),
            config: config.clone(),
        })
    }

    /// Whether the API lists it. Lost clusters are listed as a group wherever any receiver gets one.
    pub fn lists(&self, notice: &Notice) -> bool {
        notice.suits(self.group_lost().is_some())
    }

    pub(super) fn group_lost(&self) -> Option<usize> {
        let reaches_people = self.all.iter().any(|one| one.destination.reaches_people());
        (self.config.group_lost).or(reaches_people.then_some(USUAL_GROUP))
    }

    pub(super) fn keys(&self) -> BTreeSet<String> {
        self.all
            .iter()
            .map(|receiver| receiver.key.clone())
            .collect()
    }

    pub(super) fn is_for(&self, receiver: &Receiver, notice: &Notice) -> bool {
        let has_its_own = |other: &Receiver| {
            other.owner.is_some()
                && other.owner == notice.owner
                && other.destination.kind() == receiver.destination.kind()
        };
        let is_addressed = match receiver.owner {
            Some(_) => receiver.owner == notice.owner,
            None => !self.all.iter().any(has_its_own),
        };
        let takes_groups =
            self.config.group_lost.is_some() || receiver.destination.reaches_people();
        is_addressed && notice.suits(takes_groups)
    }
}
