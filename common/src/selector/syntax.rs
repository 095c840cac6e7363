//! Selectors as `kubectl -l` and the API server's `labelSelector` write them.

use std::{fmt, str::FromStr};

use super::{Operator, Requirement, Selector};
use crate::text;

const MAX_BYTES: usize = 64 << 10;

impl FromStr for Selector {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        if written.len() > MAX_BYTES {
            return Err(format!("a selector is at most {} KiB", MAX_BYTES >> 10));
        }
        let mut selector = Self::default();
        if written.trim().is_empty() {
            return Ok(selector);
        }
        let mut in_set = false;
        let terms = written.split(|c| {
            in_set = c == '(' || (in_set && c != ')');
            c == ',' && !in_set
        });
        for term in terms {
            selector.add(term.trim()).ok_or_else(|| {
                format!(
                    "`{}` is not a requirement such as env=prod, env!=dev, env in (a,b), env or !env",
                    text::plain(term.trim(), 100)
                )
            })?;
        }
        selector.validate()?;
        Ok(selector)
    }
}

impl Selector {
    fn add(&mut self, term: &str) -> Option<()> {
        let (key, operator, values) = if let Some((head, set)) = term.split_once('(') {
            let (key, word) = head.trim_end().rsplit_once(char::is_whitespace)?;
            let operator = match word.to_ascii_lowercase().as_str() {
                "in" => Operator::In,
                "notin" => Operator::NotIn,
                _ => return None,
            };
            (key, operator, set.strip_suffix(')')?.split(',').collect())
        } else if let Some((key, value)) = term.split_once("!=") {
            (key, Operator::NotIn, vec![value])
        } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
            if !self.match_labels.contains_key(key.trim()) {
                self.match_labels
                    .insert(key.trim().into(), value.trim().into());
                return Some(());
            }
            (key, Operator::In, vec![value])
        } else if let Some(key) = term.strip_prefix('!') {
            (key, Operator::DoesNotExist, Vec::new())
        } else if term.is_empty() || term.contains(char::is_whitespace) {
            return None;
        } else {
            (term, Operator::Exists, Vec::new())
        };
        self.match_expressions.push(Requirement {
            key: key.trim().into(),
            operator,
            values: values.iter().map(|value| value.trim().into()).collect(),
        });
        Some(())
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let labels = (self.match_labels.iter()).map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(|requirement| {
            let (key, values) = (&requirement.key, requirement.values.join(","));
            match requirement.operator {
                Operator::In => format!("{key} in ({values})"),
                Operator::NotIn => format!("{key} notin ({values})"),
                Operator::Exists => key.clone(),
                Operator::DoesNotExist => format!("!{key}"),
            }
        });
        f.write_str(&labels.chain(expressions).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectls_syntax_goes_both_ways() {
        for (written, canonical) in [
            ("", ""),
            (" env == prod , a.io/b=", "a.io/b=,env=prod"),
            ("env!=dev,edge,!old", "env notin (dev),edge,!old"),
            ("region IN (eu, us),env=prod", "env=prod,region in (eu,us)"),
            ("env=a,env=b", "env=a,env in (b)"),
        ] {
            let selector: Selector = written.parse().unwrap();
            assert_eq!(selector.to_string(), canonical);
            assert_eq!(canonical.parse(), Ok(selector));
        }
    }

    #[test]
    fn a_malformed_selector_is_refused_rather_than_widened() {
        for written in [
            ",", "a=b,", "=b", "a in (b", "a is (b)", "a b", "a=b=c", "a=é", "!", "a>1",
        ] {
            assert!(written.parse::<Selector>().is_err(), "{written}");
        }
    }
}
