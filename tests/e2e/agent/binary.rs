//! `vitals-agent`, which the other tests run, beside `vitals agent`.

use std::fs;

use anyhow::Result;
use vitals_common::verdict::Health;
use vitals_lab::{Behaviour, Spoke, Vitals, run};

use crate::vitals;

/// Its agents are `vitals agent`.
fn subcommand() -> Vitals {
    Vitals::new(vitals().binary())
}

#[tokio::test]
async fn both_take_the_same_flags_and_variables_and_end_alike() -> Result<()> {
    let flags = async |build: Vitals| {
        let help = run(build.agent_command(&["--help"])).await?.success()?;
        let words = help.split_whitespace().map(String::from);
        let named = |word: &String| word.starts_with("--") || word.starts_with("VITALS_");
        let mut named: Vec<_> = words
            .filter(named)
            .filter(|word| word != "--version")
            .collect();
        named.sort();
        anyhow::Ok(named)
    };
    let own = flags(vitals()).await?;
    assert!(own.contains(&"--log-format".into()), "{own:?}");
    assert_eq!(own, flags(subcommand()).await?);

    for build in [vitals(), subcommand()] {
        let mut command = build.agent_command(&["--state-dir", "/nonexistent"]);
        command
            .env("VITALS_JOIN", "cut-short")
            .env("VITALS_HUB", "");
        let ended = run(command).await?;
        assert_eq!(ended.code, Some(2));
        assert!(ended.stderr.starts_with("error: --join: "), "{ended:?}");
    }
    Ok(())
}

#[tokio::test]
async fn each_goes_on_with_the_identity_of_the_other() -> Result<()> {
    let (spoke, hub) = (Spoke::shared().await?, vitals().hub().start().await?);
    spoke.deploy("web", "web:1", 1).await?;
    hub.apply(&spoke.addon("web")).await?;
    let first = subcommand().agent(&hub.join_token("a", &[]).await?, spoke.kubeconfig())?;
    hub.await_health("web", "a", Health::Healthy).await?;

    let second = vitals().agent_after(&first, "", spoke.kubeconfig())?;
    spoke.steer("web", Behaviour::Crash);
    hub.await_health("web", "a", Health::Degraded).await?;
    assert_eq!(second.process.terminate().await?.code, Some(0));

    let _third = subcommand().agent_after(&second, "", spoke.kubeconfig())?;
    spoke.unsteer("web");
    hub.await_health("web", "a", Health::Healthy)
        .await
        .map(drop)
}

#[test]
fn the_agents_binary_holds_no_store_page_or_built_in_rules() -> Result<()> {
    let paths = [
        env!("CARGO_BIN_EXE_vitals"),
        env!("CARGO_BIN_EXE_vitals-agent"),
    ];
    let [whole, agent] = [fs::read(paths[0])?, fs::read(paths[1])?];
    for part in [
        include_str!("../../../hub/migrations/0001_fleet.sql"),
        include_str!("../../../hub/web/grid.js"),
        include_str!("../../../common/rules/data.yaml"),
    ] {
        let holds = |binary: &[u8]| memchr::memmem::find(binary, part.as_bytes()).is_some();
        assert_eq!((holds(&whole), holds(&agent)), (true, false), "{part:.60}");
    }
    Ok(())
}
