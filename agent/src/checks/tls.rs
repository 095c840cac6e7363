//! The connections of checks, which may speak TLS.

use std::{
    io,
    sync::{Arc, OnceLock},
};

use rustls::{
    CertificateError as Bad, ClientConfig, client::Resumption, crypto, pki_types::ServerName,
};
use tokio::{io::AsyncWriteExt, net::TcpStream, time::timeout_at};
use tokio_rustls::{TlsConnector, client::TlsStream};
use tokio_util::either::Either;
use vitals_common::checks::{Authorities, Bundle, Endpoint, Run, Trust};

use super::{
    attempt::{Attempt, Step},
    cluster,
    verifier::Verifier,
};

pub type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// With no `trust`, it is plain text. `protocol` is offered in the handshake, if there is one.
pub async fn open(
    attempt: &mut Attempt<'_>,
    endpoint: &Endpoint,
    trust: Option<&Trust>,
    protocol: Option<&str>,
) -> Step<Stream> {
    let Some(trust) = trust else {
        return attempt.connect(endpoint).await.map(Either::Left);
    };
    attempt.settings.allow.vet_host(&endpoint.host)?;
    let mut bundles = match &trust.authorities {
        Authorities::Ignored | Authorities::Any => Vec::new(),
        Authorities::System => vec![Bundle::new()],
        Authorities::Given(bundle) => vec![bundle.clone()],
        Authorities::From(source) => cluster::bundles(attempt, source, &trust.server_name).await?,
    };
    // With no caBundle, the API server too trusts the system's authorities.
    for bundle in bundles.iter_mut().filter(|bundle| bundle.is_empty()) {
        *bundle = system_authorities();
    }
    let provider = crypto::aws_lc_rs::default_provider();
    let verifier = Arc::new(Verifier {
        bundles,
        algorithms: provider.signature_verification_algorithms,
        dates: OnceLock::new(),
    });
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| Run::Unsupported(error.to_string()))?;
    let mut config = (builder.dangerous())
        .with_custom_certificate_verifier(verifier.clone())
        .with_no_client_auth();
    config.alpn_protocols = Vec::from_iter(protocol.map(Vec::from));
    config.resumption = Resumption::disabled();
    let name = ServerName::try_from(trust.server_name.clone()).map_err(|_| {
        Run::failed(
            "name",
            format!("no certificate can be for {}", trust.server_name),
        )
    })?;

    let stream = attempt.connect(endpoint).await?;
    let handshake = TlsConnector::from(Arc::new(config)).connect(name, stream);
    let shaken = timeout_at(attempt.deadline, handshake).await;
    if trust.authorities != Authorities::Ignored {
        attempt.certificate = verifier.dates.get().copied();
    }
    match shaken {
        Ok(Ok(stream)) => Ok(Either::Right(Box::new(stream))),
        Ok(Err(error)) => Err(failure(&error, endpoint, trust)),
        Err(_) => {
            Err(attempt.timed_out("no handshake", &format!("no TLS handshake with {endpoint}")))
        }
    }
}

/// It ends in order, so that the server logs no error at each run.
pub async fn handshake(attempt: &mut Attempt<'_>, endpoint: &Endpoint, trust: &Trust) -> Step<()> {
    let mut stream = open(attempt, endpoint, Some(trust), None).await?;
    let _ = timeout_at(attempt.deadline, stream.shutdown()).await;
    Ok(())
}

fn system_authorities() -> Bundle {
    static LOADED: OnceLock<Bundle> = OnceLock::new();
    let load = || {
        let found = rustls_native_certs::load_native_certs().certs;
        found.iter().map(|der| der.to_vec()).collect()
    };
    LOADED.get_or_init(load).clone()
}

/// The library's own text would quote the names in the certificate.
fn failure(error: &io::Error, endpoint: &Endpoint, trust: &Trust) -> Run {
    let (cause, why) = match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(bad)) => {
            let (cause, why) = match bad {
                Bad::Expired | Bad::ExpiredContext { .. } => ("expired", "is out of date".into()),
                Bad::NotValidYet | Bad::NotValidYetContext { .. } => {
                    ("early", "is not valid yet".into())
                }
                Bad::NotValidForName | Bad::NotValidForNameContext { .. } => {
                    ("name", format!("is not for the name {}", trust.server_name))
                }
                Bad::UnknownIssuer | Bad::BadSignature => (
                    "untrusted",
                    format!("is not trusted by {}", trust.authorities),
                ),
                _ => (
                    "unfit",
                    format!("cannot be verified by {}", trust.authorities),
                ),
            };
            return Run::failed(cause, format!("the certificate of {endpoint} {why}"));
        }
        Some(rustls::Error::AlertReceived(alert)) => {
            ("alert", format!("it sent the alert {alert:?}"))
        }
        Some(rustls::Error::InvalidMessage(_)) => ("not TLS", "it does not speak TLS".into()),
        Some(_) => (
            "incompatible",
            "it offers nothing that is safe to use".into(),
        ),
        None => ("closed", "it closed the connection".into()),
    };
    Run::failed(cause, format!("no TLS handshake with {endpoint}: {why}"))
}
