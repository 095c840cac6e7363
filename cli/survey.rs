//! Lists what the addons of a cluster are made of, and keeps little of each object.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject, GetParams, GroupVersionKind, ListParams},
    core::Request,
};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};
use tokio::time::{Instant, timeout, timeout_at};
use vitals_common::{
    discover::Found,
    parts::OWNERS,
    verdict::ResourceId,
    workload::{KINDS, WorkloadKind},
};

use crate::error::root_cause;

const PAGE_SIZE: u32 = 200;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// A CRD's schema can run to megabytes, so only this many are held at a time.
const CRDS_AT_ONCE: usize = 8;

const ADMISSION: &str = "admissionregistration.k8s.io";
/// Group and kind.
const NAMESPACED: [(&str, &str); 2] = [("", "Service"), ("batch", "CronJob")];
const CLUSTER_SCOPED: [(&str, &str); 3] = [
    (ADMISSION, "MutatingWebhookConfiguration"),
    (ADMISSION, "ValidatingWebhookConfiguration"),
    ("apiregistration.k8s.io", "APIService"),
];
const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");

/// What the builders of `kube::core::Request` give.
type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

#[derive(Default)]
pub struct Findings {
    pub found: Vec<Found>,
    /// Each kind that could not be read, as RBAC names it, with why.
    left_out: Vec<(String, String)>,
}

/// The CRDs that have been read, by name, with their resourceVersion. None is read twice.
#[derive(Default)]
pub struct KnownCrds(BTreeMap<String, (String, Option<Found>)>);

pub struct Surveyor<'a> {
    pub client: &'a Client,
    /// Without one, all.
    pub namespace: Option<&'a str>,
}

enum Failure {
    Status(u16, String),
    Other(String),
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Surveyor<'_> {
    pub async fn workloads(&self) -> Result<Findings, String> {
        let mut findings = Findings::default();
        for kind in &KINDS {
            let listing = async {
                let resource = self.resolve(kind).await?;
                self.read_all(&resource, self.namespace).await
            };
            let name = format!("{}.{}", kind.resource, kind.group);
            match listing.await {
                Err(Failure::Status(404, _)) if !kind.built_in => {}
                // The usual `view` role does not reach custom resources.
                refused @ Err(Failure::Status(403, _)) if !kind.built_in => {
                    findings.add(name, refused);
                }
                Err(Failure::Status(_, why) | Failure::Other(why)) => {
                    return Err(format!("cannot list {name}: {why}"));
                }
                listed => findings.add(name, listed),
            }
        }
        Ok(findings)
    }

    /// Adds the kinds that go with workloads. One that cannot be read by `deadline` is left out.
    pub async fn add_rest(&self, findings: &mut Findings, crds: &mut KnownCrds, deadline: Instant) {
        let namespaced = NAMESPACED.map(|kind| (kind, self.namespace));
        let cluster_scoped = CLUSTER_SCOPED.map(|kind| (kind, None));
        for (kind, namespace) in namespaced.into_iter().chain(cluster_scoped) {
            let resource = built_in(kind);
            let listed = timeout_at(deadline, self.read_all(&resource, namespace)).await;
            findings.add(rbac_name(&resource), listed.unwrap_or_else(|_| Err(late())));
        }
        for owner in &OWNERS {
            // An owner is seldom in the namespace that it deploys to.
            let listing = async {
                let resource = self.discover(owner.group, owner.kind).await?;
                self.read_all(&resource, None).await
            };
            let name = format!("{}s.{}", owner.kind.to_lowercase(), owner.group);
            match timeout_at(deadline, listing).await {
                Ok(Err(Failure::Status(404, _))) => {}
                listed => findings.add(name, listed.unwrap_or_else(|_| Err(late()))),
            }
        }
        let listed = timeout_at(deadline, self.read_crds(crds)).await;
        let name = rbac_name(&built_in(CRD));
        findings.add(name, listed.unwrap_or_else(|_| Err(late())));
    }

