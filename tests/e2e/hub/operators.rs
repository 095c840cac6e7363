//! Tokens, roles, TLS and the audit log.

use std::fs;

use anyhow::{Context, Result};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use vitals_common::api::ErrorBody;
use vitals_lab::{scratch, simulated::Simulated};

use super::{Engine, on_both_engines};
use crate::vitals;

on_both_engines!(every_route_checks_the_token_and_the_role);

/// What a viewer may do beside reading. They change no definition, token or identity.
const VIEWERS_POST: [&str; 4] = [
    "/api/v1/logout",
    "/api/v1/addons/{addon}/ready",
    "/api/v1/addons/{addon}/refresh",
    "/api/v1/addons/{addon}/gate",
];
const ADMINS_GET: [&str; 5] = [
    "/api/v1/audit",
    "/api/v1/backup",
    "/api/v1/ca",
    "/api/v1/join-tokens",
    "/api/v1/tokens",
];

async fn every_route_checks_the_token_and_the_role(engine: Engine) -> Result<()> {
    let hub = engine.hub().await?.start().await?;
    let viewer = hub
        .cli(&["token", "create", "wall"])
        .await?
        .success()?
        .trim()
        .to_owned();
    let revoked = hub
        .cli(&["token", "create", "gone", "--role", "admin"])
        .await?
        .success()?
        .trim()
        .to_owned();
    hub.cli(&["token", "revoke", "gone"]).await?.success()?;
    assert_eq!(
        hub.cli(&["token", "revoke", "admin"]).await?.code,
        Some(3),
        "the last admin stays"
    );

    let document: Value = hub.get("/openapi.json").await?;
    let paths = document["paths"].as_object().context("no paths")?;
    for contract in [
        "/api/v1/addons/{addon}/clusters/{cluster}",
        "/api/v1/events",
        "/metrics",
        "/openapi.json",
        "/",
    ] {
        assert!(paths.contains_key(contract), "{contract}");
    }
    for (path, operations) in paths {
        for method in operations.as_object().context("no operations")?.keys() {
            let method: Method = method.to_uppercase().parse()?;
            let ask = async |token: Option<&str>| {
                let request = hub
                    .http
                    .request(method.clone(), hub.url(&path.replace(['{', '}'], "")));
                let response = token
                    .into_iter()
                    .fold(request, |request, token| request.bearer_auth(token))
                    .send()
                    .await?;
                let status = response.status();
                if !status.is_success() {
                    assert_eq!(
                        response.json::<ErrorBody>().await?.error.code,
                        status.as_u16()
                    );
                }
                anyhow::Ok(Some(status).filter(|status| [401, 403].contains(&status.as_u16())))
            };
            let open = ["/healthz", "/readyz", "/"].contains(&path.as_str())
                || path.starts_with("/static/")
                || path.starts_with("/api/v1/login");
            let reads = method == Method::GET && !ADMINS_GET.contains(&path.as_str());
            let for_viewers = reads || VIEWERS_POST.contains(&path.as_str());
            let stranger = (!open).then_some(StatusCode::UNAUTHORIZED);
            assert_eq!(ask(None).await?, stranger, "{method} {path}");
            assert_eq!(ask(Some(&revoked)).await?, stranger, "{method} {path}");
            assert_eq!(
                ask(Some(&viewer)).await?,
                (!for_viewers && !open).then_some(StatusCode::FORBIDDEN),
                "{method} {path}"
            );
        }
    }
    let text = document.to_string();
    for reference in text
        .split("#/components/schemas/")
        .skip(1)
        .filter_map(|rest| rest.split('"').next())
    {
        assert!(
            document["components"]["schemas"].get(reference).is_some(),
            "{reference}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn each_change_is_one_audit_line_at_any_log_level() -> Result<()> {
    let hub = vitals()
        .hub()
        .args(&["--log-format", "json", "--log-level", "error"])
        .start()
        .await?;
    let addon = Simulated::addon("web", 1);
    hub.cli_with_input(
        &["apply", "-f", "-", "--dry-run"],
        Simulated::addon("never", 1),
    )
    .await?
    .success()?;
    for definition in [&addon, &addon, &Simulated::addon("web", 2)] {
        hub.apply(definition).await?;
    }
    let token = hub
        .cli(&["token", "create", "ci", "--role", "admin"])
        .await?
        .success()?;
    hub.cli(&["delete", "addon", "web", "--token", token.trim()])
        .await?
        .success()?;

    let log = hub.process.terminate().await?.stderr;
    let lines: Vec<Value> = log
        .lines()
        .map(serde_json::from_str)
        .collect::<Result<_, _>>()?;
    let words = |line: &Value| {
        ["actor", "action", "object"]
            .map(|field| line[field].as_str().unwrap().to_owned())
            .join(" ")
    };
    let audit: Vec<_> = lines
        .iter()
        .filter(|line| line["target"] == "audit")
        .map(words)
        .collect();
    let expected = [
        "hub create token admin",
        "admin create Addon web",
        "admin update Addon web",
        "admin create token ci (Admin)",
        "ci delete Addon web",
    ];
    assert_eq!(audit, expected);
    assert!(!log.contains(token.trim()) && !log.contains(&hub.admin.token));
    Ok(())
}

#[tokio::test]
async fn the_api_serves_tls_and_takes_up_new_files() -> Result<()> {
    let directory = scratch("api-tls")?;
    let [data, chain, key] =
        ["data", "tls.crt", "tls.key"].map(|name| directory.join(name).display().to_string());
    let issue = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]);
    let (first, second) = (issue()?, issue()?);
    fs::write(&chain, first.cert.pem())?;
    fs::write(&key, first.signing_key.serialize_pem())?;
    let port = vitals_lab::Port::reserve()?;
    let listen = [
        "hub",
        "--data-dir",
        &data,
        "--listen",
        "127.0.0.1:0",
        "--api-listen",
    ];
    let (address, tls) = (
        port.to_string(),
        ["--api-tls-cert", &chain, "--api-tls-key", &key],
    );
    let hub = vitals_lab::Process::spawn(
        "hub",
        vitals().command(&[&listen[..], &[&address], &tls].concat()),
    )?;
    let trusted = async |pem: String| {
        let roots = [reqwest::Certificate::from_pem(pem.as_bytes())?];
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only(roots)
            .build()?;
        anyhow::Ok(
            client
                .get(format!("https://{address}/readyz"))
                .send()
                .await?
                .error_for_status()?,
        )
    };
    hub.await_ready(|| trusted(first.cert.pem())).await?;
    assert!(fs::read_to_string(format!("{data}/admin.yaml"))?.contains("https://"));

    fs::write(&chain, second.cert.pem())?;
    trusted(first.cert.pem())
        .await
        .context("half a new pair must not stop the old")?;
    fs::write(&key, second.signing_key.serialize_pem())?;
    trusted(second.cert.pem()).await?;
    assert!(trusted(first.cert.pem()).await.is_err());

    // It is refused before anything is bound.
    let exposed = vitals()
        .run(&[&listen[..], &["0.0.0.0:0"]].concat())
        .await?;
    assert!(
        exposed.code == Some(2) && exposed.stderr.contains("--api-behind-proxy"),
        "{exposed:?}"
    );
    Ok(())
}
