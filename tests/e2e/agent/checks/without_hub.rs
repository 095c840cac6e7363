//! `vitals check` and `vitals up`, which run checks from the user's own machine.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_common::verdict::{Health, Verdict};
use vitals_lab::{Port, Process, Spoke, eventually, run, run_with_input, scratch};

use super::{LOOPBACK, check_in, quick, servers::Server};
use crate::vitals;

fn addon(checks: &[Value]) -> String {
    let (metadata, spec) = (json!({"name": "web"}), json!({"checks": checks}));
    json!({"apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": metadata, "spec": spec})
        .to_string()
}

fn dry_run() -> Value {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "canary"}});
    quick(
        "admits",
        json!({"admission": {"object": object, "expect": "Admitted"}}),
    )
}

#[tokio::test]
async fn check_tries_an_addon_as_far_as_its_flags_allow_and_through_no_proxy() -> Result<()> {
    let (web, proxy, closed) = (
        Server::ready().await?,
        Server::ready().await?,
        Port::reserve()?,
    );
    let check = async |checks: &[Value], flags: &[&str]| {
        let mut command = vitals().command(&[&["check", "-o", "json"], flags].concat());
        for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY"] {
            command.env(name, proxy.url());
        }
        let output = run_with_input(command, addon(checks)).await?;
        let verdict: Verdict = output.json()?;
        anyhow::Ok(format!("{} {}", output.code.unwrap_or(-1), verdict.reason))
    };
    let serves = [quick("serves", json!({"http": {"url": web.url()}}))];
    assert_eq!(check(&serves, &[]).await?, "1 CheckNotAllowed");
    assert_eq!(web.connections(), 0);
    assert_eq!(check(&serves, &[LOOPBACK]).await?, "0 Passed");
    assert_eq!((web.connections(), proxy.connections()), (1, 0));
    let listens = quick("listens", json!({"tcp": {"address": closed.address()}}));
    assert_eq!(check(&[listens], &[LOOPBACK]).await?, "1 CheckFailed");
    // With no kubeconfig, nothing is known of admission.
    assert_eq!(
        check(&[dry_run()], &["--allow-dry-runs"]).await?,
        "1 Pending"
    );

    let misspelt = addon(&serves).replace("url", "uri");
    let output = vitals()
        .run_with_input(&["check", LOOPBACK], misspelt)
        .await?;
    assert_eq!(output.code, Some(2));
    assert!(
        output.stderr.contains("<stdin>:1: spec.checks[0].http.uri"),
        "{output:?}"
    );
    Ok(())
}

#[tokio::test]
async fn check_and_up_take_both_flags() -> Result<()> {
    let (spoke, web) = (Spoke::shared().await?, Server::ready().await?);
    let directory = scratch("up")?;
    let file = directory.join("addon.json");
    fs::write(
        &file,
        addon(&[
            quick("serves", json!({"http": {"url": web.url()}})),
            dry_run(),
        ]),
    )?;
    let command = |name| {
        let mut command = vitals().command(&[name, LOOPBACK, "--allow-dry-runs", "-f"]);
        command
            .arg(&file)
            .env("KUBECONFIG", spoke.kubeconfig())
            .env("TMPDIR", &directory);
        command
    };
    let printed = run(command("check")).await?.success()?;
    assert!(
        printed.contains("a dry run of the ConfigMap is admitted"),
        "{printed}"
    );

    let up = Process::spawn("up", command("up"))?;
    up.await_log("admin.yaml\n").await?;
    let printed = up.stdout();
    let config = printed
        .split_whitespace()
        .find_map(|word| word.strip_prefix("VITALS_CONFIG="));
    let config = config.context("no configuration")?;
    let status = || async {
        let mut command = vitals().command(&["status", "web", "--cluster", "lab", "-o", "json"]);
        command.env("VITALS_CONFIG", config);
        run(command).await?.json::<Verdict>()
    };
    let verdict = eventually("both to pass", status, |it| it.health == Health::Healthy).await?;
    assert!(check_in(&verdict, "admits").is_some());
    Ok(())
}
