//! A trial alert, which shows whether each receiver can be reached.

use futures::future::join_all;
use vitals_common::{
    Millis,
    alerts::{Notice, Resolution},
    api::Trial,
    text::plain,
};

use super::{Destination, Receivers, receivers::Receiver};

const ANSWER_CHARS: usize = 200;

impl Receivers {
    pub async fn try_all(&self, now: Millis) -> Vec<Trial> {
        join_all(self.all.iter().map(|receiver| self.try_one(receiver, now))).await
    }

    async fn try_one(&self, receiver: &Receiver, now: Millis) -> Trial {
        let notice = Notice::trial(receiver.owner.clone(), now);
        let (mut delivered, mut answer) = self.ask(receiver, notice.clone(), now).await;
        // A message in Slack leaves nothing open.
        if delivered && !matches!(receiver.destination, Destination::Slack(_)) {
            tokio::time::sleep(receiver.limits().1).await;
            let end = notice.ended(Resolution::Recovered, now + 1);
            if let (false, why) = self.ask(receiver, end, now).await {
                (delivered, answer) = (false, format!("it took the trial, and not its end: {why}"));
            }
        }
        Trial {
            receiver: receiver.name.clone(),
            owner: receiver.owner.clone(),
            delivered,
            answer,
        }
    }

    async fn ask(&self, receiver: &Receiver, notice: Notice, now: Millis) -> (bool, String) {
        match receiver
            .send(&[notice], self.config.external_url.as_ref(), now)
            .await
        {
            Err(error) => (false, error.to_string()),
            Ok(mut answer) => {
                let status = answer.status();
                let beginning = answer.chunk().await.ok().flatten().unwrap_or_default();
                let text = format!("{status} {}", String::from_utf8_lossy(&beginning));
                (status.is_success(), plain(text.trim(), ANSWER_CHARS))
            }
        }
    }
}
