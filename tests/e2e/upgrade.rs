//! From the last release to this one: what it stored opens whole, and its agent and commands work.

mod stored;

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use sqlx::{Connection, SqliteConnection};
use vitals_common::verdict::Health::{Degraded, Healthy};
use vitals_lab::{
    Behaviour, Hub, Postgres, Process, Proxy, Spoke, Vitals, run_with_input, scratch,
};

use crate::{agent::site::define, vitals};

/// The URL of an empty PostgreSQL database, where `None` stands for SQLite.
async fn postgres() -> Result<Option<String>> {
    Ok(Some(Postgres::shared().await?.database().await?))
}

#[tokio::test]
async fn the_released_agent_and_commands_work_with_this_hub() -> Result<()> {
    let (released, spoke) = (Vitals::released().await?, Spoke::shared().await?);
    let hub = vitals().hub().start().await?;
    let command = |line: &str| {
        let mut command = released.command(&line.split(' ').collect::<Vec<_>>());
        command.env("VITALS_CONFIG", hub.config());
        command
    };
    let cli = async |line: &str| run_with_input(command(line), spoke.addon("web")).await;
    let prints = async |line: &str, code: i32, text: &str| {
        let output = cli(line).await?;
        assert!(
            output.code == Some(code) && output.stdout.contains(text),
            "{line}: {output:?}"
        );
        anyhow::Ok(())
    };

    spoke.deploy("web", "web:1", 2).await?;
    prints("apply -f -", 0, "created").await?;
    let token = cli("join-token edge --label env=prod").await?.success()?;
    let _agent = released.agent(token.trim(), spoke.kubeconfig())?;
    hub.await_health("web", "edge", Healthy).await?;
    prints(
        "wait web -l env=prod --image web:1 --expect ReadyReplicas=2",
        0,
        "",
    )
    .await?;
    prints("get clusters", 0, "env=prod").await?;
    prints("get addons -o yaml", 0, &spoke.namespace).await?;

    let watching = Process::spawn("watch", command("status --watch"))?;
    watching.await_log("Healthy").await?;
    spoke.steer("web", Behaviour::Crash);
    watching.await_log("CrashLoopBackOff").await?;
    prints("wait web --timeout 2s", 1, "").await?;
    for line in [
        "status",
        "status web",
        "status web --cluster edge",
        "explain web",
        "history web",
    ] {
        let output = cli(line).await?;
        assert!(
            output.stderr.is_empty() && output.stdout.contains("edge"),
            "{line}: {output:?}"
        );
    }
    let verdict: Value = cli("status web --cluster edge -o json").await?.json()?;
    assert_eq!(verdict["health"], json!(Degraded));

    // A new probe set, and a refresh that only this agent's answer can pass.
    spoke.deploy("dns", "dns:1", 1).await?;
    hub.apply(&spoke.addon("dns")).await?;
    prints("wait dns", 0, "").await?;

    // A field that it does not know keeps it from no verdict.
    let probe =
        json!({"kind": "Deployment", "namespace": spoke.namespace, "name": "dns", "minReady": 1});
    define(&hub, "newer", json!({"probes": [probe]})).await?;
    prints("wait newer", 0, "").await?;
    prints("status newer", 0, "Healthy").await?;
    hub.cli(&["delete", "addon", "newer"]).await?.success()?;

    let viewer = cli("token create wall").await?.success()?;
    prints(&format!("get addons --token {}", viewer.trim()), 0, "dns").await?;
    prints("token list", 0, "wall").await?;
    prints("token revoke wall", 0, "").await?;
    prints(&format!("get addons --token {}", viewer.trim()), 3, "").await?;
    prints("backup -f -", 0, "vitalsBackup").await?;
    prints("delete addon web", 0, "deleted").await?;
    prints("status web", 2, "").await
}

