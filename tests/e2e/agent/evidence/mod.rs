//! Outages behind Ready pods. Each starts Healthy, breaks, is named and recovers, and each has an
//! innocent twin that stays quiet.

mod pods;
mod released;
mod serving;
mod timed;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use vitals_common::verdict::{Health, Verdict};

use super::site::{Site, define};

/// Short enough to wait for. A twin gets the default, which no loaded machine outlasts.
const IMPATIENT: &str = "1s";
const PATIENT: &str = "2m";

fn from_now(seconds: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(seconds)
}

fn warnings(verdict: &Verdict) -> Vec<&str> {
    let warnings = verdict.warnings.iter();
    warnings.map(|warning| &*warning.reason).collect()
}

impl Site {
    /// Defines an addon of resources in this namespace, each written `resource/name`, and waits until it is Healthy.
    async fn healthy(&self, addon: &str, tolerance: &str, resources: &[&str]) -> Result<Verdict> {
        let probes = resources
            .iter()
            .filter_map(|resource| resource.split_once('/'));
        let probes = probes.map(|(resource, name)| json!({"resource": resource, "namespace": self.spoke.namespace, "name": name}));
        define(
            &self.hub,
            addon,
            json!({"tolerance": tolerance, "probes": probes.collect::<Vec<_>>()}),
        )
        .await?;
        self.health(addon, Health::Healthy).await
    }

    /// Waits for a fault with `words` in its message.
    async fn degraded(&self, addon: &str, reason: &str, words: &str) -> Result<Verdict> {
        let is_it = |v: &Verdict| {
            v.health == Health::Degraded && v.reason == reason && v.message.contains(words)
        };
        self.verdict(addon, is_it).await
    }

    /// Waits until a fresh look finds the addon Healthy, and checks that nothing since `mark` could page.
    async fn stayed_quiet(&self, addon: &str, mark: i64) -> Result<Verdict> {
        self.hub
            .cli(&["wait", addon, "--timeout", "2m"])
            .await?
            .success()?;
        let healths = self.healths_since(addon, mark).await?;
        assert!(
            healths.iter().all(|health| *health >= Health::Progressing),
            "{addon}: {healths:?}"
        );
        self.health(addon, Health::Healthy).await
    }

    /// A Service of the pods labelled `app: NAME`. Gives its path.
    async fn service(&self, name: &str) -> Result<String> {
        let ports = json!([{"name": "https", "port": 443, "targetPort": 8443}]);
        let service = json!({"apiVersion": "v1", "kind": "Service", "spec": {"selector": {"app": name}, "ports": ports}});
        let path = self.spoke.path("v1", "services", name);
        self.spoke.put(&path, &service).await.map(|_| path)
    }

    /// Writes a Lease as a holder whose clock is `skew` seconds off does.
    async fn renew(&self, name: &str, holder: &str, seconds: u32, skew: i64) -> Result<Value> {
        let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": format!("{:.6}", from_now(skew))});
        let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "spec": spec});
        self.spoke
            .put(
                &self.spoke.path("coordination.k8s.io/v1", "leases", name),
                &lease,
            )
            .await
    }
}
