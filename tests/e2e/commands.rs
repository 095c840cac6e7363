//! `apply`, `get`, `delete`, `join-token`, `status` and `explain`, as an operator meets them.

use std::{fs, process::Command};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_common::{
    api::{Explanation, Fleet, JoinTokenView, Page},
    join_token::JoinToken,
    verdict::{Health, Verdict},
};
use vitals_lab::{Behaviour, Hub, Output, Spoke, run, run_with_input, scratch};

use crate::vitals;

const WEB: &str = "\
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: web, labels: {team: shop}}
spec:
  probes:
    - {group: apps, resource: deployments, namespace: web, name: web}
";

fn cluster(name: &str, labels: Value) -> String {
    let metadata = json!({"name": name, "labels": labels});
    let cluster = json!({"apiVersion": "vitals.dev/v1", "kind": "Cluster", "metadata": metadata});
    format!("---\n{cluster}\n")
}

async fn names(hub: &Hub, arguments: &[&str]) -> Result<Vec<String>> {
    let page: Page<Value> = hub
        .cli(&[&["get", "-o", "json"], arguments].concat())
        .await?
        .json()?;
    let name = |item: &Value| Some(item["metadata"]["name"].as_str()?.to_owned());
    page.items
        .iter()
        .map(name)
        .collect::<Option<_>>()
        .context("an item has no name")
}

#[track_caller]
fn assert_fails(output: &Output, code: i32, words: &[&str]) {
    let says = |word: &&str| output.stderr.contains(word);
    assert!(
        output.code == Some(code) && words.iter().all(says),
        "{output:?}"
    );
    assert_eq!(output.stdout, "");
}

/// The words of the line that begins with `first`.
#[track_caller]
fn row<'a>(table: &'a str, first: &str) -> Vec<&'a str> {
    let mut rows = table
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>());
    let found = rows.find(|words| words.first() == Some(&first));
    found.unwrap_or_else(|| panic!("no row for {first} in\n{table}"))
}

#[tokio::test]
async fn definitions_are_stored_whole_or_not_at_all() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let directory = scratch("definitions")?;
    let apply = async |flags: &[&str]| {
        let path = directory.to_string_lossy();
        hub.cli(&[&["apply", "-f", &path], flags].concat()).await
    };
    let db = WEB.replace("web", "db").replace("shop", "data");
    fs::write(directory.join("README.md"), "not a definition")?;
    fs::write(
        directory.join("a.yaml"),
        format!("\u{feff}{}", WEB.replace('\n', "\r\n")),
    )?;
    fs::write(
        directory.join("b.yml"),
        format!("{db}---\n{}", WEB.replace("namespace:", "namespce:")),
    )?;
    assert_fails(
        &apply(&[]).await?,
        2,
        &["b.yml:13:", "spec.probes[0]", "namespce"],
    );
    fs::write(directory.join("b.yml"), WEB)?;
    assert_fails(
        &apply(&[]).await?,
        2,
        &["b.yml", "Addon web is already defined in", "a.yaml"],
    );
    fs::write(directory.join("b.yml"), b"# one\n# caf\xe9\n")?;
    assert_fails(&apply(&[]).await?, 2, &["b.yml:2:", "UTF-8"]);

    fs::write(directory.join("b.yml"), db + &cluster("edge", json!({})))?;
    let preview = apply(&["--dry-run"]).await?.success()?;
    assert!(
        preview.contains("addon/web created (dry run)\n"),
        "{preview}"
    );
    assert_eq!(names(&hub, &["addons"]).await?, [""; 0]);
    assert_eq!(
        apply(&[]).await?.success()?,
        preview.replace(" (dry run)", "")
    );
    assert_eq!(names(&hub, &["Addon"]).await?, ["db", "web"]);
    assert_eq!(names(&hub, &["addons", "-l", "team=shop"]).await?, ["web"]);

    for get in [
        &["addons", "-o", "yaml"][..],
        &["addon", "web", "-o", "json"],
        &["clusters", "-o", "yaml"],
    ] {
        let printed = hub.cli(&[&["get"], get].concat()).await?.success()?;
        let again = hub
            .cli_with_input(&["apply", "-f", "-"], printed)
            .await?
            .success()?;
        assert!(
            again.lines().all(|line| line.ends_with(" unchanged")),
            "{again}"
        );
    }

    let prune = ["apply", "--prune", "-f", "-"];
    assert_fails(
        &hub.cli_with_input(&prune, "# nothing\n---\n").await?,
        2,
        &["no definition"],
    );
    let pruned = hub.cli_with_input(&prune, WEB).await?.success()?;
    assert!(pruned.contains("addon/db deleted\n"), "{pruned}");
    assert_eq!(names(&hub, &["clusters"]).await?, ["edge"]);
    assert_eq!(
        hub.cli(&["delete", "addon", "web"]).await?.success()?,
        "addon/web deleted\n"
    );
    assert_fails(&hub.cli(&["delete", "addon", "web"]).await?, 2, &["web"]);
    Ok(())
}

