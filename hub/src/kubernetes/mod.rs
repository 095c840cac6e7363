//! What a hub does on a management cluster: it takes definitions from custom resources, follows an
//! inventory, publishes verdicts, and accepts that cluster's tokens.

mod collection;
mod crds;
mod gitops;
mod inventory;
mod publish;
mod resources;
mod reviews;
mod status;

use std::time::Duration;

use kube::{config::Kubeconfig, runtime::watcher};
use tokio::time::error::Elapsed;
use vitals_common::text::without_excerpt;

use crate::{
    config::Config,
    start_error::StartError,
    store::{ChangeError, StoreError},
};

pub use crds::custom_resource_definitions;
pub(crate) use gitops::follow;
pub(crate) use inventory::follow as follow_inventory;
pub(crate) use publish::publish;
pub(crate) use reviews::{Review, ReviewError};

const GROUP: &str = "vitals.dev";
/// Longer than a watch lasts, so that only a dead connection meets it.
const READ_TIMEOUT: Duration = Duration::from_secs(75);

/// Also bounds how long a connection that died in silence goes unnoticed.
const WATCH_SECONDS: u32 = 60;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const PASS_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Change(#[from] ChangeError),
    #[error(transparent)]
    Kubernetes(#[from] kube::Error),
    #[error(transparent)]
    Watch(#[from] Box<watcher::Error>),
    #[error("the management cluster does not serve {0}.{1}")]
    NotServed(&'static str, &'static str),
    #[error("the API server did not answer in time")]
    Timeout(#[from] Elapsed),
    #[error("the database is too slow to confirm that no other hub has taken over")]
    LeadUnconfirmed,
    #[error("another controller keeps writing to it at the same time")]
    Contended,
}

/// Each part is there if the hub was told to do it.
#[derive(Default)]
pub struct Management {
    client: Option<kube::Client>,
    takes_definitions: bool,
    publishes: bool,
    reviewer: Option<reviews::Reviewer>,
}

impl Management {
    /// It sends no request, so a hub starts while its management cluster is down.
    pub async fn open(config: &Config) -> Result<Self, StartError> {
        if !(config.crds || config.kubernetes_auth || config.publish_ocm)
            && config.inventory.is_none()
        {
            return Ok(Self::default());
        }
        let client = client(config)
            .await
            .map_err(|error| StartError::Kubeconfig(without_excerpt(&error)))?;
        Ok(Self {
            client: Some(client.clone()),
            takes_definitions: config.crds,
            publishes: config.publish_ocm,
            reviewer: config
                .kubernetes_auth
                .then(|| reviews::Reviewer::new(client, config.kubernetes_audiences.clone())),
        })
    }

    /// Who the management cluster says holds `token`.
    pub async fn review(&self, token: &str) -> Result<Review, ReviewError> {
        match &self.reviewer {
            Some(reviewer) => reviewer.review(token).await,
            None => Ok(Review::Stranger),
        }
    }
}

async fn client(config: &Config) -> Result<kube::Client, Box<dyn std::error::Error>> {
    let mut access = match &config.kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(path)?;
            kube::Config::from_custom_kubeconfig(file, &Default::default()).await?
        }
        None => kube::Config::infer().await?,
    };
    access.read_timeout = Some(READ_TIMEOUT);
    Ok(access.try_into()?)
}
