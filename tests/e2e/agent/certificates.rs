//! Certificates are renewed, CAs are rotated, and neither takes an operator on the spoke.

use std::{fs, path::PathBuf, process::Command};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair};
use vitals_common::{
    api::{AuthorityView, Connection, Page},
    verdict::Health,
};
use vitals_lab::{Agent, Hub, Process, Spoke, eventually, run, scratch, tool};

use super::{
    enrolment::{identity, is_refused},
    site::{CLUSTER, Site},
    vitals,
};

async fn expiry(hub: &Hub) -> Result<Timestamp> {
    let status = hub.cluster(CLUSTER).await?.status;
    Ok(status.certificate_expires.unwrap_or_default())
}

/// How many clusters each CA has, oldest first.
async fn issued(hub: &Hub) -> Result<Vec<usize>> {
    let authorities: Page<AuthorityView> = hub.get("/api/v1/ca").await?;
    Ok(authorities.items.iter().map(|ca| ca.clusters).collect())
}

async fn await_two_authorities(agent: &Agent) -> Result<()> {
    let known = || async { Ok(identity(agent)?["enrolment"]["authorities"].to_string()) };
    let two = |pem: &String| pem.matches("BEGIN CERTIFICATE").count() == 2;
    eventually("the agent to keep both CAs", known, two)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_certificate_is_renewed_while_it_lasts_and_after_it_has_expired() -> Result<()> {
    let hub = vitals().hub().args(&["--certificate-lifetime", "4s"]);
    let (spoke, hub) = (Spoke::shared().await?, hub.grace("60s").start().await?);
    let agent = hub.attach(CLUSTER, &[], spoke.kubeconfig()).await?;
    let site = Site { spoke, hub, agent };
    let (hub, agent) = (&site.hub, &site.agent.process);
    site.healthy_deployment("web", 0).await?;
    let (first, connected) = (expiry(hub).await?, hub.cluster(CLUSTER).await?.status.since);
    let lifetime = SignedDuration::from_secs(4);
    eventually(
        "renewals",
        || expiry(hub),
        |later| *later > first + lifetime,
    )
    .await?;
    assert_eq!(hub.cluster(CLUSTER).await?.status.since, connected);

    agent.kill()?;
    hub.await_connection(CLUSTER, Connection::Stale).await?;
    let overdue = || async { Ok(Timestamp::now().duration_since(expiry(hub).await?)) };
    eventually("the certificate to expire", overdue, |by| by.as_secs() >= 2).await?;
    agent.restart()?;
    site.health("web", Health::Healthy).await?;
    assert!(
        hub.process.log().contains("expired"),
        "{}",
        hub.process.log()
    );
    assert_eq!(agent.log().matches("joined").count(), 1);
    Ok(())
}

#[tokio::test]
async fn a_ca_is_rotated_with_overlap_for_a_site_that_is_off() -> Result<()> {
    let site = Site::start().await?;
    let hub = &site.hub;
    let off = hub.attach("off", &[], site.spoke.kubeconfig()).await?;
    off.process.kill()?;
    hub.cli(&["ca", "rotate"]).await?.success()?;
    eventually(
        "one cluster to move",
        || issued(hub),
        |counts| counts == &[1, 1],
    )
    .await?;
    let early = hub.cli(&["ca", "retire"]).await?;
    assert!(early.stderr.contains("only the old CA"), "{}", early.stderr);

    off.process.restart()?;
    eventually("both to move", || issued(hub), |counts| counts == &[0, 2]).await?;
    await_two_authorities(&off).await?;
    hub.cli(&["ca", "retire"]).await?.success()?;
    assert_eq!(issued(hub).await?, [2]);

    hub.restart().await?;
    off.process.restart()?;
    site.healthy_deployment("web", 0).await?;
    hub.await_health("web", "off", Health::Healthy).await?;
    hub.attach("new", &[], site.spoke.kubeconfig())
        .await
        .map(drop)
}

#[tokio::test]
async fn a_ca_supplied_as_files_is_used_and_can_be_replaced() -> Result<()> {
    let files = scratch("ca")?;
    let make = |name: &str| -> Result<[String; 2]> {
        let (key, mut params) = (KeyPair::generate()?, CertificateParams::default());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let write = |flag: &str, pem: String| -> Result<String> {
            let path = files.join(format!("{name}-{flag}.pem"));
            fs::write(&path, pem)?;
            Ok(format!("--ca-{flag}={}", path.display()))
        };
        Ok([
            write("cert", params.self_signed(&key)?.pem())?,
            write("key", key.serialize_pem())?,
        ])
    };
    let (old, new, data) = (make("old")?, make("new")?, scratch("hub-data")?);
    let start = async |flags: &[&[String; 2]]| {
        let flags: Vec<_> = flags
            .iter()
            .copied()
            .flatten()
            .map(String::as_str)
            .collect();
        vitals().hub().data_dir(&data).args(&flags).start().await
    };
    let (spoke, hub) = (Spoke::shared().await?, start(&[&old]).await?);
    let agent = hub.attach(CLUSTER, &[], spoke.kubeconfig()).await?;
    let trusted = identity(&agent)?["enrolment"]["authorities"].clone();
    let supplied = fs::read_to_string(files.join("old-cert.pem"))?;
    assert_eq!(trusted.as_str().map(str::trim), Some(supplied.trim()));
    drop(hub);

    let follow = |hub: &Hub| {
        agent.process.restart_with(|command| {
            command.env("VITALS_HUB", hub.agent_address().to_string());
        })
    };
    let hub = start(&[&old, &new]).await?;
    follow(&hub)?;
    await_two_authorities(&agent).await?;
    assert_eq!(issued(&hub).await?, [0, 1]);
    drop(hub);

    let hub = start(&[&new]).await?;
    follow(&hub)?;
    hub.apply(&spoke.addon("absent")).await?;
    hub.await_health("absent", CLUSTER, Health::Missing)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_certificate_from_another_ca_is_refused_by_either_side() -> Result<()> {
    let (ours, theirs) = (Site::start().await?, Site::start().await?);
    ours.agent.process.kill()?;
    theirs.agent.process.kill()?;
    let start = || {
        let mut command =
            vitals().command(&["agent", "--hub", &ours.hub.agent_address().to_string()]);
        command.arg("--state-dir").arg(&theirs.agent.state_dir);
        command.arg("--kubeconfig").arg(theirs.spoke.kubeconfig());
        Process::spawn("agent", command)
    };
    start()?.await_log("from another CA").await?;

    // Now it trusts the hub, and has the name of one of its clusters.
    let mut stranger = identity(&theirs.agent)?;
    stranger["enrolment"]["authorities"] =
        identity(&ours.agent)?["enrolment"]["authorities"].clone();
    fs::write(
        theirs.agent.state_dir.join("identity.json"),
        stranger.to_string(),
    )?;
    is_refused(&start()?, "not enrolled").await?;
    ours.hub
        .process
        .await_log("invalid peer certificate")
        .await?;
    assert_ne!(
        ours.hub.cluster(CLUSTER).await?.status.connection,
        Connection::Connected
    );
    Ok(())
}

#[tokio::test]
async fn an_agent_whose_clock_is_a_day_off_joins_renews_and_reports() -> Result<()> {
    let mut ask = Command::new(tool("faketime")?);
    ask.args(["-m", "now", "printenv", "LD_PRELOAD"]);
    let library = PathBuf::from(run(ask).await?.success()?.trim());
    let hub = vitals().hub().args(&["--certificate-lifetime", "4s"]);
    let (spoke, hub) = (Spoke::shared().await?, hub.start().await?);
    spoke.deploy("web", "app:1", 1).await?;
    hub.apply(&spoke.addon("web")).await?;
    for (cluster, offset, hours) in [("ahead", "+1d", 24), ("behind", "-1d", -24)] {
        let token = hub.join_token(cluster, &[]).await?;
        let agent = vitals().agent_with(&token, spoke.kubeconfig(), |command| {
            command.env("LD_PRELOAD", &library).env("FAKETIME", offset);
            command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        })?;
        agent.process.await_log("renewed").await?;
        let verdict = hub.await_health("web", cluster, Health::Healthy).await?;
        let hours_off = |time: Timestamp| {
            (time.duration_since(Timestamp::now()).as_secs_f64() / 3600.).round() as i64
        };
        let logged = agent
            .process
            .log()
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse()?;
        assert_eq!(
            (hours_off(logged), verdict.since.map(hours_off)),
            (hours, Some(0))
        );
    }
    Ok(())
}
