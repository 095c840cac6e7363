//! CEL's values, and why an evaluation may give none.

use std::sync::Arc;

use cel::{
    Value,
    objects::{Key, Map},
};

use crate::extract::read;

/// Ordered by which one counts where there are several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    /// `all` was asked of a filter that left nothing.
    NothingLeft,
    Absent,
    Failed(String),
    Spent,
}

pub fn failed(why: &str) -> Stop {
    Stop::Failed(why.into())
}

/// Most of the crate's errors print whole values, with maps in no fixed order.
pub fn library_error(operation: &str, error: &cel::ExecutionError) -> Stop {
    use cel::ExecutionError::*;
    match error {
        NoSuchKey(_) | IndexOutOfBounds(_) => Stop::Absent,
        NoSuchOverload(_)
        | FunctionError { .. }
        | DivisionByZero(_)
        | RemainderByZero(_)
        | Overflow(..) => Stop::Failed(error.to_string()),
        _ => Stop::Failed(format!(
            "`{}` cannot take these values",
            operation.trim_matches(['_', '@'])
        )),
    }
}

pub fn boolean(value: Value) -> Result<bool, Stop> {
    match value {
        Value::Bool(truth) => Ok(truth),
        other => Err(Stop::Failed(format!(
            "expected true or false, not a {}",
            other.type_of()
        ))),
    }
}

pub fn field(parent: &Value, name: &str) -> Result<Value, Stop> {
    match parent {
        Value::Map(fields) => fields
            .map
            .get(&Key::from(name))
            .cloned()
            .ok_or(Stop::Absent),
        Value::Null => Err(Stop::Absent),
        other => Err(Stop::Failed(format!(
            "a {} has no field `{name}`",
            other.type_of()
        ))),
    }
}

/// An `int` as a `double`. Any other value stays as it is.
pub fn fractional(value: Value) -> Value {
    match value {
        Value::Int(whole) => Value::Float(whole as f64),
        other => other,
    }
}

/// Whole numbers become `int`, so that `spec.replicas - 1` works, and a field that is `null` is absent.
pub fn from_json(json: &serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => read::whole(json)
            .map_or_else(|| Value::Float(number.as_f64().unwrap_or(0.0)), Value::Int),
        Json::String(text) => text.as_str().into(),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(from_json).collect())),
        Json::Object(fields) => {
            let fields = fields.iter().filter(|(_, value)| !value.is_null());
            let fields = fields.map(|(key, value)| (Key::from(key.as_str()), from_json(value)));
            Value::Map(Map {
                map: Arc::new(fields.collect()),
            })
        }
    }
}
