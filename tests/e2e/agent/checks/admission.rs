//! A webhook and an admission policy, as a real API server calls them.

use anyhow::Result;
use axum::{Json, Router, routing::post};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use vitals_lab::{Port, Spoke};

use super::{
    LOOPBACK, attach,
    servers::{Authority, DAY, Manner, PRIVATE, Server},
};
use crate::{
    agent::site::{CLUSTER, Site},
    vitals,
};

const VERSION: &str = "admissionregistration.k8s.io/v1";
const FLAGS: [&str; 2] = [LOOPBACK, "--allow-dry-runs"];

/// Denies the object that is named `bad`.
async fn review(Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let response = json!({"uid": request["uid"], "allowed": request["name"] != "bad", "status": {"message": PRIVATE}});
    Json(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
    )
}

/// Names a cluster-scoped object after the namespace.
async fn put(spoke: &Spoke, kind: &str, plural: &str, mut object: Value) -> Result<()> {
    (object["apiVersion"], object["kind"]) = (json!(VERSION), json!(kind));
    let path = format!("/apis/{VERSION}/{plural}/{}", spoke.namespace);
    spoke.put(&path, &object).await.map(drop)
}

fn rules() -> Value {
    json!([{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}])
}

fn canaries(spoke: &Spoke) -> Value {
    json!({"matchLabels": {"canary": spoke.namespace}})
}

fn dry_run(spoke: &Spoke, name: &str, expect: &str) -> Value {
    let metadata = json!({"name": name, "namespace": spoke.namespace, "labels": canaries(spoke)["matchLabels"]});
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    json!({"admission": {"object": object, "expect": expect}})
}

#[tokio::test]
async fn a_webhook_admits_denies_goes_down_and_leaves_its_bundle() -> Result<()> {
    let (site, port) = (Site::with_flags(&FLAGS).await?, Port::reserve()?);
    let spoke = &site.spoke;
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let backend = listener.local_addr()?;
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(review))).into_future());
    let (ca, next_ca) = (
        Authority::ending_in(300 * DAY)?,
        Authority::ending_in(300 * DAY)?,
    );
    let serve = async |ca: &Authority| {
        Server::at(port.address(), Manner::Tls(ca.issue(200 * DAY)?, backend)).await
    };
    let configure = async |policy: &str, ca: &Authority| {
        let webhook = json!({
            "name": "policy.example.test", "failurePolicy": policy, "rules": rules(),
            "clientConfig": {"url": format!("https://{port}/"), "caBundle": BASE64_STANDARD.encode(ca.pem())},
            "objectSelector": canaries(spoke), "sideEffects": "None", "admissionReviewVersions": ["v1"],
        });
        let (kind, plural) = (
            "ValidatingWebhookConfiguration",
            "validatingwebhookconfigurations",
        );
        put(spoke, kind, plural, json!({"webhooks": [webhook]})).await
    };
    let webhook = serve(&ca).await?;
    configure("Ignore", &ca).await?;
    let bundle = json!({"kind": "ValidatingWebhookConfiguration", "name": spoke.namespace});
    let checks = [
        ("admits", dry_run(spoke, "good", "Admitted")),
        ("denies", dry_run(spoke, "bad", "Denied")),
        ("wrong", dry_run(spoke, "bad", "Admitted")),
        (
            "trusted",
            json!({"tls": {"address": port.address(), "caFrom": bundle}}),
        ),
    ];
    site.checks("policy", &checks).await?;
    let working = [
        ("admits", "Passed", "is admitted"),
        ("denies", "Passed", "is denied"),
        (
            "wrong",
            "CheckFailed",
            "was denied by webhook policy.example.test",
        ),
        ("trusted", "Passed", ""),
    ];
    assert!(
        !json!(site.outcomes("policy", &working).await?)
            .to_string()
            .contains(PRIVATE)
    );

    webhook.stop().await;
    let fails_open = [
        ("admits", "Passed", ""),
        (
            "denies",
            "CheckFailed",
            "was admitted, and a denial was expected",
        ),
    ];
    site.outcomes("policy", &fails_open).await?;

    configure("Fail", &ca).await?;
    let down = "cannot call webhook policy.example.test: connection refused";
    site.outcomes(
        "policy",
        &[
            ("admits", "CheckFailed", down),
            ("denies", "CheckFailed", down),
        ],
    )
    .await?;

    let webhook = serve(&next_ca).await?;
    let untrusted = [
        (
            "denies",
            "CheckFailed",
            "certificate signed by unknown authority",
        ),
        (
            "trusted",
            "CheckFailed",
            "is not trusted by the caBundle of",
        ),
    ];
    site.outcomes("policy", &untrusted).await?;
    configure("Fail", &next_ca).await?;
    site.outcomes("policy", &working).await?;

    webhook.stop().await;
    let _hanging = Server::at(port.address(), Manner::Hangs).await?;
    let mut impatient = dry_run(spoke, "bad", "Denied");
    impatient["timeout"] = json!("2s");
    site.checks("policy", &[("denies", impatient)]).await?;
    site.outcomes("policy", &[("denies", "CheckFailed", "a webhook may hang")])
        .await?;

    let stored = spoke
        .kubectl(&["get", "configmaps", "-l", "canary", "-o", "name"])
        .await?;
    assert_eq!(stored, "");
    Ok(())
}

#[tokio::test]
async fn a_policy_denies_and_a_role_that_refuses_is_no_denial() -> Result<()> {
    let (spoke, hub) = (
        Spoke::shared().await?,
        vitals().hub().grace("60s").start().await?,
    );
    let constraints = json!({"resourceRules": rules(), "objectSelector": canaries(&spoke)});
    let spec = json!({"matchConstraints": constraints, "validations": [{"expression": "object.metadata.name != 'bad'"}]});
    put(
        &spoke,
        "ValidatingAdmissionPolicy",
        "validatingadmissionpolicies",
        json!({"spec": spec}),
    )
    .await?;
    let spec = json!({"policyName": spoke.namespace, "validationActions": ["Deny"]});
    put(
        &spoke,
        "ValidatingAdmissionPolicyBinding",
        "validatingadmissionpolicybindings",
        json!({"spec": spec}),
    )
    .await?;

    let rule =
        |resource, verb| json!({"apiGroups": [""], "resources": [resource], "verbs": [verb]});
    let kubeconfig = spoke
        .service_account("agent", json!([rule("namespaces", "get")]))
        .await?;
    let agent = attach(&hub, CLUSTER, &kubeconfig, &FLAGS).await?;
    let site = Site { spoke, hub, agent };
    let spoke = &site.spoke;
    let mut unserved = dry_run(spoke, "bad", "Denied");
    unserved["admission"]["object"]["apiVersion"] = json!("absent.example.test/v1");
    site.checks(
        "policy",
        &[
            ("denies", dry_run(spoke, "bad", "Denied")),
            ("unserved", unserved),
        ],
    )
    .await?;
    let outcomes = [
        (
            "denies",
            "Forbidden",
            "may not create configmaps in namespace",
        ),
        ("unserved", "CheckFailed", "serves no ConfigMap"),
    ];
    site.outcomes("policy", &outcomes).await?;
    spoke
        .service_account(
            "agent",
            json!([rule("namespaces", "get"), rule("configmaps", "create")]),
        )
        .await?;
    site.outcomes("policy", &[("denies", "Passed", "")])
        .await
        .map(drop)
}
