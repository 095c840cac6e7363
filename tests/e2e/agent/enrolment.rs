//! Who may join a fleet, and under which name.

use std::{fs, path::Path};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use vitals_common::{
    api::{Connection, JoinTokenView, Page},
    join_token::JoinToken,
};
use vitals_lab::{Agent, Hub, Process, Spoke, eventually, scratch};

use super::vitals;

/// The process exits 3, and names `cause`.
pub async fn is_refused(agent: &Process, cause: &str) -> Result<()> {
    let ended = agent.wait().await?;
    let last_words = ended.stderr.lines().last().unwrap_or_default();
    assert!(last_words.contains(cause), "{cause}: {}", ended.stderr);
    assert_eq!(ended.code, Some(3));
    Ok(())
}

pub fn identity(agent: &Agent) -> Result<Value> {
    let text = fs::read(agent.state_dir.join("identity.json"))?;
    Ok(serde_json::from_slice(&text)?)
}

fn join_as(name: &str, token: &str, kubeconfig: &Path) -> Result<Agent> {
    vitals().agent_with(token, kubeconfig, |command| {
        command.args(["--cluster-name", name]);
    })
}

async fn token(hub: &Hub, arguments: &[&str]) -> Result<String> {
    let arguments = [&["join-token"], arguments].concat();
    hub.cli(&arguments).await?.success()
}

#[tokio::test]
async fn a_bad_token_or_the_wrong_hub_is_refused_with_the_cause() -> Result<()> {
    let (spoke, hub) = (Spoke::shared().await?, vitals().hub().start().await?);
    let refused = async |token: &str, cause: &str| {
        is_refused(&vitals().agent(token, spoke.kubeconfig())?.process, cause).await
    };
    let brief = token(&hub, &["brief", "--ttl", "1s", "-o", "json"]).await?;
    let brief: JoinTokenView = serde_json::from_str(&brief)?;

    let good = token(&hub, &["edge"]).await?;
    let mut wrong: JoinToken = good.parse()?;
    wrong.secret.push('x');
    refused(&wrong.encode(), "not known to this hub").await?;
    is_refused(
        &join_as("other", &good, spoke.kubeconfig())?.process,
        "is for edge",
    )
    .await?;

    let impostor = vitals().hub().start().await?;
    let mut misled: JoinToken = good.parse()?;
    misled.hub = impostor.agent_address().to_string();
    refused(&misled.encode(), "does not match the CA hash").await?;

    let agent = vitals().agent(&good, spoke.kubeconfig())?;
    hub.await_connection("edge", Connection::Connected).await?;
    refused(&good, "spent").await?;

    // As if the hub's reply had been lost: the key that spent the token may ask again.
    agent.process.kill()?;
    hub.await_connection("edge", Connection::Stale).await?;
    let key_alone = json!({"version": 1, "key": identity(&agent)?["key"]});
    fs::write(agent.state_dir.join("identity.json"), key_alone.to_string())?;
    agent.process.restart()?;
    hub.await_connection("edge", Connection::Connected).await?;

    let now = || async { Ok(jiff::Timestamp::now()) };
    let margin = jiff::SignedDuration::from_secs(1);
    eventually("the token to expire", now, |now| {
        *now > brief.expires + margin
    })
    .await?;
    refused(&brief.token.unwrap_or_default(), "expired").await?;

    let state = scratch("agent-state")?.display().to_string();
    for (join, cause) in [
        ("", "--join"),
        (&good[..good.len() / 2], "not a whole join token"),
    ] {
        let ended = vitals()
            .run(&["agent", "--state-dir", &state, "--join", join])
            .await?;
        assert_eq!(ended.code, Some(2));
        assert!(ended.stderr.contains(cause), "{}", ended.stderr);
    }
    Ok(())
}

#[tokio::test]
async fn a_new_token_moves_an_agent_to_a_hub_with_another_ca() -> Result<()> {
    let (spoke, old) = (Spoke::shared().await?, vitals().hub().start().await?);
    let agent = vitals().agent(&old.join_token("edge", &[]).await?, spoke.kubeconfig())?;
    old.await_connection("edge", Connection::Connected).await?;
    old.process.kill()?;

    let new = vitals().hub().start().await?;
    let address = new.agent_address().to_string();
    agent.process.kill()?;
    let mut stored = identity(&agent)?;
    stored["enrolment"]["hub"] = json!(address);
    fs::write(agent.state_dir.join("identity.json"), stored.to_string())?;
    let token = new.join_token("edge", &[]).await?;
    let _agent = vitals().agent_after(&agent, &token, spoke.kubeconfig())?;
    new.await_connection("edge", Connection::Connected)
        .await
        .map(drop)
}

