//! A judged resource. Its field names are short, since the store holds very many.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, ser::Error};
use serde_json::value::RawValue;
use vitals_common::{
    judge::Judgement,
    time::Clock,
    timestamp,
    verdict::{Feedback, ResourceId, ResourceVerdict},
};

use crate::intern::Interned;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resource {
    #[serde(rename = "k")]
    pub key: ResourceKey,
    #[serde(rename = "j")]
    pub judgement: Interned<Judgement>,
    #[serde(rename = "c")]
    pub clock: Clock,
    #[serde(rename = "v")]
    pub values: Values,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResourceKey {
    #[serde(rename = "i")]
    pub id: Interned<ResourceId>,
    /// Which of the addon's probe fields matched it, since several may.
    #[serde(rename = "f")]
    pub field: u32,
}

/// Feedback as JSON text, which takes a fraction of the memory of a parsed map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values(Interned<str>);

impl Resource {
    pub fn to_verdict(&self) -> ResourceVerdict {
        let id = (*self.key.id).clone();
        ResourceVerdict {
            since: Some(timestamp(self.clock.since())),
            ..self.judgement.to_verdict(id, self.values.parse())
        }
    }

    /// About how many bytes it takes in the store.
    pub fn size(&self) -> usize {
        const FRAMING: usize = 200;
        let id = &self.key.id;
        let names = id.kind.len() + id.namespace.len() + id.name.len();
        FRAMING + names + self.judgement.message().len() + self.values.0.len()
    }
}

impl Values {
    pub fn new(feedback: &Feedback) -> Self {
        const USUAL_BYTES: usize = 1024;
        let mut json = Vec::with_capacity(USUAL_BYTES);
        // Writing a map of JSON values to memory cannot fail.
        let _ = serde_json::to_writer(&mut json, feedback);
        Self(str::from_utf8(&json).unwrap_or("{}").into())
    }

    /// Each value is parsed by itself, since one may be nested as deeply as the parser allows.
    pub fn parse(&self) -> Feedback {
        let raw: BTreeMap<String, &RawValue> = serde_json::from_str(&self.0).unwrap_or_default();
        let parse = |value: &RawValue| serde_json::from_str(value.get()).unwrap_or_default();
        (raw.into_iter())
            .map(|(name, value)| (name, parse(value)))
            .collect()
    }
}

impl Serialize for Values {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let raw: &RawValue = serde_json::from_str(&self.0).map_err(S::Error::custom)?;
        raw.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Values {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(from).map(|raw| Self(raw.get().into()))
    }
}
