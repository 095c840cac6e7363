//! A verdict as a condition of Open Cluster Management's ManagedClusterAddOn.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::verdict::{Health, Status};

pub const CONDITION_TYPE: &str = "vitals.dev/Healthy";

/// Our condition, without its type and its time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub status: Status,
    reason: String,
    #[serde(default)]
    message: String,
}

impl Condition {
    pub fn of_verdict(health: Health, stale: bool, reason: &str, message: &str) -> Self {
        let (status, message) = match health {
            Health::Unknown => (Status::Unknown, message.into()),
            _ if stale => (Status::Unknown, format!("stale: {message}")),
            Health::Healthy => (Status::True, message.into()),
            _ => (Status::False, message.into()),
        };
        // The API server takes a letter first, and no space, dot or dash.
        let from_letter = reason.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let mut reason = from_letter.replace(|c: char| !c.is_ascii_alphanumeric(), "");
        if reason.is_empty() {
            reason = health.to_string();
        }
        Self {
            status,
            reason,
            message,
        }
    }

    pub fn not_applicable() -> Self {
        let message = "the Addon of this name in Vitals does not select this cluster";
        Self::of_verdict(Health::Unknown, false, "NotApplicable", message)
    }

    pub fn hub_stopped() -> Self {
        let message = "the Vitals hub has stopped, and no other has taken over";
        Self::of_verdict(Health::Unknown, false, "HubStopped", message)
    }

    /// Ours among `conditions`.
    pub fn among(conditions: &[Value]) -> Option<Self> {
        Self::deserialize(conditions.iter().find(|one| is_ours(one))?).ok()
    }
}

fn is_ours(condition: &Value) -> bool {
    condition["type"] == CONDITION_TYPE
}

/// `conditions` with `wanted` as ours, or `None` if that changes nothing. The others stay as they are.
pub fn with_condition(
    conditions: &[Value],
    wanted: Option<&Condition>,
    now: jiff::Timestamp,
) -> Option<Vec<Value>> {
    if Condition::among(conditions).as_ref() == wanted {
        return None;
    }
    let mut all = conditions.to_vec();
    let at = all.iter().position(is_ours);
    let before = at.map(|at| all.remove(at));
    if let Some(wanted) = wanted {
        let mut ours = json!(wanted);
        ours["type"] = CONDITION_TYPE.into();
        ours["lastTransitionTime"] = match before.filter(|old| old["status"] == ours["status"]) {
            Some(old) => old["lastTransitionTime"].clone(),
            None => format!("{now:.0}").into(),
        };
        all.insert(at.unwrap_or(all.len()), ours);
    }
    Some(all)
}

/// Which writes go first when there are more than the rate allows. The least is the most urgent.
pub fn urgency(written: Option<&Condition>, wanted: Option<&Condition>) -> u8 {
    match [written, wanted].map(|condition| Some(condition?.status)) {
        [before, after] if before == after => 2,
        [Some(Status::True), _] => 0,
        _ => 1,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(health: Health, reason: &str) -> Condition {
        Condition::of_verdict(health, false, reason, "why")
    }

    fn at(second: i64) -> jiff::Timestamp {
        crate::timestamp(second * 1000 + 1)
    }

    #[test]
    fn only_what_is_healthy_and_current_is_true() {
        let status = |health, stale| Condition::of_verdict(health, stale, "A", "").status;
        assert_eq!(status(Health::Healthy, false), Status::True);
        assert_eq!(status(Health::Healthy, true), Status::Unknown);
        assert_eq!(status(Health::Degraded, true), Status::Unknown);
        assert_eq!(status(Health::Unknown, false), Status::Unknown);
        assert_eq!(status(Health::Progressing, false), Status::False);
        assert_eq!(status(Health::Missing, false), Status::False);
    }

    #[test]
    fn a_reason_is_one_that_the_api_server_takes() {
        assert_eq!(
            verdict(Health::Degraded, "5xx from api.v2-b").reason,
            "xxfromapiv2b"
        );
        assert_eq!(verdict(Health::Degraded, "503").reason, "Degraded");
    }

    #[test]
    fn other_conditions_stay_and_the_time_moves_only_with_the_status() {
        let other = json!({"type": "Available", "status": "True", "observedGeneration": 3});
        let write = |all: &[Value], wanted, second| with_condition(all, Some(&wanted), at(second));
        let first = write(
            std::slice::from_ref(&other),
            verdict(Health::Degraded, "A"),
            1,
        )
        .unwrap();
        assert_eq!(write(&first, verdict(Health::Degraded, "A"), 2), None);
        let reworded = write(&first, verdict(Health::Missing, "B"), 3).unwrap();
        assert_eq!(reworded[1]["lastTransitionTime"], "1970-01-01T00:00:01Z");
        let healed = write(&reworded, verdict(Health::Healthy, "C"), 4).unwrap();
        assert_eq!(healed[1]["lastTransitionTime"], "1970-01-01T00:00:04Z");
        assert_eq!(with_condition(&healed, None, at(5)), Some(vec![other]));
    }

    #[test]
    fn a_true_that_no_longer_holds_is_corrected_first() {
        let (good, bad) = (
            verdict(Health::Healthy, "A"),
            verdict(Health::Degraded, "B"),
        );
        let order = [(&good, &bad), (&bad, &good), (&bad, &bad)];
        assert_eq!(
            order.map(|(from, to)| urgency(Some(from), Some(to))),
            [0, 1, 2]
        );
    }
}
