//! `vitals wait`, which must never pass on what it has not seen since it was called.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{Agent, Behaviour, Hub, Output, Postgres, Process, Proxy, Spoke, eventually};

use crate::vitals;

/// So long that a cluster which is cut off goes on looking healthy for the whole test.
const LONG_GRACE: &str = "1h";

/// Makes `web` Healthy on the cluster `one`, which has the label `env=prod`.
pub async fn healthy(spoke: &Spoke, hub: &Hub) -> Result<Agent> {
    spoke.deploy("web", "web:1", 1).await?;
    let agent = hub
        .attach("one", &[("env", "prod")], spoke.kubeconfig())
        .await?;
    hub.apply(&spoke.addon("web")).await?;
    hub.await_health("web", "one", Health::Healthy).await?;
    Ok(agent)
}

/// Starts `vitals wait web` with these flags, which are split at spaces.
fn start(hub: &Hub, flags: &str) -> Result<Process> {
    let arguments: Vec<_> = ["wait", "web"]
        .into_iter()
        .chain(flags.split_whitespace())
        .collect();
    Process::spawn("wait", hub.command(&arguments))
}

async fn wait(hub: &Hub, flags: &str) -> Result<Output> {
    start(hub, flags)?.wait().await
}

/// Waits until it says that it is held up by `why`, and ends it, which must not read as a pass.
async fn assert_held_up(hub: &Hub, flags: &str, why: &str) -> Result<()> {
    let waiting = start(hub, flags)?;
    waiting.await_log(why).await?;
    assert_ends(
        &waiting.terminate().await?,
        1,
        &["Interrupted", "Held up by", why],
    );
    Ok(())
}

#[track_caller]
fn assert_ends(output: &Output, code: i32, words: &[&str]) {
    let says = |word: &&str| output.stdout.contains(word);
    assert!(
        output.code == Some(code) && words.iter().all(says),
        "{output:?}"
    );
    assert!(!output.stderr.contains(['\x1b', '\r']), "{output:?}");
}

#[tokio::test]
async fn it_never_passes_on_earlier_state_or_an_older_definition() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace(LONG_GRACE).start().await?;
    let agent = healthy(&spoke, &hub).await?;
    assert_ends(
        &wait(&hub, "").await?,
        0,
        &["Passed", "Deployed on 1 of 1 cluster"],
    );

    // The hub still says Healthy, and has no cause yet to doubt it.
    agent.process.freeze()?;
    spoke.set_image("web", "web:2-crash").await?;
    assert_held_up(&hub, "", "one: its agent has not yet answered the refresh").await?;
    assert_eq!(hub.verdict("web", "one").await?.health, Health::Healthy);
    let waiting = start(&hub, "--for ready")?;
    agent.process.thaw()?;
    waiting.await_log("CrashLoopBackOff").await?;
    assert_ends(
        &wait(&hub, "--for available").await?,
        0,
        &["Available on 1 of 1"],
    );
    assert_ends(
        &wait(&hub, "--timeout 8s").await?,
        1,
        &["Timed out", "Held up by:\n  one: "],
    );
    spoke.set_image("web", "web:1").await?;
    assert_ends(
        &waiting.wait().await?,
        0,
        &["Passed", "Held up by:\n  one: for "],
    );

    hub.await_health("web", "one", Health::Healthy).await?;
    agent.process.freeze()?;
    hub.apply(
        &spoke
            .addon("web")
            .replace(r#""app":"web""#, r#""app":"other""#),
    )
    .await?;
    let waiting = start(&hub, "--for Available")?;
    waiting.await_log("latest definition").await?;
    agent.process.thaw()?;
    waiting.await_log("NotFound").await?;
    assert_eq!(waiting.terminate().await?.code, Some(1));
    Ok(())
}

#[tokio::test]
async fn it_does_not_trust_a_watch_that_has_gone_silent() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace(LONG_GRACE).start().await?;
    let proxy = Proxy::start(&[spoke.plane.address()])?;
    spoke.deploy("web", "web:1", 1).await?;
    let _agent = hub
        .attach("one", &[], &spoke.kubeconfig_through(proxy.address())?)
        .await?;
    hub.apply(&spoke.addon("web")).await?;
    hub.await_health("web", "one", Health::Healthy).await?;

    proxy.half_open();
    proxy.restore();
    spoke.set_image("web", "web:2-crash").await?;
    assert_held_up(&hub, "", "CrashLoopBackOff").await
}

