use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use reqwest::{Method, RequestBuilder};
use serde::{Serialize, de::DeserializeOwned};
use vitals_common::{
    api::{Applied, ClientConfig, ClusterView, Connection, JoinTokenRequest, JoinTokenView, Page},
    verdict::{Health, Verdict},
};

use crate::{Agent, Output, Port, Process, Vitals, eventually, run_with_input, scratch};

/// How to start a [`Hub`].
pub struct HubBuilder {
    vitals: Vitals,
    arguments: Vec<String>,
    variables: Vec<(String, String)>,
    data_dir: Option<PathBuf>,
}

/// A running `vitals hub`, and an administrator's client of it.
pub struct Hub {
    pub process: Process,
    pub data_dir: PathBuf,
    /// The content of `admin.yaml`.
    pub admin: ClientConfig,
    /// Sends no token, and has no time limit.
    pub http: reqwest::Client,
    vitals: Vitals,
    agent_port: Port,
    api_port: Port,
}

impl HubBuilder {
    pub(crate) fn new(vitals: Vitals) -> Self {
        Self {
            vitals,
            arguments: Vec::new(),
            variables: Vec::new(),
            data_dir: None,
        }
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments
            .extend(arguments.iter().map(|&argument| argument.into()));
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Runs it with a clock that is off, such as by `+0.1` seconds.
    pub async fn clock(self, offset: &str) -> Result<Self> {
        let mut ask = Command::new(crate::tool("faketime")?);
        ask.args(["-m", "now", "printenv", "LD_PRELOAD"]);
        let library = crate::run(ask).await?.success()?;
        let hub = self
            .env("LD_PRELOAD", library.trim())
            .env("FAKETIME", offset);
        Ok(hub.env("FAKETIME_DONT_FAKE_MONOTONIC", "1"))
    }

    pub fn grace(self, grace: &str) -> Self {
        self.args(&["--grace", grace])
    }

    pub fn database(self, url: &str) -> Self {
        self.args(&["--database-url", url])
    }

    /// Where join tokens send agents, such as to a [`crate::Proxy`]. Left out, to the hub itself.
    pub fn advertise(self, address: SocketAddr) -> Self {
        self.args(&["--advertise", &address.to_string()])
    }

    /// Left out, a new directory.
    pub fn data_dir(mut self, directory: &Path) -> Self {
        self.data_dir = Some(directory.into());
        self
    }

    /// Starts it, and waits until it is ready.
    pub async fn start(self) -> Result<Hub> {
        let data_dir = self.data_dir.map_or_else(|| scratch("hub-data"), Ok)?;
        let (agent_port, api_port) = (Port::reserve()?, Port::reserve()?);
        let (agents, api) = (agent_port.to_string(), api_port.to_string());
        let mut command = self
            .vitals
            .command(&["hub", "--listen", &agents, "--api-listen", &api]);
        command
            .arg("--data-dir")
            .arg(&data_dir)
            .env("VITALS_ADVERTISE", &agents)
            .envs(self.variables)
            .args(self.arguments);
        let process = Process::spawn("hub", command)?;

        let read_admin = || -> Result<ClientConfig> {
            let text = fs::read_to_string(data_dir.join("admin.yaml"))?;
            let admin: ClientConfig = serde_saphyr::from_str(&text)?;
            let port = format!(":{}", api_port.number());
            ensure!(
                admin.server.ends_with(&port),
                "admin.yaml is an older hub's"
            );
            Ok(admin)
        };
        process.await_ready(|| async { read_admin() }).await?;
        let admin = read_admin()?;
        let authorities = admin.ca.as_deref().unwrap_or_default().as_bytes();
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only(reqwest::Certificate::from_pem_bundle(authorities)?)
            .build()?;
        let hub = Hub {
            process,
            data_dir,
            admin,
            http,
            vitals: self.vitals,
            agent_port,
            api_port,
        };
        hub.await_ready().await?;
        Ok(hub)
    }
}

impl Hub {
    pub fn agent_address(&self) -> SocketAddr {
        self.agent_port.address()
    }

    pub fn api_address(&self) -> SocketAddr {
        self.api_port.address()
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.admin.server)
    }

    /// The path of `admin.yaml`.
    pub fn config(&self) -> PathBuf {
        self.data_dir.join("admin.yaml")
    }

    /// Kills it if it runs, starts it again on the same data and ports, and waits until it is ready.
    pub async fn restart(&self) -> Result<()> {
        self.process.restart()?;
        self.await_ready().await
    }

    pub async fn await_ready(&self) -> Result<()> {
        self.process.await_ready(|| self.text("/readyz")).await
    }

