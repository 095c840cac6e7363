//! Exponential backoff with full jitter.

use std::time::Duration;

pub struct Backoff {
    first: Duration,
    longest: Duration,
    ceiling: Duration,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self {
            first,
            longest,
            ceiling: first,
        }
    }

    /// Spreads a fleet out, yet has it back well within the default grace.
    pub fn for_hub() -> Self {
        Self::new(Duration::from_millis(500), Duration::from_secs(10))
    }

    pub fn for_api_server() -> Self {
        Self::new(Duration::from_millis(250), Duration::from_secs(5))
    }

    pub fn reset(&mut self) {
        self.ceiling = self.first;
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.delay()).await;
    }

    pub fn delay(&mut self) -> Duration {
        let delay = self.ceiling.mul_f64(fastrand::f64());
        self.ceiling = self.longest.min(self.ceiling * 2);
        delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_spread_up_to_the_cap_and_start_again_after_a_reset() {
        fastrand::seed(1);
        let mut backoff = Backoff::for_hub();
        let delays: Vec<_> = (0..200).map(|_| backoff.delay().as_secs()).collect();
        assert_eq!(delays[20..].iter().min(), Some(&0));
        assert_eq!(delays.iter().max(), Some(&9));
        backoff.reset();
        assert!(backoff.delay() < Duration::from_millis(500));
    }
}
