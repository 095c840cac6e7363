//! What a field of a status is for, by its name.

use serde_json::{Map, Value};

use super::words::{List, Listed, Words};

/// Such fields hold what was, what is wanted, what might be, or a copy of something else.
static ASIDE: List = List::new(
    "history histories previous prev past recent old deprecated spec config configuration event \
     events log logs attempts measurements timestamps transitions autogen desired target expected \
     requested next labels annotations metadata schema inventory capacity allocatable outputs \
     parameters conditional",
);
const PHASES: &str = "phase state status health result robustness compliant compliance outcome \
    verdict stage lifecycle readiness availability validation";
/// A mapping of such a name may give each of its parts one word.
const PARTS: &str = "phases states statuses components services members nodes";
/// False, these tell of a fault, unless something else tells of work under way.
const VERDICTS: &str = "healthy valid ok success successful connected reachable compliant enforced \
    accepted online operational pass passed alive authenticated";
/// False, these tell of something not done.
const GOALS: &str = "ready synced succeeded programmed reconciled established insync";
/// As goals, but only alone: `upgradeAvailable` and `backupCreated` may well be false.
const BARE_GOALS: &str = "available installed deployed provisioned bound applied";
const FAILED: &str = "failed failing unhealthy degraded errored invalid broken stalled stuck \
    crashed corrupted faulted unreachable offline disconnected";
const UNREADY: &str = "unavailable unready outofsync unsynced";
const ERRORS: &str = "error errors err failure failures problem problems";
const TEXTS: &str = "message messages msg reason summary description details text";
/// Beside these, a word of failure names a setting or a measure, and no failure.
static NO_FAILURE: List = List::new(
    "max min threshold limit allowed allow tolerated tolerate ignore ignored policy domain domains \
     rate ratio percent percentage budget time timestamp at date seconds generation revision \
     version hash lifetime on no non not",
);
const COUNTED: &str = "replicas replica instances nodes pods members machines workers shards \
    servers brokers agents clusters";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing in it tells of the present state.
    Aside,
    Conditions,
    /// A word for the state, or what holds one.
    Phase,
    /// It may hold one word for each part.
    Parts,
    Flag(Flag),
    /// What has failed: a flag, a count or a list.
    Failed,
    /// What went wrong: a text, a flag, a count or a list.
    Error,
    /// How many are not ready.
    Unready,
    /// How many of something are ready.
    Ready(String),
    /// How many of something there should be. Of two, the one that is explicit counts.
    Wanted {
        of: String,
        explicit: bool,
    },
    /// The generation that was last seen.
    Generation,
    /// How grave an entry in a list of messages is.
    Level,
    /// Whether a part is switched on.
    Enabled,
    Message,
    /// What an item is called. The lowest names it best.
    Name(u8),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Verdict,
    Goal,
    /// False tells of something not done, and True of nothing.
    Step,
    Work,
    Rest,
}

impl Role {
    pub fn of(key: &str) -> Self {
        match key {
            "name" => return Self::Name(0),
            "id" | "host" | "key" => return Self::Name(2),
            "type" | "kind" | "namespace" => return Self::Name(3),
            "level" | "severity" => return Self::Level,
            // Gatekeeper lists an error here for each engine that a policy was not written for.
            "enforcementPointsStatus" => return Self::Aside,
            "enabled" => return Self::Enabled,
            "readyToUse" => return Self::Flag(Flag::Goal),
            _ => {}
        }
        let words = Words::of(
            key.strip_prefix("is")
                .filter(|rest| rest.starts_with(char::is_uppercase))
                .unwrap_or(key),
        );
        if let Some(count) = Self::count(&words) {
            return count;
        }
        // `lastState` is an earlier one, where `lastSyncState` is the latest.
        let is_earlier = words.starts_with("last")
            && (words.iter().nth(1)).is_some_and(|word| {
                "state phase status condition conditions transition applied handled successful failed failure error errors termination".has(word)
            });
        let is_failure = !words.any(&NO_FAILURE) && !words.starts_with("last");
        let tells = words.ends_with(PHASES) || words.ends_with("conditions ready");
        // `configStatus` tells of the present, and `desiredState` does not.
        let is_aside = words.any(&ASIDE)
            && !((tells || words.any(ERRORS)) && words.starts_with("config configuration"));
        if words.ends_with("generation") {
            let seen = "last observed reconciled evaluated applied synced processed generation";
            match words.iter().all(|word| seen.has(word)) && !words.is("generation") {
                true => Self::Generation,
                false => Self::Other,
            }
        } else if is_aside || is_earlier {
            Self::Aside
        } else if words.ends_with("conditions") {
            Self::Conditions
        } else if is_failure
            && words.any(ERRORS)
            && (words.ends_with(ERRORS) || words.ends_with(TEXTS) || words.ends_with("count"))
        {
            Self::Error
        } else if is_failure && words.any(FAILED) {
            Self::Failed
        } else if words.any(UNREADY) || (words.negated() && words.any("ready")) {
            match words.any(&NO_FAILURE) && !words.negated() {
                true => Self::Other,
                false => Self::Unready,
            }
        } else if words.negated() {
            Self::Other
        } else if words.ends_with(PHASES) || words.is("condition") {
            Self::Phase
        } else if words.ends_with(VERDICTS)
            || (words.starts_with("has") && words.ends_with("leader master primary quorum"))
        {
            Self::Flag(Flag::Verdict)
        } else if words.ends_with(GOALS) || words.is(BARE_GOALS) {
            Self::Flag(Flag::Goal)
        } else if words.is("created initialized") {
            Self::Flag(Flag::Step)
        } else if words.is("progressing reconciling updating upgrading applying pending")
            || words.ends_with("progress")
        {
            Self::Flag(Flag::Work)
        } else if words.is("paused suspended") {
            Self::Flag(Flag::Rest)
        } else if words.ends_with(TEXTS) {
            Self::Message
        } else if words.ends_with(PARTS) {
            Self::Parts
        } else if words.ends_with("name id")
            || key.ends_with("name")
            || words.is("node pod cluster component")
        {
            Self::Name(1)
        } else {
            Self::Other
        }
    }

