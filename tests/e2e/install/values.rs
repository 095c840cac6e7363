//! What the charts' values do to a pod, and which values they refuse.

use std::{collections::BTreeSet, fs};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_lab::{OidcProvider, Process, Spoke, Webhook, browser::Browser, scratch};

use super::{arguments, cli, connect, pods, put_secret, render, restricted, template};
use crate::{assert_has, vitals};

const CHARTS: [&str; 2] = ["vitals-hub", "vitals-agent"];

/// The content of a YAML file of a chart.
fn chart_file(chart: &str, file: &str) -> Result<Value> {
    let path = format!(
        "{}/deploy/charts/{chart}/{file}",
        env!("CARGO_MANIFEST_DIR")
    );
    Ok(serde_saphyr::from_str(&fs::read_to_string(path)?)?)
}

/// `values` with null for each one that lies `depth` maps down, and without those above.
fn nulled(values: &Value, depth: usize) -> Value {
    let entries = values.as_object().into_iter().flatten();
    let entries = entries.filter(|(_, value)| depth == 0 || value.is_object());
    let below = |value| depth.checked_sub(1).map(|depth| nulled(value, depth));
    entries.map(|(key, value)| (key, below(value))).collect()
}

#[tokio::test]
async fn any_value_may_be_null() -> Result<()> {
    let spoke = restricted(Spoke::shared().await?).await?;
    for chart in CHARTS {
        let usual = template(&spoke, chart, &json!({})).await?;
        for depth in 0..4 {
            let values = nulled(&chart_file(chart, "values.yaml")?, depth);
            let list = json!({"apiVersion": "v1", "kind": "List", "items": render(&spoke, chart, &values).await?});
            let apply = ["apply", "--dry-run=server", "--warnings-as-errors", "-f-"];
            spoke.kubectl_with_input(&apply, &list.to_string()).await?;

            let pod = template(&spoke, chart, &values).await?;
            assert_eq!(arguments(&pod), arguments(&usual), "{values}");
            let image = "/spec/containers/0/image";
            assert_eq!(pod.pointer(image), usual.pointer(image), "{values}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn pods_take_a_digest_labels_and_volumes_and_leave_the_user_to_the_platform() -> Result<()> {
    // The agent's ClusterRole would add to that of every other agent on the cluster.
    let spoke = restricted(Spoke::private().await?).await?;
    let digest = format!("sha256:{}", "3f".repeat(32));
    let mount = json!({"name": "extra", "mountPath": "/etc/extra"});
    let volume = json!({"name": "extra", "emptyDir": {}});
    let values = json!({
        "image": {"repository": "registry.example:5000/vitals", "tag": "1.2", "digest": digest},
        "podLabels": {"team": "platform", "sidecar.istio.io/inject": "false"},
        "extraVolumes": [volume],
        "extraVolumeMounts": [mount],
        "podSecurityContext": null,
    });
    for chart in CHARTS {
        spoke.helm(&["install", chart], chart, &values).await?;
        let pod = json!(pods(&spoke, chart, 1, |_| true).await?[0]);
        let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
        assert_eq!(
            container["image"],
            format!("registry.example:5000/vitals:1.2@{digest}")
        );
        assert_eq!(pod["metadata"]["labels"]["team"], "platform");
        assert_eq!(
            pod["metadata"]["labels"]["sidecar.istio.io/inject"],
            "false"
        );
        let last = |list: &Value| list.as_array()?.last().cloned();
        assert_eq!(last(&spec["volumes"]).as_ref(), Some(&volume));
        assert_eq!(last(&container["volumeMounts"]).as_ref(), Some(&mount));
        let confined = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
        assert_eq!(spec["securityContext"], confined);
    }
    Ok(())
}

#[tokio::test]
async fn every_flag_of_the_hub_has_a_value() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let url = "https://a.example";
    let values = json!({
        "database": {"existingSecret": "a"},
        "history": {"retention": "7d", "rows": 50_000_000},
        "agents": {"certificateLifetime": "2h"},
        "api": {"externalUrl": url, "kubernetesAuth": true, "kubernetesAudiences": ["a", "b"]},
        "oidc": {
            "issuer": url, "clientId": "a", "existingSecret": "a", "groups": ["$(a)=admin"], "groupsClaim": "a",
            "usernameClaim": "a", "scopes": ["a"], "session": "1h", "caConfigMap": "a",
        },
        "gitops": {"enabled": true},
        "inventory": {"kind": "fleet", "namespace": "a"},
        "publish": "ocm",
        "kubeconfigSecret": "a",
        "caSecrets": ["a"],
        "alerts": {
            "alertmanagerUrls": [url], "webhookUrls": [url], "slackUrls": [url], "pagerdutyKeys": ["a"],
            "pagerdutyUrl": url, "after": "0s", "by": ["a"], "groupLost": 2,
        },
    });
    let pod = template(&spoke, "vitals-hub", &values).await?;
    let proxied = template(&spoke, "vitals-hub", &json!({"api": {"behindProxy": true}})).await?;
    let given = [arguments(&pod), arguments(&proxied)].concat();
    for argument in [
        "--history-rows=50000000",
        "--kubernetes-audience=b",
        "--oidc-group=$$(a)=admin",
        "--alert-after=0s",
    ] {
        assert!(given.contains(&argument), "no {argument} in {given:?}");
    }

    let variables = pod["spec"]["containers"][0]["env"].as_array();
    let variables = (variables.into_iter().flatten())
        .filter_map(|variable| variable["name"].as_str()?.strip_prefix("VITALS_"))
        .map(|name| format!("--{}", name.to_lowercase().replace('_', "-")));
    let flags = given.iter().filter_map(|flag| flag.split('=').next());
    let set: BTreeSet<_> = flags.map(String::from).chain(variables).collect();
    let help = vitals().run(&["hub", "--help"]).await?.success()?;
    let known: Vec<_> = (help.lines())
        .filter_map(|line| line.strip_prefix("      ")?.split(' ').next())
        .filter(|word| word.starts_with("--"))
        .collect();
    for flag in set.iter().filter(|flag| flag.starts_with("--")) {
        assert!(known.contains(&flag.as_str()), "no {flag} in:\n{help}");
    }
    for flag in known {
        let is_set = set.contains(flag) || set.contains(&format!("{flag}-file"));
        assert!(is_set, "the chart has no value for {flag}");
    }
    Ok(())
}

#[tokio::test]
async fn a_hub_takes_receivers_from_a_secret_of_the_users_and_from_an_extra_volume() -> Result<()> {
    let spoke = restricted(Spoke::shared().await?).await?;
    let receiver = || Webhook::start(reqwest::StatusCode::OK);
    let receivers = [
        receiver().await?,
        receiver().await?,
        receiver().await?,
        receiver().await?,
    ];
    let [first, second, listed, mounted] = receivers.each_ref().map(|receiver| &receiver.url);
    // A Secret that is made from a file ends in a line break.
    let own = json!({"VITALS_WEBHOOK_URL": format!("{first} {second}\n")});
    put_secret(&spoke, "receivers", own).await?;
    put_secret(&spoke, "more", json!({"urls": mounted})).await?;
    let values = json!({
        "alerts": {"existingSecret": "receivers", "webhookUrls": [listed], "after": "5s", "by": ["env", "region"]},
        "history": {"retention": "7d", "rows": 50_000_000},
        "agents": {"certificateLifetime": "2h"},
        "extraVolumes": [{"name": "more", "secret": {"secretName": "more"}}],
        "extraVolumeMounts": [{"name": "more", "mountPath": "/etc/more"}],
        "extraArgs": ["--slack-url-file=/etc/more/urls"],
    });
    spoke
        .helm(&["install", "main"], "vitals-hub", &values)
        .await?;
    let pod = pods(&spoke, "vitals-hub", 1, |_| true).await?.remove(0);
    let hub = spoke.run_pod(&vitals(), &pod, &scratch("claims")?).await?;
    let config = connect(&spoke, &hub, "main").await?;

    cli(&config, &["alert", "test"], "").await?.success()?;
    for receiver in &receivers {
        assert!(
            !receiver.bodies().is_empty(),
            "{} got nothing",
            receiver.url
        );
        assert!(!json!(pod).to_string().contains(&receiver.url));
    }
    Ok(())
}

#[tokio::test]
async fn people_sign_on_to_a_hub_that_the_chart_set_up() -> Result<()> {
    let spoke = restricted(Spoke::shared().await?).await?;
    let (provider, browser) = (OidcProvider::start().await?, Browser::start().await?);
    put_secret(&spoke, "oidc", json!({"client-secret": "secret"})).await?;
    let authority = rcgen::generate_simple_self_signed(["id.example".into()])?
        .cert
        .pem();
    let trusted = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"ca.crt": authority}});
    spoke
        .put(&spoke.path("v1", "configmaps", "oidc"), &trusted)
        .await?;
    let values = json!({
        "api": {"behindProxy": true},
        "oidc": {
            "issuer": provider.issuer, "clientId": "confidential", "existingSecret": "oidc", "caConfigMap": "oidc",
            "groups": ["staff=viewer", "net$$ops=operator;addons=team=network,tier=core"],
            "usernameClaim": "sub", "scopes": ["profile", "email"], "session": "1h",
        },
    });
    spoke
        .helm(&["install", "main"], "vitals-hub", &values)
        .await?;
    let pod = pods(&spoke, "vitals-hub", 1, |_| true).await?.remove(0);
    let hub = spoke.run_pod(&vitals(), &pod, &scratch("claims")?).await?;
    connect(&spoke, &hub, "main").await?;

    let server = format!("http://{}", hub.ports["api"]);
    let mut login = vitals().command(&["login", "--server", &server]);
    login.env("XDG_CONFIG_HOME", scratch("home")?);
    let login = Process::spawn("vitals", login)?;
    login.await_log("confirm the code").await?;
    let log = login.log();
    let link = log.split(' ').find(|word| word.starts_with("http"));
    OidcProvider::confirm_device(&browser, link.context("no link")?, "net$$ops").await?;
    assert_has(
        &login.wait().await?.success()?,
        &["Signed on as oidc:net$$ops (operator)"],
    );
    Ok(())
}

