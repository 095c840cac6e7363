//! Real parts to try Vitals on: Kubernetes control planes, PostgreSQL, and the `vitals` binary itself.
//! Only the kubelet is simulated. Everything listens on loopback, and ends with this process.
//!
//! ```ignore
//! let spoke = Spoke::shared().await?;                     // a namespace of its own
//! spoke.deploy("web", "web:ok", 3).await?;
//! let hub = vitals.hub().grace("4s").start().await?;
//! let agent = hub.attach("edge-1", &[("env", "prod")], spoke.kubeconfig()).await?;
//! hub.apply(&spoke.addon("web")).await?;                  // the workloads labelled app=web
//! hub.await_health("web", "edge-1", Health::Healthy).await?;
//!
//! spoke.steer("web", Behaviour::Crash);                   // or set_image("web", "web:crash")
//! hub.await_verdict("web", "edge-1", |verdict| verdict.reason == "CrashLoopBackOff").await?;
//! agent.process.freeze()?;
//! let printed = hub.cli(&["status", "web"]).await?.success()?;
//! ```
//!
//! | To | Use |
//! |---|---|
//! | have a cluster | [`Spoke::shared`]; [`Spoke::private`] to freeze it, add nodes or break its discovery |
//! | say what pods do | an image tag or [`Spoke::steer`], as [`Behaviour`] lists |
//! | run a hub, an agent or a command | [`Vitals`], [`Hub`], [`Agent`] |
//! | run anything else | [`tool`], then [`Process`] or [`run`], with a [`Port`] and a [`scratch`] directory |
//! | have hundreds of clusters, or speak the protocol by hand | [`simulated`] |
//! | have a database | [`Postgres`] |
//! | resolve names, or fail to | [`CoreDns`] |
//! | take alerts, or see the page | [`Alertmanager`], [`Webhook`], [`browser`] |
//! | sign on | [`OidcProvider`] |
//! | break or measure a connection | [`Proxy`] |
//! | wait | [`eventually`] |
//!
//! Set `VITALS_LAB_KEEP=1` to keep the logs and data, which are under the temporary directory.

pub mod bench;
pub mod browser;
mod control_plane;
mod core_dns;
pub mod demo;
mod events;
pub mod faults;
mod helm;
mod hub;
mod kubelet;
mod oidc;
mod port;
mod postgres;
mod process;
mod proxy;
mod receivers;
mod released;
mod scratch;
pub mod simulated;
mod spoke;
mod tools;
mod vitals;
mod wait;
mod workloads;

use std::sync::LazyLock;

pub use control_plane::ControlPlane;
pub use core_dns::{CoreDns, DnsAnswer};
pub use events::Events;
pub use helm::Contained;
pub use hub::{Hub, HubBuilder};
pub use kubelet::Behaviour;
pub use oidc::OidcProvider;
pub use port::Port;
pub use postgres::Postgres;
pub use process::{Output, Process, run, run_with_input};
pub use proxy::Proxy;
pub use receivers::{Alertmanager, Webhook};
pub use scratch::scratch;
pub use spoke::Spoke;
pub use tools::tool;
pub use vitals::{Agent, Vitals};
pub use wait::{PATIENCE, eventually, eventually_within};
pub use workloads::workload;

/// Runs what must outlive the runtime of the test that started it.
static BACKGROUND: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build()
        .expect("the lab's runtime starts")
});

/// Letters and digits that no other test has.
fn random_word(length: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(36))
        .take(length)
        .collect()
}
