//! The dates of certificates.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::{Deserialize, Serialize};
use x509_parser::pem::Pem;

use crate::{Millis, judgement::Judgement, moment::Moment, timestamp, verdict::Health};

const MONTH: Millis = 30 * 24 * 3_600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Validity {
    pub not_before: Millis,
    pub not_after: Millis,
}

impl Validity {
    pub fn of_der(der: &[u8]) -> Option<Self> {
        let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
        let validity = certificate.validity();
        Some(Self {
            not_before: validity.not_before.timestamp().checked_mul(1000)?,
            not_after: validity.not_after.timestamp().checked_mul(1000)?,
        })
    }

    /// That of the last certificate to end in a `caBundle`, which is PEM in base64.
    pub(crate) fn of_bundle(bundle: &str) -> Option<Self> {
        let pem = STANDARD
            .decode(bundle.split_whitespace().collect::<String>())
            .ok()?;
        let blocks = Pem::iter_from_buffer(&pem).map_while(Result::ok);
        blocks
            .filter_map(|block| Self::of_der(&block.contents))
            .max_by_key(|validity| validity.not_after)
    }

    /// From then on, under 30 days and under a fifth of its life are left.
    fn expiring_from(self) -> Millis {
        let life = self.not_after.saturating_sub(self.not_before);
        self.not_after.saturating_sub(MONTH.min(life / 5).max(0))
    }
}

/// Lays the dates of `what`, such as `its certificate`, over `base`.
pub(crate) fn judge(validity: Validity, what: &str, base: Judgement, moment: &Moment) -> Judgement {
    let end = timestamp(validity.not_after);
    if moment.has_reached(validity.not_after) {
        let message = format!("{what} expired at {end:.0}");
        base.overruled_by(Judgement::new(
            Health::Degraded,
            "CertificateExpired",
            message,
        ))
    } else if moment.has_reached(validity.expiring_from()) {
        base.warned(
            "CertificateExpiring",
            &format!("{what} expires at {end:.0}"),
        )
    } else {
        base
    }
}
