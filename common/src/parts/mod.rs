//! Parts: what a Flux or Argo CD object lists as deployed, and which of that is probed.

mod lists;

use vitals_proto::v1::{
    FeedbackRule, Part, Parts, ResourceIdentifier, WellKnownStatus, feedback_rule::Rule,
};

pub use self::lists::{listed, names_one_object};
use crate::{
    derive::kinds::is_custom,
    evidence,
    judgement::Judgement,
    plan::Field,
    verdict::{Feedback, Health, ResourceId},
    well_known::Values,
    workload::Family,
};

/// A kind whose objects list their parts.
pub struct OwnerKind {
    pub group: &'static str,
    pub kind: &'static str,
    short_names: &'static [&'static str],
}

pub const OWNERS: [OwnerKind; 3] = [
    OwnerKind {
        group: "kustomize.toolkit.fluxcd.io",
        kind: "Kustomization",
        short_names: &["ks"],
    },
    OwnerKind {
        group: "helm.toolkit.fluxcd.io",
        kind: "HelmRelease",
        short_names: &["hr"],
    },
    OwnerKind {
        group: "argoproj.io",
        kind: "Application",
        short_names: &["app", "apps"],
    },
];

pub fn is_owner(group: &str, kind: &str) -> bool {
    (OWNERS.iter()).any(|owner| (owner.group, owner.kind) == (group, kind))
}

/// Whether a probe names one of [`OWNERS`], in any way that `kubectl` would take.
pub fn names_an_owner(identifier: &ResourceIdentifier) -> bool {
    let word = format!("{}{}", identifier.resource, identifier.kind).to_ascii_lowercase();
    let singular = word.strip_suffix('s').unwrap_or(&word);
    OWNERS.iter().any(|owner| {
        owner.group == identifier.group
            && (owner.kind.eq_ignore_ascii_case(singular) || owner.short_names.contains(&&*word))
    })
}

/// Whether `derive` might choose an object of this kind.
fn may_be_probed(group: &str, kind: &str) -> bool {
    Family::of(group, kind) != Family::Other
        || is_custom(group)
        || is_probed_only_if_serving(group, kind)
        || matches!(
            (group, kind),
            ("batch", "CronJob")
                | (
                    "admissionregistration.k8s.io",
                    "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration"
                )
        )
}

/// Whether it takes the object itself to tell if the addon serves through it.
pub fn is_probed_only_if_serving(group: &str, kind: &str) -> bool {
    matches!(
        (group, kind),
        ("", "Service")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
            | ("apiregistration.k8s.io", "APIService")
    )
}

/// The probe of one part, at `position` among the fields of its addon.
pub fn field(part: &ResourceId, position: usize) -> Field {
    let rules = [
        Rule::WellKnownStatus(WellKnownStatus {}),
        Rule::Parts(Parts {}),
    ];
    Field {
        identifier: ResourceIdentifier {
            group: part.group.clone(),
            kind: part.kind.clone(),
            namespace: part.namespace.clone(),
            name: part.name.clone(),
            ..ResourceIdentifier::default()
        },
        rules: rules.map(|rule| FeedbackRule { rule: Some(rule) }).into(),
        // A list does not say which Jobs are deleted once they finish.
        optional: Family::of(&part.group, &part.kind) == Family::Job,
        min_ready: None,
        siblings: position..position + 1,
        check: None,
    }
}

pub fn to_wire(owner: usize, part: &ResourceId) -> Part {
    Part {
        owner: owner as u32,
        group: part.group.clone(),
        kind: part.kind.clone(),
        namespace: part.namespace.clone(),
        name: part.name.clone(),
    }
}

pub fn from_wire(part: &Part) -> ResourceId {
    ResourceId {
        group: part.group.clone(),
        kind: part.kind.clone(),
        namespace: part.namespace.clone(),
        name: part.name.clone(),
    }
}

/// The verdict of a part that is `missing`. An owner deletes a part before it stops listing it,
/// and may list one before it has made it, so this counts only once it has lasted.
pub fn absent(missing: Judgement) -> Judgement {
    missing.with(|detail| detail.transient = true)
}

/// An owner whose parts cannot be seen is not known to work, whatever its own status says.
pub(crate) fn judge(feedback: &Feedback, base: Judgement) -> Judgement {
    match feedback.text(evidence::name::PARTS_UNKNOWN) {
        Some(why) if base.health == Health::Healthy => {
            base.overruled_by(Judgement::new(Health::Unknown, "PartsUnknown", why.into()))
        }
        _ => base,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_is_known_by_each_of_its_names_and_only_in_its_group() {
        let named = |group: &str, resource: &str| {
            names_an_owner(&ResourceIdentifier {
                group: group.into(),
                resource: resource.into(),
                ..ResourceIdentifier::default()
            })
        };
        for name in ["helmreleases", "HelmRelease", "HR"] {
            assert!(named("helm.toolkit.fluxcd.io", name), "{name}");
        }
        assert!(named("argoproj.io", "apps"));
        assert!(!named("argoproj.io", "applicationsets"));
        assert!(!named("app.k8s.io", "applications"));
    }
}
