//! What `derive` and `discover` find beyond workloads.

use anyhow::{Context, Result};
use serde_json::json;
use vitals_common::definition::{self, Spec};
use vitals_lab::{Output, Spoke, eventually};

use crate::vitals;

/// Its cluster-scoped names have the namespace in them, and its webhook intercepts nothing.
const RELEASE: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, annotations: {meta.helm.sh/release-name: edge}}
spec:
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec: {containers: [{name: app, image: 'edge:1'}]}
---
apiVersion: v1
kind: Service
metadata: {name: admission}
spec: {selector: {app: controller}, ports: [{port: 443}]}
---
apiVersion: v1
kind: Service
metadata: {name: front, annotations: {meta.helm.sh/release-name: edge}}
spec: {type: LoadBalancer, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: scheduler-metrics, annotations: {meta.helm.sh/release-name: edge}}
spec: {selector: {component: kube-scheduler}, ports: [{port: 10259}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: cleanup, annotations: {meta.helm.sh/release-name: edge}}
spec:
  schedule: '@yearly'
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'edge:1'}]}}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: NAMESPACE}
webhooks:
  - name: routes.edge.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: NAMESPACE, name: admission}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: routes.NAMESPACE.test}
spec:
  group: NAMESPACE.test
  scope: Cluster
  names: {kind: Route, plural: routes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {service: {namespace: NAMESPACE, name: admission}}
";

/// Each probe of the one Addon in `printed`, by the name that it probes.
fn probed(printed: &str) -> Result<Vec<String>> {
    let mut addons = definition::parse("printed", printed)?;
    let Spec::Addon(addon) = addons.pop().context("no Addon")?.spec else {
        anyhow::bail!("not an Addon: {printed}");
    };
    assert_eq!(addons, [], "{printed}");
    Ok((addon.probes.into_iter().filter_map(|probe| probe.name)).collect())
}

#[tokio::test]
async fn discover_and_derive_find_what_a_release_serves_through() -> Result<()> {
    let spoke = Spoke::shared().await?;
    let namespace = spoke.namespace.as_str();
    let manifests = RELEASE.replace("NAMESPACE", namespace);
    spoke.apply(&manifests).await?;
    let discover = async |kubeconfig: &std::path::Path| {
        let kubeconfig = kubeconfig.to_string_lossy();
        let arguments = ["discover", "--kubeconfig", &kubeconfig, "-n", namespace];
        vitals().run(&arguments).await
    };

    let crd = format!("routes.{namespace}.test");
    let all = [
        "admission",
        "front",
        namespace,
        &crd,
        "controller",
        "cleanup",
    ];
    let found = discover(spoke.kubeconfig()).await?;
    assert_eq!(found.stderr, "");
    assert_eq!(probed(&found.success()?)?, all);
    let derive = ["derive", "--name", "edge", "-n", namespace];
    let derived = vitals().run_with_input(&derive, &manifests).await?;
    assert_eq!(derived.stderr, "");
    assert_eq!(probed(&derived.success()?)?, all);

    let rules = json!([{"apiGroups": ["apps", "batch"], "resources": ["*"], "verbs": ["list"]}]);
    let narrow = spoke.service_account("narrow", rules).await?;
    let allowed = |found: &Output| found.code == Some(0);
    let found = eventually("the role", || discover(&narrow), allowed).await?;
    assert_eq!(probed(&found.stdout)?, ["controller", "cleanup"]);
    for kind in ["services", "customresourcedefinitions", "apiservices"] {
        assert!(found.stderr.contains(kind), "{found:?}");
    }
    Ok(())
}

#[tokio::test]
async fn derive_says_where_an_operator_makes_the_workloads() -> Result<()> {
    let manifests = "
- {apiVersion: apps/v1, kind: Deployment, metadata: {name: operator}}
- {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, metadata: {name: main}, spec: {replicas: 2}}";
    let derive = ["derive", "--name", "metrics", "-n", "monitoring"];
    let derived = vitals().run_with_input(&derive, manifests).await?;
    for words in [
        "hint: ",
        "Prometheus main",
        "at run time",
        "vitals discover",
    ] {
        assert!(derived.stderr.contains(words), "{derived:?}");
    }
    assert_eq!(probed(&derived.success()?)?, ["operator", "main"]);
    Ok(())
}
