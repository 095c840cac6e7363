//! Lists the workloads of a cluster, by their metadata alone.

use std::time::Duration;

use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams},
};
use tokio::time::timeout;
use vitals_common::{
    discover::{Claim, Survey},
    verdict::ResourceId,
    workload::{KINDS, WorkloadKind},
};

use crate::error::root_cause;

const PAGE_SIZE: u32 = 500;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// The workloads in `namespace` or, without one, in all.
pub async fn survey(client: &Client, namespace: Option<&str>) -> Result<Survey, String> {
    let mut survey = Survey::new();
    for kind in &KINDS {
        match list(client, kind, namespace, &mut survey).await {
            Ok(()) => {}
            Err(Failure::Status(404, _)) if !kind.built_in => {}
            // The usual `view` role does not reach custom resources.
            Err(Failure::Status(403, _)) if !kind.built_in => {
                tracing::warn!(
                    "{}.{} may not be listed, and are left out",
                    kind.resource,
                    kind.group
                );
            }
            Err(Failure::Status(_, why) | Failure::Other(why)) => {
                return Err(format!(
                    "cannot list {}.{}: {why}",
                    kind.resource, kind.group
                ));
            }
        }
    }
    Ok(survey)
}

enum Failure {
    Status(u16, String),
    Other(String),
}

async fn list(
    client: &Client,
    kind: &WorkloadKind,
    namespace: Option<&str>,
    survey: &mut Survey,
) -> Result<(), Failure> {
    let resource = resolve(client, kind).await?;
    let api: Api<DynamicObject> = match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    let mut parameters = ListParams::default().limit(PAGE_SIZE);
    loop {
        let page = in_time(api.list_metadata(&parameters)).await?;
        for object in &page.items {
            // One that is being deleted would be Missing a moment later.
            if object.metadata.deletion_timestamp.is_some() {
                continue;
            }
            let id = ResourceId {
                group: kind.group.to_owned(),
                kind: kind.kind.to_owned(),
                namespace: object.namespace().unwrap_or_default(),
                name: object.name_any(),
            };
            let claim = Claim::of(&id.namespace, object.labels(), object.annotations());
            survey.insert(id, claim);
        }
        parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if parameters.continue_token.is_none() {
            return Ok(());
        }
    }
}

async fn resolve(client: &Client, kind: &WorkloadKind) -> Result<ApiResource, Failure> {
    if kind.built_in {
        let version = GroupVersionKind::gvk(kind.group, "v1", kind.kind);
        return Ok(ApiResource::from_gvk_with_plural(&version, kind.resource));
    }
    let group = in_time(kube::discovery::group(client, kind.group)).await?;
    let mut served = group
        .resources_by_stability()
        .into_iter()
        .map(|(resource, _)| resource);
    let found = served.find(|resource| resource.kind == kind.kind);
    found.ok_or_else(not_served)
}

async fn in_time<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, Failure> {
    match timeout(REQUEST_TIMEOUT, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(kube::Error::Api(status))) => Err(Failure::Status(status.code, status.message)),
        Ok(Err(kube::Error::Discovery(_))) => Err(not_served()),
        Ok(Err(error)) => Err(Failure::Other(root_cause(&error))),
        Err(_) => Err(Failure::Other(
            "the API server did not answer in time".into(),
        )),
    }
}

fn not_served() -> Failure {
    Failure::Status(404, "the kind is not served".into())
}
