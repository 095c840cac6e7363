//! The HealthRules that were applied, beside those that are built in.

use std::collections::{BTreeMap, BTreeSet};

use vitals_proto::v1::KindFields;

use super::other_kinds::by_rule;
use crate::{
    conventions,
    definition::{Fault, HealthRuleSpec},
    evidence,
    judgement::Judgement,
    moment::Moment,
    rule::{
        Rule,
        built_in::{ECOSYSTEM, KUBERNETES, Library},
    },
    verdict::{Feedback, Health, ResourceId},
};

type Compiled = Result<Rule, Fault>;

/// Every rule that a hub judges by.
pub struct Rules {
    /// By group, each with its kind.
    applied: BTreeMap<String, Vec<(String, Compiled)>>,
    libraries: Vec<&'static Library>,
}

impl Default for Rules {
    fn default() -> Self {
        Self::new([])
    }
}

impl Rules {
    /// The built-in rules, and `specs` before them. One that does not compile makes its kind Unknown.
    pub fn new<'a>(specs: impl IntoIterator<Item = &'a HealthRuleSpec>) -> Self {
        let mut applied = BTreeMap::<_, Vec<_>>::new();
        for spec in specs {
            let in_group = applied.entry(spec.group.clone()).or_default();
            in_group.push((spec.kind.clone(), Rule::compile(spec)));
        }
        let libraries = vec![&KUBERNETES, &ECOSYSTEM];
        Self { applied, libraries }
    }

    /// Leaves every custom resource to conventions, which shows how they do on kinds never seen.
    pub fn without_ecosystem(mut self) -> Self {
        self.libraries = vec![&KUBERNETES];
        self
    }

    /// What agents must report for probes in `group`.
    pub fn kind_fields(&self, group: &str) -> Vec<KindFields> {
        let mut paths = BTreeMap::<_, BTreeSet<&str>>::new();
        let mut rules: Vec<_> = (self.applied.get(group).into_iter().flatten())
            .map(|(kind, rule)| (kind, rule))
            .collect();
        // Every kind in `apps` that has a status has well-known values too.
        if group != "apps" {
            paths.insert(("*", "*"), conventions::paths().collect());
            let built_in = self
                .libraries
                .iter()
                .flat_map(|library| library.in_group(group));
            rules.extend(built_in.map(|built_in| (&built_in.spec.kind, built_in.rule())));
        }
        for (kind, rule) in rules {
            let read = rule.iter().flat_map(Rule::paths);
            paths.entry((group, kind)).or_default().extend(read);
        }
        if let Some((kind, read)) = evidence::paths(group) {
            paths.entry((group, kind)).or_default().extend(read);
        }
        let fields = paths.into_iter().map(|((group, kind), paths)| KindFields {
            group: group.into(),
            kind: kind.into(),
            paths: paths.into_iter().map(String::from).collect(),
        });
        fields.collect()
    }

    pub(super) fn libraries(&self) -> &[&'static Library] {
        &self.libraries
    }

    pub(super) fn has_applied(&self, id: &ResourceId) -> bool {
        self.applied_to(id).next().is_some()
    }

    /// Of several rules for one kind, the worst counts. `None` where none was applied.
    pub(super) fn by_applied(
        &self,
        id: &ResourceId,
        feedback: &Feedback,
        moment: &Moment,
    ) -> Option<Judgement> {
        let judgements = self.applied_to(id).map(|rule| {
            let message = "no case of its rule matches";
            by_rule(rule, feedback, moment)
                .unwrap_or_else(|| Judgement::new(Health::Unknown, "NoCaseMatches", message.into()))
        });
        judgements.min_by(|a, b| a.rank().cmp(&b.rank()))
    }

    fn applied_to(&self, id: &ResourceId) -> impl Iterator<Item = &Compiled> {
        (self.applied.get(&id.group).into_iter().flatten())
            .filter(|(kind, _)| kind.eq_ignore_ascii_case(&id.kind))
            .map(|(_, rule)| rule)
    }
}
