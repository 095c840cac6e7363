//! The rule files that are compiled in. Each is parsed, and each rule compiled, when first needed.

use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;

use super::Rule;
use crate::{
    definition::{Fault, HealthRuleSpec},
    input::{self, Content},
    text,
};

macro_rules! files {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../rules/", $name, ".yaml")))),*]
    };
}

pub(crate) static KUBERNETES: Library = Library {
    rules: LazyLock::new(|| load(KUBERNETES_FILES)),
    configuration: include_str!("../../rules/kubernetes-configuration.txt"),
};
pub(crate) static ECOSYSTEM: Library = Library {
    rules: LazyLock::new(|| load(ECOSYSTEM_FILES)),
    configuration: include_str!("../../rules/ecosystem-configuration.txt"),
};

const KUBERNETES_FILES: &[(&str, &str)] = files!("kubernetes");
const ECOSYSTEM_FILES: &[(&str, &str)] = files!(
    "data",
    "delivery",
    "machines",
    "networking",
    "observability",
    "security"
);

pub(crate) struct Library {
    rules: LazyLock<Vec<BuiltIn>>,
    /// Lines of a group and its kinds that only configure something, so that no status is awaited.
    configuration: &'static str,
}

pub(crate) struct BuiltIn {
    pub spec: HealthRuleSpec,
    compiled: OnceLock<Result<Rule, Fault>>,
}

impl BuiltIn {
    pub fn rule(&self) -> &Result<Rule, Fault> {
        self.compiled.get_or_init(|| Rule::compile(&self.spec))
    }
}

impl Library {
    pub fn in_group<'a>(&'a self, group: &str) -> impl Iterator<Item = &'a BuiltIn> {
        self.rules
            .iter()
            .filter(move |rule| rule.spec.group == group)
    }

    pub fn groups(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().map(|rule| rule.spec.group.as_str())
    }

    pub fn is_configuration(&self, group: &str, kind: &str) -> bool {
        let kind = kind.to_ascii_lowercase();
        let lines = self
            .configuration
            .lines()
            .filter(|line| !line.starts_with('#'));
        lines
            .filter_map(|line| line.split_once(':'))
            .any(|(groups, kinds)| {
                text::matches_pattern(groups, group)
                    && kinds
                        .split_whitespace()
                        .any(|kinds| text::matches_pattern(&kinds.to_ascii_lowercase(), &kind))
            })
    }
}

/// The test below proves that nothing is dropped here.
fn load(files: &[(&str, &str)]) -> Vec<BuiltIn> {
    let documents = files
        .iter()
        .flat_map(|(name, text)| input::documents(name, text, Content::Definitions));
    let specs = documents
        .flatten()
        .flat_map(|document| HealthRuleSpec::deserialize(&document.value["spec"]));
    specs
        .map(|spec| BuiltIn {
            spec,
            compiled: OnceLock::new(),
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::definition;

    #[test]
    fn every_file_could_be_applied_and_each_kind_has_one_rule() {
        let files = KUBERNETES_FILES.iter().chain(ECOSYSTEM_FILES);
        let parsed = files.map(|(name, text)| definition::parse(name, text).unwrap().len());
        let loaded = KUBERNETES.rules.iter().chain(ECOSYSTEM.rules.iter());
        let kinds: BTreeSet<_> = loaded
            .map(|rule| (&rule.spec.group, &rule.spec.kind))
            .collect();
        assert_eq!(kinds.len(), parsed.sum::<usize>());
    }
}
