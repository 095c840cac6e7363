//! The first minute, with only a kubeconfig: `vitals up` and `vitals discover`.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_common::{
    api::{ClientConfig, ClusterView, Explanation, Fleet},
    definition,
    verdict::Health,
};
use vitals_lab::{Port, Process, Proxy, Spoke, eventually, run, scratch, tool, workload};

use crate::{
    agent::parts::{APPLICATION, HELM_RELEASE, KUSTOMIZATION, put_owner},
    vitals,
};

/// A kubeconfig with several contexts.
#[derive(Default)]
struct Contexts {
    clusters: Vec<Value>,
    users: Vec<Value>,
    contexts: Vec<Value>,
}

/// A running `vitals up`.
struct Up {
    process: Process,
    config: PathBuf,
}

impl Contexts {
    /// The cluster and the user that were added last.
    fn last(&mut self) -> (&mut Value, &mut Value) {
        let at = self.users.len() - 1;
        (
            &mut self.clusters[at]["cluster"],
            &mut self.users[at]["user"],
        )
    }

    /// With a `plugin`, the token comes from a script that first runs those lines of shell.
    fn add(&mut self, name: &str, kubeconfig: &Path, plugin: Option<&str>) -> Result<()> {
        let single: Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
        let mut user = single["users"][0]["user"].clone();
        if let Some(lines) = plugin {
            let version = "client.authentication.k8s.io/v1";
            let credential =
                json!({"apiVersion": version, "kind": "ExecCredential", "status": user});
            let script = format!("{lines}\necho '{credential}'");
            user = json!({"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}});
        }
        self.clusters
            .push(json!({"name": name, "cluster": single["clusters"][0]["cluster"]}));
        self.users.push(json!({"name": name, "user": user}));
        self.contexts
            .push(json!({"name": name, "context": {"cluster": name, "user": name}}));
        Ok(())
    }

    /// The first context is the current one.
    fn write(&self) -> Result<String> {
        let path = scratch("contexts")?.join("kubeconfig");
        let document = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": self.contexts[0]["name"],
            "clusters": self.clusters, "users": self.users, "contexts": self.contexts,
        });
        fs::write(&path, document.to_string())?;
        Ok(path.to_string_lossy().into_owned())
    }
}

impl Up {
    async fn start(kubeconfig: &str, flags: &[&str]) -> Result<Self> {
        let mut command = vitals().command(&[&["up"], flags].concat());
        command.env("KUBECONFIG", format!("/nonexistent:{kubeconfig}"));
        command.env("TMPDIR", scratch("up")?);
        let process = Process::spawn("up", command)?;
        process.await_log("admin.yaml\n").await?;
        let config = word_with(&process.stdout(), "VITALS_CONFIG=")?
            .replace("VITALS_CONFIG=", "")
            .into();
        Ok(Self { process, config })
    }

    async fn json<T: serde::de::DeserializeOwned>(&self, arguments: &[&str]) -> Result<T> {
        let mut command = vitals().command(arguments);
        command
            .env("VITALS_CONFIG", &self.config)
            .env("VITALS_OUTPUT", "json");
        run(command).await?.json()
    }

    /// Waits until each cluster has these cells, written as `CLUSTER: ADDON=HEALTH …`.
    async fn await_rows(&self, expected: &[&str]) -> Result<()> {
        let rows = || async {
            let fleet: Fleet = self.json(&["status"]).await?;
            let rows = fleet.clusters.iter().map(|cluster| {
                let cells = fleet.addons.iter().zip(&cluster.cells);
                let cells = cells.filter_map(|(addon, cell)| {
                    Some(format!(" {}={}", addon.name, cell.as_ref()?.health))
                });
                format!("{}:{}", cluster.name, cells.collect::<String>())
            });
            Ok(rows.collect::<Vec<_>>())
        };
        let has_all = |rows: &Vec<String>| {
            rows.len() == expected.len()
                && expected
                    .iter()
                    .all(|row| rows.iter().any(|found| found == row))
        };
        eventually("the fleet", rows, has_all).await.map(drop)
    }
}

fn word_with(text: &str, part: &str) -> Result<String> {
    let word = text.split_whitespace().find(|word| word.contains(part));
    Ok(word
        .with_context(|| format!("no {part} in {text}"))?
        .to_owned())
}

async fn install(spoke: &Spoke, kind: &str, name: &str, image: &str, marks: Value) -> Result<()> {
    let mut object = workload(kind, name, image, 1);
    object["metadata"] = marks;
    object["metadata"]["name"] = name.into();
    spoke.put_workload(&object).await
}

