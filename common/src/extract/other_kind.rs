//! The well-known values of kinds that run no pods, and what rules are sent of their fields.

use serde_json::Value;

use super::{
    read::{self, Unreadable},
    status_check::StatusCheck,
};
use crate::{
    text,
    verdict::Feedback,
    vocabulary::{
        fields::{SIZE_KEYS, SPEC_SIZE},
        outline::{WHOLE_STATUS, outline},
    },
    well_known::{self as name, Values, presence},
};

/// Timestamps that tick without a change of meaning.
const TICKING: [&str; 3] = ["lastHeartbeatTime", "lastProbeTime", "lastUpdateTime"];

#[derive(Clone, Debug)]
pub struct OtherKind {
    has_status: Option<bool>,
    status_check: Option<Result<StatusCheck, String>>,
}

impl OtherKind {
    pub fn new(has_status: Option<bool>, status_check: Option<&str>) -> Self {
        Self {
            has_status,
            status_check: status_check.map(StatusCheck::parse),
        }
    }

    pub fn read(&self, object: &Value, out: &mut Feedback) -> Result<(), Unreadable> {
        let status = &object["status"];
        let expected = || object.get("spec").is_some() || object.get("status").is_some();
        let presence = match status {
            Value::Object(fields) if !fields.values().all(is_blank) => presence::PRESENT,
            Value::Object(_) | Value::Null => match self.has_status.unwrap_or_else(expected) {
                true => presence::EMPTY,
                false => presence::NONE,
            },
            _ => return Err("status is not a mapping".into()),
        };
        out.set(name::STATUS_PRESENCE, presence);
        out.set_some(name::OBSERVED_GENERATION, observed_generation(status));
        let size = (SIZE_KEYS.split(' ')).find_map(|key| object["spec"][key].as_i64());
        out.set_some(SPEC_SIZE, size);
        let declared = (self.status_check.as_ref())
            .map(|check| check.as_ref().map_err(String::clone)?.status(object));
        match declared {
            Some(Ok(status)) => out.set(name::DECLARED_STATUS, status),
            Some(Err(why)) => out.set(name::STATUS_CHECK_ERROR, text::plain(&why, 400)),
            None => {}
        }
        Ok(())
    }
}

/// Leaves out of the value at `path` what would make an idle agent send.
pub fn trim_for_rules(path: &str, value: &mut Value) {
    match path {
        WHOLE_STATUS => *value = outline(value),
        _ => drop_ticking(value),
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}

/// The older of the status's and the `Ready` condition's. A hash in its place says nothing.
fn observed_generation(status: &Value) -> Option<i64> {
    let ready = read::items(&status["conditions"]).iter();
    let ready = ready.filter(|condition| condition["type"] == "Ready");
    (ready.chain([status]))
        .filter_map(|holder| read::number(holder, "observedGeneration").ok()?)
        .min()
}

fn drop_ticking(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_ticking),
        Value::Object(fields) => {
            fields.retain(|key, _| !TICKING.contains(&key.as_str()));
            fields.values_mut().for_each(drop_ticking);
        }
        _ => {}
    }
}
