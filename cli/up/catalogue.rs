//! The addons that `up` has found so far, kept in step with its hub.

use std::collections::BTreeMap;

use tokio::sync::Mutex;
use vitals_common::{
    definition::Definition,
    discover::{self, Survey},
    limits,
};

use crate::{
    apply,
    client::Client,
    error::{Error, Result},
    output,
};

pub struct Catalogue(Mutex<State>);

struct State {
    fleet: BTreeMap<String, Option<Survey>>,
    stored: Vec<Definition>,
}

impl Catalogue {
    pub fn new(clusters: impl Iterator<Item = String>) -> Self {
        Self(Mutex::new(State {
            fleet: clusters.map(|cluster| (cluster, None)).collect(),
            stored: Vec::new(),
        }))
    }

    /// Adds what a cluster has now. What it had before stays, so that its loss shows as Missing.
    pub async fn add(&self, client: &Client, cluster: &str, survey: Survey) -> Result {
        let mut state = self.0.lock().await;
        let known = state.fleet.entry(cluster.to_owned()).or_default();
        discover::merge(known.get_or_insert_default(), survey);
        let mut addons = discover::addons(&state.fleet);
        let left_out = addons.split_off(addons.len().min(limits::DEFINITIONS_PER_KIND));
        if addons == state.stored {
            return Ok(());
        }
        if let Some(first) = left_out.first() {
            let (count, first) = (left_out.len(), &first.metadata.name);
            output::note(&format!(
                "warning: {count} addons, from {first} on, are over a hub's limit and are not watched"
            ));
        }

        let is_current = |name: &String| addons.iter().any(|addon| addon.metadata.name == *name);
        let names = state.stored.iter().map(|addon| &addon.metadata.name);
        for renamed in names.filter(|name| !is_current(name)) {
            match client.delete(&["addons", renamed]).send().await {
                // The user may have deleted it already.
                Ok(_) | Err(Error::Usage(_)) => {}
                Err(error) => return Err(error),
            }
        }
        // Only what changed, so as not to undo the user's edits.
        let changed = addons.iter().filter(|addon| !state.stored.contains(addon));
        let changed: Vec<_> = changed.cloned().collect();
        if !changed.is_empty() {
            apply::store(client, &changed, false, false).await?;
        }
        state.stored = addons;
        Ok(())
    }
}
