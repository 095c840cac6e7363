//! One request to a receiver, and what its answer means.

use std::{error::Error, iter::successors, time::Duration};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{
    Response, StatusCode, Url,
    header::{DATE, HeaderMap, HeaderName, RETRY_AFTER},
};
use vitals_common::{Millis, alerts::Notice};

use super::{Destination, payload, receivers::Receiver};

/// A receiver that asks for a longer pause is tried again after this.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// After a 429 that names no pause. PagerDuty counts events by the minute.
const PAGERDUTY_PAUSE: Duration = Duration::from_secs(60);

/// Why there was no answer. It holds no URL.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Unanswered(String);

pub(super) enum Verdict {
    Taken,
    /// The same request would be refused for ever.
    Refused,
    /// With the pause that it asks for, if any.
    NotNow(Duration),
}

impl Receiver {
    /// The most notices in one request, and the least time between two requests.
    pub(super) fn limits(&self) -> (usize, Duration) {
        match self.destination {
            Destination::Alertmanager(_) | Destination::Webhook(_) => (100, Duration::ZERO),
            Destination::Slack(_) => (1, Duration::from_secs(1)),
            Destination::PagerDuty { .. } => (1, Duration::from_millis(500)),
        }
    }

    /// `page` is where people open the web page.
    pub(super) async fn send(
        &self,
        notices: &[Notice],
        page: Option<&Url>,
        now: Millis,
    ) -> Result<Response, Unanswered> {
        let answer = self.post(notices, page, now).await?;
        // Alertmanager takes an end that lies ahead of its own clock for no end, and keeps the
        // later one that it had. So an end is told again, at a time that it has surely passed.
        if matches!(self.destination, Destination::Alertmanager(_))
            && answer.status().is_success()
            && let Some(its_time) = time_in(answer.headers(), DATE)
            && notices.iter().any(|notice| notice.ends_at > Some(its_time))
        {
            let mut notices = notices.to_vec();
            for notice in notices
                .iter_mut()
                .filter(|notice| notice.ends_at > Some(its_time))
            {
                (notice.starts_at, notice.ends_at) =
                    (notice.starts_at.min(its_time), Some(its_time));
            }
            return self.post(&notices, page, now).await;
        }
        Ok(answer)
    }

    pub(super) fn verdict(&self, answer: &Response) -> Verdict {
        let status = answer.status();
        let is_final = match self.destination {
            // As for a channel that was archived, or a URL that was revoked.
            Destination::Slack(_) => {
                status.is_client_error() && !matches!(status.as_u16(), 408 | 429)
            }
            _ => matches!(status.as_u16(), 400 | 413 | 422),
        };
        let usual = match (&self.destination, status) {
            (Destination::PagerDuty { .. }, StatusCode::TOO_MANY_REQUESTS) => PAGERDUTY_PAUSE,
            _ => Duration::ZERO,
        };
        match retry_after(answer.headers()) {
            _ if status.is_success() => Verdict::Taken,
            None if is_final => Verdict::Refused,
            asked => Verdict::NotNow(asked.unwrap_or(usual).min(LONGEST_PAUSE)),
        }
    }

    async fn post(
        &self,
        notices: &[Notice],
        page: Option<&Url>,
        now: Millis,
    ) -> Result<Response, Unanswered> {
        let body = payload::body(&self.destination, notices, page, now);
        let answer = self.client.post(self.url.clone()).json(&body).send().await;
        answer.map_err(|error| {
            let error = error.without_url();
            let causes = successors(Some(&error as &dyn Error), |&error| error.source());
            Unanswered(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
        })
    }
}

/// The header holds seconds, or a date by the receiver's clock.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    if let Ok(seconds) = headers.get(RETRY_AFTER)?.to_str().ok()?.trim().parse() {
        return Some(Duration::from_secs(seconds));
    }
    let now = time_in(headers, DATE).unwrap_or_else(Timestamp::now);
    let pause = time_in(headers, RETRY_AFTER)?.duration_since(now);
    Some(pause.try_into().unwrap_or_default())
}

fn time_in(headers: &HeaderMap, name: HeaderName) -> Option<Timestamp> {
    DateTimeParser::new()
        .parse_timestamp(headers.get(name)?.as_bytes())
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_is_seconds_or_a_date_by_the_receivers_clock() {
        let pause = |value: &str| {
            let date = (DATE, "Tue, 05 Jan 2027 22:00:00 GMT".parse().unwrap());
            let headers = HeaderMap::from_iter([date, (RETRY_AFTER, value.parse().unwrap())]);
            retry_after(&headers).map(|pause| pause.as_secs())
        };
        assert_eq!(pause("30"), Some(30));
        assert_eq!(pause("Tue, 05 Jan 2027 22:02:00 GMT"), Some(120));
        assert_eq!(pause("Tue, 05 Jan 2027 21:00:00 GMT"), Some(0));
        assert_eq!([pause("soon"), pause("-1")], [None, None]);
    }
}
