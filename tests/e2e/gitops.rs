//! Definitions from custom resources, and Kubernetes' tokens.

use anyhow::Result;
use serde_json::{Value, json};
use vitals_common::{
    api::{AddonView, Caller, Role, Source},
    verdict::Health,
};
use vitals_lab::{Behaviour, Hub, Postgres, Spoke, eventually};

use crate::vitals;

const WEB: &str = "/apis/vitals.dev/v1/addons/web";

#[tokio::test]
async fn the_charts_crds_are_current() -> Result<()> {
    let printed = vitals().run(&["crds"]).await?.success()?;
    assert!(
        printed == include_str!("../../deploy/charts/vitals-hub/files/crds.yaml"),
        "run `cargo run -- crds > deploy/charts/vitals-hub/files/crds.yaml`"
    );
    Ok(())
}

/// The message of a resource's condition, once the hub has answered its latest edit.
async fn answer(spoke: &Spoke, path: &str) -> Result<String> {
    let answered =
        |object: &Value| object["status"]["observedGeneration"] == object["metadata"]["generation"];
    let object = eventually("the hub's answer", || spoke.get(path), answered).await?;
    let condition = &object["status"]["conditions"][0];
    assert_eq!(condition["status"] == "True", condition["message"] == "");
    Ok(condition["message"].as_str().unwrap_or_default().into())
}

async fn await_gone(hub: &Hub, path: &str) -> Result<()> {
    let status = || async {
        Ok(hub
            .request(reqwest::Method::GET, path)
            .send()
            .await?
            .status())
    };
    eventually("a definition to go", status, |status| *status == 404)
        .await
        .map(drop)
}

#[tokio::test]
async fn custom_resources_define_the_fleet_and_show_its_state() -> Result<()> {
    let spoke = Spoke::private().await?;
    let (url, kubeconfig) = (
        Postgres::shared().await?.database().await?,
        spoke.kubeconfig().display().to_string(),
    );
    let start = || {
        vitals()
            .hub()
            .database(&url)
            .grace("8s")
            .args(&["--crds", "--kubeconfig", &kubeconfig])
            .start()
    };
    // It starts before there are CRDs.
    let first = start().await?;
    first
        .process
        .await_log("taking definitions from custom resources")
        .await?;
    let hub = start().await?;
    spoke
        .apply(&vitals().run(&["crds"]).await?.success()?)
        .await?;
    spoke
        .kubectl(&[
            "wait",
            "--for=condition=Established",
            "--timeout=120s",
            "crd",
            "--all",
        ])
        .await?;

    spoke.deploy("web", "web:1", 2).await?;
    let _agent = hub.attach("edge", &[], spoke.kubeconfig()).await?;
    hub.apply(&spoke.addon("by-api")).await?;
    spoke.apply(DEFINITIONS).await?;
    hub.await_health("web", "edge", Health::Healthy).await?;
    let shows = |summary: &'static str| {
        eventually(
            "a count",
            || spoke.get(WEB),
            move |web| web["status"]["summary"] == summary,
        )
    };
    shows("1/2").await?;
    let table = spoke.kubectl(&["get", "vitals"]).await?;
    assert!(
        table.contains("1/2") && table.contains("Database"),
        "{table}"
    );
    spoke.steer("web", Behaviour::Crash);
    let status = shows("0/2").await?["status"].take();
    assert_eq!(status["health"], "Degraded");
    assert!(!status.to_string().contains("edge"), "{status}");

    let silence = json!({
        "apiVersion": "vitals.dev/v1", "kind": "Silence", "metadata": {"name": "upgrade"},
        "spec": {"addons": ["web"], "until": "2099-01-01T00:00:00Z"},
    });
    spoke.apply(&silence.to_string()).await?;
    hub.await_verdict("web", "edge", |web| web.muting.silenced_by == ["upgrade"])
        .await?;
    spoke.kubectl(&["delete", "silence", "upgrade"]).await?;
    await_gone(&hub, "/api/v1/silences/upgrade").await?;

    // A definition has one owner.
    let refusal = hub
        .cli_with_input(&["apply", "-f", "-"], spoke.addon("web"))
        .await?;
    assert!(
        refusal.code != Some(0) && refusal.stderr.contains("custom resource"),
        "{refusal:?}"
    );
    assert!(hub.delete("/api/v1/clusters/edge").await.is_err());

    // A bad edit shows its error, and the last good definition stands.
    let good: AddonView = hub.get("/api/v1/addons/web").await?;
    assert_eq!(good.status.source, Source::Crd);
    for (edit, undo, cause) in [
        (
            json!({"spec": {"tolerence": "1m"}}),
            json!({"spec": {"tolerence": null}}),
            "tolerence",
        ),
        (json!({"spce": {}}), json!({"spce": null}), "spce"),
        (
            json!({"spec": {"tolerance": "soon"}}),
            json!({"spec": {"tolerance": null}}),
            "spec.tolerance",
        ),
        (
            json!({"spec": {"probes": [{"nmae": "web"}]}}),
            json!({"spec": {"probes": good.spec.probes}}),
            "nmae",
        ),
    ] {
        spoke.patch(WEB, &edit).await?;
        let error = answer(&spoke, WEB).await?;
        assert!(error.contains(cause), "{error}");
        assert_eq!(
            hub.get::<AddonView>("/api/v1/addons/web").await?.spec,
            good.spec
        );
        spoke.patch(WEB, &undo).await?;
    }
    assert_eq!(answer(&spoke, WEB).await?, "");

    // The API server keeps the whole object of an admission check, which has no schema.
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "canary"}, "data": {"a": "b"}});
    let checks = json!([{"name": "enforces", "admission": {"object": object, "expect": "Denied"}}]);
    spoke
        .patch(WEB, &json!({"spec": {"checks": checks}}))
        .await?;
    assert_eq!(answer(&spoke, WEB).await?, "");
    let checked: AddonView = hub.get("/api/v1/addons/web").await?;
    assert_eq!(json!(checked.spec.checks), checks);
    spoke.patch(WEB, &json!({"spec": {"checks": null}})).await?;

    let rule = "/apis/vitals.dev/v1/healthrules/databases";
    spoke
        .patch(
            rule,
            &json!({"spec": {"cases": [{"when": "status.(", "health": "Healthy"}]}}),
        )
        .await?;
    assert!(answer(&spoke, rule).await?.contains("spec.cases[0].when"));
    assert!(
        spoke
            .kubectl(&["get", "healthrules"])
            .await?
            .contains("spec.cases[0].when")
    );

    // The other hub takes over, and finds what was deleted while none was looking.
    first.process.kill()?;
    spoke.delete("/apis/vitals.dev/v1/clusters/planned").await?;
    await_gone(&hub, "/api/v1/clusters/planned").await?;
    hub.text("/api/v1/rules/databases").await?;
    spoke.delete(WEB).await?;
    await_gone(&hub, "/api/v1/addons/web").await?;
    hub.text("/api/v1/addons/by-api").await?;
    Ok(())
}

