use std::{io, net::SocketAddr, path::PathBuf};

use crate::{store::StoreError, trust::TrustError};

pub const MIN_ADMIN_TOKEN_CHARS: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot use {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("another hub is using {}", .0.display())]
    InUse(PathBuf),
    #[error("cannot listen on {0}: {1}")]
    Listen(SocketAddr, io::Error),
    #[error(
        "the API would send tokens in the clear on {0}: give --api-tls-cert and --api-tls-key, \
         or --api-behind-proxy if a proxy ends TLS"
    )]
    Plaintext(SocketAddr),
    #[error("--advertise must be HOST:PORT, not {0:?}")]
    Advertise(String),
    #[error("the admin token must have at least {MIN_ADMIN_TOKEN_CHARS} characters")]
    WeakAdminToken,
    #[error("the system gives no random numbers")]
    NoRandomness,
    #[error("cannot load the API's certificate: {0}")]
    ApiCertificate(String),
    #[error("cannot load the management cluster's kubeconfig: {0}")]
    Kubeconfig(String),
    #[error("cannot set up single sign-on: {0}")]
    Oidc(String),
    #[error("cannot make a client for the receivers of alerts: {0:?}")]
    AlertClient(#[from] reqwest::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Trust(#[from] TrustError),
}

impl StartError {
    /// Whether the configuration is at fault, whatever the machine's state.
    pub fn is_usage(&self) -> bool {
        matches!(
            self,
            Self::Plaintext(_)
                | Self::Advertise(_)
                | Self::Kubeconfig(_)
                | Self::Oidc(_)
                | Self::WeakAdminToken
                | Self::Store(StoreError::UnknownEngine)
        )
    }
}
