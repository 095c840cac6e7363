//! Which certificates an agent takes for its hub's.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        KeyShareSelection, KeyShareSelector, Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use super::{Error, Key};

/// How a handshake fails when the hub's chain has no CA with the pinned hash.
pub const NOT_PINNED: CertificateError = CertificateError::ApplicationVerificationFailure;

#[derive(Debug)]
pub enum Trust {
    /// At first contact: the CA in the hub's own chain that has this SHA-256.
    Pinned(String),
    Authorities(Vec<CertificateDer<'static>>),
}

impl Trust {
    pub fn of(authorities_pem: &str) -> Result<Self, Error> {
        certificates(authorities_pem).map(Self::Authorities)
    }

    pub fn client_config(
        self,
        names: [ServerName<'static>; 2],
        client: Option<(&Key, &str)>,
    ) -> Result<Arc<ClientConfig>, Error> {
        let unusable = |cause: rustls::Error| Error::Credentials(cause.to_string());
        let provider = crypto::aws_lc_rs::default_provider();
        let verifier = HubVerifier {
            trust: self,
            names,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[&rustls::version::TLS13])
            .map_err(unusable)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match client {
            None => builder.with_no_client_auth(),
            Some((key, certificate)) => builder
                .with_client_auth_cert(certificates(certificate)?, key.to_der())
                .map_err(unusable)?,
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        config.kx_selector = &ClassicalShareOnly;
        config.resumption = Resumption::disabled();
        Ok(Arc::new(config))
    }
}

/// A post-quantum key share takes the ClientHello over one packet, and some proxies look for the
/// server name in the first alone. The hub asks for that share next, at the cost of a round trip.
#[derive(Debug)]
struct ClassicalShareOnly;

impl KeyShareSelector for ClassicalShareOnly {
    fn select_key_shares(
        &self,
        _hint: Option<usize>,
        supported: &[&'static dyn crypto::SupportedKxGroup],
    ) -> KeyShareSelection {
        let classical = (supported.iter()).position(|group| !group.name().post_quantum_secure());
        classical
            .into_iter()
            .fold(KeyShareSelection::new(), KeyShareSelection::with)
    }
}

pub fn explain(error: &CertificateError) -> String {
    match error {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "it is from another CA; to move to a new hub, delete the agent's identity and join again"
                .into()
        }
        other => other.to_string(),
    }
}

fn certificates(pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<Result<_, _>>()
        .map_err(|cause| Error::Credentials(cause.to_string()))
}

fn sha256_hex(der: &[u8]) -> String {
    let hash = digest(&SHA256, der);
    let bytes = hash.as_ref().iter();
    bytes.map(|byte| format!("{byte:02x}")).collect()
}

/// The usual checks of chain, dates, usage and name. Only the choice of roots and names is its own.
#[derive(Debug)]
struct HubVerifier {
    trust: Trust,
    names: [ServerName<'static>; 2],
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for HubVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let mut roots = RootCertStore::empty();
        match &self.trust {
            Trust::Pinned(hash) => {
                let pinned = chain.iter().find(|ca| sha256_hex(ca) == *hash);
                roots.add(pinned.ok_or(NOT_PINNED)?.clone())?;
            }
            Trust::Authorities(known) => known.iter().try_for_each(|ca| roots.add(ca.clone()))?,
        }
        let leaf = ParsedCertificate::try_from(leaf)?;
        verify_server_cert_signed_by_trust_anchor(&leaf, &roots, chain, now, self.algorithms.all)?;
        let [dialled, advertised] = &self.names;
        verify_server_name(&leaf, dialled).or_else(|_| verify_server_name(&leaf, advertised))?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

    use super::*;

    /// A leaf for `host`, and its CA.
    fn chain(host: &str) -> [CertificateDer<'static>; 2] {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let ca = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let leaf = CertificateParams::new([host.to_owned()]).unwrap();
        let leaf = leaf.signed_by(&KeyPair::generate().unwrap(), &ca).unwrap();
        [leaf.der().clone(), ca.der().clone()]
    }

    fn accepts(pinned: &[u8], leaf: &CertificateDer, ca: &CertificateDer) -> bool {
        let verifier = HubVerifier {
            trust: Trust::Pinned(sha256_hex(pinned)),
            names: ["dialled", "advertised"].map(|name| name.try_into().unwrap()),
            algorithms: crypto::aws_lc_rs::default_provider().signature_verification_algorithms,
        };
        let (chain, name) = (std::slice::from_ref(ca), &verifier.names[0]);
        let verified = verifier.verify_server_cert(leaf, chain, name, &[], UnixTime::now());
        verified.is_ok()
    }

    #[test]
    fn the_pinned_ca_must_have_signed_a_leaf_for_one_of_the_names() {
        for (host, accepted) in [("dialled", true), ("advertised", true), ("other", false)] {
            let [leaf, ca] = chain(host);
            assert_eq!(accepts(&ca, &leaf, &ca), accepted, "{host}");
        }
        let ([_, ca], [other_leaf, other_ca]) = (chain("dialled"), chain("dialled"));
        assert!(!accepts(&ca, &other_leaf, &other_ca));
        assert!(
            !accepts(&ca, &other_leaf, &ca),
            "showing the CA is no proof"
        );
    }
}
