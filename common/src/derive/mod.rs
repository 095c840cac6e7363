//! From rendered manifests to the Addon that watches them, and to the role that its probes need.

mod hint;
pub(crate) mod kinds;
mod needs;
mod role;

use std::collections::{BTreeMap, BTreeSet};

pub use hint::operator_hint;
pub use needs::needs_of_checks;
pub use role::{AGGREGATION_LABEL, cluster_role};
use serde_json::Value;

use self::kinds::Kinds;
use crate::{
    definition::{self, AddonSpec, Definition, Fault, FeedbackPath, Metadata, Probe, Spec},
    extract::read::{items, str_of},
    input::InputError,
    manifest::{
        self, Manifest,
        component::{self, Component, Workloads},
    },
    ready_checks, text,
    verdict::ResourceId,
    workload::{self, Family},
};

const OCM_GROUP: &str = "work.open-cluster-management.io";

#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// For objects that name none.
    pub namespace: Option<&'a str>,
    /// Probe every Service, ConfigMaps and Kubernetes' other own kinds too.
    pub all_kinds: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("there is no workload or custom resource to probe")]
    NothingToProbe,
    #[error("the Addon would not be valid: {0}")]
    Invalid(String),
}

/// An Addon with a probe for each workload, Job and custom resource in `manifests`, and for what
/// they serve through.
pub fn addon(name: &str, manifests: &[Manifest], options: Options) -> Result<Definition, Error> {
    let mut derivation = Derivation {
        kinds: Kinds::of(manifests),
        serving: serving(&components(manifests, options)),
        options,
        probes: BTreeMap::new(),
    };
    for Manifest { id, document } in manifests {
        let added = match work_of(id, &document.value) {
            Some((work, place)) => derivation.add_work(work, place),
            None => derivation.add(id, &document.value, false),
        };
        added.map_err(|fault| document.error(&fault.field, fault.message))?;
    }
    if derivation.probes.is_empty() {
        return Err(Error::NothingToProbe);
    }
    let addon = Definition {
        metadata: Metadata {
            name: name.into(),
            ..Metadata::default()
        },
        spec: Spec::Addon(AddonSpec {
            probes: derivation.probes.into_values().collect(),
            ..AddonSpec::default()
        }),
    };
    validate(&addon)?;
    Ok(addon)
}

/// Gives `addon` the checks that fit `manifests`, and returns hints about those that it cannot have.
pub fn add_checks(
    addon: &mut Definition,
    manifests: &[Manifest],
    options: Options,
) -> Result<BTreeSet<String>, Error> {
    let fitted = ready_checks::fit(&Vec::from_iter(&components(manifests, options)));
    if let Spec::Addon(spec) = &mut addon.spec {
        for (_, check) in fitted.checks {
            if !spec.checks.contains(&check) {
                spec.checks.push(check);
            }
        }
        ready_checks::name_apart(&mut spec.checks);
    }
    validate(addon).map(|()| fitted.hints)
}

fn validate(addon: &Definition) -> Result<(), Error> {
    definition::validate(addon)
        .map_err(|fault| Error::Invalid(format!("{}: {}", fault.field, fault.message)))
}

/// The spec of a ManifestWork, and its path in the document.
fn work_of<'a>(id: &ResourceId, object: &'a Value) -> Option<(&'a Value, &'static str)> {
    match (id.group.as_str(), id.kind.as_str()) {
        (OCM_GROUP, "ManifestWork") => Some((&object["spec"], "spec")),
        (OCM_GROUP, "ManifestWorkReplicaSet") => Some((
            &object["spec"]["manifestWorkTemplate"],
            "spec.manifestWorkTemplate",
        )),
        _ => None,
    }
}

/// The objects that stay on a cluster, with what a ManifestWork holds in place of itself.
fn contents(manifests: &[Manifest]) -> Vec<(ResourceId, &Value)> {
    let mut objects = Vec::new();
    for Manifest { id, document } in manifests {
        match work_of(id, &document.value) {
            None => objects.push((id.clone(), &document.value)),
            Some((work, _)) => objects.extend(
                (items(&work["workload"]["manifests"]).iter())
                    .filter_map(|object| Some((manifest::identify(object).ok()?, object))),
            ),
        }
    }
    objects.retain(|(_, object)| !component::is_passing(object));
    objects
}

fn components(manifests: &[Manifest], options: Options) -> Vec<Component> {
    let objects = contents(manifests).into_iter();
    let components =
        objects.filter_map(|(id, object)| Component::read(placed(id, options), object));
    components.collect()
}

/// `id` in the namespace of objects that name none.
fn placed(mut id: ResourceId, options: Options) -> ResourceId {
    if id.namespace.is_empty() {
        id.namespace = options.namespace.unwrap_or_default().into();
    }
    id
}

/// What the workloads serve through.
fn serving(components: &[Component]) -> BTreeSet<ResourceId> {
    let workloads = Workloads::among(components);
    let serving = components.iter().filter(|one| one.serves(&workloads));
    serving.map(|component| component.id.clone()).collect()
}

struct Derivation<'a> {
    kinds: Kinds,
    serving: BTreeSet<ResourceId>,
    options: Options<'a>,
    /// By group, plural, namespace and name.
    probes: BTreeMap<[String; 4], Probe>,
}