#[tokio::test]
async fn join_tokens_are_printed_alone_and_listed_and_revoked() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let make = [
        "join-token",
        "store-*",
        "--uses",
        "3",
        "--ttl",
        "2h",
        "--label",
        "env=prod",
    ];
    let printed = hub.cli(&make).await?.success()?;
    assert_eq!(printed.lines().count(), 1);
    assert_eq!(
        printed.parse::<JoinToken>()?.hub,
        hub.agent_address().to_string()
    );

    let listed: Page<JoinTokenView> = hub
        .cli(&["get", "join-tokens", "-o", "json"])
        .await?
        .json()?;
    let id = &*listed.items[0].id;
    assert_eq!(listed.items[0].token, None);
    let table = hub.cli(&["get", "join-tokens"]).await?.success()?;
    assert_eq!(row(&table, id)[1..3], ["store-*", "3"]);
    assert_eq!(row(&table, id).last(), Some(&"env=prod"));
    hub.cli(&["delete", "join-token", id]).await?.success()?;
    assert_eq!(hub.cli(&["get", "join-tokens"]).await?.success()?, "");

    for (flags, word) in [
        (&["a", "--label", "env"][..], "NAME=VALUE"),
        (&["a", "--label", "env=a", "--label", "env=b"], "two values"),
        (&["a", "--ttl", "5"], "unit"),
        (&["a_b"], "not a name"),
    ] {
        assert_fails(
            &hub.cli(&[&["join-token"], flags].concat()).await?,
            2,
            &[word],
        );
    }
    Ok(())
}

#[tokio::test]
async fn exit_codes_tell_bad_usage_from_a_hub_that_refuses_or_is_gone() -> Result<()> {
    let hub = vitals().hub().start().await?;
    let config = hub.config().to_string_lossy().into_owned();
    vitals()
        .run(&["--config", &config, "status"])
        .await?
        .success()?;
    vitals()
        .run(&["status", "--config", &config])
        .await?
        .success()?;
    let flags = [
        "status",
        "--server",
        &hub.admin.server,
        "--token",
        &hub.admin.token,
    ];
    vitals().run(&flags).await?.success()?;

    assert_fails(&vitals().run(&["status"]).await?, 2, &["VITALS_CONFIG"]);
    assert_fails(
        &hub.cli(&["status", "-l", "a in b"]).await?,
        2,
        &["--selector"],
    );
    assert_fails(&hub.cli(&["get", "pods"]).await?, 2, &["addons, clusters"]);
    assert_fails(
        &hub.cli(&["delete", "addon", ".."]).await?,
        2,
        &["not a name"],
    );
    for command in ["status", "explain", "history", "wait"] {
        assert_fails(&hub.cli(&[command, "nothing"]).await?, 2, &["nothing"]);
        assert_fails(
            &hub.cli(&[command, "web", "--token", "wrong"]).await?,
            3,
            &["refuses"],
        );
    }

    let mut scripted = hub.command(&["apply", "-f", "-"]);
    scripted.envs([
        ("VITALS_DRY_RUN", "1"),
        ("VITALS_OUTPUT", ""),
        ("VITALS_TOKEN", ""),
    ]);
    let printed = run_with_input(scripted, WEB).await?.success()?;
    assert_eq!(printed, "addon/web created (dry run)\n");
    let mut blank = hub.command(&["wait", "web"]);
    blank.env("VITALS_IMAGE", "");
    assert_fails(&run(blank).await?, 2, &["--image"]);
    hub.apply(&cluster("edge", json!({}))).await?;
    assert_fails(&hub.cli(&["status", "edge"]).await?, 2, &["--cluster edge"]);

    let broken = scratch("config")?.join("config.yaml");
    fs::write(&broken, "token: hush-hush\nsever: x\n")?;
    let mut help = hub.command(&["status", "--help"]);
    help.env("VITALS_TOKEN", "hush-hush");
    let complaint = hub
        .cli(&["status", "--config", &broken.to_string_lossy()])
        .await?;
    assert_fails(&complaint, 2, &["config.yaml:2"]);
    assert!(!(complaint.stderr + &run(help).await?.success()?).contains("hush-hush"));

    hub.process.kill()?;
    for command in [
        &["status"][..],
        &["status", "--watch"],
        &["wait", "web", "--timeout", "1s"],
    ] {
        assert_fails(&hub.cli(command).await?, 3, &["hub"]);
    }
    Ok(())
}

