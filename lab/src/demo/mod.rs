//! `cargo demo`: three clusters, a hub, and things that go wrong.

use std::{fs, path::PathBuf};

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures::future::try_join_all;
use rcgen::{CertificateParams, KeyPair, date_time_ymd};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use vitals_common::{
    api::Fleet,
    verdict::{Health, Status},
};

use crate::{
    Agent, Behaviour, CoreDns, DnsAnswer, Hub, Spoke, Vitals, eventually, scratch, tool, workload,
};

/// Name, `env` and `region`.
const CLUSTERS: [(&str, &str, &str); 3] = [
    ("prod-eu", "prod", "eu"),
    ("prod-us", "prod", "us"),
    ("staging", "staging", "eu"),
];

/// Namespace, kind, name, image and replicas.
#[rustfmt::skip]
const WORKLOADS: [(&str, &str, &str, &str, u32); 9] = [
    ("cert-manager", "Deployment", "cert-manager", "cert-manager-controller:1.19.1", 1),
    ("cert-manager", "Deployment", "cert-manager-webhook", "cert-manager-webhook:1.19.1", 2),
    ("ingress", "Deployment", "ingress-controller", "ingress-controller:1.13.3", 3),
    ("kube-system", "Deployment", "coredns", "coredns:1.12.1", 2),
    ("monitoring", "DaemonSet", "log-shipper", "log-shipper:4.0", 0),
    ("monitoring", "DaemonSet", "node-exporter", "node-exporter:1.9.1", 0),
    ("monitoring", "StatefulSet", "prometheus", "prometheus:3.7.2", 2),
    ("shop", "Deployment", "checkout", "checkout:2.0", 3),
    ("shop", "StatefulSet", "checkout-cache", "valkey:8.1", 1),
];

struct Site {
    name: &'static str,
    spoke: Spoke,
    dns: CoreDns,
    _agent: Agent,
}

/// Shows the fleet whole and then broken and, unless `once`, keeps it up until a signal.
pub async fn run(vitals: &Vitals, once: bool) -> Result<()> {
    println!(
        "Starting a hub, and three Kubernetes control planes with a CoreDNS and an agent each…"
    );
    let hub = vitals.hub().start().await?;
    hub.apply(include_str!("addons.yaml")).await?;
    let sites = try_join_all(CLUSTERS.map(|cluster| Site::start(vitals, &hub, cluster))).await?;
    let all_healthy = |fleet: &Fleet| fleet.counts.healthy as usize == CLUSTERS.len();
    eventually("a healthy fleet", || hub.get("/api/v1/fleet"), all_healthy).await?;
    show(&hub, "status").await?;

    println!("\nEvery pod of ingress on prod-us begins to crash.");
    let ingress = sites[1].spoke.in_namespace("ingress").await?;
    ingress.steer_image("ingress-controller:1.13.3", Behaviour::Crash);
    hub.await_verdict("ingress", "prod-us", |verdict| {
        let available = verdict.conditions.first().map(|available| available.status);
        verdict.reason == "CrashLoopBackOff" && available == Some(Status::False)
    })
    .await?;
    show(&hub, "status ingress").await?;

    println!(
        "\ncheckout 2.1 rolls out everywhere, and runs out of memory on prod-eu.\n\
         On staging, log-shipper is set to an image that was never pushed."
    );
    upgrade_checkout(&hub, &sites).await?;
    let monitoring = sites[2].spoke.in_namespace("monitoring").await?;
    monitoring.steer_image("log-shipper:4.1", Behaviour::Missing);
    let shipper = workload("DaemonSet", "log-shipper", "log-shipper:4.1", 0);
    monitoring.put_workload(&shipper).await?;
    hub.await_health("log-shipper", "staging", Health::Degraded)
        .await?;
    for command in [
        "status",
        "explain checkout",
        "status log-shipper --cluster staging",
    ] {
        show(&hub, command).await?;
    }

    println!("\nOn staging, every pod of cert-manager stays Ready, and its webhook's CA expires.");
    register_webhook(&sites[2].spoke, 2021).await?;
    hub.await_health("cert-manager", "staging", Health::Degraded)
        .await?;
    show(&hub, "status cert-manager").await?;

    let dns = &sites[2].dns;
    dns.answer(DnsAnswer::ServFail).await?;
    let ready = hub.http.get(dns.ready_url()).send().await?.status();
    println!("\nOn staging, CoreDNS no longer resolves. Its readiness probe gets {ready}.");
    hub.await_health("coredns", "staging", Health::Degraded)
        .await?;
    show(&hub, "status coredns").await?;

    println!(
        "\ncheckout crashes there for want of DNS. The network team silences ingress on prod-us."
    );
    let shop = sites[2].spoke.in_namespace("shop").await?;
    shop.steer_image("checkout:2.1", Behaviour::Crash);
    hub.await_health("checkout", "staging", Health::Degraded)
        .await?;
    show(
        &hub,
        "silence ingress --cluster prod-us --for 2h --comment rollback",
    )
    .await?;
    show(&hub, "explain").await?;

    if !once {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        suggest(vitals, &hub, &sites)?;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
    Ok(())
}

impl Site {
    async fn start(
        vitals: &Vitals,
        hub: &Hub,
        (name, env, region): (&'static str, &str, &str),
    ) -> Result<Self> {
        let spoke = Spoke::private().await?;
        for (namespace, kind, name, image, replicas) in WORKLOADS {
            let object = workload(kind, name, image, replicas);
            spoke
                .in_namespace(namespace)
                .await?
                .put_workload(&object)
                .await?;
        }
        register_webhook(&spoke, 2100).await?;
        let labels = [("env", env), ("region", region)];
        let (token, dns) = (
            hub.join_token(name, &labels).await?,
            CoreDns::start().await?,
        );
        let agent = vitals.agent_with(&token, spoke.kubeconfig(), |command| {
            command.arg("--allow-checks=*.svc.cluster.local");
            command.arg(format!("--check-resolver={}", dns.address()));
        })?;
        Ok(Self {
            _agent: agent,
            dns,
            name,
            spoke,
        })
    }
}

/// cert-manager's webhook, with a CA that ends as `year` begins. It has no rules, since no real pod would answer.
async fn register_webhook(spoke: &Spoke, year: i32) -> Result<()> {
    let mut authority = CertificateParams::default();
    authority.not_before = date_time_ymd(2020, 1, 1);
    authority.not_after = date_time_ymd(year, 1, 1);
    let bundle = STANDARD.encode(authority.self_signed(&KeyPair::generate()?)?.pem());
    let spoke = spoke.in_namespace("cert-manager").await?;
    let name = "cert-manager-webhook";
    let service = json!({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"port": 443}]},
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": name},
        "webhooks": [{
            "name": "webhook.cert-manager.io", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": spoke.namespace, "name": name}, "caBundle": bundle},
        }],
    });
    spoke
        .apply(&format!("{service}\n---\n{configuration}"))
        .await
}

