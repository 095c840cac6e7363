//! Certificates, and gRPC's health service with and without them.

use anyhow::Result;
use serde_json::json;
use tonic::transport::server::TcpIncoming;
use tonic_health::{ServingStatus, server::health_reporter};
use vitals_common::verdict::Health;

use super::{
    LOOPBACK, check_in,
    servers::{Authority, DAY, Manner, Server},
};
use crate::agent::site::Site;

#[tokio::test]
async fn a_certificate_is_judged_by_its_dates_and_by_the_trust_that_is_given() -> Result<()> {
    let (site, web) = (Site::with_flags(&[LOOPBACK]).await?, Server::ready().await?);
    let (ca, other, ended) = (
        Authority::ending_in(300 * DAY)?,
        Authority::ending_in(300 * DAY)?,
        Authority::ending_in(-DAY)?,
    );
    let serve = |identity| Server::start(Manner::Tls(identity, web.address));
    let (good, old) = (
        serve(ca.issue(200 * DAY)?).await?,
        serve(ca.issue(-DAY)?).await?,
    );
    let (soon, own) = (
        serve(ca.issue(10 * DAY)?).await?,
        serve(ca.itself()?).await?,
    );
    let orphan = serve(ended.issue(200 * DAY)?).await?;
    let https = |server: &Server| format!("https://{}/", server.address);
    let table = [
        (
            "dates",
            json!({"tls": {"address": good.address}}),
            "Passed",
            "",
        ),
        (
            "chain",
            json!({"tls": {"address": good.address, "ca": other.pem() + &ca.pem()}}),
            "Passed",
            "",
        ),
        (
            "own",
            json!({"tls": {"address": own.address, "ca": ca.pem()}}),
            "Passed",
            "",
        ),
        (
            "soon",
            json!({"tls": {"address": soon.address}}),
            "Passed",
            "",
        ),
        (
            "other",
            json!({"tls": {"address": good.address, "ca": other.pem()}}),
            "CheckFailed",
            "is not trusted by the check's `ca`",
        ),
        (
            "name",
            json!({"tls": {"address": good.address, "ca": ca.pem(), "serverName": "a.svc"}}),
            "CheckFailed",
            "is not for the name a.svc",
        ),
        (
            "plain",
            json!({"tls": {"address": web.address}}),
            "CheckFailed",
            "does not speak TLS",
        ),
        (
            "old",
            json!({"tls": {"address": old.address}}),
            "CertificateExpired",
            "expired at",
        ),
        (
            "old-own",
            json!({"tls": {"address": old.address, "ca": ca.pem()}}),
            "CertificateExpired",
            "expired at",
        ),
        (
            "old-ca",
            json!({"tls": {"address": orphan.address, "ca": ended.pem()}}),
            "CertificateExpired",
            "expired at",
        ),
        (
            "https",
            json!({"http": {"url": https(&good), "ca": ca.pem(), "contains": "ready"}}),
            "Passed",
            "",
        ),
        (
            "system",
            json!({"http": {"url": https(&good)}}),
            "CheckFailed",
            "the system's authorities",
        ),
        (
            "https-old",
            json!({"http": {"url": https(&old), "ca": ca.pem()}}),
            "CertificateExpired",
            "",
        ),
        (
            "unverified",
            json!({"http": {"url": https(&old), "insecureSkipVerify": true}}),
            "Passed",
            "",
        ),
    ];
    site.checks("tls", &table.clone().map(|(name, check, ..)| (name, check)))
        .await?;
    let verdict = site
        .outcomes(
            "tls",
            &table.map(|(name, _, reason, words)| (name, reason, words)),
        )
        .await?;
    let warned = |name| check_in(&verdict, name).map(|check| check.warnings.len());
    assert_eq!((warned("dates"), warned("soon")), (Some(0), Some(1)));
    assert_eq!(verdict.warnings[0].reason, "CertificateExpiring");

    let ending = serve(ca.issue(10)?).await?;
    let seldom = json!({"tls": {"address": ending.address}, "every": "24h"});
    site.checks("ending", &[("certificate", seldom)]).await?;
    site.reason("ending", Health::Degraded, "CertificateExpired")
        .await?;
    let address = ending.address;
    ending.stop().await;
    let _renewed = Server::at(address, Manner::Tls(ca.issue(200 * DAY)?, web.address)).await?;
    site.health("ending", Health::Healthy).await.map(drop)
}

#[tokio::test]
async fn a_grpc_server_must_say_that_it_is_serving() -> Result<()> {
    let (reporter, service) = health_reporter();
    reporter
        .set_service_status("logs", ServingStatus::Serving)
        .await;
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?;
    let address = incoming.local_addr()?;
    tokio::spawn(tonic::transport::Server::builder().serve_with_incoming(service, incoming));
    let ca = Authority::ending_in(300 * DAY)?;
    let secure = Server::start(Manner::Tls(ca.issue(200 * DAY)?, address)).await?;

    let site = Site::with_flags(&[LOOPBACK]).await?;
    let checks = [
        ("whole", json!({"grpc": {"address": address}})),
        (
            "logs",
            json!({"grpc": {"address": secure.address, "service": "logs", "tls": true, "ca": ca.pem()}}),
        ),
        (
            "traces",
            json!({"grpc": {"address": address, "service": "traces"}}),
        ),
        ("plain", json!({"grpc": {"address": secure.address}})),
    ];
    site.checks("collector", &checks).await?;
    let outcomes = [
        ("whole", "Passed", "SERVING"),
        ("logs", "Passed", "SERVING"),
        ("traces", "CheckFailed", "it knows no such service"),
        ("plain", "CheckFailed", "it may need `tls: true`"),
    ];
    site.outcomes("collector", &outcomes).await?;
    reporter
        .set_service_status("logs", ServingStatus::NotServing)
        .await;
    let outcomes = [
        ("whole", "Passed", ""),
        ("logs", "CheckFailed", "NOT_SERVING from"),
    ];
    site.outcomes("collector", &outcomes).await.map(drop)
}
