//! What one cluster is asked for, and how its answers are judged.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex, Weak},
};

use vitals_common::{
    definition::AddonSpec,
    judge::Rules,
    parts,
    plan::{self, Field},
    selector::Labels,
    time::Timing,
};
use vitals_proto::{
    feature,
    v1::{KindFields, Part, ProbeField, ProbeSet},
};

use crate::{intern::Interned, sync::lock};

pub struct Plan {
    pub digest: u64,
    pub rules: Arc<Rules>,
    pub addons: Vec<PlannedAddon>,
    pub fields: Vec<PlannedField>,
    /// For each probe that is sent, its index in `fields`.
    pub sent: Vec<usize>,
    /// The agent is too old to send evidence beyond status.
    pub lacks_evidence: bool,
    kind_fields: Vec<KindFields>,
    /// Clusters whose agents have found the same parts share a plan.
    with_parts: Mutex<HashMap<Vec<Part>, Weak<Plan>>>,
}

#[derive(Clone)]
pub struct PlannedAddon {
    pub name: Interned<str>,
    pub digest: u64,
    pub timing: Timing,
    pub fields: Range<usize>,
}

#[derive(Clone)]
pub struct PlannedField {
    /// The index in `Plan::addons`.
    pub addon: usize,
    pub field: Field,
    /// The feature that the agent lacks for it.
    pub lacking: Option<&'static str>,
    /// The agent found it in an owner's list.
    pub is_part: bool,
}

/// So that a server which all clusters check gets about 500 runs a second.
fn check_spread_ms(clusters: usize) -> u32 {
    const LONGEST: usize = 30_000;
    (clusters * 2).min(LONGEST) as u32
}

impl Plan {
    pub(super) fn empty(digest: u64, rules: Arc<Rules>, features: &[&str]) -> Self {
        Self {
            digest,
            rules,
            addons: Vec::new(),
            fields: Vec::new(),
            sent: Vec::new(),
            lacks_evidence: !features.contains(&feature::EVIDENCE),
            kind_fields: Vec::new(),
            with_parts: Mutex::default(),
        }
    }

    /// Whether an agent that was given this plan could have found `part`.
    pub fn admits(&self, part: &Part) -> bool {
        let owner = self.sent.get(part.owner as usize);
        owner.is_some_and(|&at| plan::asks_for_parts(&self.fields[at].field.rules))
            && parts::names_one_object(&parts::from_wire(part))
    }

    /// With a field for each of `parts`, which it admits, after the others of the owner's addon.
    pub fn with_parts(&self, parts: Vec<Part>) -> Arc<Self> {
        let mut plans = lock(&self.with_parts);
        if let Some(plan) = plans.get(&parts).and_then(Weak::upgrade) {
            return plan;
        }
        let mut by_addon = vec![Vec::new(); self.addons.len()];
        for (index, part) in parts.iter().enumerate() {
            by_addon[self.fields[self.sent[part.owner as usize]].addon].push((index, part));
        }
        let mut plan = Self {
            lacks_evidence: self.lacks_evidence,
            ..Self::empty(self.digest, self.rules.clone(), &[])
        };
        let (mut moved_to, mut of_parts) = (Vec::new(), vec![0; parts.len()]);
        for (at, (addon, parts)) in self.addons.iter().zip(by_addon).enumerate() {
            let start = plan.fields.len();
            moved_to.extend(start..start + addon.fields.len());
            (plan.fields).extend_from_slice(&self.fields[addon.fields.clone()]);
            for (index, part) in parts {
                of_parts[index] = plan.fields.len();
                plan.fields.push(PlannedField {
                    addon: at,
                    field: parts::field(&parts::from_wire(part), plan.fields.len() - start),
                    lacking: None,
                    is_part: true,
                });
            }
            plan.addons.push(PlannedAddon {
                fields: start..plan.fields.len(),
                ..addon.clone()
            });
        }
        let sent = self.sent.iter().map(|&at| moved_to[at]);
        plan.sent = sent.chain(of_parts).collect();
        let plan = Arc::new(plan);
        plans.retain(|_, plan| plan.strong_count() > 0);
        plans.insert(parts, Arc::downgrade(&plan));
        plan
    }