    /// Such as `readyInstances` and `desiredWorkerReplicas`, which are of `instances` and `worker replicas`.
    fn count(words: &Words) -> Option<Self> {
        let (ready, wanted) = ("ready available healthy online", "desired expected total");
        if words.is("size desired total") {
            let (of, explicit) = (String::new(), words.is("desired"));
            return Some(Self::Wanted { of, explicit });
        }
        if !words.any(COUNTED) || words.any(FAILED) || words.negated() || words.any(UNREADY) {
            return None;
        }
        let rest = (words.iter()).filter(|word| {
            !ready.has(word) && !wanted.has(word) && !"count num number of".has(word)
        });
        let of = rest.collect::<Vec<_>>().join(" ");
        if !of.rsplit(' ').next().is_some_and(|last| COUNTED.has(last)) {
            None
        } else if words.any(ready) {
            Some(Self::Ready(of))
        } else {
            let explicit = words.any("desired expected");
            Some(Self::Wanted { of, explicit })
        }
    }
}

/// A count of what is ready, beside the count that it should reach.
pub struct Pair<'a> {
    pub ready: (&'a str, i64),
    pub wanted: (&'a str, i64),
}

pub fn pairs<'a>(
    fields: &'a Map<String, Value>,
    mut role: impl FnMut(&str) -> Role,
) -> Vec<Pair<'a>> {
    const MOST_COUNTS: usize = 100;
    let counts = (fields.iter()).filter_map(|(key, value)| Some((key.as_str(), value.as_i64()?)));
    let counts: Vec<_> = counts
        .map(|count| (role(count.0), count))
        .filter(|(role, (key, _))| {
            matches!(role, Role::Ready(_) | Role::Wanted { .. }) || *key == "ready"
        })
        .take(MOST_COUNTS)
        .collect();
    let pairs = counts.iter().filter_map(|(role, ready)| {
        let of = match role {
            Role::Ready(of) => of.as_str(),
            Role::Wanted { .. } => return None,
            _ => "",
        };
        let wanted = counts.iter().filter_map(|(role, count)| match role {
            Role::Wanted {
                of: other,
                explicit,
            } if other == of || (of.is_empty() && other == "replicas") => Some((*explicit, *count)),
            _ => None,
        });
        let (ready, (_, wanted)) = (*ready, wanted.max()?);
        Some(Pair { ready, wanted })
    });
    pairs.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_tells_what_a_field_is_for() {
        for (role, keys) in [
            (
                Role::Phase,
                "phase PostgresClusterStatus robustness lastSyncStatus configStatus",
            ),
            (
                Role::Aside,
                "history lastError lastState desiredState lastAppliedSpec",
            ),
            (
                Role::Error,
                "errors errorSummary failureReason consecutiveFailures error_count",
            ),
            (
                Role::Failed,
                "failed failedNamespaces numberFailed degradedMachineCount",
            ),
            (Role::Unready, "unavailableReplicas notReadyNodes"),
            (
                Role::Flag(Flag::Goal),
                "ready isReady controlPlaneReady available",
            ),
            (Role::Ready("worker replicas".into()), "readyWorkerReplicas"),
            (
                Role::Other,
                "failureDomains failureThreshold maxUnavailable upgradeAvailable totalViolations errorRate",
            ),
        ] {
            for key in keys.split(' ') {
                assert_eq!(Role::of(key), role, "{key}");
            }
        }
    }
}
