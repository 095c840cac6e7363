//! Runs checks with no hub, each until it has an outcome.

use std::time::Duration;

use futures::future::join_all;
use tokio::time::sleep;
use vitals_common::verdict::Feedback;
use vitals_proto::v1::Check;

use super::{CheckSettings, Shared};
use crate::cluster::Api;

/// Nobody at a terminal waits a whole interval for a rate.
const LONGEST_INTERVAL_MS: u32 = 5_000;

/// The values that an agent with `settings` would first report of each of `checks`.
pub async fn try_checks(
    checks: Vec<Check>,
    settings: CheckSettings,
    kube: Result<kube::Config, String>,
) -> Vec<Feedback> {
    let shared = &Shared::new(Api::new(kube), settings);
    let tries = checks.into_iter().map(|mut check| async move {
        check.every_ms = check.every_ms.min(LONGEST_INTERVAL_MS);
        let (mut standing, mut runner) = shared.prepare(&check);
        let mut pause = Duration::ZERO;
        while let Some(runner) = runner.as_mut().filter(|_| !standing.is_settled()) {
            sleep(pause).await;
            let seen = runner.run().await;
            pause = runner.pause_after(&seen);
            standing.record(seen.run, seen.certificate);
        }
        standing.to_feedback(None)
    });
    join_all(tries).await
}
