//! Status checks that a CRD declares in an annotation.

use serde::Deserialize;
use serde_json::Value;

use crate::{jsonpath::Filter, text};

/// The annotation on a CRD that declares how to read its kind.
pub const STATUS_CHECK_ANNOTATION: &str = "airshipit.org/status-check";
const MAX_CHECKS: usize = 100;

#[derive(Clone, Debug)]
pub struct StatusCheck(Vec<(String, Filter)>);

#[derive(Deserialize)]
struct Written {
    status: String,
    condition: String,
}

impl StatusCheck {
    pub fn parse(annotation: &str) -> Result<Self, String> {
        let written: Vec<Written> = serde_json::from_str(annotation)
            .map_err(|error| format!("it is not a JSON list of status and condition: {error}"))?;
        if written.len() > MAX_CHECKS {
            return Err(format!("it has more than {MAX_CHECKS} checks"));
        }
        let checks = written.iter().map(|Written { status, condition }| {
            let status = text::plain(status.trim(), 100);
            if status.is_empty() {
                return Err("a check has an empty status".into());
            }
            match condition.parse() {
                Ok(filter) => Ok((status, filter)),
                Err(why) => Err(format!("the condition of {status} is not a filter: {why}")),
            }
        });
        checks.collect::<Result<_, _>>().map(Self)
    }

    /// The first status that matches. A check that cannot be evaluated must not yield to the next.
    pub fn status(&self, object: &Value) -> Result<Option<&str>, String> {
        for (status, filter) in &self.0 {
            let matches = filter.matches(object);
            if matches.map_err(|why| format!("the condition of {status} fails: {why}"))? {
                return Ok(Some(status));
            }
        }
        Ok(None)
    }
}
