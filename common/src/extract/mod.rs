//! From an object to its feedback. Agents and `vitals check` both go through here.

mod cron_job;
mod endpoints;
mod facts;
mod lease;
mod needs;
mod other_kind;
mod owned;
pub(crate) mod pod;
pub(crate) mod read;
mod redact;
mod runners;
mod status_check;
mod unready;
mod webhooks;

pub use endpoints::SERVICE_NAME_LABEL;
pub use facts::{Fact, Gap, Lookup, Scope, Source};
pub use lease::{CONTROLLER_MANAGER, LeaseFacts};
pub use needs::{Needs, Workload};
pub use owned::{EvidenceQuery, PodFacts, ReplicaSetFacts, add_evidence};
pub use redact::redact;
use serde_json::Value;
pub use status_check::STATUS_CHECK_ANNOTATION;
use vitals_proto::v1::{FeedbackRule, KindFields, feedback_rule::Rule};

use self::{other_kind::OtherKind, read::Unreadable};
use crate::{
    evidence,
    jsonpath::{self, JsonPath},
    limits,
    manifest::component::Component,
    parts, plan, text,
    verdict::{Feedback, ResourceId},
    well_known::{self as name, Values},
    workload::Family,
};

/// Room for what evidence and a note of a cut may add.
const RESERVED_BYTES: usize = 16 << 10;

/// What discovery and the CRD say of a kind.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KindFacts {
    /// `None` where there is no discovery.
    pub has_status: Option<bool>,
    /// The CRD's [`STATUS_CHECK_ANNOTATION`].
    pub status_check: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Extracted {
    pub feedback: Feedback,
    /// Set while a workload or Job is not settled.
    pub wants: Option<EvidenceQuery>,
    /// Set where other objects, or a clock, have something to add. It covers `wants`.
    pub needs: Option<Box<Needs>>,
    /// Set for an owner or a part, where that tells which parts to probe.
    pub component: Option<Box<Component>>,
}

impl Extracted {
    /// For an object that could not even be parsed. It is judged Unknown.
    pub fn unreadable(why: &str) -> Self {
        let feedback = [(name::UNREADABLE.into(), text::plain(why, 400).into())].into();
        Self {
            feedback,
            wants: None,
            needs: None,
            component: None,
        }
    }
}

/// Reads objects of one kind for one probe.
#[derive(Clone, Debug)]
pub struct Extractor {
    group: String,
    kind: String,
    family: Family,
    evidence: Option<evidence::Kind>,
    well_known: bool,
    parts: bool,
    other_kind: OtherKind,
    fields: Vec<Field>,
}

#[derive(Clone, Debug)]
struct Field {
    name: String,
    path: Result<JsonPath, jsonpath::Error>,
    /// The hub's rules read it, rather than a probe's `feedback`.
    for_rules: bool,
}

impl Extractor {
    pub fn new(
        group: &str,
        kind: &str,
        rules: &[FeedbackRule],
        kind_fields: &[KindFields],
        facts: KindFacts,
    ) -> Self {
        let family = Family::of(group, kind);
        let reserved = match family {
            Family::Other => name::OF_OTHER_KINDS,
            _ => name::OF_POD_RUNNERS,
        };
        let is_free =
            |name: &str| !reserved.contains(&name) && !name::OF_EVERY_KIND.contains(&name);
        let asked = rules.iter().filter_map(|rule| match &rule.rule {
            Some(Rule::JsonPath(rule)) if is_free(&rule.name) => {
                Some((&rule.name, &rule.path, false))
            }
            _ => None,
        });
        let for_rules = (kind_fields.iter())
            .filter(|fields| text::matches_pattern(&fields.group, group))
            .filter(|fields| match fields.kind.as_str() {
                "*" => family == Family::Other,
                named => named.eq_ignore_ascii_case(kind),
            })
            .flat_map(|fields| fields.paths.iter().map(|path| (path, path, true)));
        let mut fields: Vec<_> = for_rules.chain(asked).collect();
        fields.sort_unstable();
        fields.dedup_by_key(|(name, ..)| *name);
        let fields = fields.into_iter().map(|(name, path, for_rules)| Field {
            name: name.clone(),
            path: path.parse(),
            for_rules,
        });
        Self {
            group: group.into(),
            kind: kind.into(),
            parts: plan::asks_for_parts(rules),
            family,
            evidence: evidence::Kind::of(group, kind),
            well_known: (rules.iter())
                .any(|rule| matches!(rule.rule, Some(Rule::WellKnownStatus(_)))),
            other_kind: OtherKind::new(facts.has_status, facts.status_check.as_deref()),
            fields: fields.collect(),
        }
    }

