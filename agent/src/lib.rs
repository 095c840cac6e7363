//! The agent: it watches what the hub's probes name, and reports values. It never judges.
//!
//! `cluster` reads the API server, `checks` tries addons, `observer` keeps what both find,
//! `session` tells the hub what changed, and `membership` holds the certificate that `link`
//! connects with.

mod backoff;
mod checks;
mod cluster;
mod health;
mod identity;
pub mod link;
mod membership;
mod observer;
mod session;

use std::{convert::Infallible, io, net::SocketAddr, time::Duration};

use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;
use vitals_common::join_token::JoinToken;

pub use crate::{
    backoff::Backoff,
    checks::{CheckSettings, try_checks},
    cluster::build_client,
    identity::IdentityStore,
};
use crate::{
    cluster::Api,
    health::Readiness,
    membership::Membership,
    observer::Observer,
    session::{End, Session},
};

/// A stream that lasted this long was a success, so the next try comes soon.
pub const STEADY_AFTER: Duration = Duration::from_secs(5);

pub struct Config {
    /// How to reach the API server, or why that is not known. The hub is told the cause.
    pub kube: Result<kube::Config, String>,
    pub identity: IdentityStore,
    /// Used only while there is no identity that the hub accepts.
    pub join: Option<JoinToken>,
    /// The name to take, where the token has a pattern.
    pub cluster_name: Option<String>,
    /// `HOST:PORT` to dial in place of the token's address.
    pub hub: Option<String>,
    /// Where to serve `/healthz` and `/readyz`.
    pub health_listen: Option<SocketAddr>,
    /// The release that the hub is told.
    pub version: String,
    /// What checks may touch.
    pub checks: CheckSettings,
}

impl Config {
    pub fn new(kube: Result<kube::Config, String>, identity: IdentityStore) -> Self {
        Self {
            kube,
            identity,
            join: None,
            cluster_name: None,
            hub: None,
            health_listen: None,
            version: env!("CARGO_PKG_VERSION").into(),
            checks: CheckSettings::default(),
        }
    }
}

/// What trying again cannot mend. Everything else is retried for ever.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} holds no identity yet: pass --join with a token from `vitals join-token`")]
    NotEnrolled(IdentityStore),
    #[error("cannot join: {0}")]
    JoinRefused(String),
    #[error("the hub refuses this agent: {0}; to enrol it again, pass --join with a new token")]
    Removed(String),
    #[error("the hub refuses this agent: {0}; and it cannot join again: {1}")]
    RejoinRefused(String, String),
    #[error("cannot keep the identity in {0}: {1}")]
    Identity(IdentityStore, String),
    #[error("cannot serve health checks on {0}: {1}")]
    Health(SocketAddr, io::Error),
    #[error("a task of the agent failed: {0}")]
    Task(#[from] tokio::task::JoinError),
}

/// Runs an agent until `stop`.
pub async fn run(config: Config, stop: CancellationToken) -> Result<(), Error> {
    let readiness = Readiness::default();
    let Err(error) = tokio::select! {
        () = stop.cancelled() => return Ok(()),
        failed = health::serve(config.health_listen, readiness.clone()) => failed,
        failed = Box::pin(report(config, readiness)) => failed,
    };
    Err(error)
}

async fn report(config: Config, readiness: Readiness) -> Result<Infallible, Error> {
    let api = Api::new(config.kube.clone());
    let mut membership = Membership::establish(&config, api.clone()).await?;
    let mut observer = Observer::new(api.clone(), config.checks.clone());
    let mut backoff = Backoff::for_hub();
    loop {
        let renewal_due = Notify::new();
        let opening = async {
            let hello = session::hello(&api, &config.version).await;
            let channel = membership.connect().await.map_err(End::Link)?;
            Session::open(channel, hello, api.clone()).await
        };
        let end = match observer.during(opening).await? {
            Err(end) => end,
            Ok(session) => {
                let began = Instant::now();
                let end = tokio::select! {
                    end = session.run(&mut observer, &renewal_due, &readiness) => end?,
                    never = membership.renew_on(&renewal_due) => match never {},
                };
                readiness.set(false);
                if began.elapsed() > STEADY_AFTER {
                    backoff.reset();
                }
                end
            }
        };
        tracing::warn!(cluster = membership.cluster(), "not reporting: {end}");
        if end.doubts_the_certificate() {
            observer
                .during(membership.recover(end.is_denial()))
                .await??;
        }
        observer.during(backoff.wait()).await?;
    }
}

/// The innermost cause, which is the one that says what went wrong on the wire.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}
