//! The message of a case that has none: what the object says in the fields that were tested.

use serde_json::Value;

use super::expression::{Expression, Path};
use crate::extract::read::{self, str_of};

const MOST_FACTS: usize = 3;

/// Such as `Ready is False: the disk is full`.
pub fn condition(condition: &Value) -> String {
    let (r#type, status) = (str_of(&condition["type"]), plain(&condition["status"]));
    match [&condition["message"], &condition["reason"]].map(str_of) {
        ["", ""] => format!("{type} is {status}"),
        ["", why] | [why, _] => format!("{type} is {status}: {why}"),
    }
}

/// `None` where `test` reads nothing that can be put in a few words.
pub fn tested(test: &Expression, object: &Value) -> Option<String> {
    let facts = test.fields().flat_map(|path| match at(object, path) {
        Value::Array(conditions) if path.last().is_some_and(|key| key == "conditions") => {
            let is_named = |each: &&Value| {
                ["type", "reason"]
                    .iter()
                    .any(|key| test.texts.contains(str_of(&each[key])))
            };
            let mut named: Vec<_> = conditions.iter().filter(is_named).map(condition).collect();
            named.sort();
            named
        }
        Value::Array(_) | Value::Object(_) | Value::Null => Vec::new(),
        value => vec![format!("{} is {}", path.join("."), plain(value))],
    });
    let facts: Vec<_> = facts.take(MOST_FACTS).collect();
    (!facts.is_empty()).then(|| facts.join(", and "))
}

/// Names the first field that `test` reads and `object` lacks.
pub fn absent(test: Option<&Expression>, object: &Value) -> String {
    let mut fields = test.into_iter().flat_map(Expression::fields);
    match fields.find(|path| at(object, path).is_null()) {
        Some(path) => format!("{}, which is absent", path.join(".")),
        None => "a field that is absent".into(),
    }
}

fn at<'a>(object: &'a Value, path: &Path) -> &'a Value {
    path.iter().fold(object, |parent, key| &parent[key])
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) if text.is_empty() => "empty".into(),
        Value::String(_) => read::brief(value),
        Value::Null => "set".into(),
        other => other.to_string(),
    }
}