    /// `object` has been through [`redact`]. What cannot be read, or is too large, makes it Unknown.
    pub fn extract(&self, object: &Value) -> Extracted {
        let mut feedback = Feedback::new();
        let unsettled = match self.well_known {
            true => self.read_well_known(object, &mut feedback),
            false => Ok(false),
        };
        let wants = (unsettled == Ok(true)).then(|| EvidenceQuery::of(&self.kind, object));
        let is_read = self.well_known && unsettled.is_ok();
        let needs = is_read.then(|| self.read_evidence(object, wants.as_ref(), &mut feedback));
        let needs = needs.flatten().map(Box::new);
        let component = self.read_component(object, &mut feedback);
        let mut unreadable = unsettled.err();
        let mut room = limits::RESOURCE_BYTES - RESERVED_BYTES;
        feedback.retain(|name, value| {
            let fits = take_room(&mut room, name, value);
            fits.map_err(|why| unreadable.get_or_insert(why)).is_ok()
        });
        for field in &self.fields {
            let read = field.read(object).and_then(|value| {
                if !(field.for_rules && value.is_null()) {
                    take_room(&mut room, &field.name, &value)?;
                    feedback.set(&field.name, value);
                }
                Ok(())
            });
            unreadable = unreadable.or(read.err());
        }
        feedback.set_some(
            name::UNREADABLE,
            unreadable.map(|why| text::plain(&why, 400)),
        );
        Extracted {
            feedback,
            wants,
            needs,
            component,
        }
    }

    fn read_component(&self, object: &Value, out: &mut Feedback) -> Option<Box<Component>> {
        let metadata = self.parts.then_some(&object["metadata"])?;
        let id = ResourceId {
            group: self.group.clone(),
            kind: self.kind.clone(),
            namespace: read::str_of(&metadata["namespace"]).into(),
            name: read::str_of(&metadata["name"]).into(),
        };
        let component = Component::read(id, object);
        if component.is_none() && parts::is_owner(&self.group, &self.kind) {
            let why = parts::listed(&self.group, object).err();
            out.set_some(evidence::name::PARTS_UNKNOWN, why);
        }
        component.map(Box::new)
    }

    fn read_evidence(
        &self,
        object: &Value,
        unsettled: Option<&EvidenceQuery>,
        out: &mut Feedback,
    ) -> Option<Needs> {
        if out.flag(name::DELETING) {
            return None;
        }
        let may_be_unsettled = unsettled.is_some() || self.family == Family::Other;
        if may_be_unsettled && object["spec"]["template"].is_object() {
            // It need only differ from the one before, and 0 stands for no template.
            out.set(
                evidence::name::TEMPLATE,
                redact::template_digest(object) >> 32 | 1,
            );
        }
        needs::of((self.evidence?, &self.kind), object, unsettled, out)
    }

    /// Returns whether pods could tell more.
    fn read_well_known(&self, object: &Value, out: &mut Feedback) -> Result<bool, Unreadable> {
        let deleting = !read::at(object, "metadata.deletionTimestamp")?.is_null();
        out.set_flag(name::DELETING, deleting);
        let generation = read::number(object, "metadata.generation")?;
        out.set_some(name::GENERATION, generation);
        match self.family {
            Family::Counted(shape) => runners::workload(shape, object, out),
            Family::Job => runners::job(object, out),
            Family::Pod => runners::pod(object, out).map(|()| false),
            Family::Other => self.other_kind.read(object, out).map(|()| false),
        }
    }
}

impl Field {
    fn read(&self, object: &Value) -> Result<Value, Unreadable> {
        let value = (self.path.as_ref().map_err(Clone::clone)).and_then(|path| path.value(object));
        let mut value = value.map_err(|why| format!("{}: {why}", self.name))?;
        if self.for_rules {
            other_kind::trim_for_rules(&self.name, &mut value);
        }
        Ok(value)
    }
}

fn take_room(room: &mut usize, name: &str, value: &Value) -> Result<(), Unreadable> {
    const FRAMING_BYTES: usize = 16;
    let bytes = match value {
        Value::String(text) => text.len(),
        Value::Array(_) | Value::Object(_) => value.to_string().len(),
        _ => 0,
    };
    if bytes > limits::VALUE_BYTES {
        return Err(format!(
            "{name} is larger than {} KiB",
            limits::VALUE_BYTES >> 10
        ));
    }
    let left = room.checked_sub(name.len() + bytes + FRAMING_BYTES);
    *room = left.ok_or_else(|| {
        format!(
            "its values are too large to report: the limit is {} KiB",
            limits::RESOURCE_BYTES >> 10
        )
    })?;
    Ok(())
}
