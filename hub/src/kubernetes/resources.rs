//! The custom resources of one kind, kept current by a watch.

use std::{collections::BTreeMap, convert::Infallible, sync::Mutex, time::Duration};

use futures::StreamExt;
use kube::{
    Api, ResourceExt,
    api::DynamicObject,
    runtime::watcher::{self, Event},
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;
use vitals_common::{
    definition::{self, API_VERSION, CLUSTER_LABEL, Definition, Kind},
    limits::MESSAGE_CHARS,
    text,
};

use super::{crds::api_resource, status::Status};
use crate::lock;

/// Also bounds how long a connection that died in silence goes unnoticed.
const WATCH_SECONDS: u32 = 60;
const RETRY: Duration = Duration::from_secs(2);

pub struct Resources {
    pub kind: Kind,
    pub api: Api<DynamicObject>,
    /// By name. `None` until they have been listed.
    pub known: Mutex<Option<BTreeMap<String, Resource>>>,
}

pub struct Resource {
    pub uid: Option<String>,
    pub generation: Option<i64>,
    /// Or what is wrong with it.
    pub definition: Result<Definition, String>,
    pub status: Status,
}

impl Resources {
    pub fn new(client: &kube::Client, kind: Kind) -> Self {
        Self {
            kind,
            api: Api::all_with(client.clone(), &api_resource(kind)),
            known: Mutex::default(),
        }
    }

    pub async fn watch(&self) -> Infallible {
        let config = watcher::Config::default().timeout(WATCH_SECONDS);
        let mut events = watcher::watcher(self.api.clone(), config).boxed();
        let (mut listed, mut failing) = (BTreeMap::new(), false);
        loop {
            match events.next().await {
                Some(Ok(Event::Init)) => listed.clear(),
                Some(Ok(event)) => {
                    failing = false;
                    self.take_in(event, &mut listed);
                }
                failure => {
                    if let (Some(Err(error)), false) = (failure, failing) {
                        let kind = self.kind.as_str();
                        tracing::warn!(kind, %error, "cannot watch custom resources (`vitals crds` prints their CRDs); their definitions stand");
                    }
                    failing = true;
                    sleep(RETRY).await;
                }
            }
        }
    }

    fn take_in(&self, event: Event<DynamicObject>, listed: &mut BTreeMap<String, Resource>) {
        let entry = |object: DynamicObject| (object.name_any(), Resource::read(self.kind, object));
        match (event, &mut *lock(&self.known)) {
            (Event::InitApply(object), _) => listed.extend([entry(object)]),
            (Event::InitDone, known) => *known = Some(std::mem::take(listed)),
            (Event::Apply(object), Some(known)) => known.extend([entry(object)]),
            (Event::Delete(object), Some(known)) => drop(known.remove(&object.name_any())),
            _ => {}
        }
    }
}

impl Resource {
    /// By the parser of `vitals apply`, so that both take the same definitions.
    fn read(kind: Kind, object: DynamicObject) -> Self {
        let (metadata, mut document) = (object.metadata, object.data);
        let status = Status::deserialize(&document["status"]).unwrap_or_default();
        if let Some(fields) = document.as_object_mut() {
            fields.remove("status");
            fields.insert("apiVersion".into(), API_VERSION.into());
            fields.insert("kind".into(), kind.as_str().into());
            let labels = metadata.labels.unwrap_or_default();
            fields.insert(
                "metadata".into(),
                json!({"name": metadata.name, "labels": labels}),
            );
        }
        let definition = match definition::parse("", &document.to_string()).map(|mut all| all.pop())
        {
            Ok(Some(mut definition)) => {
                if kind == Kind::Cluster {
                    definition.metadata.labels.remove(CLUSTER_LABEL);
                }
                Ok(definition)
            }
            Ok(None) => Err("it is empty".into()),
            Err(error) if error.field.is_empty() => Err(error.message),
            Err(error) => Err(format!("{}: {}", error.field, error.message)),
        };
        Self {
            uid: metadata.uid,
            generation: metadata.generation,
            definition: definition.map_err(|error| text::plain(&error, MESSAGE_CHARS).to_string()),
            status,
        }
    }
}
