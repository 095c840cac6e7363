//! Installs the project's charts with real Helm, and runs what they describe.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::{ConfigMap, Container, Pod, PodSpec, Secret};
use kube::Api;
use serde_json::Value;

use crate::{Port, Process, Spoke, Vitals, run_with_input, scratch, tool};

/// Where the images have it.
const AGENT_IN_IMAGE: &str = "/usr/local/bin/vitals-agent";

/// A pod's one container, as a process on loopback with the pod's arguments, variables, volumes and account.
pub struct Contained {
    pub process: Process,
    /// What stands in for each of the container's ports, by its name.
    pub ports: BTreeMap<String, Port>,
}

impl Spoke {
    /// Runs `helm ARGUMENTS CHART` in this namespace, with a chart of `deploy/charts`.
    pub async fn helm(&self, arguments: &[&str], chart: &str, values: &Value) -> Result<String> {
        let home = scratch("helm")?;
        let mut helm = Command::new(tool("helm")?);
        helm.env_clear()
            .env("HOME", home)
            .env("KUBECONFIG", self.kubeconfig())
            .args(arguments)
            .arg(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("../deploy/charts")
                    .join(chart),
            )
            .args(["--namespace", &self.namespace, "--values", "-"]);
        run_with_input(helm, values.to_string()).await?.success()
    }

    /// Starts what a kubelet would for this pod. A claim's files are kept in `claims`.
    pub async fn run_pod(&self, vitals: &Vitals, pod: &Pod, claims: &Path) -> Result<Contained> {
        let spec = pod.spec.as_ref().context("the pod has no spec")?;
        let container = spec
            .containers
            .first()
            .context("the pod has no container")?;
        let mut stand_ins = self.mount(spec, container, claims).await?;
        let mut ports = BTreeMap::new();
        for declared in container.ports.iter().flatten() {
            let port = Port::reserve()?;
            let inside = format!("[::]:{}", declared.container_port);
            stand_ins.push((inside, port.to_string()));
            ports.insert(declared.name.clone().unwrap_or_default(), port);
        }

        let mut command = match container.command.as_deref() {
            None => vitals.command(&[]),
            Some([program]) if program == AGENT_IN_IMAGE => vitals.agent_command(&[]),
            Some(other) => anyhow::bail!("the image has no program {other:?}"),
        };
        for argument in container.args.iter().flatten() {
            let found = stand_ins
                .iter()
                .find(|(inside, _)| argument.contains(&format!("={inside}")));
            let argument = found.map_or(argument.clone(), |(inside, ours)| {
                argument.replacen(inside, ours, 1)
            });
            anyhow::ensure!(
                !argument.contains("=[::]:") && !argument.contains("=0.0.0.0:"),
                "{argument} is not a port of the container"
            );
            // A kubelet reads `$$` as an escaped `$`.
            command.arg(argument.replace("$$", "$"));
        }
        for source in container.env_from.iter().flatten() {
            let secret = source.secret_ref.as_ref().context("not a Secret")?;
            command.envs(self.secret(&secret.name).await?);
        }
        for variable in container.env.iter().flatten() {
            let from = variable
                .value_from
                .as_ref()
                .and_then(|from| from.secret_key_ref.as_ref());
            let value = match from {
                None => variable.value.clone(),
                Some(from) if from.optional == Some(true) => self
                    .secret(&from.name)
                    .await
                    .ok()
                    .and_then(|mut data| data.remove(&from.key)),
                Some(from) => Some(
                    self.secret(&from.name)
                        .await?
                        .remove(&from.key)
                        .context("no such key")?,
                ),
            };
            command.envs(value.map(|value| (&variable.name, value)));
        }
        if spec.automount_service_account_token != Some(false) {
            let account = spec.service_account_name.as_deref().unwrap_or("default");
            command.env("KUBECONFIG", self.kubeconfig_of(account).await?);
        }
        Ok(Contained {
            process: Process::spawn(&container.name, command)?,
            ports,
        })
    }

    /// The content of a Secret in this namespace.
    pub async fn secret(&self, name: &str) -> Result<BTreeMap<String, String>> {
        let secret = Api::<Secret>::default_namespaced(self.client.clone())
            .get(name)
            .await?;
        let entries = secret.data.into_iter().flatten();
        entries
            .map(|(key, bytes)| Ok((key, String::from_utf8(bytes.0)?)))
            .collect()
    }

    /// Gives each mount's path, with the directory that stands in for it.
    async fn mount(
        &self,
        spec: &PodSpec,
        container: &Container,
        claims: &Path,
    ) -> Result<Vec<(String, String)>> {
        let mut stand_ins = Vec::new();
        for mount in container.volume_mounts.iter().flatten() {
            let mut volumes = spec.volumes.iter().flatten();
            let volume = volumes
                .find(|volume| volume.name == mount.name)
                .context("no such volume")?;
            let directory: PathBuf = match &volume.persistent_volume_claim {
                Some(claim) => claims.join(&claim.claim_name),
                None => scratch("volume")?,
            };
            fs::create_dir_all(&directory)?;
            if let Some(name) = volume
                .secret
                .as_ref()
                .and_then(|source| source.secret_name.as_ref())
            {
                for (key, content) in self.secret(name).await? {
                    fs::write(directory.join(key), content)?;
                }
            }
            if let Some(source) = &volume.config_map {
                let api = Api::<ConfigMap>::default_namespaced(self.client.clone());
                for (key, content) in api.get(&source.name).await?.data.into_iter().flatten() {
                    fs::write(directory.join(key), content)?;
                }
            }
            stand_ins.push((mount.mount_path.clone(), directory.display().to_string()));
        }
        Ok(stand_ins)
    }
}
