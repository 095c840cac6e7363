//! Brings one receiver its notices, in order and at least once. One that is down holds up no other.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use reqwest::StatusCode;
use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use vitals_common::alerts::Notice;

use super::{
    Destination, Services,
    receivers::Receiver,
    request::{Unanswered, Verdict},
};
use crate::store::{Durability, StoreError};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum DeliveryError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Unanswered(#[from] Unanswered),
    #[error("it answers {0}")]
    NotNow(StatusCode),
}

struct Sender<'a> {
    hub: &'a Services<'a>,
    receiver: &'a Receiver,
    /// The last notice that was delivered, until it is out of the outbox.
    uncleared: Option<i64>,
    /// The receiver takes no request before this.
    ready_at: Instant,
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
        ready_at: Instant::now(),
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
            // Before the outbox is read, since another hub may lead by then.
            sleep_until(self.ready_at).await;
            let at_once = self.receiver.limits().0;
            let waiting = store.read().await?.outbox(lease, key, at_once).await?;
            let (numbers, notices): (Vec<_>, Vec<_>) = waiting.into_iter().unzip();
            let Some(&last) = numbers.last() else { break };
            self.send(&notices).await?;
            self.uncleared = Some(last);
        }
        let is_alertmanager = matches!(self.receiver.destination, Destination::Alertmanager(_));
        if is_alertmanager && self.renew_at <= Instant::now() {
            self.renew(lease).await?;
        }
        Ok(())
    }

    /// Alertmanager forgets its alerts when it restarts, and this keeps their counts current.
    async fn renew(&mut self, lease: i64) -> Result<(), DeliveryError> {
        let receivers = self.hub.receivers;
        let mut conn = self.hub.store.read().await?;
        let mut firing = conn.firing_alerts().await?;
        if !conn.leads_alerting(lease).await? {
            return Ok(());
        }
        drop(conn);
        firing.retain(|notice| receivers.is_for(self.receiver, notice));
        for notices in firing.chunks(self.receiver.limits().0) {
            self.send(notices).await?;
        }
        let every = (receivers.config.after).clamp(Duration::from_secs(1), Duration::from_secs(60));
        self.renew_at = Instant::now() + every;
        Ok(())
    }

    async fn send(&mut self, notices: &[Notice]) -> Result<(), DeliveryError> {
        let (receivers, receiver) = (self.hub.receivers, self.receiver);
        let (page, now) = (
            receivers.config.external_url.as_ref(),
            self.hub.writer.now(),
        );
        let answer = receiver.send(notices, page, now).await;
        self.ready_at = Instant::now() + receiver.limits().1;
        let answer = answer?;
        let status = answer.status();
        match receiver.verdict(&answer) {
            Verdict::Taken => {}
            // They would hold up all that follow.
            Verdict::Refused => {
                receiver.failures.fetch_add(1, Relaxed);
                receivers.dropped.fetch_add(notices.len() as u64, Relaxed);
                tracing::error!(receiver = receiver.name, %status, dropped = notices.len(), "alerts were refused");
            }
            Verdict::NotNow(pause) => {
                self.ready_at = self.ready_at.max(Instant::now() + pause);
                return Err(DeliveryError::NotNow(status));
            }
        }
        Ok(())
    }
}
