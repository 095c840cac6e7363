//! A CEL test over variables that the caller names, within the limits that rules have.

use std::sync::Arc;

use serde_json::Value;

use super::{
    evaluate::Evaluator,
    expression::Expression,
    values::{Stop, fractional, from_json},
};

#[derive(Debug)]
pub(crate) struct Predicate(Expression);

impl Predicate {
    /// The error says what is wrong with `source`.
    pub fn compile(source: &str, variables: &[&str]) -> Result<Self, String> {
        let expression = Expression::compile(source, variables)?;
        match expression.cannot_be_true() {
            true => Err("it must give true or false".into()),
            false => Ok(Self(expression)),
        }
    }

    pub fn reads(&self, variable: &str) -> bool {
        (self.0.paths.iter()).any(|path| path.first().is_some_and(|root| root == variable))
    }

    /// `variables` is a JSON object, in which a number is a `double` and `null` is absent.
    /// The error says why there is no answer.
    pub fn holds(&self, variables: &Value) -> Result<bool, String> {
        let mut variables = from_json(variables);
        if let cel::Value::Map(fields) = &mut variables {
            let values = Arc::make_mut(&mut fields.map).values_mut();
            values.for_each(|value| *value = fractional(value.clone()));
        }
        let truth = Evaluator::new(variables).truth(&self.0);
        truth.map_err(|stop| match stop {
            Stop::Absent | Stop::NothingLeft => "it reads a value that is absent".into(),
            Stop::Failed(why) => why,
            Stop::Spent => "it costs too much".into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_predicate_reads_the_variables_that_it_was_given() {
        let compile = |source| Predicate::compile(source, &["value", "labels", "rate"]);
        let sample = json!({"value": 3.0, "labels": {"code": "500"}});
        let holds = |source| compile(source).unwrap().holds(&sample);
        assert_eq!(
            holds("value > 2.5 && value == 3.0 && labels.code == '500'"),
            Ok(true)
        );
        assert_eq!(holds("value < 1"), Ok(false));
        assert_eq!(
            holds("rate < 1").unwrap_err(),
            "it reads a value that is absent"
        );
        assert!(compile("rate < 1").unwrap().reads("rate"));
        assert!(!compile("value < 1").unwrap().reads("rate"));
        let unknown = compile("status.ok").unwrap_err();
        assert!(
            unknown.contains("begin with value, labels or rate"),
            "{unknown}"
        );
    }
}