#[tokio::test]
async fn a_released_hub_that_runs_on_through_the_upgrade_steps_aside() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let balancer = Proxy::start(&[])?;
    let start = |vitals: &Vitals| {
        let hub = vitals.hub().database(&url).grace("10m");
        hub.advertise(balancer.address()).start()
    };
    let old = start(&Vitals::released().await?).await?;
    balancer.retarget(&[old.agent_address()]);
    let spoke = Spoke::shared().await?;
    spoke.deploy("web", "web:1", 1).await?;
    old.apply(&spoke.addon("web")).await?;
    let _agent = old.attach("edge", &[], spoke.kubeconfig()).await?;
    let before = old.await_health("web", "edge", Healthy).await?;

    let new = start(&vitals()).await?;
    assert!(new.verdict("web", "edge").await?.stale);
    for path in ["/readyz", "/api/v1/fleet"] {
        let refused = old.text(path).await.unwrap_err();
        assert!(refused.to_string().contains("503"), "{refused}");
    }
    balancer.retarget(&[new.agent_address()]);
    let after = new.await_health("web", "edge", Healthy).await?;
    assert_eq!(after.since, before.since);
    Ok(())
}

#[tokio::test]
async fn a_hub_refuses_a_newer_sqlite_database() -> Result<()> {
    a_hub_refuses_a_newer_database(None).await
}

#[tokio::test]
async fn a_hub_refuses_a_newer_postgres_database() -> Result<()> {
    a_hub_refuses_a_newer_database(postgres().await?).await
}

async fn a_hub_refuses_a_newer_database(url: Option<String>) -> Result<()> {
    const RELEASED_SCHEMA: i64 = 1;
    let (released, directory) = (Vitals::released().await?, scratch("hub-data")?);
    let builder = |build: &Vitals| {
        let hub = build.hub().data_dir(&directory);
        url.iter().fold(hub, |hub, url| hub.database(url))
    };
    let refuses = async |build: &Vitals, schema: i64| {
        let mut hub = build.command(&["hub", "--listen=127.0.0.1:0", "--api-listen=127.0.0.1:0"]);
        hub.arg("--data-dir").arg(&directory);
        hub.envs(url.as_ref().map(|url| ("VITALS_DATABASE_URL", url)));
        let ended = vitals_lab::run(hub).await?;
        let why = format!(
            "the database has schema version {schema}, from a newer release of Vitals: upgrade this hub"
        );
        assert!(
            ended.code == Some(1) && ended.stderr.contains(&why),
            "{ended:?}"
        );
        anyhow::Ok(())
    };

    builder(&released)
        .start()
        .await?
        .process
        .terminate()
        .await?
        .success()?;
    let hub = builder(&vitals()).start().await?;
    let schema = schema_of(&hub).await?;
    hub.process.terminate().await?.success()?;
    // The release names the first version that it does not know.
    if schema > RELEASED_SCHEMA {
        refuses(&released, RELEASED_SCHEMA + 1).await?;
    }

    let next = schema + 1;
    let migration = format!(
        "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time) VALUES ({next}, '', true, '', 0)"
    );
    match &url {
        Some(url) => drop(Postgres::sql(url, &migration).await?),
        None => {
            let file = format!("sqlite://{}", directory.join("vitals.db").display());
            let mut database = SqliteConnection::connect(&file).await?;
            sqlx::raw_sql(sqlx::AssertSqlSafe(migration))
                .execute(&mut database)
                .await?;
            database.close().await?;
        }
    }
    refuses(&vitals(), next).await?;
    refuses(&released, RELEASED_SCHEMA + 1).await
}

#[tokio::test]
async fn a_newer_backup_is_refused() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let (schema, directory) = (schema_of(&hub).await?, scratch("restored")?);
    let backup = hub.text("/api/v1/backup").await?;
    let newer = backup.replacen(&schema.to_string(), &(schema + 1).to_string(), 1);
    fs::write(directory.join("backup"), newer)?;
    for build in [Vitals::released().await?, vitals()] {
        let mut restore = build.command(&["restore", "-f", "backup", "--data-dir", "."]);
        restore.current_dir(&directory);
        let ended = vitals_lab::run(restore).await?;
        let why = format!("schema version {}, from a newer release", schema + 1);
        assert!(
            ended.code == Some(2) && ended.stderr.contains(&why),
            "{ended:?}"
        );
    }
    Ok(())
}

/// As the first line of its backup says.
async fn schema_of(hub: &Hub) -> Result<i64> {
    let backup = hub.text("/api/v1/backup").await?;
    let header: Value = serde_json::from_str(backup.lines().next().unwrap_or_default())?;
    Ok(serde_json::from_value(
        header["vitalsBackup"]["schema"].clone(),
    )?)
}
