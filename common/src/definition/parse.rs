//! From text to definitions.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{API_VERSION, Definition, Fault, Kind, Spec, validate};
use crate::{
    dependencies::Dependencies,
    input::{self, Content, InputError},
    limits, text,
};

/// `status` is what Vitals itself prints beside a definition.
const DOCUMENT_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
/// All but the first two are Kubernetes' own, and are ignored.
const METADATA_FIELDS: [&str; 15] = [
    "name",
    "labels",
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "managedFields",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Every definition in `text`, or the first thing that is wrong with any of them.
pub fn parse(source_name: &str, text: &str) -> Result<Vec<Definition>, InputError> {
    if text.len() > limits::REQUEST_BYTES {
        let message = format!("it is larger than {} MiB", limits::REQUEST_BYTES >> 20);
        return Err(InputError::of_file(source_name, message));
    }
    let mut places = BTreeMap::new();
    let (mut definitions, mut dependents) = (Vec::new(), BTreeMap::new());
    for mut document in input::documents(source_name, text, Content::Definitions)? {
        let definition = read(document.value.take())
            .map_err(|fault| document.error(&fault.field, fault.message))?;
        let (kind, name) = (definition.kind(), definition.metadata.name.clone());
        if let Some(first) = places.insert((kind, name.clone()), document.place()) {
            let message = format!("{} {name} is already defined at {first}", kind.as_str());
            return Err(document.error("metadata.name", message));
        }
        if matches!(&definition.spec, Spec::Addon(spec) if !spec.depends_on.is_empty()) {
            dependents.insert(name, document);
        }
        definitions.push(definition);
    }
    let declared = definitions
        .iter()
        .filter_map(|definition| match &definition.spec {
            Spec::Addon(spec) => Some((definition.metadata.name.as_str(), &spec.depends_on[..])),
            _ => None,
        });
    if let Err(cycle) = Dependencies::new(declared).check()
        && let Some(document) = dependents.get(&cycle.0[0])
    {
        return Err(document.error("spec.dependsOn", cycle.to_string()));
    }
    Ok(definitions)
}

fn read(mut document: Value) -> Result<Definition, Fault> {
    let required = |field: &str| {
        let word = document[field].as_str();
        word.ok_or_else(|| Fault::new(field, "it is required, as text"))
    };
    let (api_version, kind) = (required("apiVersion"), required("kind"));
    if let Ok(other) = api_version
        && other != API_VERSION
    {
        let message = format!("expected {API_VERSION}, not `{other}`");
        return Err(Fault::new("apiVersion", message));
    }
    refuse_unknown(&document, "", &DOCUMENT_FIELDS)?;
    api_version?;
    let kind: Kind = kind?.parse().map_err(|why| Fault::new("kind", why))?;
    refuse_unknown(&document["metadata"], "metadata.", &METADATA_FIELDS)?;
    let metadata = typed(&mut document, "metadata")?;
    let mut spec = match kind {
        Kind::Addon => Spec::Addon(typed(&mut document, "spec")?),
        Kind::Cluster => Spec::Cluster(typed(&mut document, "spec")?),
        Kind::HealthRule => Spec::HealthRule(typed(&mut document, "spec")?),
        Kind::Silence => Spec::Silence(typed(&mut document, "spec")?),
    };
    lower_names(&mut spec);
    let definition = Definition { metadata, spec };
    validate(&definition)?;
    Ok(definition)
}

/// No API group or addon has a capital in its name, so `Apps` can only mean `apps`.
fn lower_names(spec: &mut Spec) {
    match spec {
        Spec::Silence(silence) => {
            (silence.addons.iter_mut().flatten()).for_each(|addon| addon.make_ascii_lowercase())
        }
        Spec::Addon(addon) => (addon.probes.iter_mut())
            .filter_map(|probe| probe.group.as_mut())
            .chain(&mut addon.depends_on)
            .for_each(|group| group.make_ascii_lowercase()),
        Spec::HealthRule(rule) => rule.group.make_ascii_lowercase(),
        Spec::Cluster(_) => {}
    }
}

fn refuse_unknown(mapping: &Value, prefix: &str, known: &[&str]) -> Result<(), Fault> {
    let mut keys = mapping.as_object().into_iter().flat_map(|map| map.keys());
    match keys.find(|key| !known.contains(&key.as_str())) {
        Some(key) => Err(Fault::new(
            format!("{prefix}{key}"),
            format!("unknown field `{key}`"),
        )),
        None => Ok(()),
    }
}

fn typed<T: DeserializeOwned>(document: &mut Value, field: &str) -> Result<T, Fault> {
    let mut value = match document[field].take() {
        Value::Null => Value::Object(Default::default()),
        value => value,
    };
    tidy(&mut value, field)?;
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = match error.path().to_string().as_str() {
            "." => field.to_owned(),
            path => format!("{field}.{path}"),
        };
        let mut message = error.into_inner().to_string();
        let scalars = ["boolean", "integer", "floating point"];
        if message.ends_with("expected a string") && scalars.iter().any(|s| message.contains(s)) {
            message.push_str(": put it in quotes");
        }
        Fault::new(path, message)
    })
}

/// Drops fields that were left blank, and refuses the lists that serde would take for structs.
fn tidy(value: &mut Value, path: &str) -> Result<(), Fault> {
    const LISTS: &str = "probes checks feedback cases matchExpressions values";
    const MAPPINGS: &str =
        "metadata spec clusters selector dns http tcp grpc tls metric admission caFrom";
    let field = path.rsplit('.').next().unwrap_or(path);
    match value {
        // A blank label must be refused: without it a selector would match more.
        _ if matches!(field, "labels" | "matchLabels") => Ok(()),
        // The object of an admission check is the API server's to judge.
        _ if path.ends_with("admission.object") => Ok(()),
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            if path == "metadata" {
                return Ok(());
            }
            (fields.iter_mut()).try_for_each(|(key, value)| tidy(value, &format!("{path}.{key}")))
        }
        Value::Array(items) if text::is_listed(LISTS, field) => (items.iter_mut().enumerate())
            .try_for_each(|(index, item)| tidy(item, &format!("{path}[{index}]"))),
        Value::Array(_) if field.ends_with(']') || text::is_listed(MAPPINGS, field) => {
            Err(Fault::new(path, "a list cannot stand here"))
        }
        _ => Ok(()),
    }
}