impl Derivation<'_> {
    /// `asked_for` is whether a ManifestWork wants feedback of it.
    fn add(&mut self, id: &ResourceId, object: &Value, asked_for: bool) -> Result<(), Fault> {
        let (group, kind, metadata) = (id.group.as_str(), id.kind.as_str(), &object["metadata"]);
        let runs_pods =
            Family::of(group, kind) != Family::Other || (group, kind) == ("batch", "CronJob");
        let wanted = runs_pods
            || kinds::is_custom(group)
            || self.options.all_kinds
            || asked_for
            || self.serving.contains(&placed(id.clone(), self.options));
        let passing = component::is_passing(object);
        let owned = runs_pods
            && matches!(kind, "ReplicaSet" | "Pod")
            && !items(&metadata["ownerReferences"]).is_empty();
        let resource = self.kinds.plural(group, kind);
        if !wanted || passing || owned || is_off_limits(group, &resource) {
            return Ok(());
        }
        let name = match (id.name.as_str(), str_of(&metadata["generateName"])) {
            ("", "") => return Err(Fault::new("metadata.name", "it is required")),
            ("", prefix) => format!("{prefix}*"),
            (name, _) => name.into(),
        };
        let namespace = match id.namespace.as_str() {
            _ if self.kinds.is_cluster_scoped(group, kind) => "",
            "" => self.options.namespace.unwrap_or(""),
            namespace => namespace,
        };
        let key = [group, &resource, namespace, &name].map(String::from);
        let mut probe = probe(&key);
        // A plural is only a guess, so the agent resolves every kind whose plural is not certain.
        if !workload::KINDS
            .iter()
            .any(|known| (known.group, known.kind) == (group, kind))
        {
            (probe.resource, probe.kind) = (None, Some(kind.into()));
        }
        probe.optional = kind == "Job" && !object["spec"]["ttlSecondsAfterFinished"].is_null();
        definition::validate_probe(&probe).map_err(|fault| match fault.field.as_str() {
            "group" => Fault::new("apiVersion", fault.message),
            "kind" => fault,
            _ => fault.within("metadata"),
        })?;
        self.probes.entry(key).or_insert(probe);
        Ok(())
    }

    /// `work` is the spec of a ManifestWork, and `place` its path in the document.
    fn add_work(&mut self, work: &Value, place: &str) -> Result<(), Fault> {
        let configs = items(&work["manifestConfigs"]);
        let mut embedded = Vec::new();
        for (index, object) in items(&work["workload"]["manifests"]).iter().enumerate() {
            let place = format!("{place}.workload.manifests[{index}]");
            let id = manifest::identify(object)
                .map_err(|field| Fault::new(field, manifest::NOT_AN_OBJECT).within(&place))?;
            self.kinds.note(&id, object);
            embedded.push((place, id, object));
        }
        for (place, id, object) in &embedded {
            let key = [
                &id.group,
                &self.kinds.plural(&id.group, &id.kind),
                &id.namespace,
                &id.name,
            ]
            .map(String::clone);
            let asked_for = configs
                .iter()
                .any(|config| covers(&identifier(config), &key));
            self.add(id, object, asked_for)
                .map_err(|fault| fault.within(place))?;
        }
        for (index, config) in configs.iter().enumerate() {
            self.add_feedback(config).map_err(|fault| {
                let place = format!("{place}.manifestConfigs[{index}]");
                Fault::new(place, format!("{}: {}", fault.field, fault.message))
            })?;
        }
        Ok(())
    }

    fn add_feedback(&mut self, config: &Value) -> Result<(), Fault> {
        let wanted = identifier(config);
        let paths = items(&config["feedbackRules"])
            .iter()
            .flat_map(|rule| items(&rule["jsonPaths"]));
        let paths: Vec<_> = paths.collect();
        if paths.is_empty() || is_off_limits(&wanted[0], &wanted[1]) {
            return Ok(());
        }
        if !self.probes.keys().any(|key| covers(&wanted, key)) {
            self.probes.insert(wanted.clone(), probe(&wanted));
        }
        for (_, probe) in self
            .probes
            .iter_mut()
            .filter(|(key, _)| covers(&wanted, key))
        {
            for path in &paths {
                let name = str_of(&path["name"]);
                // OCM may give a name once for each API version.
                if !probe.feedback.iter().any(|known| known.name == name) {
                    let json_path = str_of(&path["path"]).into();
                    probe.feedback.push(FeedbackPath {
                        name: name.into(),
                        json_path,
                    });
                }
            }
            definition::validate_probe(probe)?;
        }
        Ok(())
    }
}

fn is_off_limits(group: &str, resource: &str) -> bool {
    matches!(
        (group, resource),
        ("", "secrets" | "serviceaccounts")
            | ("rbac.authorization.k8s.io" | "kustomize.config.k8s.io", _)
    )
}

fn identifier(config: &Value) -> [String; 4] {
    ["group", "resource", "namespace", "name"]
        .map(|field| str_of(&config["resourceIdentifier"][field]).into())
}

/// OCM lets an identifier hold `*`.
fn covers(identifier: &[String; 4], key: &[String; 4]) -> bool {
    let mut parts = identifier.iter().zip(key).enumerate();
    parts.all(|(index, (pattern, part))| {
        let any_namespace = index == 2 && pattern.is_empty();
        any_namespace || text::matches_pattern(pattern, part)
    })
}

fn probe(key: &[String; 4]) -> Probe {
    let [group, resource, namespace, name] = key
        .clone()
        .map(|part| Some(part).filter(|part| !part.is_empty()));
    Probe {
        group,
        resource,
        namespace,
        name,
        ..Probe::default()
    }
}
