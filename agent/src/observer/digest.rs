//! What is kept of an object. The object itself never is.

use std::collections::BTreeSet;

use prost::Message;
use serde_json::Value;
use vitals_common::{
    extract::{Extracted, Extractor, Fact, LeaseFacts, Needs, Source, redact},
    manifest::component::Component,
    text::matches_pattern,
    wire,
};

use crate::cluster::watch::ObjectKey;

pub enum Digest {
    /// Values for probes. Probes with the same feedback rules share a view.
    Values {
        api_version: String,
        kind: String,
        views: Vec<View>,
    },
    Facts(Source),
    Nothing,
}

pub struct View {
    pub names: BTreeSet<String>,
    pub extractor: Extractor,
}

pub enum Kept {
    Values {
        by_view: Box<[Option<Extracted>]>,
        bytes: usize,
    },
    Fact(Box<Fact>),
}

/// Whether a probe's name, which may be a pattern or empty, covers an object's.
pub fn covers(probed: &str, name: &str) -> bool {
    probed.is_empty() || matches_pattern(probed, name)
}

impl Digest {
    pub fn of(&self, key: &ObjectKey, json: &str) -> Option<Kept> {
        match self {
            Self::Nothing => None,
            Self::Facts(source) => Some(Kept::Fact(
                source.fact(&serde_json::from_str(json).ok()?)?.into(),
            )),
            Self::Values {
                api_version,
                kind,
                views,
            } => {
                let wanted = |view: &&View| view.names.iter().any(|name| covers(name, &key.name));
                views.iter().find(wanted)?;
                let object =
                    serde_json::from_str::<serde_json::Map<_, _>>(json).map(|mut fields| {
                        // The items of a list of built-in objects lack these two.
                        fields.insert("apiVersion".into(), api_version.as_str().into());
                        fields.insert("kind".into(), kind.as_str().into());
                        let mut object = Value::Object(fields);
                        redact(&mut object);
                        object
                    });
                let extract = |view: &View| match &object {
                    Ok(object) => view.extractor.extract(object),
                    Err(cause) => Extracted::unreadable(&cause.to_string()),
                };
                let by_view: Box<[_]> = (views.iter())
                    .map(|view| Some(view).filter(wanted).map(extract))
                    .collect();
                let values = by_view.iter().flatten();
                let values = values.flat_map(|extracted| wire::to_values(&extracted.feedback));
                let bytes = values.map(|value| value.encoded_len()).sum();
                Some(Kept::Values { by_view, bytes })
            }
        }
    }
}

impl Kept {
    pub fn views(&self) -> &[Option<Extracted>] {
        match self {
            Self::Values { by_view, .. } => by_view,
            _ => &[],
        }
    }

    pub fn fact(&self) -> Option<&Fact> {
        match self {
            Self::Fact(fact) => Some(fact),
            Self::Values { .. } => None,
        }
    }

    /// They are the same for each view.
    pub fn needs(&self) -> Option<(&Extracted, &Needs)> {
        let mut views = self.views().iter().flatten();
        views.find_map(|extracted| Some((extracted, extracted.needs.as_deref()?)))
    }

    pub fn component(&self) -> Option<&Component> {
        let mut views = self.views().iter().flatten();
        views.find_map(|extracted| extracted.component.as_deref())
    }

    pub fn lease(&self) -> Option<&LeaseFacts> {
        match (self.fact(), self.needs()) {
            (Some(Fact::Lease(lease)), _) | (_, Some((_, Needs::Lease(lease)))) => Some(lease),
            _ => None,
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Values { bytes, .. } => *bytes,
            _ => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use vitals_common::extract::KindFacts;
    use vitals_proto::v1::{FeedbackRule, JsonPath, feedback_rule::Rule};

    use super::*;

    fn feedback_of(name: &str, json: &str) -> Option<Value> {
        let rule = Some(Rule::JsonPath(JsonPath {
            name: "Data".into(),
            path: ".data".into(),
        }));
        let rules = [FeedbackRule { rule }];
        let digest = Digest::Values {
            api_version: "v1".into(),
            kind: "ConfigMap".into(),
            views: vec![View {
                names: ["app-*".into()].into(),
                extractor: Extractor::new("", "ConfigMap", &rules, &[], KindFacts::default()),
            }],
        };
        let key = ObjectKey {
            namespace: "web".into(),
            name: name.into(),
        };
        let kept = digest.of(&key, json)?;
        serde_json::to_value(&kept.views()[0].as_ref()?.feedback).ok()
    }

    #[test]
    fn a_list_item_with_no_kind_is_still_redacted() {
        let json = r#"{"data": {"password": "hunter2"}}"#;
        let expected = serde_json::json!({"Data": null});
        assert_eq!(feedback_of("app-1", json), Some(expected));
        assert_eq!(feedback_of("other", json), None);
    }

    #[test]
    fn an_object_too_deep_to_parse_is_kept_as_unreadable() {
        let json = format!(r#"{{"a": {}{}}}"#, "[".repeat(500), "]".repeat(500));
        assert!(feedback_of("app-1", &json).unwrap()["Unreadable"].is_string());
    }
}
