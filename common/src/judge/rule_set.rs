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
    workload::{self, Family},
};

type Compiled = Result<Rule, Fault>;

/// Every rule that a hub judges by.
pub struct Rules {
    /// By group, each with its kind, which is empty for a rule of the whole group.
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

    /// Every group that has rules of its own.
    pub fn groups(&self) -> BTreeSet<&str> {
        let built_in = self.libraries.iter().flat_map(|library| library.groups());
        let applied = self.applied.keys().map(String::as_str);
        (applied.chain(built_in).chain(evidence::GROUPS_WITH_PATHS)).collect()
    }

    /// What agents must report for probes in `group`.
    pub fn kind_fields(&self, group: &str) -> Vec<KindFields> {
        self.kind_fields_for(group, true)
    }

    /// An agent that `outlines` sends only those fields of a whole status that may tell of health.
    /// An older one would send it all at each tick, so it is asked for quiet parts instead.
    pub fn kind_fields_for(&self, group: &str, outlines: bool) -> Vec<KindFields> {
        let mut paths = BTreeMap::<_, BTreeSet<&str>>::new();
        let mut rules: Vec<_> = (self.applied.get(group).into_iter().flatten())
            .map(|(kind, rule)| (kind, rule))
            .collect();
        // Every kind in `apps` that has a status has well-known values too.
        if group != "apps" {
            paths.insert(("*", "*"), conventions::paths(outlines).collect());
            let built_in = self
                .libraries
                .iter()
                .flat_map(|library| library.in_group(group));
            rules.extend(built_in.map(|built_in| (&built_in.spec.kind, built_in.rule())));
        }
        for (kind, rule) in rules {
            let kinds = match kind.as_str() {
                "" => every_kind(group).collect(),
                kind => vec![kind],
            };
            for kind in kinds {
                let read = rule.iter().flat_map(Rule::paths);
                paths.entry((group, kind)).or_default().extend(read);
            }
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

    /// A rule for its kind, or else for its whole group.
    fn applied_to(&self, id: &ResourceId) -> impl Iterator<Item = &Compiled> {
        let in_group = self.applied.get(&id.group).into_iter().flatten();
        let has_own = (in_group.clone()).any(|(kind, _)| kind.eq_ignore_ascii_case(&id.kind));
        let wanted = if has_own { id.kind.as_str() } else { "" };
        in_group
            .filter(move |(kind, _)| kind.eq_ignore_ascii_case(wanted))
            .map(|(_, rule)| rule)
    }
}

/// To an agent, `*` leaves out the kinds that run pods.
fn every_kind(group: &str) -> impl Iterator<Item = &str> {
    let runners =
        (workload::KINDS.iter().map(|known| known.kind)).chain(["ReplicaSet", "Job", "Pod"]);
    runners
        .filter(|kind| Family::of(group, kind) != Family::Other)
        .chain(["*"])
}
