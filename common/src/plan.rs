//! Works out a cluster's probe set from the definitions and the cluster's labels.

use std::ops::Range;

use vitals_proto::{
    feature,
    v1::{
        Check, FeedbackRule, JsonPath, Parts, ProbeField, ResourceIdentifier, WellKnownStatus,
        feedback_rule::Rule,
    },
};

use crate::{
    checks,
    definition::{self, AddonSpec, Probe},
    selector::{Labels, Selector},
    workload,
};

/// Built-in kinds that people name without their group, as `kubectl` lets them.
const IMPLIED_GROUPS: [(&str, &[&str]); 10] = [
    (
        "apps",
        &[
            "deployment",
            "deploy",
            "daemonset",
            "ds",
            "statefulset",
            "sts",
            "replicaset",
            "rs",
        ],
    ),
    ("batch", &["job", "cronjob", "cj"]),
    ("autoscaling", &["horizontalpodautoscaler", "hpa"]),
    ("policy", &["poddisruptionbudget", "pdb"]),
    ("networking.k8s.io", &["ingress", "ingresses", "ing"]),
    ("apiextensions.k8s.io", &["customresourcedefinition", "crd"]),
    ("apiregistration.k8s.io", &["apiservice"]),
    ("coordination.k8s.io", &["lease"]),
    ("discovery.k8s.io", &["endpointslice"]),
    (
        "admissionregistration.k8s.io",
        &[
            "validatingwebhookconfiguration",
            "mutatingwebhookconfiguration",
        ],
    ),
];

/// One probe field of an addon.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    pub identifier: ResourceIdentifier,
    pub rules: Vec<FeedbackRule>,
    pub optional: bool,
    pub min_ready: Option<u32>,
    /// The addon's fields that stand for the same probe. One match among them is enough.
    pub siblings: Range<usize>,
    /// What the agent tries, in place of watching. Its outcome is the field's one resource.
    pub check: Option<Box<Check>>,
}

impl Field {
    pub fn to_wire(&self) -> ProbeField {
        ProbeField {
            identifier: Some(self.identifier.clone()),
            feedback_rules: self.rules.clone(),
            check: self.check.clone(),
            ..ProbeField::default()
        }
    }
}

/// The probes of `addon` that apply to a cluster, with their positions.
pub fn probes<'a>(
    addon: &'a AddonSpec,
    labels: &'a Labels,
) -> impl Iterator<Item = (usize, &'a Probe)> {
    let probes = of_selected(addon, labels, &addon.probes).iter().enumerate();
    probes.filter(|(_, probe)| selects(&probe.clusters, labels))
}

fn applying_checks<'a>(
    addon: &'a AddonSpec,
    labels: &'a Labels,
) -> impl Iterator<Item = (usize, &'a definition::Check)> {
    let checks = (addon.probes.len()..).zip(of_selected(addon, labels, &addon.checks));
    checks.filter(|(_, check)| selects(&check.clusters, labels))
}

/// The positions of the probes and, counting on, the checks that apply to a cluster. With none,
/// the addon does not apply: nothing would be seen, so nothing could be called healthy.
pub fn positions<'a>(addon: &'a AddonSpec, labels: &'a Labels) -> impl Iterator<Item = usize> {
    let checks = applying_checks(addon, labels).map(|(at, _)| at);
    probes(addon, labels).map(|(at, _)| at).chain(checks)
}

fn of_selected<'a, T>(addon: &AddonSpec, labels: &Labels, parts: &'a [T]) -> &'a [T] {
    match selects(&addon.clusters, labels) {
        true => parts,
        false => &[],
    }
}

fn selects(clusters: &Option<Selector>, labels: &Labels) -> bool {
    (clusters.as_ref()).is_none_or(|clusters| clusters.matches(labels))
}

/// The fields of `addon` on a cluster. A probe with no kind gives one for each workload kind.
pub fn fields(addon: &AddonSpec, labels: &Labels) -> Vec<Field> {
    let mut fields = Vec::new();
    for (_, probe) in probes(addon, labels) {
        let identifiers = identifiers(probe);
        let siblings = fields.len()..fields.len() + identifiers.len();
        fields.extend(identifiers.into_iter().map(|identifier| Field {
            identifier,
            rules: rules(probe),
            optional: probe.optional,
            min_ready: probe.min_ready,
            siblings: siblings.clone(),
            check: None,
        }));
    }
    for (_, check) in applying_checks(addon, labels) {
        fields.push(Field {
            identifier: ResourceIdentifier {
                group: checks::GROUP.into(),
                kind: checks::KIND.into(),
                name: check.name.clone(),
                ..ResourceIdentifier::default()
            },
            rules: Vec::new(),
            optional: false,
            min_ready: None,
            siblings: fields.len()..fields.len() + 1,
            check: Some(Box::new(checks::to_wire(check))),
        });
    }
    fields
}

