//! `vitals check` and `vitals derive`, which need no hub.

use std::{fs, process::Command};

use anyhow::Result;
use serde_json::Value;
use vitals_common::verdict::{Health, Verdict};
use vitals_lab::{Spoke, eventually, run, scratch, tool};

use crate::vitals;

#[tokio::test]
async fn check_reads_what_kubectl_prints() -> Result<()> {
    let spoke = Spoke::shared().await?;
    spoke.deploy("web", "web:crash", 2).await?;
    for format in ["yaml", "json"] {
        let check = || async {
            let objects = spoke
                .kubectl(&["get", "deploy,rs,pods", "-o", format])
                .await?;
            let output = vitals()
                .run_with_input(&["check", "-f", "-", "-o", "json"], &objects)
                .await?;
            Ok((output.json::<Verdict>()?, output.code))
        };
        let (verdict, code) = eventually("the crash loop", check, |(verdict, _)| {
            verdict.reason == "CrashLoopBackOff" && verdict.resources.len() == 1
        })
        .await?;
        assert_eq!((verdict.health, code), (Health::Degraded, Some(1)));
    }
    Ok(())
}

#[tokio::test]
async fn check_judges_as_of_the_time_that_it_is_given() -> Result<()> {
    let lease = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader},
        spec: {holderIdentity: a, leaseDurationSeconds: 15, renewTime: '2020-01-05T12:00:00Z'}}";
    for (arguments, code, printed) in [
        (
            &["check", "--at=2020-01-05T13:00:10+01:00"][..],
            0,
            "Healthy",
        ),
        (&["check", "--at=2020-01-05T12:00:20Z"], 1, "LeaseExpired"),
        (&["check"], 1, "LeaseExpired"),
        (&["check", "--at=2020-01-05T12:00:10"], 2, "a zone"),
    ] {
        let output = vitals().run_with_input(arguments, lease).await?;
        assert_eq!(output.code, Some(code), "{output:?}");
        assert!((output.stdout + &output.stderr).contains(printed));
    }
    Ok(())
}

#[tokio::test]
async fn check_exits_by_its_verdict_and_never_passes_on_nothing() -> Result<()> {
    let widget =
        "{apiVersion: example.test/v1, kind: Widget, metadata: {name: a}, status: {mode: m1}}";
    let rule = scratch("check")?.join("rule.yaml");
    fs::write(
        &rule,
        "{apiVersion: vitals.dev/v1, kind: HealthRule, metadata: {name: a},
          spec: {apiVersion: example.test/v1, current: status.mode == 'm1'}}",
    )?;
    let with_rule = ["check", "--rules", &rule.to_string_lossy()].map(String::from);
    let with_rule = with_rule.each_ref().map(String::as_str);
    for (arguments, input, code, printed) in [
        (&with_rule[..], widget, 0, "Healthy"),
        (&["check"], widget, 1, "UnrecognisedStatus"),
        (&["check"], "", 2, "no objects"),
        (
            &["check"],
            "{apiVersion: v1, kind: List, items: []}",
            2,
            "no objects",
        ),
        (
            &["check"],
            "# a comment\nname: a\n",
            2,
            "<stdin>:2: apiVersion",
        ),
        (&["check", "-f", "absent.yaml"], "", 2, "absent.yaml"),
    ] {
        let output = vitals().run_with_input(arguments, input).await?;
        assert_eq!(output.code, Some(code), "{output:?}");
        assert!(
            output.stdout.contains(printed) || output.stderr.contains(printed),
            "{output:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn derive_turns_a_real_chart_into_an_addon_and_a_role() -> Result<()> {
    let home = scratch("derive")?;
    let helm = |arguments: &[&str]| {
        let mut helm = Command::new(tool("helm")?);
        helm.args(arguments)
            .current_dir(&home)
            .env("HOME", &home)
            .env("KUBECONFIG", home.join("none"));
        anyhow::Ok(run(helm))
    };
    helm(&["create", "chart"])?.await?.success()?;
    let rendered = helm(&["template", "web", "./chart"])?.await?.success()?;

    let derive = ["derive", "-f", "-", "--name", "web", "-n", "shop"];
    let addon = vitals()
        .run_with_input(&derive, &rendered)
        .await?
        .success()?;
    assert_eq!(
        serde_saphyr::from_str::<Value>(&addon)?["spec"]["probes"],
        serde_json::json!([
            {"kind": "Service", "namespace": "shop", "name": "web-chart"},
            {"group": "apps", "resource": "deployments", "namespace": "shop", "name": "web-chart"},
        ])
    );

    let role = vitals()
        .run_with_input(&["derive", "--rbac"], &addon)
        .await?
        .success()?;
    let from_manifests = vitals()
        .run_with_input(&["derive", "--rbac", "--name", "web"], &rendered)
        .await?;
    assert_eq!(from_manifests.success()?, role);
    let validate = [
        "create",
        "--dry-run=server",
        "-f",
        "-",
        "-o",
        "jsonpath={.rules[*].resources[*]}",
    ];
    let accepted = Spoke::shared()
        .await?
        .kubectl_with_input(&validate, &role)
        .await?;
    assert_eq!(
        accepted,
        "events nodes pods services deployments replicasets endpointslices leases"
    );
    Ok(())
}
