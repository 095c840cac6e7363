//! The Addons, HealthRules and Silences in force, and the plans that follow from them.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, Mutex, Weak},
};

use serde::{Serialize, de::DeserializeOwned};
use vitals_common::{
    Millis,
    api::Source,
    definition::{AddonSpec, HealthRuleSpec, Kind, Metadata, SilenceSpec},
    dependencies::Dependencies,
    judge::Rules,
    plan,
    selector::{Labels, Selector},
    silence::Timetable,
    text::matches_pattern,
};

use super::plan::Plan;
use crate::{digest::Digest, intern::Interned, store::definitions::DefinitionRecord, sync::lock};

#[derive(Clone)]
pub struct Defined<S> {
    pub name: Interned<str>,
    pub metadata: Metadata,
    pub spec: S,
    pub source: Source,
    pub changed_at: Millis,
    pub created_at: Millis,
    pub created_by: String,
    /// Changes when verdicts by the definition before can no longer be trusted.
    digest: Digest,
}

pub type Addon = Defined<AddonSpec>;

pub struct Silence {
    pub defined: Defined<SilenceSpec>,
    pub timetable: Timetable,
}

pub struct Catalog {
    /// By name.
    pub addons: Vec<Addon>,
    /// By name.
    pub health_rules: Vec<Defined<HealthRuleSpec>>,
    /// By name.
    pub silences: Vec<Silence>,
    /// By the positions in `addons`.
    pub dependencies: Dependencies,
    rules: Arc<Rules>,
    /// Clusters to which the same probes apply share a plan.
    plans: Mutex<HashMap<u64, Weak<Plan>>>,
    /// What is left of it within each scope that has been asked for.
    pub(super) narrowed: Mutex<HashMap<String, Arc<Narrowing>>>,
}

/// What a scope leaves of the fleet.
pub(super) struct Narrowing {
    pub catalog: Arc<Catalog>,
    /// For each of its addons, the position in the whole catalog.
    pub positions: Vec<usize>,
    pub clusters: Selector,
    /// The last change to any cluster that it knows of.
    pub records_seq: i64,
}

impl<S: Clone + Serialize + DeserializeOwned> Defined<S> {
    /// `judged_by` leaves out of a spec what alters no verdict.
    fn read(record: DefinitionRecord, judged_by: fn(S) -> S) -> serde_json::Result<Self> {
        let spec: S = serde_json::from_str(record.spec.get())?;
        Ok(Self {
            name: record.metadata.name.as_str().into(),
            source: record.source,
            changed_at: record.changed_at,
            created_at: record.created_at,
            created_by: record.created_by,
            digest: Digest::EMPTY
                .with(record.created_seq.to_le_bytes())
                .with(serde_json::to_vec(&judged_by(spec.clone()))?),
            spec,
            metadata: record.metadata,
        })
    }
}

impl Silence {
    pub(super) fn new(defined: Defined<SilenceSpec>) -> Self {
        let timetable = Timetable::new(&defined.spec, defined.created_at);
        Self { defined, timetable }
    }
}

impl Addon {
    /// Stands for how the addon is judged on a cluster with `labels`. `None` if it does not apply.
    pub fn digest_for(&self, labels: &Labels) -> Option<u64> {
        let mut positions = plan::positions(&self.spec, labels)
            .map(|at| at as u64)
            .peekable();
        positions.peek()?;
        Some(
            positions
                .fold(self.digest, |digest, at| digest.with(at.to_le_bytes()))
                .0,
        )
    }
}

/// Who is paged and what they read concern no agent. Nor does the selector, where it still matches.
fn judged_part(spec: AddonSpec) -> AddonSpec {
    AddonSpec {
        owner: None,
        runbook: None,
        depends_on: Vec::new(),
        severity: None,
        clusters: None,
        ..spec
    }
}

impl Catalog {
    pub fn new(mut records: Vec<DefinitionRecord>) -> serde_json::Result<Self> {
        records.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        let (mut addons, mut health_rules, mut silences) = (Vec::new(), Vec::new(), Vec::new());
        for record in records {
            match record.kind {
                Kind::Addon => addons.push(Addon::read(record, judged_part)?),
                Kind::Silence => {
                    silences.push(Silence::new(Defined::read(record, |silence| silence)?))
                }
                _ => health_rules.push(Defined::<HealthRuleSpec>::read(record, |rule| rule)?),
            }
        }
        for addon in &mut addons {
            let probed = addon.spec.probes.iter().flat_map(plan::identifiers);
            let groups: BTreeSet<_> = probed.map(|identifier| identifier.group).collect();
            // A part may be of any group.
            let has_parts = addon.spec.probes.iter().any(|probe| probe.parts);
            for rule in &health_rules {
                let pattern = rule.spec.group.to_lowercase();
                if has_parts || groups.iter().any(|group| matches_pattern(&pattern, group)) {
                    addon.digest = addon.digest.with(rule.digest.0.to_le_bytes());
                }
            }
        }
        let rules = Arc::new(Rules::new(health_rules.iter().map(|rule| &rule.spec)));
        Ok(Self::of(addons, health_rules, silences, rules))
    }

    /// With these in place of its own addons and silences.
    pub(super) fn with(&self, addons: Vec<Addon>, silences: Vec<Silence>) -> Self {
        Self::of(
            addons,
            self.health_rules.clone(),
            silences,
            self.rules.clone(),
        )
    }

    fn of(
        addons: Vec<Addon>,
        health_rules: Vec<Defined<HealthRuleSpec>>,
        silences: Vec<Silence>,
        rules: Arc<Rules>,
    ) -> Self {
        let declared = addons
            .iter()
            .map(|addon| (&*addon.name, &addon.spec.depends_on[..]));
        Self {
            dependencies: Dependencies::new(declared),
            addons,
            silences,
            health_rules,
            rules,
            plans: Mutex::default(),
            narrowed: Mutex::default(),
        }
    }

    /// The position of an addon in `addons`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.addons
            .binary_search_by(|addon| (*addon.name).cmp(name))
            .ok()
    }

    pub fn addon(&self, name: &str) -> Option<&Addon> {
        self.position(name).map(|at| &self.addons[at])
    }

    /// The plan for a cluster with `labels`, whose agent has `features`.
    pub fn plan(&self, labels: &Labels, features: &[&str]) -> Arc<Plan> {
        let applying = || {
            self.addons
                .iter()
                .filter_map(|addon| Some((addon, addon.digest_for(labels)?)))
        };
        let digest = features.iter().fold(Digest::EMPTY, Digest::with);
        let digest = applying()
            .fold(digest, |all, (addon, one)| {
                all.with(&*addon.name).with(one.to_le_bytes())
            })
            .0;
        let mut plans = lock(&self.plans);
        if let Some(plan) = plans.get(&digest).and_then(Weak::upgrade) {
            return plan;
        }
        let mut plan = Plan::empty(digest, self.rules.clone(), features);
        let mut groups = HashMap::new();
        for (addon, digest) in applying() {
            let addon = (&addon.name, &addon.spec);
            plan.add(addon, digest, labels, features, &mut groups);
        }
        let plan = Arc::new(plan);
        plans.retain(|_, plan| plan.strong_count() > 0);
        plans.insert(digest, Arc::downgrade(&plan));
        plan
    }
}
