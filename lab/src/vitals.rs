use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::{HubBuilder, Output, Process, run_with_input, scratch};

/// A build of the `vitals` binary.
#[derive(Clone)]
pub struct Vitals {
    binary: PathBuf,
    /// `vitals-agent`, of the same build.
    agent_binary: Option<PathBuf>,
}

/// A running agent. `process.restart()` keeps its identity.
pub struct Agent {
    pub process: Process,
    pub state_dir: PathBuf,
}

impl Vitals {
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            agent_binary: None,
        }
    }

    /// Has agents run this `vitals-agent`, and not `vitals agent`.
    pub fn with_agent(mut self, binary: impl Into<PathBuf>) -> Self {
        self.agent_binary = Some(binary.into());
        self
    }

    /// Builds both binaries in this checkout, with Cargo's profile `dev` or `release`.
    pub fn build(profile: &str) -> Result<Self> {
        let of_agent = if profile == "release" {
            "agent"
        } else {
            profile
        };
        Ok(Self::new(build("vitals", profile)?).with_agent(build("vitals-agent", of_agent)?))
    }

    pub fn binary(&self) -> &Path {
        &self.binary
    }

    /// The binary with these arguments, cut off from the user's kubeconfig, hub and proxy.
    /// Give it to [`crate::run`] or [`Process::spawn`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        isolated(&self.binary, arguments)
    }

    /// As [`Self::command`], for an agent.
    pub fn agent_command(&self, arguments: &[&str]) -> Command {
        match &self.agent_binary {
            Some(binary) => isolated(binary, arguments),
            None => self.command(&[&["agent"], arguments].concat()),
        }
    }

    /// Runs a command that needs no hub.
    pub async fn run(&self, arguments: &[&str]) -> Result<Output> {
        self.run_with_input(arguments, "").await
    }

    pub async fn run_with_input(
        &self,
        arguments: &[&str],
        input: impl AsRef<[u8]>,
    ) -> Result<Output> {
        run_with_input(self.command(arguments), input).await
    }

    pub fn hub(&self) -> HubBuilder {
        HubBuilder::new(self.clone())
    }

    /// Starts an agent with a new state directory, and does not wait for it to join.
    pub fn agent(&self, join_token: &str, kubeconfig: &Path) -> Result<Agent> {
        self.agent_with(join_token, kubeconfig, |_| {})
    }

    /// As [`Self::agent`], with further arguments or variables.
    pub fn agent_with(
        &self,
        join_token: &str,
        kubeconfig: &Path,
        change: impl FnOnce(&mut Command),
    ) -> Result<Agent> {
        self.agent_in(scratch("agent-state")?, join_token, kubeconfig, change)
    }

    /// Ends `old`, and starts an agent on its state directory.
    pub fn agent_after(&self, old: &Agent, join_token: &str, kubeconfig: &Path) -> Result<Agent> {
        old.process.kill()?;
        self.agent_in(old.state_dir.clone(), join_token, kubeconfig, |_| {})
    }

    fn agent_in(
        &self,
        state_dir: PathBuf,
        join_token: &str,
        kubeconfig: &Path,
        change: impl FnOnce(&mut Command),
    ) -> Result<Agent> {
        let mut command = self.agent_command(&["--join", join_token]);
        command.arg("--state-dir").arg(&state_dir);
        command.arg("--kubeconfig").arg(kubeconfig);
        change(&mut command);
        Ok(Agent {
            process: Process::spawn("agent", command)?,
            state_dir,
        })
    }
}

fn isolated(binary: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(binary);
    for (name, _) in env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        if upper.starts_with("VITALS_")
            || upper.starts_with("KUBERNETES_")
            || upper.ends_with("_PROXY")
        {
            command.env_remove(name);
        }
    }
    for name in ["KUBECONFIG", "HOME", "XDG_CONFIG_HOME"] {
        command.env(name, "/nonexistent");
    }
    command.args(arguments);
    command
}

fn build(name: &str, profile: &str) -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    // `cargo run` sets these, and build scripts that read them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    let output = cargo
        .args(["build", "--bin", name, "--profile", profile])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(output.status.success(), "{name} does not build");
    serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter::<serde_json::Value>()
        .filter_map(|message| message.ok()?["executable"].as_str().map(PathBuf::from))
        .find(|path| path.ends_with(name))
        .with_context(|| format!("cargo named no executable {name}"))
}
