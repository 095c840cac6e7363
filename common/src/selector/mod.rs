//! Label selectors, as Kubernetes has them.

mod implication;
mod reported;
mod syntax;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use self::reported::{AGENT_VERSION_LABEL, KUBERNETES_VERSION_LABEL, Reported};
use crate::text;

pub type Labels = BTreeMap<String, String>;

/// Every requirement must hold. An empty selector matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.matches_by(|key| labels.get(key).map(String::as_str))
    }

    /// For labels that are not in a map.
    pub fn matches_by<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.holds(|key, wanted| Some(label(key)? == wanted))
    }

    /// `is` says whether the label with a key has a value, and gives `None` if there is no such label.
    fn holds(&self, is: impl Fn(&str, &str) -> Option<bool>) -> bool {
        (self.match_labels.iter()).all(|(key, value)| is(key, value) == Some(true))
            && (self.match_expressions.iter()).all(|requirement| requirement.holds(&is))
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        let expressions = self.match_expressions.iter();
        (self.match_labels.keys()).chain(expressions.map(|requirement| &requirement.key))
    }

    /// Whether it matches everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Checks it as an API server would.
    pub fn validate(&self) -> Result<(), String> {
        self.first_fault().map_or(Ok(()), |(_, why)| Err(why))
    }

    /// The first field that is wrong, and why.
    pub(crate) fn first_fault(&self) -> Option<(String, String)> {
        let labels = self.match_labels.iter().filter_map(|(key, value)| {
            Some((format!("matchLabels.{key}"), check_label(key, value).err()?))
        });
        let expressions = self.match_expressions.iter().enumerate();
        let expressions = expressions.filter_map(|(index, requirement)| {
            let why = requirement.validate().err()?;
            Some((format!("matchExpressions[{index}]"), why))
        });
        labels.chain(expressions).next()
    }
}

/// Checks a label's key and value as Kubernetes does.
pub fn check_label(key: &str, value: &str) -> Result<(), String> {
    const FORM: &str =
        "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
    let is_word = |word: &str| {
        let alphanumeric = |c: char| c.is_ascii_alphanumeric();
        word.len() <= 63
            && word.starts_with(alphanumeric)
            && word.ends_with(alphanumeric)
            && word.chars().all(|c| alphanumeric(c) || "-_.".contains(c))
    };
    let valid_key = match key.split_once('/') {
        Some((prefix, name)) => is_domain(prefix) && is_word(name),
        None => is_word(key),
    };
    if !valid_key {
        let key = text::plain(key, 100);
        return Err(format!(
            "`{key}` is not a label key: after an optional `domain/`, use {FORM}"
        ));
    }
    if !value.is_empty() && !is_word(value) {
        let value = text::plain(value, 100);
        return Err(format!("`{value}` is not a label value: use {FORM}"));
    }
    Ok(())
}

/// Whether `name` is a DNS subdomain in lower case, as Kubernetes wants of most names.
pub(crate) fn is_domain(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    name.len() <= 253
        && name.split('.').all(|part| {
            part.starts_with(allowed)
                && part.ends_with(allowed)
                && part.chars().all(|c| allowed(c) || c == '-')
        })
}

impl Requirement {
    fn validate(&self) -> Result<(), String> {
        check_label(&self.key, "")?;
        let takes_values = matches!(self.operator, Operator::In | Operator::NotIn);
        match (takes_values, self.values.is_empty()) {
            (true, true) => Err(format!("{:?} needs `values`", self.operator)),
            (false, false) => Err(format!("{:?} takes no `values`", self.operator)),
            _ => (self.values.iter()).try_for_each(|value| check_label(&self.key, value)),
        }
    }

    fn holds(&self, is: impl Fn(&str, &str) -> Option<bool>) -> bool {
        let listed = || (self.values.iter()).any(|value| is(&self.key, value) == Some(true));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => is(&self.key, "").is_some(),
            Operator::DoesNotExist => is(&self.key, "").is_none(),
        }
    }
}