/// What `probe` asks an agent to watch.
pub fn identifiers(probe: &Probe) -> Vec<ResourceIdentifier> {
    let unless_any = |text: &Option<String>| text.clone().filter(|t| t != "*").unwrap_or_default();
    let identifier = |group: &str, resource: &str, kind: &str| ResourceIdentifier {
        group: group.to_lowercase(),
        resource: resource.to_owned(),
        kind: kind.to_owned(),
        namespace: unless_any(&probe.namespace),
        name: unless_any(&probe.name),
        label_selector: probe
            .selector
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default(),
    };
    let group = probe.group.as_deref();
    match (&probe.resource, &probe.kind) {
        (Some(resource), _) => {
            vec![identifier(
                group.unwrap_or(implied_group(resource)),
                resource,
                "",
            )]
        }
        (None, Some(kind)) => vec![identifier(group.unwrap_or(implied_group(kind)), "", kind)],
        (None, None) => workload::KINDS
            .iter()
            .filter(|kind| group.is_none_or(|group| group.eq_ignore_ascii_case(kind.group)))
            .map(|kind| identifier(kind.group, kind.resource, ""))
            .collect(),
    }
}

/// The feature that `field` needs and an agent with `features` lacks, if there is one.
/// `reads_paths` says that the rules for its group read paths.
pub fn lacking(field: &Field, reads_paths: bool, features: &[&str]) -> Option<&'static str> {
    let by_kind = !field.identifier.kind.is_empty();
    let by_parts = asks_for_parts(&field.rules);
    let by_path = field
        .rules
        .iter()
        .any(|r| matches!(r.rule, Some(Rule::JsonPath(_))));
    [
        (feature::CHECKS, field.check.is_some()),
        (feature::PARTS, by_parts),
        (feature::KIND, by_kind),
        (feature::JSON_PATH, by_path || reads_paths),
    ]
    .into_iter()
    .find(|(feature, needed)| *needed && !features.contains(feature))
    .map(|(feature, _)| feature)
}

pub fn asks_for_parts(rules: &[FeedbackRule]) -> bool {
    (rules.iter()).any(|rule| matches!(rule.rule, Some(Rule::Parts(_))))
}

fn rules(probe: &Probe) -> Vec<FeedbackRule> {
    let paths = probe.feedback.iter().map(|value| {
        Rule::JsonPath(JsonPath {
            name: value.name.clone(),
            path: value.json_path.clone(),
        })
    });
    std::iter::once(Rule::WellKnownStatus(WellKnownStatus {}))
        .chain(probe.parts.then_some(Rule::Parts(Parts {})))
        .chain(paths)
        .map(|rule| FeedbackRule { rule: Some(rule) })
        .collect()
}

fn implied_group(name: &str) -> &'static str {
    let name = name.to_lowercase();
    let is_named = |known: &&str| *known == name || name.strip_suffix('s') == Some(known);
    let found = IMPLIED_GROUPS
        .iter()
        .find(|(_, names)| names.iter().any(is_named));
    found.map_or("", |(group, _)| group)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn planned(spec: serde_json::Value, labels: serde_json::Value) -> Vec<Field> {
        fields(
            &serde_json::from_value(spec).unwrap(),
            &serde_json::from_value(labels).unwrap(),
        )
    }

    fn group(field: &Field) -> &str {
        &field.identifier.group
    }

    #[test]
    fn selectors_narrow_by_addon_and_by_probe() {
        let spec = json!({"clusters": {"matchLabels": {"env": "prod"}}, "probes": [
            {"resource": "Deploy", "name": "a"},
            {"kind": "Service", "name": "b", "clusters": {"matchLabels": {"edge": "true"}}}]});
        assert_eq!(planned(spec.clone(), json!({"edge": "true"})), []);
        assert_eq!(planned(spec.clone(), json!({"env": "prod"})).len(), 1);
        let both = planned(spec, json!({"env": "prod", "edge": "true"}));
        assert_eq!(both.iter().map(group).collect::<Vec<_>>(), ["apps", ""]);
        assert_eq!(lacking(&both[0], false, &[]), None);
        assert_eq!(lacking(&both[0], true, &[]), Some(feature::JSON_PATH));
        assert_eq!(lacking(&both[1], false, &[]), Some(feature::KIND));
    }

    #[test]
    fn a_check_is_a_field_that_only_an_agent_with_the_feature_is_sent() {
        let spec = json!({"checks": [{"name": "a", "tcp": {"address": "a.svc:1"},
            "clusters": {"matchLabels": {"env": "prod"}}}]});
        assert_eq!(planned(spec.clone(), json!({})), []);
        let fields = planned(spec, json!({"env": "prod"}));
        assert_eq!(fields[0].to_wire().check.unwrap().every_ms, 30_000);
        let released = [feature::KIND, feature::JSON_PATH];
        assert_eq!(lacking(&fields[0], true, &released), Some(feature::CHECKS));
    }

    #[test]
    fn kinds_that_hold_evidence_need_no_group() {
        for (name, group) in [
            ("leases", "coordination.k8s.io"),
            ("EndpointSlice", "discovery.k8s.io"),
            (
                "validatingwebhookconfigurations",
                "admissionregistration.k8s.io",
            ),
            (
                "MutatingWebhookConfiguration",
                "admissionregistration.k8s.io",
            ),
        ] {
            assert_eq!(implied_group(name), group);
        }
    }

    #[test]
    fn a_bare_selector_covers_every_workload_kind() {
        let spec = json!({"probes": [
            {"resource": "services", "name": "a"}, {"selector": {"matchLabels": {"a": "b"}}}]});
        let fields = planned(spec, json!({}));
        assert_eq!(fields.len(), 7);
        assert_eq!(fields[6].siblings, 1..7);
    }
}
