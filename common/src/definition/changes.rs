//! Changes to a definition: making one to its labels, and saying what any amounts to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{CLUSTER_LABEL, Definition};
use crate::selector::{Labels, check_label};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LabelEdit {
    #[schema(value_type = Object)]
    pub set: Labels,
    /// Keys.
    pub remove: Vec<String>,
    /// Lets a label that is there take another value.
    pub overwrite: bool,
}

impl LabelEdit {
    pub fn check(&self) -> Result<(), String> {
        if self.set.is_empty() && self.remove.is_empty() {
            return Err("give a label to set, as KEY=VALUE, or to remove, as KEY-".into());
        }
        if let Some(key) = self.remove.iter().find(|key| self.set.contains_key(*key)) {
            return Err(format!("{key} cannot be both set and removed"));
        }
        let set = self.set.iter().map(|(key, value)| (key, value.as_str()));
        for (key, value) in set.chain(self.remove.iter().map(|key| (key, ""))) {
            check_label(key, value)?;
            if key == CLUSTER_LABEL {
                return Err(format!("the hub sets {CLUSTER_LABEL} itself"));
            }
        }
        Ok(())
    }

    pub fn apply(&self, mut definition: Definition) -> Result<Definition, String> {
        let (kind, metadata) = (definition.kind().as_str(), &mut definition.metadata);
        for (key, value) in &self.set {
            let before = metadata.labels.insert(key.clone(), value.clone());
            if let Some(before) = before.filter(|before| before != value && !self.overwrite) {
                let name = &metadata.name;
                return Err(format!(
                    "{kind} {name} has {key}={before} already: give --overwrite to change it"
                ));
            }
        }
        metadata.labels.retain(|key, _| !self.remove.contains(key));
        Ok(definition)
    }
}

/// Such as `label region=eu removed` and `spec.probes changed`.
pub fn describe_changes(before: &Definition, after: &Definition) -> Vec<String> {
    let [old, new] = [before, after].map(|one| &one.metadata.labels);
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let labels = keys
        .into_iter()
        .filter_map(|key| match (old.get(key), new.get(key)) {
            (Some(old), None) => Some(format!("label {key}={old} removed")),
            (None, Some(new)) => Some(format!("label {key}={new} added")),
            (Some(old), Some(new)) if old != new => {
                Some(format!("label {key} changed from {old} to {new}"))
            }
            _ => None,
        });
    let specs = [before, after].map(|one| json!(one.spec));
    let fields = specs.iter().filter_map(Value::as_object);
    let fields: BTreeSet<_> = fields.flat_map(|spec| spec.keys()).collect();
    let fields = fields.into_iter().filter_map(|field| {
        let how = match (&specs[0][field], &specs[1][field]) {
            (old, new) if old == new => return None,
            (Value::Null, _) => "added",
            (_, Value::Null) => "removed",
            _ => "changed",
        };
        Some(format!("spec.{field} {how}"))
    });
    labels.chain(fields).collect()
}
