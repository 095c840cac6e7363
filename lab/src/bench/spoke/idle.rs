//! What checks and Leases cost an idle agent, beside one without them, and how runs are spread.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use axum::{Router, routing::get};
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use vitals_common::{api::Connection, verdict::Health};

use super::IDLE_FOR;
use crate::{
    Agent, CoreDns, Hub, Proxy, Spoke, Vitals,
    bench::{
        measure::{mib, resident_kib},
        table::Column,
    },
};

const CHECKS: usize = 50;
const LEASES: usize = 10;
const FLEET: usize = 20;
/// As Kubernetes' leader election does.
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// A check's default.
const RUN_EVERY: Duration = Duration::from_secs(30);

/// Three agents watch the workloads that `hub` probes, in the same minute.
/// It gives the memory of the one that does nothing else, in KiB.
pub async fn costs(vitals: &Vitals, hub: &Hub, spoke: &Spoke, out: &mut Column) -> Result<f64> {
    let (dns, target) = (CoreDns::start().await?, Target::start().await?);
    renew_leases(spoke).await?;
    let holders = spoke.clone();
    let _renewing = AbortOnDropHandle::new(tokio::spawn(async move {
        while renew_leases(&holders).await.is_ok() {
            sleep(RENEW_EVERY).await;
        }
    }));
    let probes = json!([{"resource": "leases", "namespace": spoke.namespace, "name": "leader-*"}]);
    hub.apply(&only_on("leases", "probes", probes)).await?;
    let checks = (0..CHECKS).map(|index| check(index, hub, spoke, &target));
    hub.apply(&only_on("checks", "checks", checks.collect()))
        .await?;

    let start = |cluster| Metered::start(vitals, hub, spoke, &dns, cluster);
    let agents = [
        start("plain").await?,
        start("checks").await?,
        start("leases").await?,
    ];
    let all_healthy = async || {
        for (addon, cluster) in [
            ("addon-0", "plain"),
            ("checks", "checks"),
            ("leases", "leases"),
        ] {
            hub.await_health(addon, cluster, Health::Healthy).await?;
        }
        anyhow::Ok(())
    };
    all_healthy().await?;
    sleep(RUN_EVERY).await;

    target.take();
    let before = agents.each_ref().map(Metered::bytes);
    sleep(IDLE_FOR).await;
    let after = agents.each_ref().map(Metered::bytes);
    let runs = target.take();
    let [plain, checking] = [0, 1].map(|index| resident_kib(&agents[index].agent.process));
    all_healthy().await?;

    let rows = [
        "Idle agent's TLS bytes a minute: to the hub, from it".into(),
        format!("Idle bytes with {CHECKS} checks"),
        format!("Idle bytes with {LEASES} Leases that are renewed every 2 s"),
    ];
    for (row, (before, after)) in rows.iter().zip(before.iter().zip(after)) {
        out.put(
            row,
            format!("{}, {}", after.0 - before.0, after.1 - before.1),
        );
    }
    let (plain, checking) = (plain?, checking?);
    out.put("Agent's memory, 100 workloads", mib(plain));
    out.put(
        &format!("Agent's memory with {CHECKS} checks too"),
        format!(
            "{} ({:+.1} MiB)",
            mib(checking),
            (checking - plain) / 1024.0
        ),
    );
    out.put("One agent's runs at one server in a minute", spread(&runs)?);
    drop(agents);
    for cluster in ["plain", "checks", "leases"] {
        hub.delete(&format!("/api/v1/clusters/{cluster}")).await?;
    }
    Ok(plain)
}

/// A fleet is given one check of a shared server, all at the same moment.
pub async fn spread_in_a_fleet(vitals: &Vitals, spoke: &Spoke, out: &mut Column) -> Result<()> {
    let (hub, target) = (vitals.hub().start().await?, Target::start().await?);
    let clusters: Vec<_> = (0..FLEET).map(|index| format!("edge-{index}")).collect();
    let mut agents = Vec::new();
    for cluster in &clusters {
        let token = hub.join_token(cluster, &[]).await?;
        agents.push(vitals.agent_with(&token, spoke.kubeconfig(), |command| {
            command.arg("--allow-checks=127.0.0.1");
        })?);
        hub.await_connection(cluster, Connection::Connected).await?;
    }
    let checks =
        json!([{"name": "serves", "http": {"url": format!("http://{}/", target.address)}}]);
    hub.apply(&addon("shared", json!({"checks": checks})))
        .await?;
    for cluster in &clusters {
        hub.await_health("shared", cluster, Health::Healthy).await?;
    }
    let row = format!("Runs of one check on {FLEET} agents, until all have passed");
    out.put(&row, spread(&target.take())?);
    sleep(IDLE_FOR).await;
    out.put("The same in the next minute", spread(&target.take())?);
    Ok(())
}