#[tokio::test]
async fn the_charts_refuse_bad_values_and_render_monitoring() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let reading = |groups, resources| json!({"rbac": {"extraRules": [{"apiGroups": [groups], "resources": [resources]}]}});
    let proxied = |route: &str, values: Value| json!({"api": {"behindProxy": true, route: values}});
    for (chart, values, cause) in [
        ("vitals-hub", json!({"replicas": 2}), "need PostgreSQL"),
        ("vitals-hub", json!({"replica": 2}), "replica"),
        (
            "vitals-hub",
            json!({"advertise": "https://hub"}),
            "advertise",
        ),
        (
            "vitals-hub",
            json!({"serviceMonitor": {"enabled": true}}),
            "tokenSecret",
        ),
        ("vitals-hub", json!({"image": {"digest": "3f00"}}), "digest"),
        (
            "vitals-hub",
            json!({"api": {"ingress": {"enabled": true, "host": "a.example"}}}),
            "needs api.behindProxy",
        ),
        (
            "vitals-hub",
            proxied("ingress", json!({"enabled": true})),
            "api.ingress.host",
        ),
        (
            "vitals-hub",
            proxied("httpRoute", json!({"enabled": true, "host": "a.example"})),
            "must name a Gateway",
        ),
        (
            "vitals-hub",
            json!({"api": {"kubernetesAudiences": ["vitals"]}}),
            "needs api.kubernetesAuth",
        ),
        (
            "vitals-hub",
            json!({"oidc": {"clientId": "vitals"}}),
            "oidc.issuer",
        ),
        ("vitals-hub", json!({"inventory": {"kind": "argo"}}), "kind"),
        (
            "vitals-hub",
            json!({"inventory": {"kind": "ocm", "namespace": "a"}}),
            "that has namespaces",
        ),
        (
            "vitals-agent",
            json!({"podLabels": {"app.kubernetes.io/name": "a"}}),
            "selects its pods",
        ),
        ("vitals-agent", json!({"join": {"token": "half"}}), "token"),
        ("vitals-agent", reading("", "secrets"), "read Secrets"),
        ("vitals-agent", reading("*", "*"), "read Secrets"),
    ] {
        let refusal = spoke
            .helm(&["template"], chart, &values)
            .await
            .err()
            .context(cause)?;
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }

    let values = json!({
        "serviceMonitor": {"enabled": true, "tokenSecret": "scraper", "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": true},
    });
    let objects = render(&spoke, "vitals-hub", &values).await?;
    let of_kind = |kind: &'static str| objects.iter().filter(move |object| object["kind"] == kind);
    let rules: Value = serde_saphyr::from_str(include_str!(
        "../../../deploy/charts/vitals-hub/files/alerts.yaml"
    ))?;
    assert_eq!(
        of_kind("PrometheusRule").next().context("no rules")?["spec"],
        rules
    );
    let monitor = &of_kind("ServiceMonitor").next().context("no monitor")?["spec"];
    let wanted = monitor["selector"]["matchLabels"]
        .as_object()
        .context("no selector")?;
    let scraped = of_kind("Service").filter(|service| {
        wanted
            .iter()
            .all(|(key, value)| service["metadata"]["labels"][key] == *value)
    });
    let ports: Vec<_> = scraped
        .map(|service| &service["spec"]["ports"][0]["name"])
        .collect();
    assert_eq!(ports, [&monitor["endpoints"][0]["port"]]);
    Ok(())
}
