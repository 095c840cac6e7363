//! What a well-formed definition must also satisfy.

use std::{collections::BTreeSet, time::Duration};

use super::{AddonSpec, CLUSTER_LABEL, Check, Definition, Probe, Span, Spec, health_rule, silence};
use crate::{
    checks,
    jsonpath::JsonPath,
    limits, parts, plan,
    selector::{self, Selector},
    text, workload,
};

const MAX_FEEDBACK_PATHS: usize = 50;
const MAX_SPAN: Duration = Duration::from_secs(366 * 24 * 3600);

/// A field that is wrong, and why.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub field: String,
    pub message: String,
}

impl Fault {
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            message: message.into(),
        }
    }

    pub fn within(self, parent: &str) -> Self {
        let field = format!("{parent}.{}", self.field);
        Self::new(field.trim_end_matches('.'), self.message)
    }

    pub fn unless(holds: bool, field: &str, message: impl Into<String>) -> Result<(), Self> {
        match holds {
            true => Ok(()),
            false => Err(Self::new(field, message)),
        }
    }
}

/// Checks the name of a definition. It must be fit for a label's value, a URL and a certificate.
pub fn check_name(name: &str) -> Result<(), String> {
    if name.len() <= 63 && selector::is_domain(name) {
        return Ok(());
    }
    Err(format!(
        "`{}` is not a name: use at most 63 lower-case letters, digits, `-` and `.`, with a letter or digit at each end",
        text::plain(name, 100)
    ))
}

/// Checks a definition that was not parsed from text.
pub fn check(definition: &Definition) -> Result<(), String> {
    validate(definition).map_err(|fault| format!("{}: {}", fault.field, fault.message))
}

pub(crate) fn validate(definition: &Definition) -> Result<(), Fault> {
    let metadata = &definition.metadata;
    check_name(&metadata.name).map_err(|why| Fault::new("metadata.name", why))?;
    let bytes = serde_json::to_vec(definition).map_or(usize::MAX, |json| json.len());
    let most = limits::DEFINITION_BYTES;
    let too_large = format!("a definition is at most {} KiB", most >> 10);
    Fault::unless(bytes <= most, "spec", too_large)?;
    for (key, value) in &metadata.labels {
        let field = format!("metadata.labels.{key}");
        selector::check_label(key, value).map_err(|why| Fault::new(&field, why))?;
        let is_cluster = matches!(definition.spec, Spec::Cluster(_));
        let misnames = is_cluster && key == CLUSTER_LABEL && *value != metadata.name;
        Fault::unless(!misnames, &field, "this label is always the cluster's name")?;
    }
    match &definition.spec {
        Spec::Addon(spec) => addon(spec),
        Spec::Cluster(spec) => span("grace", spec.grace, 1),
        Spec::HealthRule(spec) => health_rule::validate(spec),
        Spec::Silence(spec) => silence::validate(spec),
    }
    .map_err(|fault| fault.within("spec"))
}

pub(super) fn span(field: &str, span: Option<Span>, least_seconds: u64) -> Result<(), Fault> {
    let range = Duration::from_secs(least_seconds)..=MAX_SPAN;
    let holds = span.is_none_or(|span| range.contains(&span.0));
    let message = format!("it must be between {least_seconds}s and a year");
    Fault::unless(holds, field, message)
}

pub(super) fn label_selector(field: &str, selector: Option<&Selector>) -> Result<(), Fault> {
    match selector.and_then(Selector::first_fault) {
        Some((inner, why)) => Err(Fault::new(inner, why).within(field)),
        None => Ok(()),
    }
}

pub(super) fn addon_names(field: &str, names: &[String]) -> Result<(), Fault> {
    let most = limits::DEFINITIONS_PER_KIND;
    Fault::unless(
        names.len() <= most,
        field,
        format!("it names at most {most} addons"),
    )?;
    (names.iter().enumerate()).try_for_each(|(index, name)| {
        check_name(name).map_err(|why| Fault::new(format!("{field}[{index}]"), why))
    })
}

fn addon(spec: &AddonSpec) -> Result<(), Fault> {
    addon_names("dependsOn", &spec.depends_on)?;
    label_selector("clusters", spec.clusters.as_ref())?;
    span("tolerance", spec.tolerance, 0)?;
    span("progressDeadline", spec.progress_deadline, 1)?;
    for (field, value) in [("owner", &spec.owner), ("runbook", &spec.runbook)] {
        let short = value.as_ref().is_none_or(|value| value.len() <= 2048);
        Fault::unless(short, field, "it is at most 2048 bytes")?;
    }
    let most = limits::PROBES_PER_ADDON;
    let count = format!("an addon has from 1 to {most} probes, or a check");
    let least = usize::from(spec.checks.is_empty());
    Fault::unless((least..=most).contains(&spec.probes.len()), "probes", count)?;
    (spec.probes.iter().enumerate()).try_for_each(|(index, each)| {
        validate_probe(each).map_err(|fault| fault.within(&format!("probes[{index}]")))
    })?;
    addon_checks(&spec.checks)
}

