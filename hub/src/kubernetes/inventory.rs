//! Keeps the store's clusters equal to those of an inventory. Of several hubs, one does it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::atomic::Ordering::Relaxed,
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream};
use kube::api::{ApiResource, DynamicObject};
use tokio::time::{Instant, sleep, timeout};
use vitals_common::{
    api::{Caller, Role, Source},
    definition::Kind,
    inventory::{self, Held, Inventory, Member, Origin},
};

use super::{Error, Management, PASS_EVERY, REQUEST_TIMEOUT, collection::Collection};
use crate::{
    cluster::ClusterRecord,
    counters::Counters,
    definitions::{Definitions, Which},
};

const TASK: &str = "inventory";
/// It bounds the time for which the store is locked.
const CHANGES_PER_PASS: usize = 1_000;
const REMOVALS_PER_PASS: usize = 100;
const REQUESTS_AT_ONCE: usize = 8;
/// By then discovery shows it if the objects went because their CRD is being deleted.
const GONE_FOR: Duration = Duration::from_secs(2);

pub async fn follow(management: &Management, hub: &Definitions, counters: &Counters) {
    let (Some(client), Some(followed)) = (&management.client, &hub.inventory) else {
        return std::future::pending().await;
    };
    let inventory = followed.inventory;
    loop {
        if hub.writer.leads(TASK).await.unwrap_or(false) {
            tracing::info!(inventory = inventory.as_str(), "following the inventory");
            // Listed anew, so that a hub that takes over cannot put back what it saw long ago.
            let members = Collection::new(
                client,
                inventory.group_and_kind(),
                followed.namespace.as_deref(),
            );
            let follower = Follower {
                hub,
                members: &members,
                gone_since: HashMap::new(),
                lists_seen: 0,
            };
            tokio::select! {
                _ = members.keep_current(|object| member(inventory, object), counters) => {}
                () = follower.reconcile_while_leading(counters) => {}
            }
        }
        sleep(PASS_EVERY).await;
    }
}

/// One that is being deleted is gone: its agent goes first, which must not raise an alarm.
fn member(inventory: Inventory, object: DynamicObject) -> Option<Member> {
    let metadata = object.metadata;
    let origin = Origin {
        inventory,
        namespace: metadata.namespace.unwrap_or_default(),
        name: metadata.name?,
    };
    let created = (metadata.creation_timestamp).map_or(0, |time| time.0.as_millisecond());
    let member = Member::new(origin, metadata.labels.unwrap_or_default(), created);
    metadata.deletion_timestamp.is_none().then_some(member)
}

struct Follower<'a> {
    hub: &'a Definitions,
    members: &'a Collection<'a, Member>,
    /// By the cluster's name.
    gone_since: HashMap<String, Instant>,
    lists_seen: u64,
}

/// What one pass has to do.
struct Work {
    served: ApiResource,
    new_or_changed: BTreeMap<String, Member>,
    gone: Vec<(String, Origin)>,
    looks_rebuilt: bool,
    lists: u64,
}

