//! Verifies a server's certificate for a check, and notes its dates.

use std::sync::OnceLock;

use rustls::{
    CertificateError as Bad, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use vitals_common::{
    Millis,
    checks::{Bundle, Validity},
};

#[derive(Debug)]
pub struct Verifier {
    /// Each must trust the server. With none, nothing is verified.
    pub bundles: Vec<Bundle>,
    pub algorithms: WebPkiSupportedAlgorithms,
    /// The server's own or, if one that it rests on has ended, that one's.
    pub dates: OnceLock<Validity>,
}

impl Verifier {
    /// As the API server does it: an authority's dates count, and a server's own certificate may
    /// be the authority.
    fn verify(
        &self,
        bundle: &Bundle,
        (leaf, chain): (&CertificateDer<'_>, &[CertificateDer<'_>]),
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), rustls::Error> {
        let parsed = ParsedCertificate::try_from(leaf)?;
        if bundle.iter().any(|authority| *authority == **leaf) {
            return verify_server_name(&parsed, name);
        }
        let verify_by = |authorities: &[&Vec<u8>]| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().map(|der| der.as_slice().into()));
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, chain, now, algorithms)
        };
        let has_ended = |dates: Validity| dates.not_after < millis(now);
        let (ended, current): (Vec<_>, Vec<_>) =
            (bundle.iter()).partition(|der| Validity::of_der(der).is_some_and(has_ended));
        let Err(error) = verify_by(&current) else {
            return verify_server_name(&parsed, name);
        };
        let culprit = match &error {
            rustls::Error::InvalidCertificate(Bad::ExpiredContext { not_after, .. }) => {
                let mut presented = chain.iter().filter_map(|der| Validity::of_der(der));
                presented.find(|dates| dates.not_after == millis(*not_after))
            }
            _ => (ended.into_iter().find(|der| verify_by(&[*der]).is_ok()))
                .and_then(|der| Validity::of_der(der)),
        };
        match culprit.map(|dates| self.dates.set(dates)) {
            Some(_) => Err(Bad::Expired.into()),
            None => Err(error),
        }
    }
}

fn millis(time: UnixTime) -> Millis {
    Millis::try_from(time.as_secs()).map_or(Millis::MAX, |seconds| seconds.saturating_mul(1000))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let dates = Validity::of_der(leaf).ok_or(Bad::BadEncoding)?;
        let mut bundles = self.bundles.iter();
        let verified = bundles.try_for_each(|bundle| self.verify(bundle, (leaf, chain), name, now));
        let _ = self.dates.set(dates);
        verified.map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.bundles.is_empty() {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.bundles.is_empty() {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
