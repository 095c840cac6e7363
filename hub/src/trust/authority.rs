//! One CA, and the certificates that it signs.

use rcgen::{
    BasicConstraints, CertificateParams, CertificateSigningRequestParams, DistinguishedName,
    DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, PublicKey, PublicKeyData, SerialNumber,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use time::{Duration, OffsetDateTime};
use vitals_common::Millis;
use x509_parser::prelude::{FromDer, X509Certificate};

use super::TrustError;
use crate::{digest::sha256_hex, store::authorities::AuthorityPem};

const AUTHORITY_LIFETIME: Duration = Duration::days(3650);
/// Certificates begin this long ago, so that a peer whose clock is behind takes them.
const BACKDATED: Duration = Duration::days(366);

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub der: CertificateDer<'static>,
    pub pem: String,
    pub hash: String,
    pub expires_at: Millis,
}

/// What a certificate says of its holder.
#[derive(Clone, Debug)]
pub struct Holder {
    pub name: String,
    pub key_hash: String,
    pub expires_at: Millis,
}

/// A public key whose holder has signed a request with it.
pub struct ProvenKey(PublicKey);

impl ProvenKey {
    /// All else that the request asks for is ignored.
    pub fn from_request(der: &[u8]) -> Result<Self, rcgen::Error> {
        Ok(Self(
            CertificateSigningRequestParams::from_der(&der.into())?.public_key,
        ))
    }

    pub fn hash(&self) -> String {
        sha256_hex(self.0.der_bytes())
    }
}

impl Holder {
    pub fn of(der: &[u8]) -> Option<Self> {
        let (_, certificate) = X509Certificate::from_der(der).ok()?;
        let name = certificate
            .subject()
            .iter_common_name()
            .next()
            .and_then(|cn| cn.as_str().ok());
        Some(Self {
            name: name.unwrap_or_default().to_owned(),
            key_hash: sha256_hex(&certificate.public_key().subject_public_key.data),
            expires_at: certificate
                .validity()
                .not_after
                .timestamp()
                .saturating_mul(1000),
        })
    }
}

impl Authority {
    pub fn generate() -> Result<AuthorityPem, TrustError> {
        let key = new_key()?;
        // Each CA has its own name, so that a chain never has two issuers to choose from.
        let name = format!("Vitals CA {:.12}", sha256_hex(key.der_bytes()));
        let mut params = params(&name, OffsetDateTime::now_utc() + AUTHORITY_LIFETIME)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(AuthorityPem {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
        })
    }

    pub fn load(pem: &AuthorityPem) -> Result<Self, TrustError> {
        let der = CertificateDer::from_pem_slice(pem.certificate.as_bytes())?;
        let key = KeyPair::try_from(&PrivateKeyDer::from_pem_slice(pem.key.as_bytes())?)?;
        let is_ca =
            X509Certificate::from_der(&der).is_ok_and(|(_, certificate)| certificate.is_ca());
        let holder = Holder::of(&der)
            .filter(|_| is_ca)
            .ok_or(TrustError::NotAnAuthority)?;
        if holder.key_hash != sha256_hex(key.der_bytes()) {
            return Err(TrustError::WrongKey);
        }
        Ok(Self {
            issuer: Issuer::from_ca_cert_der(&der, key)?,
            pem: certificate_pem(&der),
            hash: sha256_hex(&der),
            expires_at: holder.expires_at,
            der,
        })
    }

    /// A client certificate for a cluster's agent, in PEM.
    pub fn certify_agent(
        &self,
        cluster: &str,
        key: &ProvenKey,
        expires_at: Millis,
    ) -> Result<String, TrustError> {
        let mut params = params(cluster, instant(expires_at))?;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        Ok(params.signed_by(&key.0, &self.issuer)?.pem())
    }

    /// A chain for the hub, whose key never leaves the process.
    pub fn certify_hub(
        &self,
        hosts: &[String],
    ) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), TrustError> {
        let key = new_key()?;
        let mut params = params("Vitals hub", instant(self.expires_at))?;
        params.subject_alt_names = CertificateParams::new(hosts)?.subject_alt_names;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let leaf = params.signed_by(&key, &self.issuer)?.der().clone();
        Ok((
            vec![leaf, self.der.clone()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        ))
    }
}

/// After a restart a whole fleet shakes hands at once, and rcgen's default of P-384 is slow at that.
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn params(name: &str, not_after: OffsetDateTime) -> Result<CertificateParams, TrustError> {
    let mut serial = [0; 16];
    aws_lc_rs::rand::fill(&mut serial).map_err(|_| rcgen::Error::RingUnspecified)?;
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(SerialNumber::from_slice(&serial));
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.use_authority_key_identifier_extension = true;
    (params.not_before, params.not_after) = (OffsetDateTime::now_utc() - BACKDATED, not_after);
    Ok(params)
}

fn instant(millis: Millis) -> OffsetDateTime {
    OffsetDateTime::UNIX_EPOCH.saturating_add(Duration::milliseconds(millis))
}

/// Written anew, since a supplied file may hold the key beside the certificate.
fn certificate_pem(der: &[u8]) -> String {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let lines: String = der
        .chunks(48)
        .map(|line| STANDARD.encode(line) + "\n")
        .collect();
    format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_gets_nothing_that_it_asks_for_but_its_key() {
        let authority = Authority::load(&Authority::generate().unwrap()).unwrap();
        let mut greedy = CertificateParams::new(["hub.example".to_owned()]).unwrap();
        greedy.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        greedy
            .distinguished_name
            .push(DnType::CommonName, "another");
        let request = greedy
            .serialize_request(&KeyPair::generate().unwrap())
            .unwrap();
        let key = ProvenKey::from_request(request.der()).unwrap();

        let pem = authority
            .certify_agent("edge-1", &key, 4_000_000_000_000)
            .unwrap();
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).unwrap();
        let holder = Holder::of(&der).unwrap();
        assert_eq!(
            (holder.name.as_str(), holder.key_hash),
            ("edge-1", key.hash())
        );
        let (_, certificate) = X509Certificate::from_der(&der).unwrap();
        assert!(!certificate.is_ca() && certificate.subject_alternative_name().unwrap().is_none());
    }

    #[test]
    fn the_authority_and_the_hub_have_keys_on_p256() {
        let authority = Authority::load(&Authority::generate().unwrap()).unwrap();
        let (_, hub) = authority.certify_hub(&["hub.example".to_owned()]).unwrap();
        for key in [authority.issuer.key(), &KeyPair::try_from(&hub).unwrap()] {
            assert_eq!(key.algorithm(), &PKCS_ECDSA_P256_SHA256);
        }
    }

    #[test]
    fn a_certificate_needs_its_own_key() {
        let (one, other) = (
            Authority::generate().unwrap(),
            Authority::generate().unwrap(),
        );
        let mixed = AuthorityPem {
            key: other.key,
            ..one
        };
        assert!(matches!(Authority::load(&mixed), Err(TrustError::WrongKey)));
    }
}
