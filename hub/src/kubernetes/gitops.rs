//! Keeps the store's definitions equal to the custom resources. Of several hubs, one does it.

use std::{collections::HashMap, sync::Arc};

use futures::future::join_all;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::time::{sleep, timeout};
use vitals_common::{
    api::{Caller, Role},
    api::{Counts, Source},
    definition::{Definition, Kind, Spec},
    timestamp,
};

use super::{
    Error, Management, PASS_EVERY, REQUEST_TIMEOUT,
    resources::{Resource, Resources},
    status::Status,
};
use crate::{
    definitions::{ApplyOptions, Definitions, Which},
    mirror::{Fleet, Tally},
    store::ChangeError,
    sync::lock,
};

const TASK: &str = "custom-resources";
/// For each kind, in one pass. It bounds the time for which the store is locked, and the load on etcd.
const CHANGES_PER_PASS: usize = 500;
const REQUESTS_PER_PASS: usize = 50;

/// Why the store refused definitions that are valid in themselves, by name.
type Refusals = HashMap<String, String>;

pub async fn follow(management: &Management, hub: &Definitions) {
    let (Some(client), true) = (&management.client, management.takes_definitions) else {
        return std::future::pending().await;
    };
    loop {
        if hub.writer.leads(TASK).await.unwrap_or(false) {
            tracing::info!("taking definitions from custom resources");
            // Listed anew, so that a hub that takes over cannot put back what it saw long ago.
            let kinds = [Kind::HealthRule, Kind::Addon, Kind::Cluster, Kind::Silence].into_iter();
            let (all, watches): (Vec<_>, Vec<_>) =
                kinds.map(|kind| Resources::watch(client, kind)).unzip();
            tokio::select! {
                _ = join_all(watches) => {}
                () = reconcile_while_leading(hub, &all) => {}
            }
        }
        sleep(PASS_EVERY).await;
    }
}

async fn reconcile_while_leading(hub: &Definitions, all: &[Resources]) {
    let mut failing = false;
    while hub.writer.leads(TASK).await.unwrap_or(false) {
        let mut failure = None;
        for resources in all {
            failure = reconcile(hub, resources).await.err().or(failure);
        }
        if let (Some(error), false) = (&failure, failing) {
            tracing::warn!(%error, "cannot follow custom resources; trying on");
        }
        failing = failure.is_some();
        sleep(PASS_EVERY).await;
    }
}

async fn reconcile(hub: &Definitions, resources: &Resources) -> Result<(), Error> {
    hub.mirror.sync().await?;
    let refusals = store_changes(hub, resources).await?;
    let deleted = delete_orphans(hub, resources).await;
    hub.mirror.sync().await?;
    write_statuses(hub, resources, &refusals).await?;
    deleted
}

/// One that is not valid is passed over, so its last good definition stays in force.
async fn store_changes(hub: &Definitions, resources: &Resources) -> Result<Refusals, Error> {
    let changed: Vec<_> = {
        let (known, fleet) = (resources.listed(), hub.mirror.read());
        let valid =
            (known.iter().flatten()).filter_map(|resource| resource.definition.as_ref().ok());
        valid
            .filter(|definition| !in_force(hub, &fleet, definition))
            .take(CHANGES_PER_PASS)
            .cloned()
            .collect()
    };
    let mut refusals = Refusals::new();
    let mut batches = Vec::from_iter((!changed.is_empty()).then_some(changed.as_slice()));
    while let Some(batch) = batches.pop() {
        match (
            hub.apply(
                batch.to_vec(),
                (&actor(), Source::Crd),
                &ApplyOptions::default(),
            )
            .await,
            batch,
        ) {
            (Ok(_), _) => {}
            (Err(ChangeError::Refused(why)), [only]) => {
                drop(refusals.insert(only.metadata.name.clone(), why))
            }
            // One that is refused must not hold up the rest.
            (Err(ChangeError::Refused(_)), _) => batches.extend(batch.chunks(1).rev()),
            (Err(error), _) => return Err(error.into()),
        }
    }
    Ok(refusals)
}

fn in_force(hub: &Definitions, fleet: &Fleet, definition: &Definition) -> bool {
    let (catalog, metadata) = (&fleet.catalog, &definition.metadata);
    match &definition.spec {
        Spec::Addon(spec) => catalog.position(&metadata.name).is_some_and(|position| {
            let held = &catalog.addons[position];
            (held.source, &held.metadata, &held.spec) == (Source::Crd, metadata, spec)
        }),
        Spec::HealthRule(spec) => {
            let mut rules = catalog.health_rules.iter();
            rules.any(|held| {
                (held.source, &held.metadata, &held.spec) == (Source::Crd, metadata, spec)
            })
        }
        Spec::Silence(spec) => catalog.silences.iter().any(|silence| {
            let held = &silence.defined;
            (held.source, &held.metadata, &held.spec) == (Source::Crd, metadata, spec)
        }),
        Spec::Cluster(spec) => fleet.cluster(&metadata.name).is_some_and(|cluster| {
            let held = cluster.record;
            (held.source, &held.spec) == (Source::Crd, spec)
                && (held.labels == metadata.labels || hub.followed_origin(held).is_some())
        }),
    }
}