    pub fn probe_set(
        &self,
        revision: u64,
        heartbeat_interval_ms: u32,
        clusters: usize,
    ) -> ProbeSet {
        ProbeSet {
            revision,
            probes: self
                .sent
                .iter()
                .map(|&at| ProbeField {
                    addon: self.fields[at].addon as u32,
                    ..self.fields[at].field.to_wire()
                })
                .collect(),
            kind_fields: self.kind_fields.clone(),
            heartbeat_interval_ms,
            check_spread_ms: check_spread_ms(clusters),
        }
    }

    /// `groups` remembers, for each group seen, whether its rules read paths.
    pub(super) fn add(
        &mut self,
        (name, spec): (&Interned<str>, &AddonSpec),
        digest: u64,
        labels: &Labels,
        features: &[&str],
        groups: &mut HashMap<String, bool>,
    ) {
        let start = self.fields.len();
        for field in plan::fields(spec, labels) {
            let reads_paths = self.ask_for_paths(&field.identifier.group, groups);
            let lacking = plan::lacking(&field, reads_paths, features);
            if lacking.is_none() {
                self.sent.push(self.fields.len());
                if plan::asks_for_parts(&field.rules) {
                    // A part may be of any group.
                    for group in self.rules.clone().groups() {
                        self.ask_for_paths(group, groups);
                    }
                }
            }
            self.fields.push(PlannedField {
                addon: self.addons.len(),
                field,
                lacking,
                is_part: false,
            });
        }
        let (name, timing) = (name.clone(), spec.timing());
        self.addons.push(PlannedAddon {
            name,
            digest,
            timing,
            fields: start..self.fields.len(),
        });
    }

    /// Has the agent report what the rules of `group` read. Returns whether they read anything.
    fn ask_for_paths(&mut self, group: &str, groups: &mut HashMap<String, bool>) -> bool {
        *groups.entry(group.into()).or_insert_with(|| {
            let wanted = self.rules.kind_fields_for(group, !self.lacks_evidence);
            let reads_paths = !wanted.is_empty();
            for fields in wanted {
                if !self.kind_fields.contains(&fields) {
                    self.kind_fields.push(fields);
                }
            }
            reads_paths
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Two addons: an owner with parts, and then a Service.
    fn plan(features: &[&str]) -> Plan {
        let owner = json!({"group": "argoproj.io", "resource": "apps", "name": "a", "parts": true});
        let (mut plan, mut groups) = (Plan::empty(0, Arc::default(), features), HashMap::new());
        for probe in [owner, json!({"resource": "services", "name": "b"})] {
            let spec = serde_json::from_value(json!({"probes": [probe]})).unwrap();
            plan.add(
                (&"x".into(), &spec),
                0,
                &Labels::new(),
                features,
                &mut groups,
            );
        }
        plan
    }

    fn part(owner: u32, name: &str) -> Part {
        Part {
            owner,
            kind: "Pod".into(),
            name: name.into(),
            ..Part::default()
        }
    }

    #[test]
    fn parts_join_their_owners_addon_and_are_numbered_last() {
        let (plan, parts) = (plan(&feature::ALL), vec![part(0, "p"), part(0, "q")]);
        let with_parts = plan.with_parts(parts.clone());
        let sent = with_parts.sent.iter().map(|&at| &with_parts.fields[at]);
        let sent: Vec<_> = (sent.map(|it| (&*it.field.identifier.name, it.addon))).collect();
        assert_eq!(sent, [("a", 0), ("b", 1), ("p", 0), ("q", 0)]);
        assert_eq!(with_parts.addons[1].fields, 3..4);
        assert!(Arc::ptr_eq(&with_parts, &plan.with_parts(parts)));
    }

    #[test]
    fn only_one_named_object_of_a_probe_with_parts_is_admitted() {
        let plan = plan(&feature::ALL);
        let parts = [
            part(0, "p"),
            part(1, "p"),
            part(2, "p"),
            part(0, "*"),
            part(0, "\x1b[2J"),
        ];
        assert_eq!(
            parts.map(|part| plan.admits(&part)),
            [true, false, false, false, false]
        );
    }

    #[test]
    fn an_old_agent_is_asked_neither_for_parts_nor_for_a_whole_status() {
        let asks_for_status = |plan: &Plan| {
            let mut paths = plan.kind_fields.iter().flat_map(|fields| &fields.paths);
            paths.any(|path| matches!(&**path, ".status" | "{.status}"))
        };
        let old = plan(&[feature::KIND, feature::JSON_PATH]);
        assert_eq!(old.fields[0].lacking, Some(feature::PARTS));
        assert!(!asks_for_status(&old) && asks_for_status(&plan(&feature::ALL)));
    }
}
