//! A status, reduced to the fields that may tell of health.
//!
//! Times, measures and long lists of like items are left out, so an outline is small, and stays
//! the same while the object is idle. The outline of an outline is itself.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::{
    fields::{self, Flag, Role},
    words::{Tone, Words},
};
use crate::text;

/// The path by which a hub asks for a whole status. Agents send its outline.
pub const WHOLE_STATUS: &str = "{.status}";
/// Counts of failures stop here, since many rise with each try.
pub const MOST_FAILURES: i64 = 10;
/// What a reference to a parent has.
pub const REFERENCE: [&str; 5] = ["name", "namespace", "kind", "sectionName", "port"];

const MOST_BYTES: usize = 16 << 10;
const MOST_DEPTH: usize = 6;
const TEXT_CHARS: usize = 300;
/// Up to so many items are kept, whether or not they are alike.
const FEW_ITEMS: usize = 32;
const CONDITION: [&str; 7] = [
    "type",
    "status",
    "reason",
    "message",
    "severity",
    "category",
    "observedGeneration",
];

/// `null` where nothing tells of health, and `false` where too much does.
/// It lacks `status.conditions`, which is reported by itself.
pub fn outline(status: &Value) -> Value {
    let Value::Object(fields) = status else {
        return status.as_bool().map_or(Value::Null, Value::from);
    };
    let mut outlines = [false, true].into_iter().map(|terse| {
        let mut reducer = Reducer {
            terse,
            roles: HashMap::new(),
        };
        reducer.object(fields, false, 0).unwrap_or_default()
    });
    (outlines.find(|outline| outline.to_string().len() <= MOST_BYTES)).unwrap_or(false.into())
}

struct Reducer {
    /// Keeps no messages, and only one of the items that are alike.
    terse: bool,
    /// The items of a long list have the same keys.
    roles: HashMap<String, Role>,
}

impl Reducer {
    fn role(&mut self, key: &str) -> Role {
        if let Some(role) = self.roles.get(key) {
            return role.clone();
        }
        let role = Role::of(key);
        self.roles.insert(key.into(), role.clone());
        role
    }

    /// With `has_parts`, any text in it may be a part's state.
    fn object(
        &mut self,
        fields: &Map<String, Value>,
        has_parts: bool,
        depth: usize,
    ) -> Option<Value> {
        let is_off = fields.get("enabled") == Some(&false.into())
            || fields.get("reason").is_some_and(|why| why == "Disabled");
        if depth > MOST_DEPTH || (depth > 0 && is_off) {
            return None;
        }
        let mut kept = Map::new();
        let mut labels = Vec::new();
        let mut seen = HashSet::new();
        for (key, value) in fields
            .iter()
            .filter(|(key, _)| depth > 0 || *key != "conditions")
        {
            let role = self.role(key);
            if role == Role::Message && tells_of_failure(key, value, depth) {
                kept.extend(scalar(value).map(|value| (key.clone(), value)));
            } else if matches!(role, Role::Name(_) | Role::Message) && !is_container(value) {
                labels.push((key, role, value));
            } else if let Some(value) =
                failure_in(key, &role, value).or_else(|| self.field(&role, value, has_parts, depth))
            {
                let is_part = value.is_object() || (has_parts && role != Role::Phase);
                let may_repeat =
                    !is_part || (fields.len() <= FEW_ITEMS && !(self.terse && depth > 0));
                if may_repeat || seen.insert(self.shape(&value)) {
                    kept.insert(key.clone(), value);
                }
            }
        }
        for pair in fields::pairs(fields, |key| self.role(key)) {
            kept.extend([pair.ready, pair.wanted].map(|(key, count)| (key.into(), count.into())));
        }
        if let Some(both) = fields::versions_apart(fields).filter(|_| depth == 0) {
            kept.extend(
                both.into_iter()
                    .filter_map(|(key, _)| Some((key.into(), scalar(fields.get(key)?)?))),
            );
        }
        let references = ["parentRef", "ancestorRef"].into_iter();
        for (key, reference) in references.filter_map(|key| Some((key, fields.get(key)?))) {
            kept.insert(key.into(), self.only(reference, &REFERENCE));
        }
        if kept.is_empty() {
            return None;
        }
        // The message of what is well often tells the time, or a count.
        let is_explained = !self.terse && kept.values().any(may_be_trouble);
        for (key, role, value) in labels {
            if (role != Role::Message && depth > 0) || (role == Role::Message && is_explained) {
                kept.extend(scalar(value).map(|value| (key.clone(), value)));
            }
        }
        Some(kept.into())
    }

