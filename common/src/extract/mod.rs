//! From an object to its feedback. Agents and `vitals check` both go through here.

mod evidence;
pub(crate) mod pod;
pub(crate) mod read;
mod redact;
mod runners;
mod status_check;

pub use evidence::{EvidenceQuery, PodFacts, ReplicaSetFacts, add_evidence};
pub use redact::redact;
use serde_json::Value;
pub use status_check::STATUS_CHECK_ANNOTATION;
use vitals_proto::v1::{FeedbackRule, KindFields, feedback_rule::Rule};

use self::{read::Unreadable, status_check::StatusCheck};
use crate::{
    jsonpath::{self, JsonPath},
    limits, text,
    verdict::Feedback,
    well_known::{self as name, Values, presence},
    workload::Family,
};

/// Room for what [`add_evidence`] and a note of a cut may add.
const RESERVED_BYTES: usize = 16 << 10;
/// Timestamps that tick without a change of meaning.
const TICKING: [&str; 3] = ["lastHeartbeatTime", "lastProbeTime", "lastUpdateTime"];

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
}

impl Extracted {
    /// For an object that could not even be parsed. It is judged Unknown.
    pub fn unreadable(why: &str) -> Self {
        let feedback = [(name::UNREADABLE.into(), text::plain(why, 400).into())].into();
        Self {
            feedback,
            wants: None,
        }
    }
}

/// Reads objects of one kind for one probe.
#[derive(Clone, Debug)]
pub struct Extractor {
    kind: String,
    family: Family,
    well_known: bool,
    has_status: Option<bool>,
    status_check: Option<Result<StatusCheck, String>>,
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
            kind: kind.into(),
            family,
            well_known: (rules.iter())
                .any(|rule| matches!(rule.rule, Some(Rule::WellKnownStatus(_)))),
            has_status: facts.has_status,
            status_check: facts.status_check.as_deref().map(StatusCheck::parse),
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
        Extracted { feedback, wants }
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
            Family::Other => self.read_other_kind(object, out).map(|()| false),
        }
    }

    fn read_other_kind(&self, object: &Value, out: &mut Feedback) -> Result<(), Unreadable> {
        let status = &object["status"];
        let expected = || object.get("spec").is_some() || object.get("status").is_some();
        let presence = match status {
            Value::Object(fields) if !fields.values().all(is_blank) => presence::PRESENT,
            Value::Object(_) | Value::Null => match self.has_status.unwrap_or_else(expected) {
                true => presence::EMPTY,
                false => presence::NONE,
            },
            _ => return Err("status is not a mapping".into()),
        };
        out.set(name::STATUS_PRESENCE, presence);
        out.set_some(name::OBSERVED_GENERATION, observed_generation(status));
        let declared = (self.status_check.as_ref())
            .map(|check| check.as_ref().map_err(String::clone)?.status(object));
        match declared {
            Some(Ok(status)) => out.set(name::DECLARED_STATUS, status),
            Some(Err(why)) => out.set(name::STATUS_CHECK_ERROR, text::plain(&why, 400)),
            None => {}
        }
        Ok(())
    }
}

impl Field {
    fn read(&self, object: &Value) -> Result<Value, Unreadable> {
        let value = (self.path.as_ref().map_err(Clone::clone)).and_then(|path| path.value(object));
        let mut value = value.map_err(|why| format!("{}: {why}", self.name))?;
        if self.for_rules {
            drop_ticking(&mut value);
        }
        Ok(value)
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

/// The older of the status's and the `Ready` condition's. A hash in its place says nothing.
fn observed_generation(status: &Value) -> Option<i64> {
    let ready = read::items(&status["conditions"]).iter();
    let ready = ready.filter(|condition| condition["type"] == "Ready");
    (ready.chain([status]))
        .filter_map(|holder| read::number(holder, "observedGeneration").ok()?)
        .min()
}

fn drop_ticking(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_ticking),
        Value::Object(fields) => {
            fields.retain(|key, _| !TICKING.contains(&key.as_str()));
            fields.values_mut().for_each(drop_ticking);
        }
        _ => {}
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
