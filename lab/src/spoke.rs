use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::{
    BACKGROUND, Behaviour, ControlPlane, control_plane::Access, random_word, run_with_input, tool,
};

/// A namespace on a real cluster, which starts with the nodes `node-1` and `node-2`.
/// It belongs to the runtime that made it.
#[derive(Clone)]
pub struct Spoke {
    pub plane: Arc<ControlPlane>,
    /// An administrator's client, whose default namespace is this one.
    pub client: kube::Client,
    pub namespace: String,
    access: Access,
    kubeconfig: PathBuf,
}

impl Spoke {
    /// A new namespace on the cluster that tests share. Give cluster-scoped objects a name that has it.
    pub async fn shared() -> Result<Self> {
        static SHARED: OnceCell<Arc<ControlPlane>> = OnceCell::const_new();
        let plane = SHARED.get_or_try_init(Self::start_plane).await?;
        Self::enter(plane.clone(), &format!("test-{}", random_word(6))).await
    }

    /// The namespace `lab` on a cluster of its own, which takes about ten seconds of CPU to start.
    pub async fn private() -> Result<Self> {
        Self::enter(Self::start_plane().await?, "lab").await
    }

    /// Another namespace on the same cluster, made if need be.
    pub async fn in_namespace(&self, namespace: &str) -> Result<Self> {
        Self::enter(self.plane.clone(), namespace).await
    }

    async fn start_plane() -> Result<Arc<ControlPlane>> {
        let starting = async {
            let plane = Arc::new(ControlPlane::start().await?);
            let spoke = Self::enter(plane.clone(), "default").await?;
            spoke.add_node("node-1").await?;
            spoke.add_node("node-2").await?;
            Ok(plane)
        };
        BACKGROUND.spawn(starting).await?
    }

    async fn enter(plane: Arc<ControlPlane>, namespace: &str) -> Result<Self> {
        let access = Access {
            namespace: namespace.into(),
            ..plane.access.clone()
        };
        let spoke = Self {
            client: access.client().await?,
            kubeconfig: access.write()?,
            namespace: namespace.into(),
            access,
            plane,
        };
        let object = json!({"apiVersion": "v1", "kind": "Namespace"});
        spoke
            .put(&format!("/api/v1/namespaces/{namespace}"), &object)
            .await?;
        Ok(spoke)
    }

    /// An administrator's kubeconfig, in JSON. Its one context is `lab`, in this namespace.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// An administrator's kubeconfig that goes by way of a [`crate::Proxy`] to `plane.address()`.
    pub fn kubeconfig_through(&self, server: SocketAddr) -> Result<PathBuf> {
        let access = self.access.clone();
        Access { server, ..access }.write()
    }

    /// A token of a service account in this namespace.
    pub async fn token_of(&self, account: &str) -> Result<String> {
        let path = self.path("v1", "serviceaccounts", &format!("{account}/token"));
        let issued = self.post(&path, &json!({"spec": {}})).await?;
        let token = issued["status"]["token"].as_str().context("no token")?;
        Ok(token.into())
    }

    /// A kubeconfig of a service account in this namespace.
    pub async fn kubeconfig_of(&self, account: &str) -> Result<PathBuf> {
        let (token, access) = (self.token_of(account).await?, self.access.clone());
        Access { token, ..access }.write()
    }

