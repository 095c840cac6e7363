//! Remembers for how long the API server asked not to be sent each request again.

use std::{collections::HashMap, time::Duration};

use http::{HeaderMap, header::RETRY_AFTER};
use tokio::time::Instant;

use super::ApiError;

/// So that one wrong header cannot blind an agent for good.
const LONGEST: Duration = Duration::from_secs(300);

/// By the request's path. They outlast the deadline of the request that was refused.
#[derive(Default)]
pub struct Pauses(HashMap<String, (Instant, ApiError)>);

impl Pauses {
    /// Notes a refusal, if it says when to come back. Kubernetes always says so in seconds.
    pub fn note(&mut self, path: &str, headers: &HeaderMap, refusal: &ApiError, now: Instant) {
        let seconds =
            (headers.get(RETRY_AFTER)).and_then(|value| value.to_str().ok()?.parse().ok());
        if let Some(pause) = seconds.map(Duration::from_secs) {
            self.0.retain(|_, (until, _)| now < *until);
            (self.0).insert(path.into(), (now + pause.min(LONGEST), refusal.clone()));
        }
    }

    /// How much longer `path` must wait, and the refusal that said so.
    pub fn left(&self, path: &str, now: Instant) -> Option<(Duration, ApiError)> {
        let (until, refusal) = self.0.get(path).filter(|(until, _)| now < *until)?;
        Some((*until - now, refusal.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_holds_for_its_path_and_has_a_limit() {
        let now = Instant::now();
        let left = |header: &'static str, path, after| {
            let (mut pauses, mut headers) = (Pauses::default(), HeaderMap::new());
            headers.insert(RETRY_AFTER, header.parse().unwrap());
            pauses.note("/a", &headers, &ApiError::Timeout, now);
            let left = pauses.left(path, now + Duration::from_secs(after));
            left.map(|(left, _)| left.as_secs())
        };
        assert_eq!(left("7", "/a", 2), Some(5));
        assert_eq!(left("7", "/a", 7), None);
        assert_eq!(left("7", "/b", 2), None);
        assert_eq!(left("18446744073709551615", "/a", 0), Some(300));
        assert_eq!(left("soon", "/a", 0), None);
    }
}
