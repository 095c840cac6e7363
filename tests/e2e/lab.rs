//! The lab itself, on which every other test rests.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_lab::{Behaviour, Postgres, Spoke, eventually};

#[tokio::test]
async fn real_controllers_follow_the_simulated_kubelet() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let path = spoke.path("apps/v1", "deployments", "web");
    let ready = |count: Value| {
        let holds = move |deployment: &Value| deployment["status"]["readyReplicas"] == count;
        eventually("ready pods", || spoke.get(&path), holds)
    };
    spoke.deploy("web", "web:1", 3).await?;
    ready(json!(3)).await?;
    for behaviour in [Behaviour::Crash, Behaviour::Missing] {
        spoke.steer("web", behaviour);
        ready(Value::Null).await?;
        spoke.unsteer("web");
        ready(json!(3)).await?;
    }

    spoke.delete(&path).await?;
    let pods = spoke.path("v1", "pods", "");
    eventually(
        "no pods",
        || spoke.get(&pods),
        |list| list["items"] == json!([]),
    )
    .await?;

    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]);
    let kubeconfig = spoke.service_account("reader", rules).await?;
    let reader = format!("--kubeconfig={}", kubeconfig.display());
    assert!(spoke.kubectl(&[&reader, "get", "secrets"]).await.is_err());
    spoke.kubectl(&[&reader, "get", "pods"]).await?;
    Ok(())
}

#[tokio::test]
async fn postgresql_keeps_its_data_when_killed_while_frozen() -> Result<()> {
    let postgres = Postgres::start().await?;
    let url = postgres.database().await?;
    Postgres::sql(&url, "CREATE TABLE kept AS SELECT 7").await?;
    postgres.process.freeze()?;
    postgres.restart().await?;
    assert_eq!(Postgres::sql(&url, "TABLE kept").await?, "7\n");
    Ok(())
}