    fn field(&mut self, role: &Role, value: &Value, is_part: bool, depth: usize) -> Option<Value> {
        let is_flag = |text: &str| {
            let ratio = text
                .split_once('/')
                .is_some_and(|(some, _)| some.parse::<u32>().is_ok());
            ratio || text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false")
        };
        match (role, value) {
            (Role::Aside, _) | (_, Value::Null) => None,
            (Role::Conditions, _) => self.conditions(value),
            (Role::Error | Role::Failed | Role::Unready, _) => failures(role, value),
            // It names what is being worked on.
            (Role::Flag(Flag::Work), Value::Array(names)) if names.iter().any(Value::is_string) => {
                Some(true.into())
            }
            (Role::Ready(_), Value::Number(_)) if depth <= 1 => scalar(value),
            (Role::Wanted { of, .. }, Value::Number(_))
                if depth == 0 && of.starts_with("current ") =>
            {
                scalar(value)
            }
            (Role::ExitCode, Value::Number(code)) if code.as_i64() != Some(0) => scalar(value),
            (Role::Wanted { explicit: true, .. }, _) => None,
            (Role::Hint | Role::Flag(Flag::Work), Value::String(text)) if is_word(text) => {
                scalar(value)
            }
            (_, Value::Array(items)) => self.list(items, depth),
            (_, Value::Object(fields)) => {
                let counts_parts = matches!(role, Role::Wanted { of, .. } if !of.is_empty());
                let has_parts = counts_parts || matches!(role, Role::Phase | Role::Parts);
                self.object(fields, has_parts, depth + 1)
            }
            (Role::Phase | Role::Level, Value::String(_))
            | (Role::Phase | Role::Flag(_) | Role::Ready(_), Value::Bool(_))
            | (Role::Generation, Value::Number(_)) => scalar(value),
            (Role::Flag(_) | Role::Ready(_), Value::String(text)) if is_flag(text) => scalar(value),
            (_, Value::String(text)) if is_part && is_word(text) => scalar(value),
            _ => None,
        }
    }

    fn list(&mut self, items: &[Value], depth: usize) -> Option<Value> {
        let may_repeat = items.len() <= FEW_ITEMS && !self.terse;
        let mut seen = HashSet::new();
        let mut kept = Vec::new();
        for fields in items.iter().filter_map(Value::as_object) {
            let item = self.object(fields, false, depth + 1);
            kept.extend(item.filter(|item| may_repeat || seen.insert(self.shape(item))));
        }
        (!kept.is_empty()).then(|| kept.into())
    }

    /// A list, or a mapping by type.
    fn conditions(&self, value: &Value) -> Option<Value> {
        let reduce = |condition: &Value| {
            let mut kept = self.only(condition, &CONDITION);
            let is_well = ["type", "status"]
                .iter()
                .all(|key| !may_be_trouble(&condition[key]))
                && !tells_of_failure("message", &condition["message"], 0);
            if let Some(fields) = kept.as_object_mut().filter(|_| is_well) {
                fields.remove("message");
            }
            kept
        };
        match value {
            Value::Array(items) => Some(items.iter().map(reduce).collect()),
            Value::Object(fields) => Some(
                fields
                    .iter()
                    .map(|(key, each)| (key, reduce(each)))
                    .collect(),
            ),
            _ => None,
        }
    }

    fn only(&self, object: &Value, keys: &[&str]) -> Value {
        let keys = keys.iter().filter(|key| !self.terse || **key != "message");
        let kept = keys.filter_map(|key| Some((key.to_string(), scalar(&object[key])?)));
        Value::Object(kept.collect())
    }

