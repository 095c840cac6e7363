//! Typed reads of an object. A field that is absent has its default; one of another type is an error.

use serde_json::Value;

use crate::{Millis, parse_time, text};

/// Why an object cannot be read.
pub type Unreadable = String;

const MESSAGE_CHARS: usize = 400;

/// The value at a dotted path, or `null`.
pub fn at<'a>(object: &'a Value, path: &str) -> Result<&'a Value, Unreadable> {
    path.split('.').try_fold(object, |value, key| match value {
        Value::Object(_) | Value::Null => Ok(&value[key]),
        _ => Err(format!("what should hold {path} is not a mapping")),
    })
}

fn typed<'a, T>(
    object: &'a Value,
    path: &str,
    expected: &str,
    convert: impl Fn(&'a Value) -> Option<T>,
) -> Result<Option<T>, Unreadable> {
    match at(object, path)? {
        Value::Null => Ok(None),
        value => (convert(value).map(Some)).ok_or_else(|| {
            format!(
                "{path} is {}, not {expected}",
                text::plain(&value.to_string(), 40)
            )
        }),
    }
}

/// A number with no fraction, however it is written.
pub fn whole(value: &Value) -> Option<i64> {
    let float = || {
        value
            .as_f64()
            .filter(|f| f.fract() == 0.0 && f.abs() < 9e15)
    };
    value.as_i64().or_else(|| Some(float()? as i64))
}

pub fn number(object: &Value, path: &str) -> Result<Option<i64>, Unreadable> {
    typed(object, path, "a whole number", |value| {
        whole(value).or_else(|| value.as_str()?.parse().ok())
    })
}

pub fn count(object: &Value, path: &str) -> Result<Option<i64>, Unreadable> {
    typed(object, path, "a count", |value| {
        u32::try_from(whole(value)?).ok().map(i64::from)
    })
}

pub fn flag(object: &Value, path: &str) -> Result<bool, Unreadable> {
    Ok(typed(object, path, "true or false", Value::as_bool)?.unwrap_or(false))
}

pub fn word<'a>(object: &'a Value, path: &str) -> Result<&'a str, Unreadable> {
    Ok(typed(object, path, "text", Value::as_str)?.unwrap_or(""))
}

pub fn conditions(object: &Value) -> Result<&[Value], Unreadable> {
    let list = typed(
        object,
        "status.conditions",
        "a list of conditions",
        |list| (list.as_array()).filter(|list| list.iter().all(Value::is_object)),
    )?;
    Ok(list.map_or(&[], Vec::as_slice))
}

/// The condition of that type and status. Of several, the same one in whatever order they stand.
pub fn condition<'a>(conditions: &'a [Value], r#type: &str, holds: bool) -> Option<&'a Value> {
    (conditions.iter())
        .filter(|condition| condition["type"] == r#type)
        .filter(|condition| truth(&condition["status"]) == Some(holds))
        .min_by_key(|condition| (str_of(&condition["reason"]), str_of(&condition["message"])))
}

/// A condition's status. YAML's unquoted `True` is a boolean.
pub fn truth(status: &Value) -> Option<bool> {
    match status {
        Value::Bool(truth) => Some(*truth),
        Value::String(word) if word.eq_ignore_ascii_case("true") => Some(true),
        Value::String(word) if word.eq_ignore_ascii_case("false") => Some(false),
        _ => None,
    }
}

pub fn time(value: &Value) -> Option<Millis> {
    parse_time(value.as_str()?)
}

pub fn str_of(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Text from the object, short enough to report.
pub fn brief(value: &Value) -> String {
    text::plain(str_of(value), MESSAGE_CHARS)
}
