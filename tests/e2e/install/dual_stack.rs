//! The addresses on which the charts listen, tried in a network namespace that has nothing but loopback.

use std::{ffi::OsStr, process::Command};

use anyhow::Result;
use serde_json::json;
use vitals_lab::{Process, Spoke, run, scratch, tool};

use super::{arguments, template};
use crate::vitals;

struct Network(Process);

impl Network {
    async fn start() -> Result<Self> {
        let mut command = Command::new(tool("unshare")?);
        let script = r#""$0" link set lo up && echo ready && exec sleep infinity"#;
        command.args(["--map-root-user", "--net", "sh", "-c", script]);
        command.arg(tool("ip")?);
        let holder = Process::spawn("network", command)?;
        let ready = || async {
            anyhow::ensure!(holder.stdout() == "ready\n");
            Ok(())
        };
        holder.await_ready(ready).await?;
        Ok(Self(holder))
    }

    fn command(&self, program: impl AsRef<OsStr>, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(tool("nsenter")?);
        command.env_clear().env("KUBECONFIG", "/nonexistent");
        command.arg(format!("--target={}", self.0.id()));
        command.args(["--user", "--net", "--preserve-credentials"]);
        command.arg(program).args(arguments);
        Ok(command)
    }

    async fn await_answers(&self, process: &Process, port: u16) -> Result<()> {
        for host in ["127.0.0.1", "[::1]"] {
            let url = format!("http://{host}:{port}/healthz");
            let curl = ["--disable", "--fail", "--globoff", &url];
            let ask = || async { run(self.command(tool("curl")?, &curl)?).await?.success() };
            process.await_ready(ask).await?;
        }
        Ok(())
    }
}

#[tokio::test]
async fn a_hub_and_an_agent_answer_on_ipv4_and_ipv6() -> Result<()> {
    let (spoke, network, vitals) = (Spoke::shared().await?, Network::start().await?, vitals());
    let start = async |chart: &str, own: &[&str]| {
        let pod = template(&spoke, chart, &json!({})).await?;
        let listening = arguments(&pod)
            .into_iter()
            .filter(|flag| flag.contains("listen="));
        let mut command = network.command(vitals.binary(), own)?;
        command.args(listening);
        Process::spawn(chart, command)
    };
    let data = scratch("hub")?.display().to_string();
    let own = [
        "hub",
        "--data-dir",
        &data,
        "--api-behind-proxy",
        "--advertise=[::1]:7443",
    ];
    let hub = start("vitals-hub", &own).await?;
    network.await_answers(&hub, 7480).await?;
    let config = format!("--config={data}/admin.yaml");
    let cli = async |arguments: &[&str]| {
        let command = network.command(vitals.binary(), &[arguments, &[&config]].concat())?;
        run(command).await?.success()
    };

    for (cluster, address) in [("six", "[::1]:7443"), ("four", "127.0.0.1:7443")] {
        let token = cli(&["join-token", cluster]).await?;
        let state = scratch("agent")?.display().to_string();
        let own = [
            "agent",
            "--join",
            token.trim(),
            "--state-dir",
            &state,
            "--hub",
            address,
        ];
        let agent = start("vitals-agent", &own).await?;
        network.await_answers(&agent, 8081).await?;
        // No API server is in this network, and that is what an agent that has joined tells the hub.
        hub.await_log(&format!("cluster={cluster} cause=")).await?;
    }

    // Someone who takes the agents' port for the page's is logged by an IPv4 address.
    run(network.command(tool("curl")?, &["--disable", "http://127.0.0.1:7443"])?).await?;
    hub.await_log("address=127.0.0.1:").await
}
