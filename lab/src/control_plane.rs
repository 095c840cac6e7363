//! etcd, an API server, the controllers and the scheduler, on loopback.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use base64::{Engine, engine::general_purpose::STANDARD};
use kube::config::Kubeconfig;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use crate::{Port, Process, kubelet::Kubelet, random_word, scratch, tool};

/// Those that workloads need. The node controllers would evict every pod, since no node has a heartbeat.
const CONTROLLERS: &str = "deployment,replicaset,daemonset,statefulset,job,cronjob,endpointslice,ttl-after-finished,\
garbagecollector,namespace,resourcequota,disruption,clusterrole-aggregation,persistentvolume-binder,pvc-protection";

/// The processes behind a [`crate::Spoke`].
pub struct ControlPlane {
    pub(crate) kubelet: Kubelet,
    /// The controller manager and the scheduler.
    pub controllers: [Process; 2],
    pub api_server: Process,
    pub etcd: Process,
    pub(crate) access: Access,
    pub(crate) kubeconfig: PathBuf,
    ports: [Port; 3],
}

/// What a kubeconfig says.
#[derive(Clone)]
pub(crate) struct Access {
    pub server: SocketAddr,
    pub ca: String,
    pub token: String,
    pub namespace: String,
}

impl ControlPlane {
    pub(crate) async fn start() -> Result<Self> {
        let directory = scratch("control-plane")?;
        let ports = [Port::reserve()?, Port::reserve()?, Port::reserve()?];
        let [api_port, etcd_port, peer_port] = &ports;
        let access = Access {
            server: api_port.address(),
            ca: write_keys(&directory)?,
            token: random_word(32),
            namespace: "default".into(),
        };
        let admin = format!("{},admin,admin,system:masters\n", access.token);
        fs::write(directory.join("tokens.csv"), admin)?;
        let kubeconfig = access.write()?;

        let start = |program: &str, arguments: &str| {
            let mut command = Command::new(tool(program)?);
            command
                .current_dir(&directory)
                // Memory is traded for CPU, which tests are shorter of.
                .env("GOGC", "300")
                .args(arguments.split_whitespace());
            Process::spawn(program, command)
        };
        let etcd = start("etcd", &etcd_arguments(etcd_port, peer_port))?;
        let api_server = start("kube-apiserver", &api_server_arguments(api_port, etcd_port))?;
        await_ready(&api_server, &access).await?;

        fs::copy(&kubeconfig, directory.join("kubeconfig"))?;
        let common = "--kubeconfig=kubeconfig --secure-port=0 --leader-elect=false \
                      --kube-api-qps=200 --kube-api-burst=400";
        let controllers = format!("{common} --controllers={CONTROLLERS}");
        Ok(Self {
            controllers: [
                start("kube-controller-manager", &controllers)?,
                start("kube-scheduler", common)?,
            ],
            kubelet: Kubelet::start(access.client().await?),
            api_server,
            etcd,
            access,
            kubeconfig,
            ports,
        })
    }

    /// Starts a controller manager that contends for its Lease, and leaves the work to the lab's own.
    pub fn controller_manager_candidate(&self) -> Result<Process> {
        let mut command = Command::new(tool("kube-controller-manager")?);
        let arguments = "--secure-port=0 --controllers=ttl-after-finished --leader-elect-lease-duration=8s \
                         --leader-elect-renew-deadline=7s --leader-elect-retry-period=1s";
        command
            .arg("--kubeconfig")
            .arg(&self.kubeconfig)
            .args(arguments.split_whitespace());
        Process::spawn("kube-controller-manager", command)
    }

    /// Where the API server listens.
    pub fn address(&self) -> SocketAddr {
        self.ports[0].address()
    }

    /// Kills the API server if it runs, starts it again, and waits until it is ready.
    /// Its watch cache starts anew, so a watch from before the last write has expired.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.api_server.restart()?;
        await_ready(&self.api_server, &self.access).await
    }
}

impl Access {
    pub fn document(&self) -> serde_json::Value {
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": {
                "server": format!("https://{}", self.server),
                "certificate-authority-data": STANDARD.encode(&self.ca),
            }}],
            "users": [{"name": "lab", "user": {"token": self.token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": self.namespace}}],
        })
    }

    pub fn write(&self) -> Result<PathBuf> {
        use std::os::unix::fs::PermissionsExt;
        let path = scratch("access")?.join("kubeconfig");
        fs::write(&path, self.document().to_string())?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        Ok(path)
    }

    pub async fn client(&self) -> Result<kube::Client> {
        let kubeconfig: Kubeconfig = serde_json::from_value(self.document())?;
        let mut config =
            kube::Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await?;
        config.proxy_url = None;
        Ok(config.try_into()?)
    }
}

async fn await_ready(api_server: &Process, access: &Access) -> Result<()> {
    let client = access.client().await?;
    let ready = || async {
        // The second is made a moment after the server says that it is ready.
        for path in ["/readyz", "/api/v1/namespaces/kube-system"] {
            let answer = client.request_text(http::Request::get(path).body(Vec::new())?);
            tokio::time::timeout(Duration::from_secs(10), answer)
                .await
                .context(path)??;
        }
        Ok(())
    };
    api_server.await_ready(ready).await
}

/// Writes the API server's certificate and the service accounts' key, and gives the CA.
fn write_keys(directory: &Path) -> Result<String> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, "vitals-lab");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
    let key = KeyPair::generate()?;
    let names = ["127.0.0.1".to_owned(), "localhost".to_owned()];
    let certificate = CertificateParams::new(names)?.signed_by(&key, &authority)?;
    fs::write(directory.join("tls.crt"), certificate.pem())?;
    fs::write(directory.join("tls.key"), key.serialize_pem())?;
    let accounts = KeyPair::generate()?;
    fs::write(directory.join("accounts.key"), accounts.serialize_pem())?;
    fs::write(directory.join("accounts.pub"), accounts.public_key_pem())?;
    Ok(authority.pem())
}

fn etcd_arguments(client: &Port, peer: &Port) -> String {
    format!(
        "--data-dir=etcd --unsafe-no-fsync --heartbeat-interval=50 --election-timeout=250
         --listen-client-urls=http://{client} --advertise-client-urls=http://{client}
         --listen-peer-urls=http://{peer} --initial-advertise-peer-urls=http://{peer}
         --initial-cluster=default=http://{peer}"
    )
}

fn api_server_arguments(port: &Port, etcd: &Port) -> String {
    format!(
        "--etcd-servers=http://{etcd} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={}
         --tls-cert-file=tls.crt --tls-private-key-file=tls.key --cert-dir=.
         --authorization-mode=RBAC --token-auth-file=tokens.csv --service-account-issuer=https://{port}
         --service-account-key-file=accounts.pub --service-account-signing-key-file=accounts.key
         --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16 --allow-privileged
         --disable-admission-plugins=TaintNodesByCondition,ServiceAccount
         --enable-priority-and-fairness=false --profiling=false",
        port.number()
    )
}