#[tokio::test]
async fn a_fleet_larger_than_a_page_is_brief_as_text_and_whole_as_json() -> Result<()> {
    const SIZE: usize = 2_100;
    let hub = vitals().hub().start().await?;
    let clusters =
        (0..SIZE).map(|n| cluster(&format!("c{n:04}"), json!({"odd": (n % 2).to_string()})));
    hub.cli_with_input(
        &["apply", "-f", "-"],
        WEB.to_owned() + &clusters.collect::<String>(),
    )
    .await?
    .success()?;

    assert_eq!(names(&hub, &["clusters"]).await?.len(), SIZE);
    let fleet: Fleet = hub.cli(&["status", "-o", "json"]).await?.json()?;
    assert_eq!(fleet.clusters.len(), SIZE);
    let odd: Value = hub
        .cli(&["status", "web", "-l", "odd=1", "-o", "json"])
        .await?
        .json()?;
    assert_eq!(odd["items"].as_array().map(Vec::len), Some(SIZE / 2));
    for command in [&["status"][..], &["status", "web"], &["explain", "web"]] {
        let text = hub.cli(command).await?.success()?;
        assert!(
            text.lines().count() < 70 && text.contains("2100 Unknown"),
            "{text}"
        );
    }

    // The table is larger than a pipe holds, so the reader leaves in the middle of it.
    let mut pipeline = Command::new("sh");
    pipeline.args([
        "-c",
        r#"{ "$0" get clusters --config "$1"; echo "exit $?" >&2; } | head -1"#,
    ]);
    pipeline.arg(vitals().binary()).arg(hub.config());
    assert_eq!(run(pipeline).await?.stderr, "exit 0\n");
    Ok(())
}

#[tokio::test]
async fn status_and_explain_show_a_fault_and_keep_a_spokes_text_harmless() -> Result<()> {
    let (good, bad) = (Spoke::shared().await?, Spoke::shared().await?);
    good.deploy("web", "web:1", 1).await?;
    bad.steer_saying(
        "web",
        Behaviour::ConfigError,
        "no such \x1b[2J\x1b]0;title\x07\u{9b}1m\r\nimage",
    );
    bad.deploy("web", "web:2", 1).await?;
    let hub = vitals().hub().start().await?;
    let _eu = hub
        .attach("eu-1", &[("region", "eu")], bad.kubeconfig())
        .await?;
    let _us = hub
        .attach("us-1", &[("region", "us")], good.kubeconfig())
        .await?;
    let probe = |spoke: &Spoke, region| {
        let note = json!({"name": "Note", "jsonPath": ".metadata.annotations.note"});
        json!({"namespace": spoke.namespace, "feedback": [note], "clusters": {"matchLabels": {"region": region}}})
    };
    let note = json!({"metadata": {"annotations": {"note": "raw \x1b[2J\u{9b}2J"}}});
    bad.patch(&bad.path("apps/v1", "deployments", "web"), &note)
        .await?;
    let spec = json!({"owner": "shop", "probes": [probe(&bad, "eu"), probe(&good, "us")]});
    let addon = json!({"apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": {"name": "web"}, "spec": spec});
    hub.apply(&addon.to_string()).await?;
    hub.await_health("web", "eu-1", Health::Degraded).await?;
    hub.await_health("web", "us-1", Health::Healthy).await?;

    let text = async |arguments: &[&str]| hub.cli(arguments).await?.success();
    let fleet = text(&["status"]).await?;
    assert_eq!(row(&fleet, "eu-1"), ["eu-1", "Connected", "Degraded"]);
    assert!(fleet.find("eu-1") < fleet.find("us-1"), "{fleet}");
    assert!(!text(&["status", "-l", "region=us"]).await?.contains("eu-1"));
    assert!(
        !text(&["status", "web", "--health", "degraded"])
            .await?
            .contains("us-1")
    );
    let addon = text(&["status", "web"]).await?;
    assert_eq!(
        row(&addon, "eu-1")[1..5],
        ["Degraded", "False", "False", "False"]
    );
    assert_eq!(
        row(&addon, "us-1")[1..5],
        ["Healthy", "True", "True", "True"]
    );
    assert_eq!(
        row(&text(&["status", "--cluster", "eu-1"]).await?, "web")[1],
        "Degraded"
    );
    let detail = text(&["status", "web", "--cluster", "eu-1"]).await?;
    assert!(
        detail.contains("container app, image web:2") && detail.contains("Note=raw"),
        "{detail}"
    );
    let verdict: Verdict = hub
        .cli(&["status", "web", "--cluster", "eu-1", "-o", "json"])
        .await?
        .json()?;
    assert_eq!(verdict.reason, "CreateContainerConfigError");

    let explained = text(&["explain", "web"]).await?;
    assert!(
        explained.contains("\n1 cluster: CreateContainerConfigError of web:2\n"),
        "{explained}"
    );
    assert!(
        explained.contains("Owner: shop") && !explained.contains("region"),
        "{explained}"
    );
    let explained: Explanation = hub
        .cli(&["explain", "web", "-l", "region=us", "-o", "json"])
        .await?
        .json()?;
    assert_eq!((explained.counts.healthy, explained.causes.len()), (1, 0));

    // Colour is forced, since without it every escape would be stripped on the way out.
    for arguments in [
        "status web",
        "status web --cluster eu-1",
        "explain web",
        "history web",
    ] {
        for format in ["text", "json", "yaml"] {
            let mut command = hub.command(&arguments.split(' ').collect::<Vec<_>>());
            command
                .env("VITALS_OUTPUT", format)
                .env("CLICOLOR_FORCE", "1")
                .env_remove("NO_COLOR");
            let printed = run(command).await?.success()?;
            assert!(printed.contains("no such"), "{printed}");
            assert_eq!(printed.contains("\x1b[31m"), format == "text");
            let styles = ["0", "1", "2", "31", "32", "33", "35"];
            let rest = styles.iter().fold(printed, |text, code| {
                text.replace(&format!("\x1b[{code}m"), "")
            });
            assert!(
                !rest.contains(|c: char| c.is_control() && c != '\n'),
                "{rest:?}"
            );
        }
    }
    assert!(!fleet.contains('\x1b'));
    Ok(())
}

