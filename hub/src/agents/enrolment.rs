//! The enrolment service.

use std::{
    net::IpAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use tonic::{Request, Response, Status};
use vitals_common::{staleness::millis, text::plain};
use vitals_proto::v1::{
    Credentials, EnrolRequest, EnrolResponse, RenewRequest, RenewResponse,
    enrolment_service_server::EnrolmentService,
};

use super::{peer::Peer, registrar::Registrar, services::Services};
use crate::{
    cluster::Identity,
    digest::sha256_hex,
    rate::{Limiter, Rate},
    store::{ChangeError, enrolment::CertificateRequest},
    trust::{Keyring, ProvenKey},
};

/// For each address. A whole fleet may be behind one.
const RATE: Rate = Rate {
    per_second: 500,
    burst: 1000,
};
const NAME_CHARS: usize = 300;

pub struct Enrolment {
    hub: Arc<Services>,
    registrar: Registrar,
    limiter: Limiter<Option<IpAddr>>,
}

/// A certificate that is about to be given.
struct Grant {
    keyring: Arc<Keyring>,
    key: ProvenKey,
    identity: Identity,
}

impl Enrolment {
    pub fn new(hub: Arc<Services>, registrar: Registrar) -> Self {
        Self {
            hub,
            registrar,
            limiter: Limiter::new(RATE),
        }
    }

    async fn certify(&self, cluster: String, grant: &Grant) -> Result<String, Status> {
        let identity = grant.identity.clone();
        let request = CertificateRequest { cluster, identity };
        self.registrar.certify(request).await.map_err(refusal)
    }

    fn prepare<T>(&self, request: &Request<T>, csr: &[u8]) -> Result<Grant, Status> {
        let address = request
            .extensions()
            .get::<Arc<Peer>>()
            .map(|peer| peer.address.ip());
        if !self.limiter.admits(address, Instant::now()) {
            self.hub.counters.over_limit.fetch_add(1, Relaxed);
            let limit = format!(
                "more than {} enrolments a second from one address",
                RATE.per_second
            );
            return Err(Status::resource_exhausted(limit));
        }
        let key = ProvenKey::from_request(csr).map_err(|error| {
            Status::invalid_argument(format!("the certificate request is not valid: {error}"))
        })?;
        let keyring = self.hub.trust.keyring();
        let lifetime = millis(self.hub.certificate_lifetime);
        let expires_at = self
            .hub
            .writer
            .now()
            .saturating_add(lifetime)
            .min(keyring.signing().expires_at);
        let identity = Identity {
            key_hash: key.hash(),
            token_hash: String::new(),
            uid: String::new(),
            issuer_hash: keyring.signing().hash.clone(),
            // A certificate counts in seconds.
            expires_at: expires_at / 1000 * 1000,
        };
        Ok(Grant {
            keyring,
            key,
            identity,
        })
    }
}

impl Grant {
    fn sign(self, cluster: String) -> Result<Option<Credentials>, Status> {
        let signed =
            self.keyring
                .signing()
                .certify_agent(&cluster, &self.key, self.identity.expires_at);
        let certificate = signed.map_err(|error| Status::internal(error.to_string()))?;
        Ok(Some(Credentials {
            cluster,
            certificate,
            authorities: self.keyring.bundle(),
        }))
    }
}

#[tonic::async_trait]
impl EnrolmentService for Enrolment {
    async fn enrol(
        &self,
        request: Request<EnrolRequest>,
    ) -> Result<Response<EnrolResponse>, Status> {
        let asked = request.get_ref();
        let mut grant = self.prepare(&request, &asked.csr)?;
        grant.identity.token_hash = sha256_hex(asked.token.as_bytes());
        grant.identity.uid = plain(&asked.cluster_uid, NAME_CHARS);
        let name = plain(&asked.cluster, NAME_CHARS);
        let cluster = self.certify(name, &grant).await?;
        Ok(Response::new(EnrolResponse {
            credentials: grant.sign(cluster)?,
        }))
    }

    async fn renew(
        &self,
        request: Request<RenewRequest>,
    ) -> Result<Response<RenewResponse>, Status> {
        let grant = self.prepare(&request, &request.get_ref().csr)?;
        let cluster = plain(&request.get_ref().cluster, NAME_CHARS);
        let cluster = self.certify(cluster, &grant).await?;
        tracing::debug!(cluster, "renewed a certificate");
        Ok(Response::new(RenewResponse {
            credentials: grant.sign(cluster)?,
        }))
    }
}

fn refusal(error: ChangeError) -> Status {
    tracing::warn!(%error, "refused a certificate");
    match error {
        ChangeError::Store(_) => Status::unavailable("the hub cannot use its database"),
        ChangeError::NotYet(why) => Status::failed_precondition(why),
        ChangeError::NotFound(why) | ChangeError::Refused(why) | ChangeError::Forbidden(why) => {
            Status::permission_denied(why)
        }
    }
}
