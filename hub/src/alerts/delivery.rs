//! Brings one receiver its notices, in order and at least once. One that is down holds up no other.

use std::{error::Error, iter::successors, sync::atomic::Ordering::Relaxed, time::Duration};

use reqwest::StatusCode;
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};
use vitals_common::alerts::Notice;

use super::{
    Services,
    payload::{self, Kind},
    receivers::Receiver,
};
use crate::store::{Durability, StoreError};

const NOTICES_PER_REQUEST: usize = 100;
const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum DeliveryError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Unanswered(String),
    #[error("it answers {0}")]
    Refused(StatusCode),
}

struct Sender<'a> {
    hub: &'a Services<'a>,
    receiver: &'a Receiver,
    /// The last notice that was delivered, until it is out of the outbox.
    uncleared: Option<i64>,
    renew_at: Instant,
}

pub(super) async fn serve(
    hub: &Services<'_>,
    receiver: &Receiver,
    mut rounds: watch::Receiver<i64>,
) {
    let mut sender = Sender {
        hub,
        receiver,
        uncleared: None,
        renew_at: Instant::now(),
    };
    let mut pause = FIRST_RETRY;
    while rounds.changed().await.is_ok() {
        let lease = *rounds.borrow_and_update();
        let Err(error) = sender.deliver(lease).await else {
            pause = FIRST_RETRY;
            continue;
        };
        receiver.failures.fetch_add(1, Relaxed);
        tracing::warn!(receiver = receiver.name, %error, "alerts wait, since they cannot be delivered");
        sleep(pause).await;
        pause = (pause * 2).min(SLOWEST_RETRY);
    }
}

impl Sender<'_> {
    async fn deliver(&mut self, lease: i64) -> Result<(), DeliveryError> {
        let (store, key) = (&self.hub.store, &self.receiver.key);
        loop {
            if let Some(last) = self.uncleared {
                let mut tx = store.write(Durability::Soft).await?;
                tx.clear_outbox(key, last).await?;
                tx.commit().await?;
                self.uncleared = None;
            }
            let waiting = store
                .read()
                .await?
                .outbox(lease, key, NOTICES_PER_REQUEST)
                .await?;
            let (numbers, notices): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let Some(&last) = numbers.last() else { break };
            self.send(&notices).await?;
            self.uncleared = Some(last);
        }
        // Alertmanager forgets its alerts when it restarts, and this keeps their counts current.
        if self.receiver.kind == Kind::Alertmanager && self.renew_at <= Instant::now() {
            let firing = store.read().await?.firing_alerts(lease).await?;
            for notices in firing.chunks(NOTICES_PER_REQUEST) {
                self.send(notices).await?;
            }
            let every = self
                .hub
                .config
                .after
                .clamp(Duration::from_secs(1), Duration::from_secs(60));
            self.renew_at = Instant::now() + every;
        }
        Ok(())
    }

    async fn send(&self, notices: &[Notice]) -> Result<(), DeliveryError> {
        let Self { hub, receiver, .. } = self;
        let (page, now) = (
            hub.config.external_url.as_ref(),
            hub.mirror.read().moment.now,
        );
        let request = receiver.client.post(receiver.url.clone());
        let answer = request
            .json(&payload::body(receiver.kind, notices, page, now))
            .send()
            .await;
        match answer.map_err(unanswered)?.status() {
            status if status.is_success() => Ok(()),
            // The same body would be refused for ever, and hold up all that follow.
            status @ (StatusCode::BAD_REQUEST
            | StatusCode::PAYLOAD_TOO_LARGE
            | StatusCode::UNPROCESSABLE_ENTITY) => {
                receiver.failures.fetch_add(1, Relaxed);
                hub.receivers
                    .dropped
                    .fetch_add(notices.len() as u64, Relaxed);
                tracing::error!(receiver = receiver.name, %status, dropped = notices.len(), "alerts were refused");
                Ok(())
            }
            status => Err(DeliveryError::Refused(status)),
        }
    }
}

fn unanswered(error: reqwest::Error) -> DeliveryError {
    let error = error.without_url();
    let causes = successors(Some(&error as &dyn Error), |&error| error.source());
    DeliveryError::Unanswered(
        causes
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(": "),
    )
}
