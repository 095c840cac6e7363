//! Stands in for every node's kubelet: it gives each bound pod a status, and finishes deletions.

mod status;

use std::{collections::HashMap, time::Duration};

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
    runtime::watcher::{self, Event},
};
use serde_json::{Value, json};
pub use status::Behaviour;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::BACKGROUND;

const RETRY: Duration = Duration::from_millis(500);

pub(crate) struct Kubelet {
    orders: watch::Sender<Orders>,
    _task: AbortOnDropHandle<()>,
}

/// What pods have been told to do in place of what their image's tag says.
#[derive(Clone, Default)]
pub(crate) struct Orders {
    /// By namespace, and the name of a pod or of its workload.
    pub workloads: HashMap<(String, String), (Behaviour, Option<String>)>,
    /// By namespace and image.
    pub images: HashMap<(String, String), Behaviour>,
}

struct Tracked {
    pod: Pod,
    /// The status last written.
    written: Option<Value>,
}

impl Kubelet {
    pub fn start(client: Client) -> Self {
        let (orders, following) = watch::channel(Orders::default());
        Self {
            orders,
            _task: AbortOnDropHandle::new(BACKGROUND.spawn(run(client, following))),
        }
    }

    pub fn order(&self, change: impl FnOnce(&mut Orders)) {
        self.orders.send_modify(change);
    }
}

impl Orders {
    /// What the pod's container with this image does, and any message of its own.
    fn behaviour(&self, pod: &Pod, image: &str) -> (Behaviour, Option<&str>) {
        let key = |name: &str| (pod.namespace().unwrap_or_default(), name.to_owned());
        let owner = pod.owner_references().first().map(|owner| &*owner.name);
        let deployment = pod
            .labels()
            .get("pod-template-hash")
            .and_then(|hash| owner?.strip_suffix(hash.as_str())?.strip_suffix('-'));
        let names = [pod.metadata.name.as_deref(), owner, deployment];
        let mut ordered = names.into_iter().flatten();
        match ordered.find_map(|name| self.workloads.get(&key(name))) {
            Some((behaviour, message)) => (*behaviour, message.as_deref()),
            None => {
                let ordered = self.images.get(&key(image)).copied();
                (ordered.unwrap_or_else(|| Behaviour::of_image(image)), None)
            }
        }
    }
}

async fn run(client: Client, mut orders: watch::Receiver<Orders>) {
    let bound = watcher::Config::default().fields("spec.nodeName!=");
    let events = watcher::watcher(Api::<Pod>::all(client.clone()), bound);
    let mut events = events.ready_chunks(256).boxed();
    let mut pods = HashMap::<String, Tracked>::new();
    let mut failed = false;
    loop {
        let mut due = Vec::new();
        tokio::select! {
            Some(batch) = events.next() => {
                // A watcher that fails is ready again at once.
                if batch.iter().any(Result::is_err) {
                    tokio::time::sleep(RETRY).await;
                }
                due.extend(batch.into_iter().flatten().filter_map(|event| track(&mut pods, event)));
            }
            Ok(()) = orders.changed() => due.extend(pods.keys().cloned()),
            () = tokio::time::sleep(RETRY), if failed => {}
        }
        if failed {
            due.extend(pods.keys().cloned());
        }
        let orders = orders.borrow().clone();
        let work = pods.iter_mut().filter(|(uid, _)| due.contains(uid));
        let work: Vec<_> = work.map(|(_, pod)| sync(&client, pod, &orders)).collect();
        let results: Vec<_> = stream::iter(work).buffer_unordered(8).collect().await;
        failed = results.iter().any(Result::is_err);
    }
}

/// Gives the UID of the pod that needs a look.
fn track(pods: &mut HashMap<String, Tracked>, event: Event<Pod>) -> Option<String> {
    match event {
        Event::Apply(pod) | Event::InitApply(pod) => {
            let uid = pod.uid()?;
            let written = pods.remove(&uid).and_then(|before| before.written);
            pods.insert(uid.clone(), Tracked { pod, written });
            return Some(uid);
        }
        Event::Delete(pod) => drop(pods.remove(&pod.uid()?)),
        Event::Init => pods.clear(),
        Event::InitDone => {}
    }
    None
}

async fn sync(client: &Client, tracked: &mut Tracked, orders: &Orders) -> kube::Result<()> {
    let pod = &tracked.pod;
    let api = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
    let phase = pod
        .status
        .as_ref()
        .and_then(|status| status.phase.as_deref());
    let result = if pod.metadata.deletion_timestamp.is_some() {
        let at_once = DeleteParams::default()
            .grace_period(0)
            .preconditions(Preconditions {
                uid: pod.uid(),
                resource_version: None,
            });
        api.delete(&pod.name_any(), &at_once).await.map(drop)
    } else {
        let status = status::of(pod, |image| orders.behaviour(pod, image));
        if matches!(phase, Some("Succeeded" | "Failed"))
            || tracked.written.as_ref() == Some(&status)
        {
            return Ok(());
        }
        let patch = Patch::Merge(json!({"metadata": {"uid": pod.uid()}, "status": status}));
        let written = api
            .patch_status(&pod.name_any(), &PatchParams::default(), &patch)
            .await;
        written.map(|_| tracked.written = Some(status))
    };
    match result {
        // The pod is gone, or another has its name.
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(()),
        result => result,
    }
}