const DEFINITIONS: &str = r#"
apiVersion: vitals.dev/v1
kind: Cluster
metadata: {name: edge, labels: {env: prod}}
---
apiVersion: vitals.dev/v1
kind: Cluster
metadata: {name: planned, labels: {env: prod}}
spec: {grace: 10m}
---
apiVersion: vitals.dev/v1
kind: Addon
metadata: {name: web}
spec:
  clusters: {matchExpressions: [{key: env, operator: In, values: [prod]}]}
  probes:
    - {group: apps, resource: deployments, namespace: lab, name: web, feedback: [{name: Uid, jsonPath: .metadata.uid}]}
---
apiVersion: vitals.dev/v1
kind: HealthRule
metadata: {name: databases}
spec:
  group: db.example.com
  kind: Database
  cases: [{when: "status.phase == 'Online'", health: Healthy}, {health: Progressing}]
"#;

#[tokio::test]
async fn kubernetes_tokens_get_the_role_that_rbac_gives_them() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let kubeconfig = spoke.kubeconfig().display().to_string();
    let hub = vitals()
        .hub()
        .args(&["--kubernetes-auth", "--kubeconfig", &kubeconfig])
        .start()
        .await?;
    let whoami = async |token: &str| {
        hub.http
            .get(hub.url("/api/v1/whoami"))
            .bearer_auth(token)
            .send()
            .await
    };
    let granting =
        |verb| json!([{"apiGroups": ["vitals.dev"], "resources": ["fleet"], "verbs": [verb]}]);

    let mut token = String::new();
    for (verb, role) in [("administer", Role::Admin), ("view", Role::Viewer)] {
        spoke.service_account(verb, granting(verb)).await?;
        token = spoke.token_of(verb).await?;
        let caller = || async { Ok(whoami(&token).await?.json::<Caller>().await?) };
        let caller = eventually("a role", caller, |caller| caller.role == role).await?;
        assert_eq!(
            caller.name,
            format!(
                "kubernetes:system:serviceaccount:{}:{verb}",
                spoke.namespace
            )
        );
    }
    let apply = hub
        .http
        .post(hub.url("/api/v1/apply"))
        .bearer_auth(&token)
        .body(spoke.addon("web"));
    assert_eq!(apply.send().await?.status(), 403);
    assert_eq!(whoami("no.such.token").await?.status(), 401);

    let flags = [
        "--kubernetes-auth",
        "--kubernetes-audience=vitals",
        "--kubeconfig",
        &kubeconfig,
    ];
    let choosy = vitals().hub().args(&flags).start().await?;
    for (audience, status) in [(Some("vitals"), 200), (Some("other"), 401), (None, 401)] {
        let audience = audience.map(|name| format!("--audience={name}"));
        let create = ["create", "token", "view"]
            .into_iter()
            .chain(audience.as_deref());
        let token = spoke.kubectl(&Vec::from_iter(create)).await?;
        let request = choosy.http.get(choosy.url("/api/v1/whoami"));
        assert_eq!(
            request.bearer_auth(token.trim()).send().await?.status(),
            status,
            "{audience:?}"
        );
    }

    spoke.service_account("view", granting("get")).await?;
    let status = || async { Ok(whoami(&token).await?.status()) };
    eventually("the role to be taken away", status, |status| *status == 403).await?;
    hub.text("/api/v1/whoami").await?;
    Ok(())
}
