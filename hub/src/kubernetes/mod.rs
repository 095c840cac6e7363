//! What a hub does on a management cluster: it takes definitions from custom resources, and
//! accepts that cluster's tokens.

mod crds;
mod gitops;
mod resources;
mod reviews;
mod status;

use std::time::Duration;

use kube::config::Kubeconfig;

use crate::{config::Config, start_error::StartError};

pub use crds::custom_resource_definitions;
pub(crate) use gitops::follow;
pub(crate) use reviews::{Review, ReviewError};

const GROUP: &str = "vitals.dev";
/// Longer than a watch lasts, so that only a dead connection meets it.
const READ_TIMEOUT: Duration = Duration::from_secs(75);

/// Each part is there if the hub was told to do it.
#[derive(Default)]
pub struct Management {
    definitions: Option<kube::Client>,
    reviewer: Option<reviews::Reviewer>,
}

impl Management {
    /// It sends no request, so a hub starts while its management cluster is down.
    pub async fn open(config: &Config) -> Result<Self, StartError> {
        if !config.crds && !config.kubernetes_auth {
            return Ok(Self::default());
        }
        let client = client(config)
            .await
            .map_err(|error| StartError::Kubeconfig(error.to_string()))?;
        Ok(Self {
            definitions: config.crds.then(|| client.clone()),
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