impl Follower<'_> {
    async fn reconcile_while_leading(mut self, counters: &Counters) {
        let mut failing = false;
        while self.hub.writer.leads(TASK).await.unwrap_or(false) {
            let failure = self.reconcile().await.err();
            if let (Some(error), false) = (&failure, failing) {
                tracing::warn!(%error, "cannot follow the inventory; trying on");
            }
            failing = failure.is_some();
            (counters.management_failures).fetch_add(failing.into(), Relaxed);
            sleep(PASS_EVERY).await;
        }
    }

    async fn reconcile(&mut self) -> Result<(), Error> {
        self.hub.mirror.sync().await?;
        let Some(mut work) = self.work() else {
            self.gone_since.clear();
            return Ok(());
        };
        if work.lists != self.lists_seen && work.looks_rebuilt {
            self.keep_all(std::mem::take(&mut work.gone)).await?;
        }
        self.lists_seen = work.lists;
        let names = work.new_or_changed.keys().cloned().collect();
        self.hub
            .change_clusters(names, (&actor(), true), |record| {
                let member = &work.new_or_changed[&record.name];
                record.labels = member.labels().clone();
                record.membership = Some(Box::new(member.membership.clone()));
            })
            .await?;
        let before = std::mem::take(&mut self.gone_since);
        let mut due = Vec::new();
        for (name, origin) in work.gone {
            let since = before.get(&name).copied().unwrap_or_else(Instant::now);
            self.gone_since.insert(name.clone(), since);
            if since.elapsed() >= GONE_FOR && due.len() < REMOVALS_PER_PASS {
                due.push((name, origin));
            }
        }
        self.remove(due, &work.served).await
    }

    /// `None` while the inventory cannot be read.
    fn work(&self) -> Option<Work> {
        let (state, fleet) = (self.members.state(), self.hub.mirror.read());
        let (served, followed) = (state.served.clone()?, self.hub.inventory.as_ref()?);
        let held = fleet.clusters().filter_map(|cluster| {
            let membership = cluster.record.membership.as_deref()?;
            followed.covers(&membership.origin).then_some(Held {
                name: &cluster.record.name,
                membership,
                labels: &cluster.record.labels,
            })
        });
        let members = Vec::from_iter(state.objects.values());
        let differences = inventory::compare(&members, &Vec::from_iter(held));
        let changes = differences.new_or_changed.into_iter();
        Some(Work {
            served,
            new_or_changed: (changes.take(CHANGES_PER_PASS))
                .map(|(name, member)| (name, member.clone()))
                .collect(),
            gone: differences.gone,
            looks_rebuilt: differences.looks_rebuilt,
            lists: state.lists,
        })
    }

    /// A management cluster that is being restored lacks clusters that have not gone. They are the
    /// API's again until they come back, one by one.
    async fn keep_all(&self, gone: Vec<(String, Origin)>) -> Result<(), Error> {
        if !gone.is_empty() {
            let clusters = gone.len();
            tracing::warn!(
                clusters,
                "the inventory has come back empty or rebuilt; the clusters that it lacks stay"
            );
        }
        for some in gone.chunks(CHANGES_PER_PASS) {
            self.release(some.iter().map(|(name, _)| name.clone()).collect())
                .await?;
        }
        Ok(())
    }

    async fn release(&self, names: Vec<String>) -> Result<(), Error> {
        let by = (&actor(), false);
        let released = (self.hub).change_clusters(names, by, ClusterRecord::leave_inventory);
        Ok(released.await?)
    }

    /// Deleting a cluster voids its key, which is too much to do on the word of a watch that may lag.
    async fn remove(&self, due: Vec<(String, Origin)>, served: &ApiResource) -> Result<(), Error> {
        if due.is_empty() {
            return Ok(());
        }
        let checks = stream::iter(due).map(|(name, origin)| async move {
            let api = self.members.api(served, &origin.namespace);
            let object = timeout(REQUEST_TIMEOUT, api.get_opt(&origin.name)).await??;
            let is_gone = (object.and_then(|object| member(origin.inventory, object))).is_none();
            Ok::<_, Error>(is_gone.then_some(name))
        });
        let checks = checks.buffer_unordered(REQUESTS_AT_ONCE);
        let gone: Vec<Option<String>> = checks.try_collect().await?;
        // A kind or a version that is not served answers "not found" too.
        if self.members.discover().await? != *served {
            return Ok(());
        }
        let fleet = self.hub.mirror.read();
        let has_custom_resource = |name: &String| {
            (fleet.cluster(name)).is_some_and(|cluster| cluster.record.source == Source::Crd)
        };
        let (defined_elsewhere, gone): (Vec<_>, Vec<_>) =
            gone.into_iter().flatten().partition(has_custom_resource);
        self.release(defined_elsewhere).await?;
        if !gone.is_empty() {
            let which = Which::Named(Kind::Cluster, gone);
            self.hub
                .delete(&which, (&actor(), Source::Crd), false)
                .await?;
        }
        Ok(())
    }
}

/// As the audit log names it. No token's name has a space.
fn actor() -> Caller {
    Caller::unscoped("cluster inventory", Role::Admin)
}
