//! The custom resources of one kind, kept current by a reflector.

use std::{
    borrow::Cow,
    convert::Infallible,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{FutureExt, StreamExt, TryStreamExt};
use kube::{
    Api,
    api::{ApiResource, DynamicObject},
    runtime::{
        reflector::{Lookup, Store, reflector, store::Writer},
        watcher::{self, Event},
    },
};
use serde::Deserialize;
use serde_json::json;
use tokio::time::sleep;
use vitals_common::{
    definition::{self, API_VERSION, CLUSTER_LABEL, Definition, Kind},
    limits::MESSAGE_CHARS,
    text,
};

use super::{WATCH_SECONDS, crds::api_resource, status::Status};

const RETRY: Duration = Duration::from_secs(2);

pub struct Resources {
    pub kind: Kind,
    pub api: Api<DynamicObject>,
    store: Store<Resource>,
}

/// A custom resource, parsed once as it arrives.
#[derive(Clone)]
pub struct Resource {
    pub name: String,
    pub uid: Option<String>,
    pub generation: Option<i64>,
    /// Or what is wrong with it.
    pub definition: Result<Definition, String>,
    /// As it was last read or written.
    pub status: Arc<Mutex<Status>>,
}

impl Resources {
    /// They stay current while the future is polled.
    pub fn watch(client: &kube::Client, kind: Kind) -> (Self, impl Future<Output = Infallible>) {
        let api = Api::all_with(client.clone(), &api_resource(kind));
        let writer = Writer::new(api_resource(kind));
        let (store, reflecting) = (writer.as_reader(), reflect(api.clone(), kind, writer));
        (Self { kind, api, store }, reflecting)
    }

    /// Sorted by name. `None` until they have been listed.
    pub fn listed(&self) -> Option<Vec<Arc<Resource>>> {
        self.store.wait_until_ready().now_or_never()?.ok()?;
        let mut all = self.store.state();
        all.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Some(all)
    }
}

async fn reflect(api: Api<DynamicObject>, kind: Kind, writer: Writer<Resource>) -> Infallible {
    let config = watcher::Config::default().timeout(WATCH_SECONDS);
    let parsed = watcher::watcher(api, config).map_ok(|event| match event {
        Event::Apply(object) => Event::Apply(Resource::read(kind, object)),
        Event::Delete(object) => Event::Delete(Resource::read(kind, object)),
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(Resource::read(kind, object)),
        Event::InitDone => Event::InitDone,
    });
    let (mut events, mut failing) = (reflector(writer, parsed).boxed(), false);
    loop {
        match events.next().await {
            // It comes before each try at a list, so it is no sign of success.
            Some(Ok(Event::Init)) => {}
            Some(Ok(_)) => failing = false,
            failure => {
                if let (Some(Err(error)), false) = (failure, failing) {
                    let kind = kind.as_str();
                    tracing::warn!(kind, %error, "cannot watch custom resources (`vitals crds` prints their CRDs); their definitions stand");
                }
                failing = true;
                sleep(RETRY).await;
            }
        }
    }
}

impl Lookup for Resource {
    type DynamicType = ApiResource;

    fn kind(served: &ApiResource) -> Cow<'_, str> {
        (&served.kind).into()
    }

    fn group(served: &ApiResource) -> Cow<'_, str> {
        (&served.group).into()
    }

    fn version(served: &ApiResource) -> Cow<'_, str> {
        (&served.version).into()
    }

    fn plural(served: &ApiResource) -> Cow<'_, str> {
        (&served.plural).into()
    }

    fn name(&self) -> Option<Cow<'_, str>> {
        Some((&self.name).into())
    }

    fn namespace(&self) -> Option<Cow<'_, str>> {
        None
    }

    fn resource_version(&self) -> Option<Cow<'_, str>> {
        None
    }

    fn uid(&self) -> Option<Cow<'_, str>> {
        self.uid.as_ref().map(Cow::from)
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
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid,
            generation: metadata.generation,
            definition: definition.map_err(|error| text::plain(&error, MESSAGE_CHARS).to_string()),
            status: Arc::new(status.into()),
        }
    }
}
