//! Silences, once and recurring.

use anyhow::Result;
use serde_json::json;
use vitals_common::{
    api::{AlertState, Resolution, SilenceState, SilenceView},
    verdict::Health::Degraded,
};
use vitals_lab::{
    Postgres,
    simulated::{Simulated, State},
};

use super::{addon, alerting, assert_has, await_notices, printed, set, silence};
use crate::{hub::Engine, vitals};

#[tokio::test]
async fn a_silence_made_on_one_hub_holds_on_another_until_its_end() -> Result<()> {
    let url = Postgres::shared().await?.database().await?;
    let (leader, webhook) = alerting(vitals().hub().database(&url)).await?;
    let fleet = Simulated::join(&[&leader], 2).await?;
    leader.apply(&addon("web", json!({}))).await?;
    set(&fleet, 0..1, "web", State::Crashing).await;
    await_notices(&webhook, |notices| notices.len() == 1).await?;

    let flags = ["--alert-after=1s", "--webhook-url", &webhook.url];
    let other = vitals().hub().database(&url).args(&flags).start().await?;
    let made = printed(
        &other,
        "silence web -l region=eu --for 1h --comment upgrade -o json",
    )
    .await?;
    let mut made: SilenceView = serde_json::from_str(&made)?;
    let notices = await_notices(&webhook, |notices| notices.len() == 2).await?;
    assert_eq!(notices[1].resolution, Some(Resolution::Silenced));
    let verdict = leader.verdict("web", "sim-00000").await?;
    assert_eq!(
        (verdict.health, &verdict.muting.silenced_by[0]),
        (Degraded, &made.metadata.name)
    );
    let wait = leader.cli(&["wait", "web", "--fail-fast=0s"]).await?;
    assert_eq!(wait.code, Some(1), "{wait:?}");
    assert_has(
        &printed(&leader, "get silences").await?,
        &["Active", "region=eu", "admin", "upgrade"],
    );

    // Files that know nothing of it leave it alone.
    let prune = ["apply", "--prune", "-f", "-"];
    leader
        .cli_with_input(&prune, &addon("web", json!({})))
        .await?
        .success()?;
    made.spec.until = Some(jiff::Timestamp::now() + std::time::Duration::from_secs(2));
    assert_eq!(
        json!(other.apply(&json!(made).to_string()).await?[0].action),
        "updated"
    );
    let notices = await_notices(&webhook, |notices| notices.len() == 3).await?;
    assert_eq!(notices[2].status, AlertState::Firing);
    assert!(Some(notices[2].starts_at) >= made.spec.until);
    assert_has(&printed(&leader, "get silences").await?, &["Expired"]);
    Ok(())
}

#[tokio::test]
async fn a_recurring_silence_holds_by_its_schedule() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let later = (jiff::Timestamp::now().as_second() / 3600 + 12) % 24;
    for (name, schedule, state) in [
        ("always", "* * * * *".to_owned(), SilenceState::Active),
        ("tonight", format!("0 {later} * * *"), SilenceState::Pending),
    ] {
        let spec = json!({"schedule": schedule, "duration": "2h", "timeZone": "Europe/Berlin"});
        hub.apply(&silence(name, spec)).await?;
        let view: SilenceView = hub.get(&format!("/api/v1/silences/{name}")).await?;
        assert_eq!(view.status.state, state);
    }
    hub.apply(&addon("web", json!({}))).await?;
    let cluster =
        json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": {"name": "shop"}});
    hub.apply(&cluster.to_string()).await?;
    assert_eq!(
        hub.verdict("web", "shop").await?.muting.silenced_by,
        ["always"]
    );
    Ok(())
}

#[tokio::test]
async fn a_silence_that_cannot_be_meant_is_refused_with_its_cause() -> Result<()> {
    let hub = Engine::Sqlite.hub().await?.start().await?;
    let until = "2099-01-01T00:00:00Z";
    for (spec, cause) in [
        (json!({}), "needs `until`"),
        (json!({"until": "2099-01-01 10:00"}), "with its zone"),
        (json!({"from": until, "until": until}), "after `from`"),
        (json!({"addons": [], "until": until}), "name an addon"),
        (json!({"duration": "2h"}), "goes with `schedule`"),
        (json!({"schedule": "0 22 * * *"}), "spec.duration"),
        (
            json!({"schedule": "0 0 31 2 *", "duration": "1h"}),
            "never comes",
        ),
        (
            json!({"schedule": "@daily", "duration": "1h", "timeZone": "Mars/Base"}),
            "not known",
        ),
    ] {
        let output = hub
            .cli_with_input(&["apply", "-f", "-"], &silence("x", spec))
            .await?;
        assert_eq!(output.code, Some(2));
        assert_has(&output.stderr, &["<stdin>:1", cause]);
    }
    let misspelt = hub
        .cli(&["silence", "wbe", "--for=1h", "--comment=x"])
        .await?;
    assert_has(&misspelt.stderr, &["there is no Addon wbe"]);
    let viewer = printed(&hub, "token create viewer").await?;
    let refused = hub
        .cli(&[
            "silence",
            "--for=1h",
            "--comment=x",
            "--token",
            viewer.trim(),
        ])
        .await?;
    assert_has(&refused.stderr, &["needs an admin"]);
    Ok(())
}
