//! Writes verdicts into Open Cluster Management's ManagedClusterAddOns. Of several hubs, one does it.

use std::{
    sync::{Mutex, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::{StreamExt, stream};
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use vitals_common::{
    ocm::{self, Condition},
    timestamp,
};

use super::{
    Error, Management, PASS_EVERY, REQUEST_TIMEOUT,
    collection::{Collection, Key},
};
use crate::{counters::Counters, definitions::Definitions, mirror::Fleet, sync::lock};

const TASK: &str = "publish-ocm";
const ADDONS: (&str, &str) = ("addon.open-cluster-management.io", "ManagedClusterAddOn");
const WRITES_PER_PASS: usize = 50;
const WRITES_PER_PASS_WHEN_STOPPING: usize = 200;
const REQUESTS_AT_ONCE: usize = 16;
/// Others that lose to a write try again at once too, so a few more tries get through.
const TRIES: usize = 5;
/// A hub that has not seen for this long that it leads may have been replaced.
const LEAD_TRUSTED_FOR: Duration = Duration::from_secs(3);
/// With the hub's own draining, it stays under the 30 s that Kubernetes gives a pod to stop.
const STOP_WITHIN: Duration = Duration::from_secs(15);

/// Returns after `stop`, once another hub can take over or the conditions are Unknown.
pub async fn publish(
    management: &Management,
    hub: &Definitions,
    counters: &Counters,
    stop: &CancellationToken,
) {
    let Some(client) = management.client.as_ref().filter(|_| management.publishes) else {
        return stop.cancelled().await;
    };
    let publishing = async {
        loop {
            if hub.writer.stands_for(TASK).await.unwrap_or(false) {
                tracing::info!("publishing verdicts to Open Cluster Management");
                Publisher::run(client, hub, counters, false).await;
            }
            sleep(PASS_EVERY).await;
        }
    };
    stop.run_until_cancelled(publishing).await;
    let withdrawing = async {
        if hub.writer.stands_down(TASK).await.unwrap_or(false) {
            Publisher::run(client, hub, counters, true).await;
        }
    };
    if timeout(STOP_WITHIN, withdrawing).await.is_err() {
        tracing::warn!("there was no time to set every published condition to Unknown");
    }
}

struct Publisher<'a> {
    hub: &'a Definitions,
    /// Our condition on each ManagedClusterAddOn, as the watch last showed it.
    addons: &'a Collection<'a, Option<Condition>>,
    is_stopping: bool,
    /// The next pass begins after it, so that addons which keep changing starve no others.
    last_written: Key,
    /// When this hub last knew that it leads.
    led_at: Mutex<Instant>,
}

impl Publisher<'_> {
    /// Until this hub leads no more or, if it is stopping, until it can do no more.
    async fn run(client: &kube::Client, hub: &Definitions, counters: &Counters, is_stopping: bool) {
        let addons = Collection::new(client, ADDONS, None);
        let publisher = Publisher {
            hub,
            addons: &addons,
            is_stopping,
            last_written: Key::default(),
            led_at: Mutex::new(Instant::now()),
        };
        let read = |addon| Some(Condition::among(conditions(&addon)));
        tokio::select! {
            _ = addons.keep_current(read, counters) => {}
            () = publisher.write_while_leading(counters) => {}
        }
    }

    async fn write_while_leading(mut self, counters: &Counters) {
        let mut failing = false;
        loop {
            let began = Instant::now();
            if self.hub.mirror.sync().await.is_err() || !self.leads().await {
                return;
            }
            let Some((served, due)) = self.due() else {
                if self.is_stopping && self.addons.state().is_failing {
                    return;
                }
                sleep(PASS_EVERY / 4).await;
                continue;
            };
            match due.last() {
                Some((key, _)) => self.last_written = key.clone(),
                None if self.is_stopping => return,
                None => {}
            }
            let writes = stream::iter(due).map(|due| self.write(&served, due));
            let outcomes: Vec<_> = tokio::select! {
                outcomes = writes.buffer_unordered(REQUESTS_AT_ONCE).collect() => outcomes,
                () = self.until_replaced() => return,
            };
            let failures: Vec<_> = outcomes.into_iter().filter_map(Result::err).collect();
            if let (Some(error), false) = (failures.first(), failing) {
                tracing::warn!(%error, "cannot write to a ManagedClusterAddOn; trying on");
            }
            failing = !failures.is_empty();
            (counters.management_failures).fetch_add(failures.len() as u64, Relaxed);
            sleep_until(began + PASS_EVERY).await;
        }
    }

    async fn leads(&self) -> bool {
        let asked_at = Instant::now();
        let leads = match self.is_stopping {
            true => self.hub.writer.leads(TASK).await,
            false => self.hub.writer.stands_for(TASK).await,
        };
        let leads = leads.unwrap_or(false);
        if leads {
            *lock(&self.led_at) = asked_at;
        }
        leads
    }

    /// Confirms the lead for as long as a slow API server draws a pass out.
    async fn until_replaced(&self) {
        sleep(PASS_EVERY).await;
        while self.leads().await {
            sleep(PASS_EVERY).await;
        }
    }

    /// The writes of this pass. `None` while the ManagedClusterAddOns cannot be read.
    fn due(&self) -> Option<(ApiResource, Vec<Due>)> {
        let (state, fleet) = (self.addons.state(), self.hub.mirror.read());
        let served = state.served.clone()?;
        let mut due = Vec::new();
        for (key, written) in &state.objects {
            let wanted = match self.is_stopping {
                true => written.as_ref().map(|_| Condition::hub_stopped()),
                false => verdict(&fleet, key),
            };
            if wanted != *written {
                let urgency = ocm::urgency(written.as_ref(), wanted.as_ref());
                due.push(((urgency, *key <= self.last_written), key, wanted));
            }
        }
        due.sort_by_key(|(turn, ..)| *turn);
        due.truncate(match self.is_stopping {
            true => WRITES_PER_PASS_WHEN_STOPPING,
            false => WRITES_PER_PASS,
        });
        let due = due.into_iter().map(|(_, key, to)| (key.clone(), to));
        Some((served, due.collect()))
    }

    /// Any patch replaces all conditions, so it holds only for the version that was just read.
    /// One that does not get through is due again in the next pass.
    async fn write(&self, served: &ApiResource, due: Due) -> Result<(), Error> {
        let ((namespace, name), wanted) = due;
        let (api, options) = (self.addons.api(served, &namespace), PatchParams::default());
        for _ in 0..TRIES {
            let Some(addon) = timeout(REQUEST_TIMEOUT, api.get_opt(&name)).await?? else {
                return Ok(());
            };
            let now = timestamp(self.hub.writer.now());
            let all = ocm::with_condition(conditions(&addon), wanted.as_ref(), now);
            let Some(all) = all else {
                return Ok(());
            };
            if lock(&self.led_at).elapsed() >= LEAD_TRUSTED_FOR {
                return Err(Error::LeadUnconfirmed);
            }
            let (uid, version) = (addon.metadata.uid, addon.metadata.resource_version);
            let patch = Patch::Merge(json!({
                "metadata": {"uid": uid, "resourceVersion": version},
                "status": {"conditions": all},
            }));
            match timeout(REQUEST_TIMEOUT, api.patch_status(&name, &options, &patch)).await? {
                Err(kube::Error::Api(answer)) if matches!(answer.code, 404 | 409) => {}
                written => return Ok(written.map(drop)?),
            }
        }
        Err(Error::Contended)
    }
}

/// A ManagedClusterAddOn, and the condition that it is to have, if any.
type Due = (Key, Option<Condition>);

fn verdict(fleet: &Fleet, (cluster, addon): &Key) -> Option<Condition> {
    let cell = (fleet.cluster(cluster)?).cell(fleet.catalog.position(addon)?);
    Some(cell.map_or_else(Condition::not_applicable, |cell| {
        Condition::of_verdict(cell.health, cell.stale, cell.reason, &cell.message())
    }))
}

fn conditions(addon: &DynamicObject) -> &[Value] {
    let conditions = addon.data["status"]["conditions"].as_array();
    conditions.map_or(&[], Vec::as_slice)
}