fn addon_checks(all: &[Check]) -> Result<(), Fault> {
    let most = limits::CHECKS_PER_ADDON;
    let count = format!("an addon has at most {most} checks");
    Fault::unless(all.len() <= most, "checks", count)?;
    let mut names = BTreeSet::new();
    for (index, check) in all.iter().enumerate() {
        let repeated = format!("`{}` is already a check of this addon", check.name);
        checks::validate(check)
            .and_then(|()| label_selector("clusters", check.clusters.as_ref()))
            .and_then(|()| Fault::unless(names.insert(&check.name), "name", repeated))
            .map_err(|fault| fault.within(&format!("checks[{index}]")))?;
    }
    Ok(())
}

pub(super) fn group(group: &str) -> Result<(), Fault> {
    let is_version = group
        .strip_prefix('v')
        .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && !rest.contains('.'));
    let message = format!(
        "`{group}` is not an API group such as apps or cert-manager.io: write it with no version, or leave it out for the core group"
    );
    let holds = group.is_empty() || (selector::is_domain(group) && !is_version);
    Fault::unless(holds, "group", message)
}

pub(super) fn type_name(field: &str, name: &str) -> Result<(), Fault> {
    let holds = (1..=63).contains(&name.len())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let message = format!("`{name}` is not one {field}: a group goes in `group`");
    Fault::unless(holds, field, message)
}

pub(crate) fn validate_probe(probe: &Probe) -> Result<(), Fault> {
    probe.group.as_deref().map_or(Ok(()), group)?;
    match (&probe.resource, &probe.kind) {
        (Some(_), Some(_)) => Err(Fault::new("kind", "give `resource` or `kind`, not both")),
        (Some(resource), None) => type_name("resource", resource),
        (None, Some(kind)) => type_name("kind", kind),
        (None, None) => {
            let alone = "`group` needs `resource` or `kind`";
            Fault::unless(probe.group.is_none(), "group", alone)?;
            let narrowed =
                probe.selector.is_some() || probe.name.is_some() || probe.namespace.is_some();
            let bare = "a probe needs `resource`, `kind`, `selector`, `namespace` or `name`";
            Fault::unless(narrowed, "", bare)
        }
    }?;
    if let Some(namespace) = &probe.namespace {
        let is_name = check_name(namespace).is_ok() && !namespace.contains('.');
        let holds = is_name || matches!(namespace.as_str(), "" | "*");
        let message = format!("`{namespace}` is not a namespace: give one name, or `*` for all");
        Fault::unless(holds, "namespace", message)?;
    }
    if let Some(name) = &probe.name {
        let unfit = |c: char| c.is_control() || "/%".contains(c);
        let holds = (1..=253).contains(&name.len()) && !name.contains(unfit) && name.trim() == name;
        let message = format!("`{name}` is not an object's name, or a pattern with `*`");
        Fault::unless(holds, "name", message)?;
    }
    label_selector("selector", probe.selector.as_ref())?;
    label_selector("clusters", probe.clusters.as_ref())?;
    min_ready(probe)?;
    lists_parts(probe)?;
    feedback(probe)
}

fn lists_parts(probe: &Probe) -> Result<(), Fault> {
    let holds = !probe.parts || plan::identifiers(probe).iter().all(parts::names_an_owner);
    let owners = parts::OWNERS.map(|owner| format!("{} in group {}", owner.kind, owner.group));
    let message = format!("only these kinds list their parts: {}", owners.join(", "));
    Fault::unless(holds, "parts", message)
}

fn min_ready(probe: &Probe) -> Result<(), Fault> {
    let Some(least) = probe.min_ready else {
        return Ok(());
    };
    Fault::unless(
        least > 0,
        "minReady",
        "it is at least 1: leave it out for no minimum",
    )?;
    let has_workloads = |group: &str| workload::KINDS.iter().any(|kind| kind.group == group);
    let counted = plan::identifiers(probe)
        .iter()
        .all(|id| has_workloads(&id.group));
    let message = "only a probe of workloads, such as Deployments, has ready pods to count";
    Fault::unless(counted, "minReady", message)
}

fn feedback(probe: &Probe) -> Result<(), Fault> {
    let few = probe.feedback.len() <= MAX_FEEDBACK_PATHS;
    let message = format!("a probe has at most {MAX_FEEDBACK_PATHS} paths");
    Fault::unless(few, "feedback", message)?;
    let mut names = BTreeSet::new();
    for (index, path) in probe.feedback.iter().enumerate() {
        let (name, field) = (&path.name, format!("feedback[{index}].name"));
        let fit = name.len() <= 63
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && (name.chars()).all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let form = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit first";
        Fault::unless(fit, &field, form)?;
        let repeated = format!("`{name}` is already a name in this probe");
        Fault::unless(names.insert(name), &field, repeated)?;
        (path.json_path.parse::<JsonPath>())
            .map_err(|why| Fault::new(format!("feedback[{index}].jsonPath"), why.to_string()))?;
    }
    Ok(())
}