fn release(name: &str) -> Value {
    json!({"annotations": {"meta.helm.sh/release-name": name}})
}

#[tokio::test]
async fn up_finds_the_addons_and_no_context_holds_up_another() -> Result<()> {
    let (eu, us) = tokio::try_join!(Spoke::private(), Spoke::private())?;
    install(
        &eu,
        "Deployment",
        "controller",
        "ingress:1",
        release("ingress"),
    )
    .await?;
    install(&eu, "DaemonSet", "proxy", "proxy:1", release("ingress")).await?;
    install(&eu, "StatefulSet", "loose", "db:1", json!({})).await?;
    install(
        &us,
        "Deployment",
        "controller",
        "ingress:2-crash",
        release("ingress"),
    )
    .await?;
    let service = json!({"metadata": {"name": "front"}, "spec": {"type": "LoadBalancer", "selector": {"app": "loose"}, "ports": [{"port": 80}]}});
    eu.post(&eu.path("v1", "services", ""), &service).await?;
    let reader = json!([{"apiGroups": ["", "apps", "apiextensions.k8s.io"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    let read_only = eu.service_account("reader", reader).await?;
    let off = Proxy::start(&[us.plane.address()])?;
    let silent = Proxy::start(&[us.plane.address()])?;
    off.cut();
    silent.half_open();

    let mut contexts = Contexts::default();
    contexts.add("arn:aws:eks:eu-west-1:111:cluster/EU", &read_only, Some(""))?;
    contexts.add("admin@us", us.kubeconfig(), None)?;
    contexts.add("off", &us.kubeconfig_through(off.address())?, None)?;
    contexts.add("silent", &us.kubeconfig_through(silent.address())?, None)?;
    contexts.add(
        "denied",
        us.kubeconfig(),
        Some("echo log in first >&2; exit 1"),
    )?;
    contexts.add(
        "hanging",
        us.kubeconfig(),
        Some("while kill -0 $PPID; do sleep 1; done"),
    )?;
    contexts
        .contexts
        .push(json!({"name": "dangling", "context": {"cluster": "none"}}));
    let kubeconfig = contexts.write()?;

    let up = Up::start(&kubeconfig, &[]).await?;
    let mut rows = [
        "off: ingress=Unknown lab=Unknown",
        "eu: ingress=Healthy lab=Progressing",
        "admin-us: ingress=Degraded",
        "silent: ingress=Unknown lab=Unknown",
        "denied: ingress=Unknown lab=Unknown",
        "hanging: ingress=Unknown lab=Unknown",
        "dangling: ingress=Unknown lab=Unknown",
    ];
    up.await_rows(&rows).await?;
    up.process.await_log("7 clusters: ").await?;
    up.process.await_log("eu: cronjobs.batch, ").await?;
    let address = json!({"status": {"loadBalancer": {"ingress": [{"hostname": "front.test"}]}}});
    eu.patch(&eu.path("v1", "services", "front/status"), &address)
        .await?;
    rows[1] = "eu: ingress=Healthy lab=Healthy";
    up.process.await_log("hanging is Unknown").await?;
    let says_why = |view: &ClusterView| view.status.message.contains("log in first");
    eventually(
        "the cause",
        || up.json(&["get", "cluster", "denied"]),
        says_why,
    )
    .await?;

    off.restore();
    rows[0] = "off: ingress=Degraded";
    up.await_rows(&rows).await?;
    let history: Value = up.json(&["history", "lab"]).await?;
    assert!(
        !history["transitions"].to_string().contains("Missing"),
        "{history}"
    );
    eu.delete(&eu.path("apps/v1", "daemonsets", "proxy"))
        .await?;
    eu.delete(&eu.path("v1", "services", "front")).await?;
    rows[1] = "eu: ingress=Missing lab=Missing";
    up.await_rows(&rows).await?;

    let admin: ClientConfig = serde_saphyr::from_str(&fs::read_to_string(&up.config)?)?;
    assert!(admin.server.starts_with("http://127.0.0.1:"));
    assert_eq!(
        word_with(&up.process.stdout(), "#token=")?,
        format!("{}/#token={}", admin.server, admin.token)
    );
    assert_eq!(fs::metadata(&up.config)?.permissions().mode() & 0o077, 0);
    assert_eq!(up.process.terminate().await?.code, Some(0));
    assert!(!up.config.exists());

    let flags = [
        "discover",
        "--kubeconfig",
        &kubeconfig,
        "--context",
        "admin@us",
        "--context",
        "denied",
    ];
    let partial = vitals().run(&flags).await?;
    assert!(
        partial.stderr.contains("denied") && partial.stdout.contains("name: ingress"),
        "{partial:?}"
    );
    let hanging = [
        "discover",
        "--kubeconfig",
        &kubeconfig,
        "--context",
        "hanging",
        "--timeout",
        "1s",
    ];
    assert_eq!(vitals().run(&hanging).await?.code, Some(3));
    Ok(())
}

#[tokio::test]
async fn discover_prints_what_up_takes_as_a_file() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let argo =
        json!({"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:x/api"}});
    install(&spoke, "Deployment", "api", "api:1", argo).await?;
    install(&spoke, "Deployment", "webhook", "certs:1", release("certs")).await?;
    install(
        &spoke,
        "StatefulSet",
        "issuer",
        "certs:1-missing",
        release("certs"),
    )
    .await?;
    let mut contexts = Contexts::default();
    contexts.add("here", spoke.kubeconfig(), None)?;
    contexts.add("unused", spoke.kubeconfig(), Some("exit 1"))?;
    let kubeconfig = contexts.write()?;

    let found = vitals()
        .run(&[
            "discover",
            "--kubeconfig",
            &kubeconfig,
            "-n",
            &spoke.namespace,
        ])
        .await?;
    assert_eq!(found.stderr, "");
    let found = found.success()?;
    let addons = definition::parse("found", &found)?;
    assert_eq!(
        addons
            .iter()
            .map(|addon| &addon.metadata.name)
            .collect::<Vec<_>>(),
        ["certs", "shop"]
    );
    assert!(!found.contains("clusters"), "{found}");

    let file = scratch("found")?.join("addons.yaml");
    let labelled =
        "apiVersion: vitals.dev/v1\nkind: Cluster\nmetadata: {name: here, labels: {env: lab}}";
    fs::write(&file, format!("{found}---\n{labelled}"))?;
    let up = Up::start(
        &kubeconfig,
        &["--context", "here", "-f", &file.to_string_lossy()],
    )
    .await?;
    up.await_rows(&["here: certs=Degraded shop=Healthy"])
        .await?;
    let fleet: Fleet = up.json(&["status", "-l", "env=lab"]).await?;
    assert_eq!(fleet.counts.worst(), Some(Health::Degraded));

    for (flags, word) in [
        (&["up"][..], "no kubeconfig"),
        (
            &["up", "--kubeconfig", &kubeconfig, "--context", "there"],
            "it has here, unused",
        ),
        (&["up", "--api-listen", "0.0.0.0:0"], "loopback"),
    ] {
        let refused = vitals().run(flags).await?;
        assert!(
            refused.code == Some(2) && refused.stderr.contains(word),
            "{refused:?}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn explain_names_the_label_that_sets_the_failing_clusters_apart() -> Result<()> {
    let (eu, us) = (Spoke::shared().await?, Spoke::shared().await?);
    eu.deploy("api", "api:2.1-missing", 1).await?;
    us.deploy("api", "api:2.0", 1).await?;
    let document = |kind: &str, metadata: Value, spec: Value| json!({"apiVersion": "vitals.dev/v1", "kind": kind, "metadata": metadata, "spec": spec});
    let (mut contexts, mut items, mut probes) = (Contexts::default(), Vec::new(), Vec::new());
    for (spoke, region, size) in [(&eu, "eu", 6), (&us, "us", 8)] {
        probes.push(
            json!({"namespace": spoke.namespace, "clusters": {"matchLabels": {"region": region}}}),
        );
        for index in 0..size {
            let name = format!("{region}-{index}");
            let labels = json!({"region": region, "tier": (index % 2).to_string()});
            items.push(document(
                "Cluster",
                json!({"name": name, "labels": labels}),
                json!({}),
            ));
            contexts.add(&name, spoke.kubeconfig(), None)?;
        }
    }
    items.push(document(
        "Addon",
        json!({"name": "api"}),
        json!({"probes": probes}),
    ));
    let file = scratch("fleet")?.join("fleet.json");
    fs::write(&file, json!({"items": items}).to_string())?;

    let up = Up::start(&contexts.write()?, &["-f", &file.to_string_lossy()]).await?;
    let is_whole = |found: &Explanation| (found.counts.degraded, found.counts.healthy) == (6, 8);
    let found = eventually("every cluster", || up.json(&["explain", "api"]), is_whole).await?;
    assert_eq!(
        found.causes[0].summary,
        "6 clusters: ImagePullBackOff of api:2.1-missing; all have region=eu, and no healthy one does"
    );
    assert_eq!((found.causes.len(), found.causes[0].links.len()), (1, 1));
    Ok(())
}

#[tokio::test]
async fn up_reaches_clusters_by_an_oidc_provider_and_through_socks5() -> Result<()> {
    let (spoke, port) = (Spoke::private().await?, Port::reserve()?);
    install(&spoke, "Deployment", "web", "web:1", release("web")).await?;
    let read = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    let mut contexts = Contexts::default();
    contexts.add("oidc", &spoke.service_account("reader", read).await?, None)?;
    // A service account's token is a JWT that this API server takes, as an ID token would be.
    let user = contexts.last().1;
    let config = json!({"id-token": user["token"], "client-id": "kubectl", "idp-issuer-url": "https://127.0.0.1:1"});
    *user = json!({"auth-provider": {"name": "oidc", "config": config}});

    let mut socks = std::process::Command::new(tool("microsocks")?);
    socks.args(["-i", "127.0.0.1", "-p", &port.number().to_string()]);
    let socks = Process::spawn("microsocks", socks)?;
    let listens = || async { Ok(tokio::net::TcpStream::connect(port.address()).await?) };
    socks.await_ready(listens).await?;
    contexts.add("socks", spoke.kubeconfig(), None)?;
    contexts.last().0["proxy-url"] = format!("socks5://{port}").into();

    let up = Up::start(&contexts.write()?, &[]).await?;
    up.await_rows(&["oidc: web=Healthy", "socks: web=Healthy"])
        .await?;
    socks
        .await_log(&format!("connected to {}", spoke.plane.address()))
        .await
}

#[tokio::test]
async fn discover_and_up_probe_a_gitops_release_by_its_owner() -> Result<()> {
    let spoke = Spoke::private().await?;
    for name in ["shop-api", "shop-web", "blog", "old-chart"] {
        install(&spoke, "Deployment", name, "app:1", release(name)).await?;
    }
    let shop = ["apps/Deployment/shop-api", "apps/Deployment/shop-web"];
    put_owner(&spoke, HELM_RELEASE, "shop", Some(&shop)).await?;
    let blog = ["apps/Deployment/blog", "cert-manager.io/Certificate/blog"];
    put_owner(&spoke, APPLICATION, "blog", Some(&blog)).await?;
    // One lists nothing, and the other would make the whole cluster one addon.
    put_owner(&spoke, HELM_RELEASE, "old-chart", None).await?;
    let releases = ["helm.toolkit.fluxcd.io/HelmRelease/shop"];
    put_owner(&spoke, KUSTOMIZATION, "everything", Some(&releases)).await?;

    let mut contexts = Contexts::default();
    contexts.add("eu", spoke.kubeconfig(), None)?;
    let kubeconfig = contexts.write()?;
    let output = vitals()
        .run(&["discover", "--kubeconfig", &kubeconfig])
        .await?;
    assert!(
        output
            .stderr
            .contains("chart: Certificate.cert-manager.io\n"),
        "{output:?}"
    );
    let printed = output.success()?;
    let roles = vitals()
        .run_with_input(&["derive", "--rbac"], &printed)
        .await?;
    assert!(
        roles
            .stderr
            .contains("the role of blog does not cover its parts"),
        "{roles:?}"
    );
    put_owner(&spoke, APPLICATION, "blog", Some(&blog[..1])).await?;
    let addons: Vec<Value> = serde_saphyr::from_multiple(&printed)?;
    let probes = |addon: &Value| {
        let probes = addon["spec"]["probes"].as_array().into_iter().flatten();
        let probes = probes.map(|probe| json!([probe["resource"], probe["name"], probe["parts"]]));
        json!([addon["metadata"]["name"], probes.collect::<Vec<_>>()])
    };
    let expected = json!([
        ["blog", [["applications", "blog", true]]],
        ["old-chart", [["deployments", "old-chart", null]]],
        ["shop", [["helmreleases", "shop", true]]],
    ]);
    assert_eq!(Value::from_iter(addons.iter().map(probes)), expected);

    let up = Up::start(&kubeconfig, &[]).await?;
    up.await_rows(&["eu: blog=Healthy old-chart=Healthy shop=Healthy"])
        .await?;
    // A new chart drops one workload, which is not missed, and another breaks.
    put_owner(&spoke, HELM_RELEASE, "shop", Some(&shop[..1])).await?;
    spoke
        .delete(&spoke.path("apps/v1", "deployments", "shop-web"))
        .await?;
    spoke.steer("blog", vitals_lab::Behaviour::Crash);
    up.await_rows(&["eu: blog=Degraded old-chart=Healthy shop=Healthy"])
        .await
}