async fn upgrade_checkout(hub: &Hub, sites: &[Site]) -> Result<()> {
    for site in sites {
        let shop = site.spoke.in_namespace("shop").await?;
        let mut health = Health::Healthy;
        if site.name == "prod-eu" {
            shop.steer_image("checkout:2.1", Behaviour::Oom);
            health = Health::Degraded;
        }
        shop.set_image("checkout", "checkout:2.1").await?;
        hub.await_verdict("checkout", site.name, |verdict| {
            let mut images = verdict
                .resources
                .iter()
                .filter_map(|r| r.feedback.get("Images"));
            verdict.health == health
                && images.any(|images| images.to_string().contains("checkout:2.1"))
        })
        .await?;
    }
    Ok(())
}

/// Runs a command on this terminal, so that it has its colours and width.
async fn show(hub: &Hub, arguments: &str) -> Result<()> {
    println!("\n$ vitals {arguments}");
    let command = hub.command(&arguments.split(' ').collect::<Vec<_>>());
    let status = tokio::process::Command::from(command).status().await?;
    ensure!(status.success(), "`vitals {arguments}` ended with {status}");
    Ok(())
}

fn suggest(vitals: &Vitals, hub: &Hub, sites: &[Site]) -> Result<()> {
    let programs = scratch("bin")?;
    std::os::unix::fs::symlink(vitals.binary(), programs.join("vitals"))?;
    std::os::unix::fs::symlink(tool("kubectl")?, programs.join("kubectl"))?;
    println!(
        "
The fleet stays up until Ctrl-C. Its page:

  {page}

In another terminal:

  export PATH={programs}:$PATH
  export VITALS_CONFIG={config}
  export KUBECONFIG={kubeconfig}

  vitals status ingress --cluster prod-us
  vitals history
  kubectl --context prod-eu -n shop rollout undo deployment/checkout
  vitals wait checkout -l region=eu
  kubectl --context prod-us -n ingress set image deployment/ingress-controller app=ingress-controller:1.13.4
  vitals status --watch

The kubelet is simulated: an image fails if its tag has crash, oom, missing, config-error or never-ready in it.",
        page = hub.url(&format!("/#token={}", hub.admin.token)),
        programs = programs.display(),
        config = hub.config().display(),
        kubeconfig = write_kubeconfig(sites)?.display(),
    );
    Ok(())
}

/// One kubeconfig with a context for each cluster.
fn write_kubeconfig(sites: &[Site]) -> Result<PathBuf> {
    let (mut clusters, mut users, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
    for Site { name, spoke, .. } in sites {
        let own = spoke.plane.access.document();
        clusters.push(json!({"name": name, "cluster": own["clusters"][0]["cluster"]}));
        users.push(json!({"name": name, "user": own["users"][0]["user"]}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    let merged = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": CLUSTERS[0].0,
        "clusters": clusters, "users": users, "contexts": contexts,
    });
    let path = scratch("fleet")?.join("kubeconfig");
    fs::write(&path, merged.to_string())?;
    Ok(path)
}
