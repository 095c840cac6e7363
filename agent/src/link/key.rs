//! The agent's private key, which is its lasting identity. Certificates come and go.

use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer};

use super::Error;

pub struct Key(KeyPair);

impl Key {
    /// A hub checks this key at every handshake, and rcgen's default of P-384 is slow to check.
    pub fn generate() -> Result<Self, Error> {
        Ok(Self(KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?))
    }

    pub fn from_pem(pem: &str) -> Result<Self, Error> {
        Ok(Self(KeyPair::from_pem(pem)?))
    }

    pub fn to_pem(&self) -> String {
        self.0.serialize_pem()
    }

    /// A PKCS #10 request in DER, which proves that the sender holds the key.
    pub fn signing_request(&self) -> Result<Vec<u8>, Error> {
        let request = CertificateParams::default().serialize_request(&self.0)?;
        Ok(request.der().to_vec())
    }

    pub(super) fn to_der(&self) -> PrivateKeyDer<'static> {
        PrivatePkcs8KeyDer::from(self.0.serialize_der()).into()
    }
}

impl From<rcgen::Error> for Error {
    fn from(cause: rcgen::Error) -> Self {
        Self::Credentials(cause.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_key_is_on_p256_and_stays_so_when_saved() {
        let saved = Key::from_pem(&Key::generate().unwrap().to_pem()).unwrap();
        assert_eq!(saved.0.algorithm(), &PKCS_ECDSA_P256_SHA256);
    }
}
