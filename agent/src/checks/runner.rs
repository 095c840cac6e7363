//! Runs one check, and says when it is due again.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};
use vitals_common::{
    checks::{Action, Baselines, Run, Standing, Validated, Validity},
    staleness::millis,
};
use vitals_proto::v1::Check;

use super::{
    CheckSettings,
    attempt::{Attempt, Step},
    cluster, dns, grpc,
    page::Page,
    tls,
};
use crate::cluster::Api;

/// No two runs of a check begin closer than this, whatever a hub asks for.
pub const SHORTEST_PAUSE: Duration = Duration::from_millis(900);
const LONGEST_RETRY: Duration = Duration::from_millis(1_900);
/// No two runs of one agent begin closer than this. None waits for another to end.
const SPACING: Duration = Duration::from_millis(10);
/// A certificate is read again this long before it ends, since it may have been renewed.
const BEFORE_EXPIRY: Duration = Duration::from_secs(5);

/// What the checks of one agent share.
#[derive(Clone)]
pub struct Shared {
    api: Api,
    settings: Arc<CheckSettings>,
    turn: Arc<Mutex<()>>,
}

pub struct Runner {
    check: Validated,
    shared: Shared,
    baselines: Baselines,
    created: Instant,
    /// It has taken a random place in its interval.
    is_spread: bool,
}

/// What one run saw.
pub struct Seen {
    pub run: Run,
    pub certificate: Option<Validity>,
}

impl Seen {
    pub fn has_passed(&self) -> bool {
        self.run == Run::Passed
    }
}

impl Shared {
    pub fn new(api: Api, settings: CheckSettings) -> Self {
        Self {
            api,
            settings: Arc::new(settings),
            turn: Arc::default(),
        }
    }

    /// One that this agent cannot run has no runner, and stands so for good.
    pub fn prepare(&self, check: &Check) -> (Standing, Option<Runner>) {
        match Validated::new(check) {
            Ok(check) => {
                let standing = Standing::new(check.failure_threshold, check.action.success());
                let runner = Runner {
                    check,
                    shared: self.clone(),
                    baselines: Baselines::default(),
                    created: Instant::now(),
                    is_spread: false,
                };
                (standing, Some(runner))
            }
            Err(why) => {
                let mut standing = Standing::new(1, String::new());
                let why = format!("the agent cannot run this check ({why}): upgrade it");
                standing.record(Run::Unsupported(why), None);
                (standing, None)
            }
        }
    }
}

impl Runner {
    pub async fn run(&mut self) -> Seen {
        let turn = self.shared.turn.lock().await;
        sleep(SPACING).await;
        drop(turn);
        let shared = self.shared.clone();
        let mut attempt = Attempt::new(&shared.settings, &shared.api, self.check.timeout);
        // Boxed, so that a check which is waiting for its time holds no room for a handshake.
        let run = Box::pin(self.act(&mut attempt)).await.err();
        Seen {
            run: run.unwrap_or(Run::Passed),
            certificate: attempt.certificate,
        }
    }

    async fn act(&mut self, attempt: &mut Attempt<'_>) -> Step<()> {
        match &self.check.action {
            Action::Dns { name, server } => dns::check(attempt, name, server.as_ref()).await,
            Action::Tcp(endpoint) => attempt.connect(endpoint).await.map(drop),
            Action::Tls(endpoint, trust) => tls::handshake(attempt, endpoint, trust).await,
            Action::Grpc {
                endpoint,
                tls,
                service,
            } => grpc::check(attempt, endpoint, tls.as_ref(), service).await,
            Action::Admission(dry_run) => cluster::dry_run(attempt, dry_run).await,
            Action::Http {
                url,
                tls,
                status,
                contains,
            } => {
                let (trust, statuses) = (tls.as_ref(), status);
                Page {
                    url,
                    trust,
                    statuses,
                }
                .contains(attempt, contains)
                .await
            }
            Action::Metric {
                url,
                tls,
                expectation,
            } => {
                let (now, every) = (self.created.elapsed(), self.check.every);
                let mut scan = expectation.scan(self.baselines.at(now, every));
                let (trust, statuses) = (tls.as_ref(), &[]);
                Page {
                    url,
                    trust,
                    statuses,
                }
                .scan(attempt, &mut scan)
                .await?;
                let (run, samples) = scan.finish(&url.to_string());
                self.baselines.keep(samples, now, every);
                match run {
                    Run::Passed => Ok(()),
                    other => Err(other),
                }
            }
        }
    }

    /// From the end of the run that saw `seen` to the next.
    pub fn pause_after(&mut self, seen: &Seen) -> Duration {
        let every = self.check.every;
        let usual = match seen.run {
            Run::Failed { .. } | Run::Inconclusive(_) => {
                between(SHORTEST_PAUSE, every.min(LONGEST_RETRY))
            }
            Run::NeedsSecondRun => every,
            // Agents that were given a check together do not go on running it together.
            _ if !std::mem::replace(&mut self.is_spread, true) => between(SHORTEST_PAUSE, every),
            _ => between(every.mul_f32(0.9), every),
        };
        let now = millis(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let life = seen
            .certificate
            .map(|dates| dates.not_after.saturating_sub(now));
        let Some(life) = life.map(|life| Duration::from_millis(life.try_into().unwrap_or(0)))
        else {
            return usual;
        };
        usual.min(life.saturating_sub(BEFORE_EXPIRY).max(LONGEST_RETRY))
    }
}

pub fn between(shortest: Duration, longest: Duration) -> Duration {
    shortest + longest.saturating_sub(shortest).mul_f64(fastrand::f64())
}