#[tokio::test]
async fn every_command_has_examples_and_completions() -> Result<()> {
    let help = vitals().run(&["--help"]).await?.success()?;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed
        .take_while(|line| !line.is_empty())
        .filter(|line| !line.starts_with("   "));
    let commands: Vec<_> = listed
        .filter_map(|line| line.split_whitespace().next())
        .collect();
    assert!(commands.contains(&"join-token"), "{help}");
    let script = vitals().run(&["completions", "bash"]).await?.success()?;
    for command in commands.into_iter().filter(|&command| command != "help") {
        let help = vitals().run(&[command, "--help"]).await?.success()?;
        assert!(
            help.contains("Example") && help.contains(&format!("vitals {command}")),
            "{help}"
        );
    }
    let mut bash = Command::new("bash");
    let complete = "COMP_WORDS=(vitals wait --fail); COMP_CWORD=2; _vitals vitals --fail wait; echo $COMPREPLY";
    bash.args(["-c", r#"source /dev/stdin; eval "$0""#, complete]);
    assert_eq!(
        run_with_input(bash, script).await?.success()?,
        "--fail-fast\n"
    );
    Ok(())
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_named_and_its_secrets_are_not_shown() -> Result<()> {
    let directory = scratch("unusable")?;
    let path = |name: &str| directory.join(name).display().to_string();
    let (kubeconfig, empty, data) = (path("kubeconfig"), path("empty.pem"), path("hub"));
    fs::write(
        &kubeconfig,
        "users:\n- name: a\n  user:\n\ttoken: hunter2\n",
    )?;
    fs::write(&empty, "")?;
    let hub = [
        "hub",
        "--data-dir",
        &data,
        "--listen",
        "127.0.0.1:0",
        "--api-listen",
        "127.0.0.1:0",
    ];
    let cases = [
        (&["--crds", "--kubeconfig", &kubeconfig][..], "line 4"),
        (&["--ca-cert", &empty, "--ca-key", &empty], &empty),
        (&["--api-tls-cert", &empty, "--api-tls-key", &empty], &empty),
    ];
    for (flags, cause) in cases {
        let output = vitals().run(&[&hub[..], flags].concat()).await?;
        let shows = |text| output.stderr.contains(text);
        assert!(
            output.code != Some(0) && shows(cause) && !shows("hunter2"),
            "{output:?}"
        );
    }

    let hub = vitals().hub().start().await?;
    let token = hub.cli(&["join-token", "edge"]).await?.success()?;
    let agent = vitals().agent(token.trim(), kubeconfig.as_ref())?;
    agent.process.await_log("line 4").await?;
    assert!(!agent.process.log().contains("hunter2"));
    Ok(())
}