    async fn read_all(
        &self,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> Result<Vec<Found>, Failure> {
        let collection = Request::new(DynamicObject::url_path(resource, namespace));
        let mut found = Vec::new();
        let keep = |object: Value| found.extend(read(resource, &object));
        self.list(|page| collection.list(page), keep).await?;
        Ok(found)
    }

    async fn read_crds(&self, known: &mut KnownCrds) -> Result<Vec<Found>, Failure> {
        let resource = built_in(CRD);
        let collection = Request::new(DynamicObject::url_path(&resource, None));
        let mut versions = BTreeMap::new();
        let keep = |object: Value| {
            let field = |name| text(&object["metadata"][name]);
            versions.insert(field("name"), field("resourceVersion"));
        };
        self.list(|page| collection.list_metadata(page), keep)
            .await?;
        (known.0).retain(|name, (version, _)| versions.get(name) == Some(version));
        versions.retain(|name, _| !known.0.contains_key(name));

        let (collection, resource) = (&collection, &resource);
        let reads = versions.into_iter().map(|(name, version)| async move {
            let found = match self
                .fetch(collection.get(&name, &GetParams::default()))
                .await
            {
                Ok(body) => read(resource, &serde_json::from_str(&body)?),
                Err(Failure::Status(404, _)) => None,
                Err(failure) => return Err(failure),
            };
            Ok((name, (version, found)))
        });
        let mut reads = stream::iter(reads).buffer_unordered(CRDS_AT_ONCE);
        while let Some(entry) = reads.next().await {
            known.0.extend([entry?]);
        }
        let found = known.0.values().filter_map(|(_, found)| found.clone());
        Ok(found.collect())
    }

    /// Hands over each object of each page, one at a time.
    async fn list(
        &self,
        request: impl Fn(&ListParams) -> Built,
        mut keep: impl FnMut(Value),
    ) -> Result<(), Failure> {
        let mut parameters = ListParams::default().limit(PAGE_SIZE);
        loop {
            let body = self.fetch(request(&parameters)).await?;
            let page: Page = serde_json::from_str(&body)?;
            for item in page.items.unwrap_or_default() {
                keep(serde_json::from_str(item.get())?);
            }
            match text(&page.metadata["continue"]) {
                token if token.is_empty() => return Ok(()),
                token => parameters.continue_token = Some(token),
            }
        }
    }

    async fn fetch(&self, request: Built) -> Result<String, Failure> {
        let request = request.map_err(|error| Failure::Other(error.to_string()))?;
        in_time(self.client.request_text(request)).await
    }

    async fn resolve(&self, kind: &WorkloadKind) -> Result<ApiResource, Failure> {
        match kind.built_in {
            true => Ok(built_in((kind.group, kind.kind))),
            false => self.discover(kind.group, kind.kind).await,
        }
    }

    async fn discover(&self, group: &str, kind: &str) -> Result<ApiResource, Failure> {
        let group = in_time(kube::discovery::group(self.client, group)).await?;
        let mut served = group
            .resources_by_stability()
            .into_iter()
            .map(|(resource, _)| resource);
        let found = served.find(|resource| resource.kind == kind);
        found.ok_or_else(not_served)
    }
}

impl Findings {
    fn add(&mut self, kind: String, listed: Result<Vec<Found>, Failure>) {
        match listed {
            Ok(found) => self.found.extend(found),
            Err(Failure::Status(403, _)) => {
                (self.left_out).push((kind, "you may not read them".into()));
            }
            Err(Failure::Status(_, why) | Failure::Other(why)) => self.left_out.push((kind, why)),
        }
    }

    /// A line for each cause of kinds being left out.
    pub fn warnings(&self, cluster: &str) -> Vec<String> {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for (kind, why) in &self.left_out {
            kinds.entry(why).or_default().push(kind.as_str());
        }
        let lines = kinds.iter().map(|(why, kinds)| {
            let kinds = kinds.join(", ");
            format!("warning: {cluster}: {kinds} are left out: {why}")
        });
        lines.collect()
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::Other(format!("the answer cannot be read: {error}"))
    }
}

fn built_in((group, kind): (&str, &str)) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind))
}

fn rbac_name(resource: &ApiResource) -> String {
    let name = format!("{}.{}", resource.plural, resource.group);
    name.trim_end_matches('.').into()
}

fn read(resource: &ApiResource, object: &Value) -> Option<Found> {
    let id = ResourceId {
        group: resource.group.clone(),
        kind: resource.kind.clone(),
        namespace: text(&object["metadata"]["namespace"]),
        name: text(&object["metadata"]["name"]),
    };
    Found::read(id, object)
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    match timeout(REQUEST_TIMEOUT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(Failure::Status(status.code, status.message)),
        Ok(Err(kube::Error::Discovery(_))) => Err(not_served()),
        Ok(Err(error)) => Err(Failure::Other(root_cause(&error))),
        Err(_) => Err(late()),
    }
}

fn late() -> Failure {
    Failure::Other("the API server did not answer in time".into())
}

fn not_served() -> Failure {
    Failure::Status(404, "the kind is not served".into())
}
