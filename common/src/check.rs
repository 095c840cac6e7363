//! Judges saved objects by the path that live ones take: extraction, the wire, the rules.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;
use vitals_proto::v1::{FeedbackRule, WellKnownStatus, feedback_rule::Rule};

use crate::{
    Millis,
    extract::{
        self, Extractor, KindFacts, STATUS_CHECK_ANNOTATION,
        read::{items, str_of},
    },
    judge::{self, Context, Judgement, Rules},
    manifest::{self, Manifest},
    saved::Saved,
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
/// An object that another of them owns, a CRD that defines another, and the Events, Nodes and
/// EndpointSlices beside what they may tell of, are evidence and no resources.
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
    let crds = objects.iter().filter_map(|Manifest { id, document }| {
        Some((
            manifest::defined_kind(id, &document.value)?,
            &document.value,
        ))
    });
    let crds: HashMap<_, _> = crds.collect();
    let mut saved = Saved::of(&objects, now);
    let kinds: BTreeSet<_> = objects.iter().map(|object| kind_of(&object.id)).collect();
    let mut extractors = BTreeMap::new();
    let mut resources = Vec::new();
    for (Manifest { id, document }, is_owned) in objects.iter().zip(owned) {
        let defined = manifest::defined_kind(id, &document.value);
        if is_owned
            || saved.is_evidence(id)
            || defined.is_some_and(|kind| kinds.contains(&kind) && kind != kind_of(id))
        {
            continue;
        }
        let extractor = extractors.entry(kind_of(id));
        let extractor =
            extractor.or_insert_with(|| extractor_for(id, crds.get(&kind_of(id)).copied(), rules));
        let extracted = extractor.extract(&document.value);
        saved.note_resource(id, &extracted);
        resources.push((id, extracted));
    }
    let judged = resources.into_iter().map(|(id, mut extracted)| {
        if let Some(needs) = &extracted.needs {
            needs.add_to(&mut extracted.feedback, &saved);
        }
        let feedback = wire::from_values(wire::to_values(&extracted.feedback));
        (
            printable(id),
            rules.judge_in(context, id, &feedback),
            feedback,
        )
    });
    verdict_of(judged.collect())
}

/// One verdict on checks that have been tried, from what an agent would report of each.
pub fn of_outcomes(
    outcomes: Vec<(ResourceId, Feedback)>,
    now: Millis,
) -> Result<Verdict, NoObjects> {
    let context = Context {
        now: Some(now),
        ..Context::default()
    };
    let rules = Rules::new([]);
    let judged = outcomes.into_iter().map(|(id, feedback)| {
        let judgement = rules.judge_in(context, &id, &feedback);
        (id, judgement, feedback)
    });
    verdict_of(judged.collect())
}

fn verdict_of(mut judged: Vec<(ResourceId, Judgement, Feedback)>) -> Result<Verdict, NoObjects> {
    if judged.is_empty() {
        return Err(NoObjects);
    }
    judged.sort_by(|a, b| (&a.0, a.1.rank()).cmp(&(&b.0, b.1.rank())));
    judged.dedup();
    let summary = judge::summarise(judged.iter().map(|(id, judgement, _)| (id, judgement)));
    let resources =
        (judged.into_iter()).map(|(id, judgement, feedback)| judgement.to_verdict(id, feedback));
    Ok(Verdict {
        muting: Default::default(),
        addon: String::new(),
        cluster: String::new(),
        health: summary.health,
        reason: summary.reason,
        message: summary.message,
        since: None,
        stale: false,
        last_known: None,
        conditions: summary.conditions.into(),
        warnings: summary.notes.warnings,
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

fn extractor_for(id: &ResourceId, crd: Option<&Value>, rules: &Rules) -> Extractor {
    let facts = crd.map(|crd| KindFacts {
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
