//! A check that is fit to run. A hub validates definitions with this, and an agent what a hub sends.

use std::{ops::RangeInclusive, time::Duration};

use vitals_proto::v1::{self as wire, check::Action as Wire};

use super::{DryRun, Endpoint, Expectation, Host, Trust, Url};
use crate::definition::{Fault, check_name};

const EVERY_MS: RangeInclusive<u32> = 1_000..=24 * 3_600_000;
const TIMEOUT_MS: RangeInclusive<u32> = 100..=60_000;
const FAILURE_THRESHOLD: RangeInclusive<u32> = 1..=100;
const CONTAINS_BYTES: usize = 1024;
const SERVICE_BYTES: usize = 253;

#[derive(Debug)]
pub struct Validated {
    pub every: Duration,
    pub timeout: Duration,
    pub failure_threshold: u32,
    pub action: Action,
}

/// `tls` is `None` for plain text.
#[derive(Debug)]
pub enum Action {
    Dns {
        name: String,
        server: Option<Endpoint>,
    },
    Http {
        url: Url,
        tls: Option<Trust>,
        status: Vec<u32>,
        contains: String,
    },
    Tcp(Endpoint),
    Grpc {
        endpoint: Endpoint,
        tls: Option<Trust>,
        service: String,
    },
    Tls(Endpoint, Trust),
    Metric {
        url: Url,
        tls: Option<Trust>,
        expectation: Expectation,
    },
    Admission(DryRun),
}

impl Validated {
    /// The error names the field that is wrong.
    pub fn new(check: &wire::Check) -> Result<Self, String> {
        Self::read(check).map_err(|fault| format!("{}: {}", fault.field, fault.message))
    }

    pub(super) fn read(check: &wire::Check) -> Result<Self, Fault> {
        check_name(&check.name).map_err(at("name"))?;
        let holds = EVERY_MS.contains(&check.every_ms);
        Fault::unless(holds, "every", "it must be between 1s and 24h")?;
        let holds = TIMEOUT_MS.contains(&check.timeout_ms);
        Fault::unless(holds, "timeout", "it must be between 100ms and 1m")?;
        let holds = FAILURE_THRESHOLD.contains(&check.failure_threshold);
        Fault::unless(holds, "failureThreshold", "it must be between 1 and 100")?;
        let (kind, action) = match &check.action {
            None => return Err(Fault::new("kind", "it is unknown")),
            Some(Wire::Dns(check)) => ("dns", dns(check)),
            Some(Wire::Http(check)) => ("http", http(check)),
            Some(Wire::Tcp(check)) => ("tcp", address(&check.address).map(Action::Tcp)),
            Some(Wire::Grpc(check)) => ("grpc", grpc(check)),
            Some(Wire::Tls(check)) => ("tls", tls(check)),
            Some(Wire::Metric(check)) => ("metric", metric(check)),
            Some(Wire::Admission(check)) => {
                ("admission", DryRun::read(check).map(Action::Admission))
            }
        };
        Ok(Self {
            every: Duration::from_millis(check.every_ms.into()),
            timeout: Duration::from_millis(check.timeout_ms.into()),
            failure_threshold: check.failure_threshold,
            action: action.map_err(|fault| fault.within(kind))?,
        })
    }
}

impl Action {
    /// What a run that passes has seen.
    pub fn success(&self) -> String {
        match self {
            Self::Dns { name, .. } => format!("{name} resolves"),
            Self::Http { url, .. } => format!("{url} answers as expected"),
            Self::Tcp(endpoint) => format!("{endpoint} takes connections"),
            Self::Grpc { endpoint, .. } => format!("{endpoint} says SERVING"),
            Self::Tls(endpoint, _) => format!("{endpoint} completes a TLS handshake"),
            Self::Metric {
                url, expectation, ..
            } => format!("{} at {url} is as expected", expectation.series),
            Self::Admission(dry_run) => {
                let fate = if dry_run.expect_denied {
                    "denied"
                } else {
                    "admitted"
                };
                format!("a dry run of the {} is {fate}", dry_run.kind)
            }
        }
    }
}

fn at(field: &str) -> impl Fn(String) -> Fault {
    move |why| Fault::new(field, why)
}

fn address(written: &str) -> Result<Endpoint, Fault> {
    Endpoint::parse(written, None).map_err(at("address"))
}

fn page(url: &str, trust: &Option<wire::Trust>) -> Result<(Url, Option<Trust>), Fault> {
    let url: Url = url.parse().map_err(at("url"))?;
    let message = "begin it with https://, or leave out the settings for TLS";
    Fault::unless(url.is_https || trust.is_none(), "url", message)?;
    let tls = url.is_https.then(|| Trust::read(trust, &url.endpoint.host));
    Ok((url, tls.transpose()?))
}

fn dns(check: &wire::DnsCheck) -> Result<Action, Fault> {
    let Host::Name(name) = check.name.parse().map_err(at("name"))? else {
        return Err(Fault::new("name", "give a name to resolve, not an address"));
    };
    let server = (!check.server.is_empty()).then(|| Endpoint::parse(&check.server, Some(53)));
    let server = server.transpose().map_err(at("server"))?;
    Ok(Action::Dns { name, server })
}

fn http(check: &wire::HttpCheck) -> Result<Action, Fault> {
    let (url, tls) = page(&check.url, &check.trust)?;
    let holds = check.status.len() <= 50 && check.status.iter().all(|s| (200..600).contains(s));
    Fault::unless(holds, "status", "list at most 50 codes from 200 to 599")?;
    let message = format!("it is at most {CONTAINS_BYTES} bytes");
    Fault::unless(check.contains.len() <= CONTAINS_BYTES, "contains", message)?;
    Ok(Action::Http {
        url,
        tls,
        status: check.status.clone(),
        contains: check.contains.clone(),
    })
}

fn grpc(check: &wire::GrpcCheck) -> Result<Action, Fault> {
    let endpoint = address(&check.address)?;
    let message = "set it to true, or leave out the settings for TLS";
    Fault::unless(check.tls || check.trust.is_none(), "tls", message)?;
    let message = format!("it is at most {SERVICE_BYTES} bytes");
    Fault::unless(check.service.len() <= SERVICE_BYTES, "service", message)?;
    let tls = check.tls.then(|| Trust::read(&check.trust, &endpoint.host));
    Ok(Action::Grpc {
        endpoint,
        tls: tls.transpose()?,
        service: check.service.clone(),
    })
}

fn tls(check: &wire::TlsCheck) -> Result<Action, Fault> {
    let endpoint = address(&check.address)?;
    let trust = Trust::read(&check.trust, &endpoint.host)?;
    Ok(Action::Tls(endpoint, trust.only_if_given()))
}

fn metric(check: &wire::MetricCheck) -> Result<Action, Fault> {
    let (url, tls) = page(&check.url, &check.trust)?;
    let expectation = Expectation::read(&check.series, &check.expect)?;
    Ok(Action::Metric {
        url,
        tls,
        expectation,
    })
}