/// Deletes the definitions whose custom resources are gone.
async fn delete_orphans(hub: &Definitions, resources: &Resources) -> Result<(), Error> {
    let mut orphans = from_custom_resources(&hub.mirror.read(), resources.kind);
    match resources.listed() {
        Some(known) => {
            orphans.retain(|name| known.binary_search_by(|one| one.name.cmp(name)).is_err())
        }
        None => return Ok(()),
    }
    for name in orphans.iter().take(REQUESTS_PER_PASS) {
        // Deleting a Cluster voids its key, which is too much to do on the word of a watch that may lag.
        if timeout(REQUEST_TIMEOUT, resources.api.get_opt(name))
            .await??
            .is_none()
        {
            delete(hub, resources.kind, name).await?;
        }
    }
    Ok(())
}

/// A cluster that is in the inventory too loses only what the custom resource gave it.
async fn delete(hub: &Definitions, kind: Kind, name: &str) -> Result<(), ChangeError> {
    let (by, fleet) = (actor(), hub.mirror.read());
    let cluster = fleet.cluster(name).filter(|_| kind == Kind::Cluster);
    if cluster.is_some_and(|cluster| hub.followed_origin(cluster.record).is_some()) {
        return hub
            .change_clusters(vec![name.into()], (&by, false), |record| {
                (record.source, record.spec) = (Source::Api, Default::default());
            })
            .await;
    }
    let which = Which::one(kind, name);
    hub.delete(&which, (&by, Source::Crd), false)
        .await
        .map(drop)
}

fn from_custom_resources(fleet: &Fleet, kind: Kind) -> Vec<String> {
    let all: Vec<(&str, Source)> = match kind {
        Kind::Addon => fleet
            .catalog
            .addons
            .iter()
            .map(|held| (&*held.name, held.source))
            .collect(),
        Kind::HealthRule => fleet
            .catalog
            .health_rules
            .iter()
            .map(|held| (&*held.name, held.source))
            .collect(),
        Kind::Silence => (fleet.catalog.silences.iter())
            .map(|held| (&*held.defined.name, held.defined.source))
            .collect(),
        Kind::Cluster => fleet
            .clusters()
            .map(|held| (&*held.record.name, held.record.source))
            .collect(),
    };
    all.into_iter()
        .filter(|(_, source)| *source == Source::Crd)
        .map(|(name, _)| name.into())
        .collect()
}

async fn write_statuses(
    hub: &Definitions,
    resources: &Resources,
    refusals: &Refusals,
) -> Result<(), Error> {
    for (resource, status) in statuses_due(hub, resources, refusals) {
        let (patch, options) = (
            json!({"metadata": {"uid": resource.uid}, "status": status}),
            PatchParams::default(),
        );
        match timeout(
            REQUEST_TIMEOUT,
            resources
                .api
                .patch_status(&resource.name, &options, &Patch::Merge(patch)),
        )
        .await?
        {
            // It was deleted meanwhile, or made anew.
            Err(kube::Error::Api(answer)) if matches!(answer.code, 404 | 409) => continue,
            written => written?,
        };
        // The watch will say so too, but the rate must hold while it lags.
        *lock(&resource.status) = status;
    }
    Ok(())
}

fn statuses_due(
    hub: &Definitions,
    resources: &Resources,
    refusals: &Refusals,
) -> Vec<(Arc<Resource>, Status)> {
    let (known, fleet) = (resources.listed(), hub.mirror.read());
    let counts: Vec<Counts> = match resources.kind {
        Kind::Addon => fleet.tallies().into_iter().map(Tally::cautious).collect(),
        _ => Vec::new(),
    };
    let due = known.iter().flatten().filter_map(|resource| {
        let name = &resource.name;
        let error = match &resource.definition {
            Err(error) => Some(error),
            Ok(definition) if in_force(hub, &fleet, definition) => None,
            // Unless it was refused, it is yet to be stored.
            Ok(_) => Some(refusals.get(name)?),
        };
        let counts = fleet
            .catalog
            .position(name)
            .and_then(|position| counts.get(position).copied());
        let status = Status::new(
            resource.generation,
            error.map(String::as_str),
            counts,
            timestamp(fleet.moment.now),
        );
        status
            .supersedes(&lock(&resource.status))
            .then(|| (resource.clone(), status))
    });
    due.take(REQUESTS_PER_PASS).collect()
}

/// As the audit log names it. No token's name has a space.
fn actor() -> Caller {
    Caller::unscoped("custom resource", Role::Admin)
}