    /// A request with the administrator's token, and no time limit.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, self.url(path));
        request.bearer_auth(&self.admin.token)
    }

    /// The body of a GET. Here and below, an answer that is not a success is an error with its status and body.
    pub async fn text(&self, path: &str) -> Result<String> {
        send(self.request(Method::GET, path)).await
    }

    /// The sum of a metric's series.
    pub async fn metric(&self, name: &str) -> Result<f64> {
        let text = self.text("/metrics").await?;
        let series = text
            .lines()
            .filter_map(|line| line.strip_prefix(name)?.strip_prefix([' ', '{']));
        Ok(series
            .map(|rest| rest.rsplit(' ').next().unwrap_or(rest).parse::<f64>())
            .sum::<Result<_, _>>()?)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        send_for_json(self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        send_for_json(self.request(Method::POST, path).json(body)).await
    }

    pub async fn delete(&self, path: &str) -> Result<()> {
        send(self.request(Method::DELETE, path)).await.map(drop)
    }

    /// Stores definitions, given as YAML or JSON.
    pub async fn apply(&self, definitions: &str) -> Result<Vec<Applied>> {
        let request = self.request(Method::POST, "/api/v1/apply");
        let page: Page<_> = send_for_json(request.body(definitions.to_owned())).await?;
        Ok(page.items)
    }

    pub async fn join_token(&self, cluster: &str, labels: &[(&str, &str)]) -> Result<String> {
        let labels = labels
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        let request = JoinTokenRequest {
            cluster: cluster.into(),
            labels: labels.collect(),
            ..Default::default()
        };
        let made: JoinTokenView = self.post("/api/v1/join-tokens", &request).await?;
        made.token.context("the hub gave no token")
    }

    /// Enrols a cluster, starts its agent, and waits until it is connected.
    pub async fn attach(
        &self,
        cluster: &str,
        labels: &[(&str, &str)],
        kubeconfig: &Path,
    ) -> Result<Agent> {
        let token = self.join_token(cluster, labels).await?;
        let agent = self.vitals.agent(&token, kubeconfig)?;
        self.await_connection(cluster, Connection::Connected)
            .await?;
        Ok(agent)
    }

    pub async fn cluster(&self, name: &str) -> Result<ClusterView> {
        self.get(&format!("/api/v1/clusters/{name}")).await
    }

    pub async fn verdict(&self, addon: &str, cluster: &str) -> Result<Verdict> {
        self.get(&format!("/api/v1/addons/{addon}/clusters/{cluster}"))
            .await
    }

    #[track_caller]
    pub fn await_connection(
        &self,
        cluster: &str,
        connection: Connection,
    ) -> impl Future<Output = Result<ClusterView>> {
        eventually(
            "a cluster's connection",
            move || self.cluster(cluster),
            move |view| view.status.connection == connection,
        )
    }

    #[track_caller]
    pub fn await_verdict(
        &self,
        addon: &str,
        cluster: &str,
        holds: impl FnMut(&Verdict) -> bool,
    ) -> impl Future<Output = Result<Verdict>> {
        eventually("a verdict", move || self.verdict(addon, cluster), holds)
    }

    /// Waits for a verdict that has this health and, unless that is Unknown, is not stale.
    #[track_caller]
    pub fn await_health(
        &self,
        addon: &str,
        cluster: &str,
        health: Health,
    ) -> impl Future<Output = Result<Verdict>> {
        self.await_verdict(addon, cluster, move |verdict| {
            verdict.health == health && (!verdict.stale || health == Health::Unknown)
        })
    }

    /// A client command aimed at this hub, to give to [`Process::spawn`] or [`crate::run`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.vitals.command(arguments);
        command.env("VITALS_CONFIG", self.config());
        command
    }

    /// Runs a client command against this hub.
    pub async fn cli(&self, arguments: &[&str]) -> Result<Output> {
        self.cli_with_input(arguments, "").await
    }

    /// Runs a command whose words are parted by spaces, and which must succeed.
    pub async fn printed(&self, command: &str) -> Result<String> {
        let output = self.cli(&Vec::from_iter(command.split(' '))).await?;
        Ok(output.success()?.trim_end().to_owned())
    }

    pub async fn cli_with_input(
        &self,
        arguments: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Result<Output> {
        run_with_input(self.command(arguments), input).await
    }
}

async fn send(request: RequestBuilder) -> Result<String> {
    let response = request.timeout(Duration::from_secs(60)).send().await?;
    let (status, path) = (response.status(), response.url().path().to_owned());
    let body = response.text().await?;
    ensure!(status.is_success(), "{path}: {status}: {body}");
    Ok(body)
}

async fn send_for_json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let body = send(request).await?;
    serde_json::from_str(&body).with_context(|| format!("reading {body}"))
}
