//! Whether one selector lies within another, whatever labels there may come to be.

use super::{Operator, Requirement, Selector};

impl Selector {
    /// Whether all that this matches, `outer` matches too. It says no where that would take more
    /// than one of its requirements to show.
    pub fn is_within(&self, outer: &Self) -> bool {
        (outer.requirements()).all(|wanted| self.requirements().any(|own| own.implies(&wanted)))
    }

    /// Matches what both match.
    pub fn and(mut self, other: &Self) -> Self {
        for wanted in other.requirements() {
            if !self.requirements().any(|own| own.implies(&wanted)) {
                self.match_expressions.push(wanted);
            }
        }
        self
    }

    fn requirements(&self) -> impl Iterator<Item = Requirement> {
        let labels = self.match_labels.iter().map(|(key, value)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        });
        labels.chain(self.match_expressions.iter().cloned())
    }
}

impl Requirement {
    fn implies(&self, other: &Self) -> bool {
        use Operator::*;
        let shared = || (self.values.iter()).map(|value| other.values.contains(value));
        self.key == other.key
            && match (self.operator, other.operator) {
                (In, In) => shared().all(|is_shared| is_shared),
                (In, NotIn) => shared().all(|is_shared| !is_shared),
                (NotIn, NotIn) => other.values.iter().all(|value| self.values.contains(value)),
                (In | Exists, Exists) | (DoesNotExist, DoesNotExist | NotIn) => true,
                _ => false,
            }
    }
}

#[cfg(test)]
mod tests {
    use crate::selector::{Labels, Selector};

    #[test]
    fn within_holds_exactly_where_no_labels_match_the_inner_alone() {
        let written = [
            "",
            "a",
            "!a",
            "a=x",
            "a=y",
            "a!=x",
            "a in (x,y)",
            "a notin (x,y)",
            "a=x,b=x",
            "b=x",
        ];
        let selectors = written.map(|text| text.parse::<Selector>().unwrap());
        let values = [None, Some("x"), Some("y"), Some("z")];
        let all = values
            .iter()
            .flat_map(|a| values.map(|b| [("a", *a), ("b", b)]));
        let labels = |pairs: [(&str, Option<&str>); 2]| {
            let given = pairs.map(|(key, value)| Some((key.to_owned(), value?.to_owned())));
            Labels::from_iter(given.into_iter().flatten())
        };
        let all: Vec<_> = all.map(labels).collect();
        for inner in &selectors {
            for outer in &selectors {
                let holds = all
                    .iter()
                    .all(|one| !inner.matches(one) || outer.matches(one));
                assert_eq!(inner.is_within(outer), holds, "{inner} within {outer}");
                let both = inner.clone().and(outer);
                assert!(both.is_within(inner) && both.is_within(outer), "{both}");
            }
        }
    }
}