    /// Makes a service account with these cluster-wide RBAC rules, or changes its rules, and gives its kubeconfig.
    pub async fn service_account(&self, name: &str, rules: Value) -> Result<PathBuf> {
        const RBAC: &str = "rbac.authorization.k8s.io";
        let (version, role) = (format!("{RBAC}/v1"), format!("{}-{name}", self.namespace));
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount"});
        self.put(&self.path("v1", "serviceaccounts", name), &account)
            .await?;
        let rules = json!({"apiVersion": version, "kind": "ClusterRole", "rules": rules});
        self.put(&format!("/apis/{version}/clusterroles/{role}"), &rules)
            .await?;
        let binding = json!({
            "apiVersion": version,
            "kind": "ClusterRoleBinding",
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}],
        });
        self.put(
            &format!("/apis/{version}/clusterrolebindings/{role}"),
            &binding,
        )
        .await?;
        self.kubeconfig_of(name).await
    }

    /// Has the pods of a workload, or one pod, behave so, now and from now on, with no change of template.
    pub fn steer(&self, name: &str, behaviour: Behaviour) {
        self.order(name, Some((behaviour, None)));
    }

    /// As [`Self::steer`], with `message` in the container's waiting and terminated states.
    pub fn steer_saying(&self, name: &str, behaviour: Behaviour, message: &str) {
        self.order(name, Some((behaviour, Some(message.into()))));
    }

    /// Lets the image decide again.
    pub fn unsteer(&self, name: &str) {
        self.order(name, None);
    }

    /// Has an image behave so in this namespace, whatever its tag.
    pub fn steer_image(&self, image: &str, behaviour: Behaviour) {
        let key = (self.namespace.clone(), image.to_owned());
        self.plane.kubelet.order(|orders| {
            orders.images.insert(key, behaviour);
        });
    }

    fn order(&self, name: &str, order: Option<(Behaviour, Option<String>)>) {
        let key = (self.namespace.clone(), name.to_owned());
        self.plane.kubelet.order(|orders| {
            match order {
                Some(order) => orders.workloads.insert(key, order),
                None => orders.workloads.remove(&key),
            };
        });
    }

    /// Joins a node. Every DaemonSet on the cluster sees it, so use a private one.
    pub async fn add_node(&self, name: &str) -> Result<()> {
        let room = json!({"cpu": "64", "memory": "256Gi", "pods": "2000"});
        let node = json!({
            "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
            "status": {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]},
        });
        self.post("/api/v1/nodes", &node).await.map(drop)
    }

    /// Runs kubectl in this namespace, and gives what it prints.
    pub async fn kubectl(&self, arguments: &[&str]) -> Result<String> {
        self.kubectl_with_input(arguments, "").await
    }

    /// `kubectl apply` of YAML or JSON. For one object [`Self::put`] costs far less.
    pub async fn apply(&self, manifests: &str) -> Result<()> {
        let arguments = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--validate=false",
            "-f-",
        ];
        self.kubectl_with_input(&arguments, manifests).await?;
        Ok(())
    }

    pub async fn kubectl_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut kubectl = Command::new(tool("kubectl")?);
        kubectl
            .env("KUBECONFIG", &self.kubeconfig)
            .env(
                "KUBECACHEDIR",
                self.plane.kubeconfig.with_file_name("cache"),
            )
            .args(arguments);
        let output = run_with_input(kubectl, input).await?;
        output
            .success()
            .with_context(|| format!("kubectl {}", arguments.join(" ")))
    }

    /// The API path of an object in this namespace, such as `path("apps/v1", "deployments", "web/status")`.
    /// With an empty name, that of the collection.
    pub fn path(&self, api_version: &str, resource: &str, name: &str) -> String {
        let root = if api_version == "v1" { "api" } else { "apis" };
        let namespace = &self.namespace;
        let path = format!("/{root}/{api_version}/namespaces/{namespace}/{resource}/{name}");
        path.trim_end_matches('/').into()
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        self.request("GET", path, "application/json", None).await
    }

    pub async fn post(&self, path: &str, object: &Value) -> Result<Value> {
        self.request("POST", path, "application/json", Some(object))
            .await
    }

    /// Creates or changes an object, by server-side apply. Its name comes from `path`.
    pub async fn put(&self, path: &str, object: &Value) -> Result<Value> {
        let mut object = object.clone();
        object["metadata"]["name"] = path.rsplit('/').next().into();
        let path = format!("{path}?fieldManager=lab&force=true");
        self.request(
            "PATCH",
            &path,
            "application/apply-patch+yaml",
            Some(&object),
        )
        .await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.request("PATCH", path, "application/merge-patch+json", Some(patch))
            .await
    }

    pub async fn delete(&self, path: &str) -> Result<Value> {
        self.request("DELETE", path, "application/json", None).await
    }

    pub(crate) async fn request(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("content-type", content_type)
            .body(body.map(Value::to_string).unwrap_or_default().into_bytes())?;
        let answer = self.client.request(request).await;
        answer.with_context(|| format!("{method} {path}"))
    }
}
