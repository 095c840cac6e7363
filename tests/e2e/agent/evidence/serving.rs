//! Services, webhooks and certificates. No webhook here matches a request, so none is ever called.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{Behaviour, Spoke, browser::Browser};

use super::{IMPATIENT, PATIENT, from_now, warnings};
use crate::{
    agent::{
        causes::same_as_offline,
        site::{Site, crd, crd_path, put_custom},
    },
    vitals,
};

const DAY: i64 = 86_400;

/// Certificates of a year, each by the seconds that it has left.
fn bundle(ends: &[i64]) -> Result<String> {
    let mut pem = String::new();
    for end in ends {
        let time =
            |seconds| time::OffsetDateTime::from_unix_timestamp(from_now(seconds).as_second());
        let mut params = rcgen::CertificateParams::default();
        (params.not_before, params.not_after) = (time(end - 365 * DAY)?, time(*end)?);
        pem += &params.self_signed(&rcgen::KeyPair::generate()?)?.pem();
    }
    Ok(STANDARD.encode(pem))
}

fn client(spoke: &Spoke, port: u16, bundle: &str) -> Value {
    json!({"service": {"namespace": spoke.namespace, "name": "web", "port": port}, "caBundle": bundle})
}

/// A configuration that is named after the namespace.
async fn put_webhook(spoke: &Spoke, policy: &str, client: Value) -> Result<Value> {
    let webhook = json!({
        "name": "policy.example.test", "clientConfig": client, "failurePolicy": policy,
        "sideEffects": "None", "admissionReviewVersions": ["v1"],
    });
    let version = "admissionregistration.k8s.io/v1";
    let object = json!({"apiVersion": version, "kind": "ValidatingWebhookConfiguration", "webhooks": [webhook]});
    spoke
        .put(
            &format!(
                "/apis/{version}/validatingwebhookconfigurations/{}",
                spoke.namespace
            ),
            &object,
        )
        .await
}

#[tokio::test]
async fn the_derived_addon_sees_an_empty_service_and_names_the_crash_behind_one() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    spoke.deploy("web", "app:1", 2).await?;
    let service = site.service("web").await?;
    put_webhook(spoke, "Fail", client(spoke, 443, &bundle(&[300 * DAY])?)).await?;
    let webhook = format!("validatingwebhookconfigurations/{}", spoke.namespace);
    let manifests = spoke
        .kubectl(&["get", "-ojson", "deploy/web", "svc/web", &webhook])
        .await?;
    let derived = vitals()
        .run_with_input(&["derive", "--name", "derived"], manifests)
        .await?;
    let mut addon: Value = serde_saphyr::from_str(&derived.success()?)?;
    addon["spec"]["tolerance"] = json!(IMPATIENT);
    site.hub.apply(&addon.to_string()).await?;
    assert_eq!(
        site.reason("derived", Health::Healthy, "Settled")
            .await?
            .resources
            .len(),
        3
    );

    site.healthy("rolling", PATIENT, &["deploy/web", "svc/web", &webhook])
        .await?;
    let mark = site.mark("rolling").await?;
    spoke.set_image("web", "app:2").await?;
    site.stayed_quiet("rolling", mark).await?;

    site.healthy("service", IMPATIENT, &["svc/web"]).await?;
    spoke
        .patch(
            &service,
            &json!({"spec": {"selector": {"app": "misspelt"}}}),
        )
        .await?;
    site.degraded(
        "derived",
        "NoEndpoints",
        "port 443 (https) has no serving endpoint",
    )
    .await?;
    same_as_offline(&site, "service", &["services,endpointslices"]).await?;
    site.service("web").await?;
    site.health("derived", Health::Healthy).await?;

    let ports = json!([{"name": "https", "port": 443, "targetPort": 8443}, {"name": "admin", "port": 81, "targetPort": "renamed"}]);
    spoke
        .patch(&service, &json!({"spec": {"ports": ports}}))
        .await?;
    site.degraded("derived", "NoEndpoints", "port 81 (admin) has")
        .await?;
    spoke
        .patch(&service, &json!({"spec": {"ports": [ports[0]]}}))
        .await?;
    site.health("derived", Health::Healthy).await?;

    spoke.steer("web", Behaviour::Crash);
    let all = site
        .verdict("derived", |v| {
            v.resources
                .iter()
                .all(|resource| resource.health == Health::Degraded)
        })
        .await?;
    assert_eq!(all.reason, "CrashLoopBackOff");
    spoke.unsteer("web");
    site.health("derived", Health::Healthy).await.map(drop)
}

