//! The hub and its store, driven by simulated agents.

mod backup;
mod isolation;
mod limits;
mod log;
mod on_call;
mod operators;
mod ready;
mod report;
mod sessions;
mod several;
mod store;
mod teams;

use anyhow::Result;
use vitals_common::{
    api::{History, Transition},
    verdict::Health,
};
use vitals_lab::{
    Hub, HubBuilder, Postgres,
    simulated::{Member, Simulated, State, Stream, hello, report},
};
use vitals_proto::v1::{Feedback, ProbeReport, report_request::Body as Said};

use crate::vitals;

#[derive(Clone, Copy)]
enum Engine {
    Sqlite,
    Postgres,
}

impl Engine {
    /// A hub on an empty database, whose grace no test runs out by accident.
    async fn hub(self) -> Result<HubBuilder> {
        let hub = vitals().hub().grace("10m");
        Ok(match self {
            Self::Sqlite => hub,
            Self::Postgres => hub.database(&Postgres::shared().await?.database().await?),
        })
    }
}

/// Makes two tests of each function that takes an [`Engine`].
macro_rules! on_both_engines {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::hub::Engine;

            #[tokio::test]
            async fn on_sqlite() -> anyhow::Result<()> {
                super::$test(Engine::Sqlite).await
            }

            #[tokio::test]
            async fn on_postgres() -> anyhow::Result<()> {
                super::$test(Engine::Postgres).await
            }
        }
    )*};
}
use on_both_engines;

/// A stream that the test drives, and the revision that it was last given.
struct Scripted {
    member: Member,
    stream: Stream,
    revision: u64,
}

impl Scripted {
    /// Defines the addon `web`, and joins as `cluster`.
    async fn join(hub: &Hub, cluster: &str) -> Result<Self> {
        hub.apply(&Simulated::addon("web", 1)).await?;
        Self::open(
            hub,
            Member::enrol(&hub.join_token(cluster, &[]).await?, cluster).await?,
        )
        .await
    }

    async fn open(hub: &Hub, member: Member) -> Result<Self> {
        let mut stream = member
            .open(hub.agent_address(), hello(&member.credentials.cluster))
            .await?;
        let revision = stream.probe_set().await?.revision;
        Ok(Self {
            member,
            stream,
            revision,
        })
    }

    async fn send(&self, chunk: Feedback) -> Result<()> {
        self.stream
            .send(Said::Feedback(Feedback {
                revision: self.revision,
                ..chunk
            }))
            .await
    }

    async fn snapshot(&self, reports: Vec<ProbeReport>) -> Result<()> {
        self.send(Feedback {
            snapshot: true,
            reports,
            ..Feedback::default()
        })
        .await
    }

    async fn change(&self, reports: Vec<ProbeReport>) -> Result<()> {
        self.send(Feedback {
            reports,
            ..Feedback::default()
        })
        .await
    }
}

/// The one Deployment of the addon `web`.
fn web(state: State) -> Vec<ProbeReport> {
    vec![report(0, "web", "web-0", state, 1)]
}

async fn transitions(hub: &Hub, cluster: &str) -> Result<Vec<Transition>> {
    let history: History = hub
        .get(&format!("/api/v1/addons/web/history?cluster={cluster}"))
        .await?;
    Ok(history.transitions)
}

async fn healths(hub: &Hub, cluster: &str) -> Result<Vec<Option<Health>>> {
    Ok(transitions(hub, cluster)
        .await?
        .iter()
        .map(|row| row.health)
        .collect())
}
