//! From a check's definition to what an agent is sent.

use std::time::Duration;

use vitals_proto::v1::{self as wire, check::Action};

use super::Validated;
use crate::definition::{Admission, CaFrom, Check, Fault};

/// Of a check that has been validated, and so has one kind.
pub fn to_wire(check: &Check) -> wire::Check {
    let millis = |span: Duration| span.as_millis().try_into().unwrap_or(u32::MAX);
    wire::Check {
        name: check.name.clone(),
        every_ms: millis(check.interval()),
        timeout_ms: millis(check.time_limit()),
        failure_threshold: check.threshold(),
        action: actions(check).next(),
    }
}

/// Refuses what an agent would refuse, by the agent's own code.
pub(crate) fn validate(check: &Check) -> Result<(), Fault> {
    let message = "a check has exactly one of dns, http, tcp, grpc, tls, metric and admission";
    Fault::unless(actions(check).count() == 1, "", message)?;
    // On the wire an empty `ca` is none, and a template that left it blank would verify nothing.
    let blank = |ca: &Option<String>| ca.as_ref().is_some_and(String::is_empty);
    let blank_ca = check.tls.as_ref().is_some_and(|tls| blank(&tls.ca));
    Fault::unless(!blank_ca, "tls.ca", "it holds no certificate in PEM")?;
    Validated::read(&to_wire(check)).map(drop)
}

fn actions(check: &Check) -> impl Iterator<Item = Action> {
    let dns = check.dns.clone().map(|dns| {
        Action::Dns(wire::DnsCheck {
            name: dns.name,
            server: dns.server.unwrap_or_default(),
        })
    });
    let http = check.http.clone().map(|it| {
        Action::Http(wire::HttpCheck {
            url: it.url,
            status: it.status.into_iter().map(u32::from).collect(),
            contains: it.contains.unwrap_or_default(),
            trust: trust(it.ca, it.ca_from, it.server_name, it.insecure_skip_verify),
        })
    });
    let tcp = check.tcp.clone().map(|tcp| {
        let address = tcp.address;
        Action::Tcp(wire::TcpCheck { address })
    });
    let grpc = check.grpc.clone().map(|it| {
        Action::Grpc(wire::GrpcCheck {
            address: it.address,
            service: it.service.unwrap_or_default(),
            tls: it.tls,
            trust: trust(it.ca, it.ca_from, it.server_name, it.insecure_skip_verify),
        })
    });
    let tls = check.tls.clone().map(|it| {
        Action::Tls(wire::TlsCheck {
            address: it.address,
            trust: trust(it.ca, it.ca_from, it.server_name, false),
        })
    });
    let metric = check.metric.clone().map(|it| {
        Action::Metric(wire::MetricCheck {
            url: it.url,
            series: it.series,
            expect: it.expect,
            trust: trust(it.ca, it.ca_from, it.server_name, it.insecure_skip_verify),
        })
    });
    let admission = check.admission.as_ref().map(|admission| {
        Action::Admission(wire::AdmissionCheck {
            object: admission.object.to_string(),
            expect_denied: admission.expect == Admission::Denied,
        })
    });
    [dns, http, tcp, grpc, tls, metric, admission]
        .into_iter()
        .flatten()
}

fn trust(
    ca: Option<String>,
    ca_from: Option<CaFrom>,
    server_name: Option<String>,
    insecure_skip_verify: bool,
) -> Option<wire::Trust> {
    let is_given =
        ca.is_some() || ca_from.is_some() || server_name.is_some() || insecure_skip_verify;
    let CaFrom { kind, name } = ca_from.unwrap_or_default();
    is_given.then(|| wire::Trust {
        ca: ca.unwrap_or_default(),
        ca_from_kind: kind,
        ca_from_name: name,
        server_name: server_name.unwrap_or_default(),
        insecure_skip_verify,
    })
}