#[tokio::test]
async fn it_waits_for_the_expected_version_and_fails_fast_on_that_alone() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().start().await?;
    let _agent = healthy(&spoke, &hub).await?;
    let mut addon: Value = serde_json::from_str(&spoke.addon("web"))?;
    addon["spec"]["probes"][0]["feedback"] =
        json!([{"name": "Chart", "jsonPath": ".metadata.labels.chart"}]);
    hub.apply(&addon.to_string()).await?;

    let waiting = start(
        &hub,
        "--image docker.io/library/web:2 --expect Chart=1.10 --fail-fast=1s",
    )?;
    waiting
        .await_log("runs web:1, not docker.io/library/web:2")
        .await?;
    spoke.steer_image("web:1", Behaviour::Crash);
    hub.await_health("web", "one", Health::Degraded).await?;
    let failed = wait(&hub, "--image web:1 --fail-fast=1s").await?;
    assert_ends(
        &failed,
        1,
        &["Failed", "stays Degraded", "one: ", "CrashLoopBackOff"],
    );

    // The fix is slow to start, and the old pod crashes on beside it.
    spoke.steer_image("web:2", Behaviour::NeverReady);
    spoke.set_image("web", "web:2").await?;
    waiting.await_log("Chart is absent, not 1.10").await?;
    let patient = wait(&hub, "--image web:2 --fail-fast=1s --timeout 8s").await?;
    assert_ends(&patient, 1, &["Timed out"]);
    spoke.steer_image("web:2", Behaviour::Ok);
    hub.await_health("web", "one", Health::Healthy).await?;
    assert!(waiting.is_running());
    let label = json!({"metadata": {"labels": {"chart": "1.10"}}});
    spoke
        .patch(&spoke.path("apps/v1", "deployments", "web"), &label)
        .await?;
    assert_ends(
        &waiting.wait().await?,
        0,
        &["Deployed with docker.io/library/web:2, Chart=1.10"],
    );

    assert_eq!(wait(&hub, "--image web:").await?.code, Some(2));
    Ok(())
}

#[tokio::test]
async fn it_excuses_sites_that_are_off_only_as_far_as_told() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace(LONG_GRACE).start().await?;
    let _one = healthy(&spoke, &hub).await?;
    let off = hub.attach("off", &[], spoke.kubeconfig()).await?;
    hub.await_health("web", "off", Health::Healthy).await?;
    off.process.kill()?;
    hub.await_verdict("web", "off", |verdict| verdict.stale)
        .await?;

    for flags in [
        "",
        "--max-unavailable 49%",
        "--min-clusters 2 --max-unavailable 1",
    ] {
        assert_held_up(&hub, flags, "  off: ").await?;
    }
    for flags in [
        "--max-unavailable 1",
        "--max-unavailable 50%",
        "--min-clusters 1",
    ] {
        assert_ends(
            &wait(&hub, flags).await?,
            0,
            &["1 of 2 clusters", "Passed without:\n  off: "],
        );
    }
    let summary: Value = wait(&hub, "--min-clusters 1 -o json").await?.json()?;
    assert_eq!(
        [&summary["outcome"], &summary["holdouts"][0]["cluster"]],
        ["Holds", "off"]
    );
    assert_ends(&wait(&hub, "-l env=prod").await?, 0, &["1 of 1"]);
    let none = wait(&hub, "-l env=prd --max-unavailable 100%").await?;
    assert_ends(&none, 1, &["Failed", "no matching cluster"]);

    let waiting = start(&hub, "-l env=prod --min-clusters 2")?;
    waiting.await_log("1 of 1 cluster (2 needed)").await?;
    let _late = hub
        .attach("late", &[("env", "prod")], spoke.kubeconfig())
        .await?;
    assert_ends(&waiting.wait().await?, 0, &["2 of 2"]);
    Ok(())
}

#[tokio::test]
async fn stable_time_is_time_in_which_the_cluster_was_seen() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().grace(LONG_GRACE).start().await?;
    let agent = healthy(&spoke, &hub).await?;
    let summary: Value = wait(&hub, "--stable 3s -o json").await?.json()?;
    assert!(
        summary["outcome"] == "Holds" && summary["seconds"].as_u64() >= Some(3),
        "{summary}"
    );

    let waiting = start(&hub, "--stable 10s")?;
    waiting.await_log("has not yet done so for 10s").await?;
    agent.process.freeze()?;
    let asked_again = |log: &String| {
        log.rsplit("for 10s")
            .next()
            .is_some_and(|end| end.contains("refresh"))
    };
    eventually(
        "a second refresh",
        || async { Ok(waiting.log()) },
        asked_again,
    )
    .await?;
    agent.process.thaw()?;
    assert_ends(&waiting.wait().await?, 0, &["Passed"]);
    Ok(())
}

#[tokio::test]
async fn it_rides_out_a_hub_restart() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let hub = vitals().hub().start().await?;
    let _agent = healthy(&spoke, &hub).await?;
    let waiting = start(&hub, "--image web:2")?;
    waiting.await_log("runs web:1").await?;
    hub.process.kill()?;
    waiting.await_log("cannot reach the hub").await?;
    spoke.set_image("web", "web:2").await?;
    hub.restart().await?;
    assert_ends(&waiting.wait().await?, 0, &["Passed"]);
    Ok(())
}

#[tokio::test]
async fn any_of_several_hubs_serves_it() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let database = Postgres::shared().await?.database().await?;
    let start_hub = || vitals().hub().grace(LONG_GRACE).database(&database).start();
    let (holding, other) = (start_hub().await?, start_hub().await?);
    let agent = healthy(&spoke, &holding).await?;
    assert_ends(&wait(&other, "").await?, 0, &["Passed"]);
    agent.process.freeze()?;
    assert_held_up(&other, "", "refresh").await?;
    agent.process.thaw()?;

    let balancer = Proxy::start(&[other.api_address()])?;
    let waiting = start(
        &other,
        &format!("--image web:2 --server http://{}", balancer.address()),
    )?;
    waiting.await_log("runs web:1").await?;
    balancer.retarget(&[other.api_address(), holding.api_address()]);
    other.process.kill()?;
    spoke.set_image("web", "web:2").await?;
    assert_ends(&waiting.wait().await?, 0, &["Passed"]);
    Ok(())
}