#[tokio::test]
async fn a_webhook_that_cannot_be_reached_or_trusted_says_what_becomes_of_writes() -> Result<()> {
    let site = Site::start().await?;
    let (spoke, valid) = (&site.spoke, bundle(&[300 * DAY])?);
    spoke.deploy("web", "app:1", 1).await?;
    let service = site.service("web").await?;
    put_webhook(spoke, "Fail", client(spoke, 443, &valid)).await?;
    let mut converted = crd(
        &format!("{}.test", spoke.namespace),
        "Converted",
        &[("v1", true)],
    );
    let webhook =
        json!({"conversionReviewVersions": ["v1"], "clientConfig": client(spoke, 443, &valid)});
    converted["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    spoke.put(&crd_path(&converted), &converted).await?;
    site.healthy(
        "hook",
        IMPATIENT,
        &[&format!(
            "validatingwebhookconfigurations/{}",
            spoke.namespace
        )],
    )
    .await?;
    site.healthy(
        "crd",
        IMPATIENT,
        &[&format!("crd/converteds.{}.test", spoke.namespace)],
    )
    .await?;

    spoke.delete(&service).await?;
    site.degraded("hook", "WebhookUnreachable", "are refused: Service")
        .await?;
    site.degraded("crd", "WebhookUnreachable", "/web does not exist")
        .await?;
    site.service("web").await?;
    site.health("crd", Health::Healthy).await?;
    site.health("hook", Health::Healthy).await?;
    spoke.scale("web", 0).await?;
    site.degraded(
        "hook",
        "WebhookUnreachable",
        "no serving endpoint on port 443",
    )
    .await?;
    spoke.scale("web", 1).await?;

    for (policy, client, reason, words) in [
        (
            "Ignore",
            client(spoke, 8443, &valid),
            "WebhookUnreachable",
            "pass unchecked",
        ),
        (
            "Fail",
            client(spoke, 443, ""),
            "NoCaBundle",
            "it has no caBundle",
        ),
        (
            "Fail",
            client(spoke, 443, "Cg=="),
            "NoCaBundle",
            "holds no certificate",
        ),
    ] {
        site.health("hook", Health::Healthy).await?;
        put_webhook(spoke, policy, client).await?;
        site.degraded("hook", reason, words).await?;
        put_webhook(spoke, "Fail", json!({"url": "https://127.0.0.1/"})).await?;
    }
    site.health("hook", Health::Healthy).await?;
    spoke.delete(&crd_path(&converted)).await.map(drop)
}

#[tokio::test]
async fn certificates_warn_wherever_people_look_and_then_expire_on_time() -> Result<()> {
    let site = Site::start().await?;
    let spoke = &site.spoke;
    let trust = async |ends: &[i64]| {
        put_webhook(
            spoke,
            "Fail",
            json!({"url": "https://127.0.0.1/", "caBundle": bundle(ends)?}),
        )
        .await
    };
    trust(&[300 * DAY]).await?;
    site.healthy(
        "hook",
        PATIENT,
        &[&format!(
            "validatingwebhookconfigurations/{}",
            spoke.namespace
        )],
    )
    .await?;
    let mark = site.mark("hook").await?;
    trust(&[-DAY, 300 * DAY]).await?;
    assert_eq!(warnings(&site.stayed_quiet("hook", mark).await?), [""; 0]);

    trust(&[10 * DAY]).await?;
    site.verdict("hook", |v| {
        v.health == Health::Healthy && warnings(v) == ["CertificateExpiring"]
    })
    .await?;
    for view in [
        &["status"][..],
        &["status", "hook"],
        &["status", "--cluster", "edge"],
        &["status", "hook", "--cluster", "edge"],
    ] {
        let printed = site.hub.cli(view).await?.success()?;
        assert!(printed.contains("CertificateExpiring"), "{printed}");
    }
    assert_eq!(site.hub.metric("vitals_addon_warning_clusters").await?, 1.0);
    let browser = Browser::start().await?;
    browser
        .open(&site.hub.url(&format!("/#token={}", site.hub.admin.token)))
        .await?;
    browser.sees(".cell.warned", "Healthy").await?;
    browser.click(".cell.warned").await?;
    browser
        .sees("p.warning", "policy.example.test expires at")
        .await?;
    browser.click("a[href='#/addons/hook']").await?;
    browser
        .sees("p.warning", "CertificateExpiring on 1 cluster")
        .await?;

    // Nothing changes on the cluster when the time is up.
    trust(&[3]).await?;
    site.degraded(
        "hook",
        "CertificateExpired",
        "policy.example.test expired at",
    )
    .await?;
    trust(&[300 * DAY]).await?;
    site.verdict("hook", |v| {
        v.health == Health::Healthy && v.warnings.is_empty()
    })
    .await?;

    let certificates = crd("cert-manager.io", "Certificate", &[("v1", true)]);
    spoke.put(&crd_path(&certificates), &certificates).await?;
    site.probe(
        "issued",
        json!({"group": "cert-manager.io", "kind": "Certificate"}),
    )
    .await?;
    for (left, reason) in [
        (60 * DAY, "Ready"),
        (3, "CertificateExpired"),
        (60 * DAY, "Ready"),
    ] {
        let status = json!({"notAfter": from_now(left), "conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}]});
        put_custom(spoke, &certificates, "serving", json!({"status": status})).await?;
        site.verdict("issued", |verdict| verdict.reason == reason)
            .await?;
    }
    Ok(())
}