/// Every kind in turn, each at a real server. Pages, which cost most, come twice as often.
fn check(index: usize, hub: &Hub, spoke: &Spoke, target: &Target) -> Value {
    let url = format!(
        "http://target.bench.svc.cluster.local:{}/",
        target.address.port()
    );
    let metadata = json!({"name": "canary", "namespace": spoke.namespace});
    let canary = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
    let (kind, settings) = match index % 9 {
        0 | 1 => ("http", json!({"url": url, "contains": "up 1"})),
        2 | 3 => (
            "metric",
            json!({"url": url, "series": "up", "expect": "value == 1"}),
        ),
        4 => (
            "dns",
            json!({"name": "kubernetes.default.svc.cluster.local"}),
        ),
        5 => ("tcp", json!({"address": hub.api_address()})),
        6 => ("tls", json!({"address": spoke.plane.access.server})),
        7 => (
            "grpc",
            json!({"address": hub.agent_address(), "tls": true, "insecureSkipVerify": true}),
        ),
        _ => ("admission", json!({"object": canary, "expect": "Admitted"})),
    };
    json!({"name": format!("{kind}-{index}"), kind: settings})
}

fn addon(name: &str, spec: Value) -> String {
    let metadata = json!({"name": name});
    json!({"apiVersion": "vitals.dev/v1", "kind": "Addon", "metadata": metadata, "spec": spec})
        .to_string()
}

/// An Addon for the one cluster of its name.
fn only_on(name: &str, field: &str, items: Value) -> String {
    let clusters = json!({"matchLabels": {"vitals.dev/cluster": name}});
    addon(name, json!({"clusters": clusters, field: items}))
}

async fn renew_leases(spoke: &Spoke) -> Result<()> {
    for index in 0..LEASES {
        let name = format!("leader-{index}");
        let now = format!("{:.6}", jiff::Timestamp::now());
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name},
            "spec": {"holderIdentity": "a", "leaseDurationSeconds": 15, "renewTime": now},
        });
        let path = spoke.path("coordination.k8s.io/v1", "leases", &name);
        spoke.put(&path, &lease).await?;
    }
    Ok(())
}

/// `runs` are in order.
fn spread(runs: &[Instant]) -> Result<String> {
    ensure!(!runs.is_empty(), "no check ran");
    let in_a_second = (0..runs.len()).map(|first| {
        runs[first..].partition_point(|run| *run - runs[first] < Duration::from_secs(1))
    });
    let most = in_a_second.max().unwrap_or(0);
    Ok(format!("{}, at most {most} in a second", runs.len()))
}

/// An agent whose traffic with the hub is counted.
struct Metered {
    agent: Agent,
    proxy: Proxy,
}

impl Metered {
    async fn start(
        vitals: &Vitals,
        hub: &Hub,
        spoke: &Spoke,
        dns: &CoreDns,
        cluster: &str,
    ) -> Result<Self> {
        let proxy = Proxy::start(&[hub.agent_address()])?;
        let token = hub.join_token(cluster, &[]).await?;
        let agent = vitals.agent_with(&token, spoke.kubeconfig(), |command| {
            command.args([
                format!("--hub={}", proxy.address()),
                format!("--check-resolver={}", dns.address()),
            ]);
            command.args([
                "--allow-checks=*.svc.cluster.local,127.0.0.1",
                "--allow-dry-runs",
            ]);
        })?;
        Ok(Self { agent, proxy })
    }

    fn bytes(&self) -> (u64, u64) {
        (self.proxy.bytes_sent(), self.proxy.bytes_received())
    }
}

/// Serves a page of metrics as long as a controller's, and notes when it is asked.
struct Target {
    address: SocketAddr,
    asked: Arc<Mutex<Vec<Instant>>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Target {
    async fn start() -> Result<Self> {
        let series =
            (0..2_000).map(|n| format!("requests_total{{code=\"200\",route=\"/{n}\"}} {n}\n"));
        let page = axum::body::Bytes::from(series.collect::<String>() + "up 1\n");
        let asked = Arc::new(Mutex::new(Vec::new()));
        let log = asked.clone();
        let serve = async move || {
            log.lock().unwrap().push(Instant::now());
            page
        };
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let serving = axum::serve(listener, Router::new().route("/", get(serve))).into_future();
        Ok(Self {
            address,
            asked,
            _serving: AbortOnDropHandle::new(tokio::spawn(serving)),
        })
    }

    fn take(&self) -> Vec<Instant> {
        std::mem::take(&mut self.asked.lock().unwrap())
    }
}
