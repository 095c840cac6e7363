//! Backup and restore, between the engines.

use std::fs;

use anyhow::Result;
use vitals_common::verdict::Health::{Degraded, Healthy};
use vitals_lab::{Postgres, Proxy, Spoke, scratch};

use super::transitions;
use crate::vitals;

#[tokio::test]
async fn a_fleet_moves_from_sqlite_to_postgres_and_back_with_no_new_token() -> Result<()> {
    let spoke = Spoke::shared().await?;
    spoke.deploy("web", "web:ok", 1).await?;
    let address = Proxy::start(&[])?;
    let builder = || vitals().hub().grace("60s").advertise(address.address());
    let mut hub = builder().start().await?;
    address.retarget(&[hub.agent_address()]);
    hub.apply(&spoke.addon("web")).await?;
    let _agent = hub
        .attach("edge", &[("env", "prod")], spoke.kubeconfig())
        .await?;
    hub.await_health("web", "edge", Healthy).await?;
    let viewer = hub.cli(&["token", "create", "wall"]).await?.success()?;
    let history = transitions(&hub, "edge").await?;

    let file = scratch("backup")?.join("fleet.jsonl").display().to_string();
    for url in [Some(Postgres::shared().await?.database().await?), None] {
        hub.cli(&["backup", "-f", &file]).await?.success()?;
        hub.process.kill()?;
        let directory = scratch("restored")?;
        let place = directory.display().to_string();
        let target = url
            .as_ref()
            .map_or(["--data-dir", &place], |url| ["--database-url", url]);
        let restore = [&["restore", "-f", &file], &target[..]].concat();

        let whole = fs::read_to_string(&file)?;
        for end in [whole.len() / 2, whole.trim_end().rfind('\n').unwrap()] {
            fs::write(&file, &whole[..end])?;
            let refused = vitals().run(&restore).await?;
            assert!(
                refused.code == Some(2) && refused.stderr.contains("cut short"),
                "{refused:?}"
            );
        }
        fs::write(&file, whole.replacen('\n', "\r\n  \r\n", 1))?;
        vitals().run(&restore).await?.success()?;
        assert!(
            vitals()
                .run(&restore)
                .await?
                .stderr
                .contains("in use already")
        );

        let restored = builder().data_dir(&directory);
        hub = if let Some(url) = &url {
            restored.database(url)
        } else {
            restored
        }
        .start()
        .await?;
        assert!(hub.verdict("web", "edge").await?.stale);
        address.retarget(&[hub.agent_address()]);
        hub.await_health("web", "edge", Healthy).await?;
        assert_eq!(transitions(&hub, "edge").await?, history);
        assert_eq!(hub.cluster("edge").await?.metadata.labels["env"], "prod");
        hub.cli(&["status", "--token", viewer.trim()])
            .await?
            .success()?;
    }
    spoke.set_image("web", "web:crash").await?;
    hub.await_health("web", "edge", Degraded).await?;
    Ok(())
}
