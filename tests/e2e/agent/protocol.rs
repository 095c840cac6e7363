//! The agents' port, as other programs meet it.

use std::{fs, process::Command};

use anyhow::Result;
use serde_json::json;
use tonic::Code;
use vitals_agent::link::{self, Key, Route};
use vitals_common::{api::Connection, join_token::JoinToken};
use vitals_lab::{Port, Process, Spoke, run, scratch, tool};

use super::{
    enrolment::identity,
    site::{CLUSTER, Site},
    vitals,
};

#[tokio::test]
async fn the_protocol_is_clean_under_buf_lint() -> Result<()> {
    let mut buf = Command::new(tool("buf")?);
    buf.arg("lint").env("BUF_CACHE_DIR", scratch("buf")?);
    buf.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/proto"));
    run(buf).await?.success().map(drop)
}

#[tokio::test]
async fn grpcurl_finds_health_and_reflection_but_no_stream_and_no_plaintext() -> Result<()> {
    let site = Site::start().await?;
    let ca = scratch("ca")?.join("ca.pem");
    let enrolment = &identity(&site.agent)?["enrolment"];
    fs::write(&ca, enrolment["authorities"].as_str().unwrap_or_default())?;
    let grpcurl = async |flag: &str, verb: &str| {
        let mut command = Command::new(tool("grpcurl")?);
        command.args([flag, &site.hub.agent_address().to_string(), verb]);
        run(command).await
    };
    let tls = format!("-cacert={}", ca.display());
    let services = grpcurl(&tls, "list").await?.success()?;
    for service in ["vitals.v1.EnrolmentService", "vitals.v1.FeedbackService"] {
        assert!(services.contains(service), "{services}");
    }
    let health = grpcurl(&tls, "grpc.health.v1.Health/Check").await?;
    assert_eq!(
        health.json::<serde_json::Value>()?,
        json!({"status": "SERVING"})
    );
    let stranger = grpcurl(&tls, "vitals.v1.FeedbackService/Report").await?;
    assert!(
        stranger
            .stderr
            .contains(&format!("{:?}", Code::Unauthenticated)),
        "{}",
        stranger.stderr
    );
    let plaintext = site
        .hub
        .http
        .get(format!("http://{}/", site.hub.agent_address()));
    assert!(plaintext.send().await.is_err());
    Ok(())
}

#[tokio::test]
async fn an_agent_cannot_report_for_another_cluster() -> Result<()> {
    let site = Site::start().await?;
    let (hub, agent) = (&site.hub, &site.agent);
    let token: JoinToken = hub.join_token("victim", &[]).await?.parse()?;
    let route = Route::new(&token.hub);
    let victim = route.enrol(&token, &Key::generate()?, "", "").await?;

    // Its key gets no certificate in the other's name, and is no use with the other's certificate.
    let mut stored = identity(agent)?;
    let key = Key::from_pem(stored["key"].as_str().unwrap_or_default())?;
    assert!(matches!(
        route.renew(&key, &victim).await,
        Err(link::Error::Refused(_))
    ));
    assert!(route.connect(&key, &victim).await.is_err());

    // What it calls itself changes nothing.
    agent.process.kill()?;
    hub.await_connection(CLUSTER, Connection::Stale).await?;
    stored["enrolment"]["cluster"] = json!("victim");
    fs::write(agent.state_dir.join("identity.json"), stored.to_string())?;
    agent.process.restart_with(|command| {
        command.args(["--cluster-name", "victim"]);
    })?;
    hub.await_connection(CLUSTER, Connection::Connected).await?;
    assert_eq!(
        hub.cluster("victim").await?.status.connection,
        Connection::NeverConnected
    );
    Ok(())
}

#[tokio::test]
async fn an_agent_goes_through_https_proxy_unless_no_proxy_exempts_the_hub() -> Result<()> {
    let (spoke, hub) = (Spoke::shared().await?, vitals().hub().start().await?);
    let (port, config) = (
        Port::reserve()?,
        scratch("tinyproxy")?.join("tinyproxy.conf"),
    );
    let settings = format!(
        "Listen 127.0.0.1\nPort {}\nLogLevel Connect\nBasicAuth agent sesame\n",
        port.number()
    );
    fs::write(&config, settings)?;
    let mut command = Command::new(tool("tinyproxy")?);
    command.arg("-d").arg("-c").arg(&config);
    let proxy = Process::spawn("tinyproxy", command)?;

    // The hub is dialled by a name, so that NO_PROXY can tell it from the API server.
    let by_name = format!("localhost:{}", hub.agent_address().port());
    let start = async |cluster: &str, password: &str, exempt: &str| {
        let token = hub.join_token(cluster, &[]).await?;
        vitals().agent_with(&token, spoke.kubeconfig(), |command| {
            command.args(["--hub", &by_name]).env("NO_PROXY", exempt);
            command.env("HTTPS_PROXY", format!("http://agent:{password}@{port}"));
        })
    };
    let unwelcome = start("unwelcome", "wrong", "127.0.0.1").await?;
    unwelcome.process.await_log("through the proxy").await?;
    assert!(!unwelcome.process.log().contains("wrong"));
    drop(unwelcome);
    let _proxied = start("proxied", "sesame", "127.0.0.1").await?;
    hub.await_connection("proxied", Connection::Connected)
        .await?;
    proxy.await_log(&format!("CONNECT {by_name}")).await?;

    proxy.kill()?;
    hub.await_connection("proxied", Connection::Stale).await?;
    let _direct = start("direct", "sesame", "127.0.0.0/8, localhost").await?;
    hub.await_connection("direct", Connection::Connected)
        .await?;
    proxy.restart()?;
    hub.await_connection("proxied", Connection::Connected)
        .await
        .map(drop)
}
