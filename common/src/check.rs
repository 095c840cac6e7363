//! Judges saved objects by the path that live ones take: extraction, the wire, the rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use vitals_proto::v1::{FeedbackRule, WellKnownStatus, feedback_rule::Rule};

use crate::{
    Millis,
    extract::{
        self, Extractor, KindFacts, PodFacts, ReplicaSetFacts, STATUS_CHECK_ANNOTATION,
        read::{items, str_of},
    },
    judge::{self, Context, Rules},
    manifest::{self, Manifest},
    text,
    verdict::{Feedback, ResourceId, Verdict},
    wire,
};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("there are no objects to judge")]
pub struct NoObjects;

/// As [`check_at`] with no time, so that rules which need one say nothing.
pub fn check(objects: Vec<Manifest>, rules: &Rules) -> Result<Verdict, NoObjects> {
    judge_all(objects, rules, None)
}

/// One verdict on all of `objects`, as of `now`.
///
/// An object that another of them owns, or a CRD that defines another, is evidence and no resource.
pub fn check_at(objects: Vec<Manifest>, rules: &Rules, now: Millis) -> Result<Verdict, NoObjects> {
    judge_all(objects, rules, Some(now))
}

fn judge_all(
    mut objects: Vec<Manifest>,
    rules: &Rules,
    now: Option<Millis>,
) -> Result<Verdict, NoObjects> {
    let context = Context {
        now,
        ..Context::default()
    };
    for object in &mut objects {
        extract::redact(&mut object.document.value);
    }
    let owned = owned(&objects);
    let evidence = Evidence::of(&objects);
    let kinds: BTreeSet<_> = objects.iter().map(|object| kind_of(&object.id)).collect();
    let mut extractors = BTreeMap::new();
    let mut judged = Vec::new();
    for (Manifest { id, document }, is_owned) in objects.iter().zip(owned) {
        let defined = manifest::defined_kind(id, &document.value);
        if is_owned || defined.is_some_and(|kind| kinds.contains(&kind) && kind != kind_of(id)) {
            continue;
        }
        let extractor = extractors.entry(kind_of(id));
        let extractor = extractor.or_insert_with(|| evidence.extractor(id, rules));
        let feedback = evidence.feedback(extractor, &document.value);
        let feedback = wire::from_values(wire::to_values(&feedback));
        judged.push((
            printable(id),
            rules.judge_in(context, id, &feedback),
            feedback,
        ));
    }
    if judged.is_empty() {
        return Err(NoObjects);
    }
    judged.sort_by(|a, b| (&a.0, a.1.rank()).cmp(&(&b.0, b.1.rank())));
    judged.dedup();
    let summary = judge::summarise(judged.iter().map(|(id, judgement, _)| (id, judgement)));
    let resources =
        (judged.into_iter()).map(|(id, judgement, feedback)| judgement.to_verdict(id, feedback));
    Ok(Verdict {
        addon: String::new(),
        cluster: String::new(),
        health: summary.health,
        reason: summary.reason,
        message: summary.message,
        since: None,
        stale: false,
        last_known: None,
        conditions: summary.conditions.into(),
        warnings: summary.warnings,
        resources: resources.collect(),
    })
}

fn kind_of(id: &ResourceId) -> (&str, &str) {
    (&id.group, &id.kind)
}

fn printable(id: &ResourceId) -> ResourceId {
    let [group, kind, namespace, name] =
        [&id.group, &id.kind, &id.namespace, &id.name].map(|part| text::plain(part, 253));
    ResourceId {
        group,
        kind,
        namespace,
        name,
    }
}

/// For each object, whether one that is judged owns it, at any remove. In a ring of owners none is.
fn owned(objects: &[Manifest]) -> Vec<bool> {
    let metadata = |index: usize| &objects[index].document.value["metadata"];
    let mut by_name = HashMap::<_, BTreeMap<&str, usize>>::new();
    for (index, Manifest { id, .. }) in objects.iter().enumerate() {
        let copies = by_name
            .entry((&*id.kind, &*id.namespace, &*id.name))
            .or_default();
        copies.insert(str_of(&metadata(index)["uid"]), index);
    }
    let mut children = vec![Vec::new(); objects.len()];
    let mut pending = Vec::new();
    for (index, Manifest { id, .. }) in objects.iter().enumerate() {
        let owners = items(&metadata(index)["ownerReferences"])
            .iter()
            .filter_map(|owner| {
                let named = |namespace| {
                    by_name.get(&(str_of(&owner["kind"]), namespace, str_of(&owner["name"])))
                };
                let copies = named(&id.namespace).or_else(|| named(""))?;
                // Saved objects are often stripped of their UIDs.
                match str_of(&owner["uid"]) {
                    "" => copies.values().next(),
                    uid => copies.get(uid).or(copies.get("")),
                }
            });
        if owners.map(|owner| children[*owner].push(index)).count() == 0 {
            pending.push(index);
        }
    }
    let mut owned = vec![false; objects.len()];
    while let Some(owner) = pending.pop() {
        for child in std::mem::take(&mut children[owner]) {
            owned[child] = true;
            pending.push(child);
        }
    }
    owned
}

/// What an agent would learn from its other watches.
#[derive(Default)]
struct Evidence<'a> {
    pods: HashMap<&'a str, Vec<PodFacts>>,
    replica_sets: HashMap<&'a str, Vec<ReplicaSetFacts>>,
    crds: HashMap<(&'a str, &'a str), &'a Value>,
}

impl<'a> Evidence<'a> {
    fn of(objects: &'a [Manifest]) -> Self {
        let mut evidence = Self::default();
        for Manifest { id, document } in objects {
            let (namespace, object) = (id.namespace.as_str(), &document.value);
            match kind_of(id) {
                ("", "Pod") => evidence
                    .pods
                    .entry(namespace)
                    .or_default()
                    .push(PodFacts::of(object)),
                ("apps", "ReplicaSet") => {
                    let sets = evidence.replica_sets.entry(namespace).or_default();
                    sets.push(ReplicaSetFacts::of(object));
                }
                _ => evidence
                    .crds
                    .extend(manifest::defined_kind(id, object).map(|kind| (kind, object))),
            }
        }
        evidence
    }

    fn extractor(&self, id: &ResourceId, rules: &Rules) -> Extractor {
        let facts = self.crds.get(&kind_of(id)).map(|crd| KindFacts {
            has_status: manifest::defines_status(crd),
            status_check: match &crd["metadata"]["annotations"][STATUS_CHECK_ANNOTATION] {
                Value::Null => None,
                Value::String(annotation) => Some(annotation.clone()),
                unquoted => Some(unquoted.to_string()),
            },
        });
        let rule = Some(Rule::WellKnownStatus(WellKnownStatus {}));
        let fields = rules.kind_fields(&id.group);
        Extractor::new(
            &id.group,
            &id.kind,
            &[FeedbackRule { rule }],
            &fields,
            facts.unwrap_or_default(),
        )
    }

    fn feedback(&self, extractor: &Extractor, object: &Value) -> Feedback {
        let mut extracted = extractor.extract(object);
        if let Some(query) = &extracted.wants {
            let namespace = query.namespace.as_str();
            let pods: Vec<_> = self.pods.get(namespace).into_iter().flatten().collect();
            let sets: Vec<_> = self
                .replica_sets
                .get(namespace)
                .into_iter()
                .flatten()
                .collect();
            extract::add_evidence(&mut extracted.feedback, query, Ok((&pods, &sets)));
        }
        extracted.feedback
    }
}