#[tokio::test]
async fn a_pattern_token_enrols_a_fleet_until_it_is_spent_or_revoked() -> Result<()> {
    let (spoke, hub) = (Spoke::shared().await?, vitals().hub().start().await?);
    let kubeconfig = spoke.kubeconfig();
    let stores = token(&hub, &["store-*", "--uses", "4", "--label", "kind=store"]).await?;
    let refused = async |name: &str, cause: &str| {
        is_refused(&join_as(name, &stores, kubeconfig)?.process, cause).await
    };
    let first = join_as("store-1", &stores, kubeconfig)?;
    let _second = join_as("store-2", &stores, kubeconfig)?;
    for name in ["store-1", "store-2"] {
        let cluster = hub.await_connection(name, Connection::Connected).await?;
        assert_eq!(cluster.metadata.labels["kind"], "store");
    }
    refused("store-1", "in use").await?;
    refused("depot-1", "is for store-*").await?;
    is_refused(
        &vitals().agent(&stores, kubeconfig)?.process,
        "--cluster-name",
    )
    .await?;

    // The agent still has the token, which still has uses, and must not undo the removal with it.
    hub.cli(&["delete", "cluster", "store-1"])
        .await?
        .success()?;
    is_refused(&first.process, "removed").await?;
    assert!(hub.cluster("store-1").await.is_err());
    let _again = vitals().agent_after(&first, &token(&hub, &["store-1"]).await?, kubeconfig)?;
    hub.await_connection("store-1", Connection::Connected)
        .await?;

    let listed = hub.cli(&["get", "join-tokens", "-o", "json"]).await?;
    let listed = listed.json::<Page<JoinTokenView>>()?.items;
    let listed = listed
        .iter()
        .find(|view| view.cluster == "store-*")
        .unwrap();
    assert_eq!((listed.uses_left, &listed.token), (2, &None));
    hub.cli(&["delete", "join-token", &listed.id])
        .await?
        .success()?;
    refused("store-3", "revoked").await?;

    let single = token(&hub, &["depot-*"]).await?;
    let _depot = join_as("depot-1", &single, kubeconfig)?;
    hub.await_connection("depot-1", Connection::Connected)
        .await?;
    is_refused(&join_as("depot-2", &single, kubeconfig)?.process, "spent").await
}

#[tokio::test]
async fn an_identity_lives_in_the_one_secret_that_the_role_allows() -> Result<()> {
    let (spoke, hub) = (Spoke::shared().await?, vitals().hub().start().await?);
    let role = json!([
        {"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["identity"], "verbs": ["get", "update", "patch"]},
    ]);
    let narrow = spoke.service_account("agent", role).await?;
    let start = |secret: &str, kubeconfig: &Path, token: &str| {
        let mut command =
            vitals().command(&["agent", "--identity-secret", secret, "--join", token]);
        command.arg("--kubeconfig").arg(kubeconfig);
        Process::spawn("agent", command)
    };
    let path = spoke.path("v1", "secrets", "identity");
    spoke
        .put(&path, &json!({"apiVersion": "v1", "kind": "Secret"}))
        .await?;
    let agent = start("identity", &narrow, &hub.join_token("edge", &[]).await?)?;
    hub.await_connection("edge", Connection::Connected).await?;
    let secret = spoke.get(&path).await?;
    let stored = STANDARD.decode(secret["data"]["identity.json"].as_str().unwrap_or_default())?;
    assert_eq!(
        serde_json::from_slice::<Value>(&stored)?["enrolment"]["cluster"],
        "edge"
    );

    agent.kill()?;
    hub.await_connection("edge", Connection::Stale).await?;
    let agent = start("identity", &narrow, "")?;
    hub.await_connection("edge", Connection::Connected).await?;
    hub.delete("/api/v1/clusters/edge").await?;
    is_refused(&agent, "pass --join").await?;

    let absent = format!("{}/made", spoke.namespace);
    let _maker = start(
        &absent,
        spoke.kubeconfig(),
        &hub.join_token("maker", &[]).await?,
    )?;
    hub.await_connection("maker", Connection::Connected).await?;
    spoke
        .get(&spoke.path("v1", "secrets", "made"))
        .await
        .map(drop)
}
