//! The CAs in force. While two overlap, the older signs the hub's certificate, since every agent
//! knows it, and the newer signs the agents', which tells the hub who has learnt of it.

mod authority;

use std::{
    fs, io,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use rustls::{RootCertStore, ServerConfig, crypto::aws_lc_rs, server::WebPkiClientVerifier};

pub use self::authority::{Authority, Holder, ProvenKey};
use crate::{
    mirror::Mirror,
    store::{Durability, Store, StoreError, authorities::AuthorityPem},
    sync::lock,
};

#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    #[error("cannot read {}: {}", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("cannot use {} and {}: {}", .0.display(), .1.display(), .2)]
    Unusable(PathBuf, PathBuf, Box<TrustError>),
    #[error("a CA's certificate or key is not PEM: {0}")]
    Pem(#[from] rustls::pki_types::pem::Error),
    #[error("a CA's certificate is not that of a CA")]
    NotAnAuthority,
    #[error("a CA's key does not belong to its certificate")]
    WrongKey,
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot set up TLS: {0}")]
    Verifier(#[from] rustls::server::VerifierBuilderError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Keyring {
    /// Oldest first, and never empty.
    pub authorities: Vec<Authority>,
    pub tls: Arc<ServerConfig>,
}

pub struct Trust {
    store: Store,
    hosts: Vec<String>,
    /// The CAs are files, which the hub neither stores nor rotates.
    pub supplied: bool,
    /// With the commit that it is up to.
    keyring: Mutex<(Arc<Keyring>, i64)>,
}

impl Keyring {
    fn new(authorities: Vec<Authority>, hosts: &[String]) -> Result<Self, TrustError> {
        let (chain, key) = authorities
            .first()
            .ok_or(TrustError::NotAnAuthority)?
            .certify_hub(hosts)?;
        let mut roots = RootCertStore::empty();
        for authority in &authorities {
            roots.add(authority.der.clone())?;
        }
        let provider = Arc::new(aws_lc_rs::default_provider());
        // Enrolment shares the port, so a stranger may connect. It cannot open a stream.
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .allow_unauthenticated()
            .build()?;
        let mut tls = ServerConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(verifier)
            .with_single_cert(chain, key)?;
        tls.alpn_protocols = vec![b"h2".to_vec()];
        // A resumed session would skip the check of its certificate.
        tls.send_tls13_tickets = 0;
        Ok(Self {
            authorities,
            tls: Arc::new(tls),
        })
    }

    pub fn serving(&self) -> &Authority {
        &self.authorities[0]
    }

    pub fn signing(&self) -> &Authority {
        &self.authorities[self.authorities.len() - 1]
    }

    pub fn bundle(&self) -> String {
        self.authorities
            .iter()
            .map(|authority| authority.pem.as_str())
            .collect()
    }
}

impl Trust {
    /// Takes the CAs from `files` of certificate and key, or else from the store, where the
    /// first hub makes one.
    pub async fn open(
        files: &[(PathBuf, PathBuf)],
        hosts: Vec<String>,
        store: &Store,
    ) -> Result<Self, TrustError> {
        let read = |path: &PathBuf| {
            fs::read_to_string(path).map_err(|error| TrustError::File(path.clone(), error))
        };
        let mut authorities = Vec::new();
        for (certificate, key) in files {
            let pem = AuthorityPem {
                certificate: read(certificate)?,
                key: read(key)?,
            };
            let unusable =
                |why| TrustError::Unusable(certificate.clone(), key.clone(), Box::new(why));
            authorities.push(Authority::load(&pem).map_err(unusable)?);
        }
        if files.is_empty() {
            let mut tx = store.write(Durability::Synced).await?;
            let mut pems = tx.authorities().await?;
            if pems.is_empty() {
                pems.push(Authority::generate()?);
                tx.add_authority(&pems[0]).await?;
            }
            tx.commit().await?;
            authorities = load_all(&pems)?;
        }
        let keyring = Arc::new(Keyring::new(authorities, &hosts)?);
        Ok(Self {
            store: store.clone(),
            hosts,
            supplied: !files.is_empty(),
            keyring: Mutex::new((keyring, 0)),
        })
    }

    pub fn keyring(&self) -> Arc<Keyring> {
        lock(&self.keyring).0.clone()
    }

    /// Takes up a rotation that the mirror has seen.
    pub async fn follow(&self, mirror: &Mirror) -> Result<(), TrustError> {
        let seq = mirror.read().moment.head.trust_seq;
        if self.supplied || lock(&self.keyring).1 == seq {
            return Ok(());
        }
        let pems = self.store.read().await?.authorities().await?;
        let keyring = Keyring::new(load_all(&pems)?, &self.hosts)?;
        *lock(&self.keyring) = (Arc::new(keyring), seq);
        mirror.subscriptions.notify_all();
        Ok(())
    }
}

fn load_all(pems: &[AuthorityPem]) -> Result<Vec<Authority>, TrustError> {
    pems.iter().map(Authority::load).collect()
}