    /// The same for items that differ only in their names and messages.
    fn shape(&mut self, value: &Value) -> String {
        match value {
            Value::Array(items) => items.iter().map(|item| self.shape(item) + ",").collect(),
            Value::Object(fields) => {
                let mut shape = String::from("{");
                for (key, value) in fields {
                    let role = self.role(key);
                    let is_label = matches!(role, Role::Name(_) | Role::Message)
                        && key != "type"
                        && key != "reason";
                    if role == Role::Error && value.is_string() {
                        shape += key;
                    } else if is_container(value) || !is_label {
                        shape = shape + key + ":" + &self.shape(value);
                    }
                }
                shape + "}"
            }
            scalar => scalar.to_string(),
        }
    }
}

/// Whether the message or reason under `key` is an error, though its name does not say so.
pub fn tells_of_failure(key: &str, value: &Value, depth: usize) -> bool {
    let text = value.as_str().unwrap_or_default();
    let words = Words::of(text);
    match key {
        "reason" if !text.contains(' ') => words.names_a_failure(),
        // A message further in may be a commit's or an alert's.
        _ if depth > 0 && key != "reason" => false,
        _ => !key.ends_with("escription") && words.opens_with_a_failure(),
    }
}

/// The word of failure in a field of no known role, or in its list of words.
fn failure_in(key: &str, role: &Role, value: &Value) -> Option<Value> {
    let words = match value {
        _ if *role != Role::Other => return None,
        Value::Array(items) => items.as_slice(),
        word => std::slice::from_ref(word),
    };
    let is_failure = |word: &&Value| {
        word.as_str()
            .is_some_and(|word| fields::reports_a_failure(key, word))
    };
    words.iter().find(is_failure).cloned()
}

fn is_container(value: &Value) -> bool {
    value.is_array() || value.is_object()
}

/// A word that is understood, as a part's state is, and a version or an address is not.
fn is_word(text: &str) -> bool {
    let is_short = text.len() <= 30 && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    is_short && Words::of(text).tone().is_some()
}

fn may_be_trouble(value: &Value) -> bool {
    match value {
        Value::Bool(holds) => !holds,
        Value::String(text) => {
            !text.eq_ignore_ascii_case("true") && Words::of(text).tone() != Some(Tone::Well)
        }
        _ => false,
    }
}

fn scalar(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text::plain(text, TEXT_CHARS).into()),
        Value::Bool(_) | Value::Number(_) => Some(value.clone()),
        _ => None,
    }
}

/// `true`, a count or a text. Of a list, it is what the first entry says.
fn failures(role: &Role, value: &Value) -> Option<Value> {
    let said = |entry: &Value| {
        let keys = ["message", "error", "reason", "description", "name", "code"];
        (keys.iter().map(|key| &entry[key]).chain([entry]))
            .filter(|text| text.is_string())
            .find_map(scalar)
    };
    let count = |count: i64| (count > 0).then(|| count.min(MOST_FAILURES).into());
    let is_blank = |text: &str| {
        let text = text.trim().to_ascii_lowercase();
        text::is_listed("none nil <nil> null false 0 ok n/a - success", &text)
            || text.starts_with("no error")
            || text == "noerror"
    };
    match value {
        Value::Bool(true) => Some(true.into()),
        Value::Number(number) => count(number.as_i64()?),
        Value::String(text) if text.eq_ignore_ascii_case("true") => Some(true.into()),
        Value::String(_) if *role == Role::Failed => count(fields::number(value)?),
        Value::String(text) if *role == Role::Error && !is_blank(text) => scalar(value),
        Value::Array(items) if *role == Role::Error => {
            items.iter().find_map(said).or(count(items.len() as i64))
        }
        Value::Array(items) => count(items.len() as i64),
        Value::Object(_) if *role == Role::Error => {
            let mut counts = ["count", "total", "totalCount"].into_iter();
            said(value).or_else(|| counts.find_map(|key| count(value[key].as_i64()?)))
        }
        _ => None,
    }
}
