//! Which watches a probe set needs.

use std::collections::BTreeSet;

use vitals_common::{
    extract::{Extractor, KindFacts},
    limits::CHECKS_PER_CLUSTER,
    plan::asks_for_parts,
    text::matches_pattern,
    workload,
};
use vitals_proto::v1::{FeedbackRule, KindFields, Outcome, ProbeSet, ResourceIdentifier};

use super::digest::{Digest, View};
use crate::cluster::{Fault, Target, discovery::Served};

#[derive(Default)]
pub struct Plan {
    pub watches: Vec<WatchPlan>,
    /// One for each probe.
    pub bindings: Vec<Binding>,
}

/// All that decides what a watch keeps. One that is equal in the next plan runs on.
#[derive(Debug, PartialEq)]
pub struct WatchPlan {
    pub target: Target,
    pub kind: String,
    facts: KindFacts,
    kind_fields: Vec<KindFields>,
    views: Vec<(Vec<FeedbackRule>, BTreeSet<String>)>,
}

#[derive(Debug, PartialEq)]
pub enum Binding {
    /// Discovery has not answered.
    Unresolved,
    Failed {
        kind: String,
        fault: Fault,
    },
    Watched {
        watch: usize,
        view: usize,
    },
    Check,
}

impl Plan {
    pub fn new<'a>(
        set: &ProbeSet,
        resolve: impl Fn(&ResourceIdentifier) -> Option<&'a Result<Served, Fault>>,
    ) -> Self {
        let mut plan = Self::default();
        let mut checks = 0;
        for probe in &set.probes {
            checks += usize::from(probe.check.is_some());
            let failed = |fault| Binding::Failed {
                kind: String::new(),
                fault,
            };
            let binding = match probe.identifier.as_ref().map(|id| (id, resolve(id))) {
                _ if probe.check.is_some() && checks > CHECKS_PER_CLUSTER => {
                    let why = format!("an agent runs at most {CHECKS_PER_CLUSTER} checks");
                    failed(Fault::new(Outcome::OverLimit, why))
                }
                _ if probe.check.is_some() => Binding::Check,
                None => failed(Fault::new(Outcome::NotServed, "the probe names no kind")),
                Some((_, None)) => Binding::Unresolved,
                Some((_, Some(Err(fault)))) => failed(fault.clone()),
                Some((id, Some(Ok(served)))) => {
                    plan.bind(id, &probe.feedback_rules, served, &set.kind_fields)
                }
            };
            plan.bindings.push(binding);
        }
        plan.watches.iter_mut().for_each(WatchPlan::narrow);
        plan
    }

    pub fn probes_of(&self, wanted: usize) -> impl Iterator<Item = usize> {
        let bound = move |binding: &Binding| matches!(binding, Binding::Watched { watch, .. } if *watch == wanted);
        (0..self.bindings.len()).filter(move |probe| bound(&self.bindings[*probe]))
    }

    fn bind(
        &mut self,
        identifier: &ResourceIdentifier,
        rules: &[FeedbackRule],
        served: &Served,
        kind_fields: &[KindFields],
    ) -> Binding {
        let mut target = served.collection.clone();
        target.label_selector = identifier.label_selector.clone();
        if served.namespaced {
            target.namespace = identifier.namespace.clone();
        }
        let kind = served.kind.clone();
        if let Err(fault) = target.check() {
            return Binding::Failed { kind, fault };
        }
        let shared = self.watches.iter().position(|w| w.target == target);
        let watch = shared.unwrap_or_else(|| {
            // Paths that it would not read must not be a reason to start it again.
            let is_workload = (workload::KINDS.iter())
                .any(|known| known.group == target.group && known.kind == kind);
            let applies = |fields: &&KindFields| {
                matches_pattern(&fields.group, &target.group)
                    && ((fields.kind == "*" && !is_workload)
                        || fields.kind.eq_ignore_ascii_case(&kind))
            };
            self.watches.push(WatchPlan {
                kind_fields: kind_fields.iter().filter(applies).cloned().collect(),
                facts: served.facts.clone(),
                views: Vec::new(),
                target,
                kind,
            });
            self.watches.len() - 1
        });
        let views = &mut self.watches[watch].views;
        let view = views.iter().position(|(its_rules, _)| its_rules == rules);
        let view = view.unwrap_or_else(|| {
            views.push((rules.to_vec(), BTreeSet::new()));
            views.len() - 1
        });
        views[view].1.insert(identifier.name.clone());
        Binding::Watched { watch, view }
    }
}

impl WatchPlan {
    /// One exact name is left to the API server to find. Several share the watch, since each
    /// watch costs a connection.
    fn narrow(&mut self) {
        let names: BTreeSet<_> = self.views.iter().flat_map(|(_, names)| names).collect();
        let only = names.first().filter(|_| names.len() == 1);
        let exact = only.filter(|name| !name.is_empty() && !name.contains('*'));
        self.target.name = exact.map(|name| name.to_string());
    }

    pub fn has_parts(&self) -> bool {
        self.views.iter().any(|(rules, _)| asks_for_parts(rules))
    }

    pub fn digest(&self) -> Digest {
        let (group, kind) = (&self.target.group, &self.kind);
        let views = self.views.iter().map(|(rules, names)| View {
            names: names.clone(),
            extractor: Extractor::new(group, kind, rules, &self.kind_fields, self.facts.clone()),
        });
        Digest::Values {
            api_version: self.target.api_version(),
            kind: kind.clone(),
            views: views.collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use vitals_proto::v1::ProbeField;

    use super::*;

    fn plan(plural: &str, namespaced: bool, probes: &[(&str, &str)]) -> Plan {
        let served = Ok(Served {
            collection: Target {
                plural: plural.into(),
                ..Target::default()
            },
            kind: "Kind".into(),
            namespaced,
            facts: KindFacts::default(),
        });
        let probes = probes.iter().map(|(namespace, name)| ProbeField {
            identifier: Some(ResourceIdentifier {
                namespace: namespace.to_string(),
                name: name.to_string(),
                ..ResourceIdentifier::default()
            }),
            ..ProbeField::default()
        });
        let set = ProbeSet {
            probes: probes.collect(),
            ..ProbeSet::default()
        };
        Plan::new(&set, |_| Some(&served))
    }

    #[test]
    fn probes_of_a_namespace_share_a_watch_and_a_lone_name_narrows_it() {
        let probes = [("a", "x"), ("a", "y"), ("b", "x"), ("b", "x"), ("c", "x*")];
        let watches = plan("pods", true, &probes).watches;
        let names: Vec<_> = watches.iter().map(|w| w.target.name.as_deref()).collect();
        assert_eq!(names, [None, Some("x"), None]);
        assert_eq!(plan("nodes", false, &probes).watches.len(), 1);
    }

    #[test]
    fn a_check_needs_no_watch_and_those_past_the_limit_do_not_run() {
        let probe = ProbeField {
            check: Some(Box::default()),
            ..ProbeField::default()
        };
        let set = ProbeSet {
            probes: vec![probe; CHECKS_PER_CLUSTER + 1],
            ..ProbeSet::default()
        };
        let plan = Plan::new(&set, |_| None);
        assert!(plan.watches.is_empty());
        assert!(matches!(
            plan.bindings[..],
            [.., Binding::Check, Binding::Failed { .. }]
        ));
    }

    #[test]
    fn what_resolves_to_secrets_gets_no_watch() {
        let plan = plan("secrets", true, &[("a", "x")]);
        assert!(plan.watches.is_empty());
        assert!(matches!(plan.bindings[..], [Binding::Failed { .. }]));
    }
}
