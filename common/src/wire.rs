//! Feedback as it travels from an agent to a hub.

use serde_json::Value;
use vitals_proto::v1::{FeedbackValue, feedback_value::Value as Typed};

use crate::{verdict::Feedback, well_known};

/// Sorted by name. `null` travels as an unset value.
pub fn to_values(feedback: &Feedback) -> Vec<FeedbackValue> {
    let typed = |value: &Value| match value {
        Value::Null => None,
        Value::Bool(truth) => Some(Typed::Boolean(*truth)),
        Value::String(text) => Some(Typed::Text(text.clone())),
        other => {
            Some((other.as_i64()).map_or_else(|| Typed::Json(other.to_string()), Typed::Integer))
        }
    };
    let values = feedback.iter().map(|(name, value)| FeedbackValue {
        name: name.clone(),
        value: typed(value),
    });
    values.collect()
}

/// A value that does not parse marks the resource as unreadable, so that it cannot pass for absent.
pub fn from_values(values: Vec<FeedbackValue>) -> Feedback {
    let mut feedback = Feedback::new();
    let mut unreadable = None;
    for FeedbackValue { name, value } in values {
        let value = match value {
            None => Value::Null,
            Some(Typed::Integer(number)) => number.into(),
            Some(Typed::Text(text)) => text.into(),
            Some(Typed::Boolean(truth)) => truth.into(),
            Some(Typed::Json(json)) => serde_json::from_str(&json).unwrap_or_else(|error| {
                unreadable = Some(format!("the value of {name} is not JSON: {error}"));
                Value::Null
            }),
        };
        feedback.insert(name, value);
    }
    if let Some(why) = unreadable {
        feedback.insert(well_known::UNREADABLE.into(), why.into());
    }
    feedback
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_type_survives_the_wire() {
        let values =
            json!({"a": null, "b": -3, "c": "3", "d": false, "e": [1.5, {}], "f": u64::MAX});
        let feedback: Feedback = serde_json::from_value(values).unwrap();
        assert_eq!(from_values(to_values(&feedback)), feedback);
    }

    #[test]
    fn broken_json_is_not_taken_for_absence() {
        let name = ".status.conditions".into();
        let value = Some(Typed::Json("[{".into()));
        let feedback = from_values(vec![FeedbackValue { name, value }]);
        assert!(feedback.contains_key(well_known::UNREADABLE));
    }
}
