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
/// A word of failure in such a field says what to do, or what to look for.
static SETTINGS: List = List::new(
    "on if when policy policies action actions level behavior behaviour strategy trigger triggers \
     filter filters selector match value values default notify types kinds tag tags label metric \
     names keys options",
);
const PHASES: &str = "phase state status health result robustness compliant compliance outcome \
    verdict stage lifecycle readiness availability validation";
/// A mapping of such a name may give each of its parts one word.
const PARTS: &str = "phases states statuses components services members nodes";
/// False, these tell of a fault, unless something else tells of work under way.
const VERDICTS: &str = "healthy valid ok success successful connected reachable compliant enforced \
    accepted online operational pass passed alive authenticated integrity consistent quorate";
/// What should always run, unlike a backup or a repair.
const DAEMONS: &str = "io sql thread process agent daemon server service replication";
/// False, these tell of something not done.
const GOALS: &str =
    "ready synced succeeded programmed reconciled established insync uptodate replicated";
/// As goals, but only alone: `upgradeAvailable` and `backupCreated` may well be false.
const BARE_GOALS: &str = "available installed deployed provisioned bound applied mounted";
const FAILED: &str = "failed failing unhealthy degraded errored invalid broken stalled stuck \
    crashed corrupted faulted unreachable offline disconnected missing lost dead errant lagging \
    underreplicated timedout";
/// Alone, or beside what is counted, these tell of members that are not yet up.
const STARTING: &str = "starting creating initializing provisioning restarting joining";
const UNREADY: &str = "unavailable unready outofsync unsynced unassigned outdated drifted";
const ERRORS: &str = "error errors err failure failures problem problems";
const TEXTS: &str = "message messages msg reason summary description details text";
/// Beside these, a word of failure names a setting or a measure, and no failure.
static NO_FAILURE: List = List::new(
    "max min threshold limit allowed allow tolerated tolerate ignore ignored policy domain domains \
     rate ratio percent percentage budget time timestamp at date seconds generation revision \
     version hash lifetime on no non not",
);
/// The value that agents send for the first of [`SIZE_KEYS`] that is a number in the spec.
pub const SPEC_SIZE: &str = "SpecSize";
/// These are not asked for by path, since some kinds keep whole templates under them.
pub const SIZE_KEYS: &str =
    "instances nodes members replicaCount nodeCount instanceCount numberOfInstances";
/// What a spec's size may count.
pub const MEMBERS: &str = "replicas replica instances nodes pods members machines workers shards \
    servers brokers agents clusters";
static COUNTED: List = List::new(
    "endpoints targets peers volumes disks drives partitions tablets stores hosts routes gateways \
     tunnels runners executors proxies sentinels masters followers leaders devices deployments \
     backends resources",
);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// Nothing in it tells of the present state.
    Aside,
    Conditions,
    /// A word for the state, or what holds one.
    Phase,
    /// It may hold a word for a fault, though its other words say nothing.
    Hint,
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
    ExitCode,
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
            "targetFound" | "sourceFound" | "secretFound" | "backendFound" => {
                return Self::Flag(Flag::Verdict);
            }
            "sealed" => return Self::Failed,
            "exitCode" => return Self::ExitCode,
            "stateName" | "statusName" | "phaseName" => return Self::Phase,
            "enabled" => return Self::Enabled,
            "readyToUse" => return Self::Flag(Flag::Goal),
            _ => {}
        }
        let words = Words::of(
            key.strip_prefix("is")
                .filter(|rest| rest.starts_with(char::is_uppercase))
                .unwrap_or(key),
        );
        let mut rest = words.iter().filter(|word| !MEMBERS.has(word));
        if rest.next().is_some_and(|word| STARTING.has(word)) && rest.next().is_none() {
            return Self::Unready;
        }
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
            && !((tells || words.any(ERRORS))
                && words.starts_with("config configuration spec schema"));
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
            || (words.ends_with("running") && words.any(DAEMONS))
        {
            Self::Flag(Flag::Verdict)
        } else if words.ends_with(GOALS)
            || words.is(BARE_GOALS)
            || words.iter().eq(["full", "replication"])
        {
            Self::Flag(Flag::Goal)
        } else if words.is("created initialized registered bootstrapped setup") {
            Self::Flag(Flag::Step)
        } else if words.is("progressing reconciling updating upgrading applying pending")
            || words.ends_with("progress")
            || words.names_a_debt()
            || (key.starts_with("is") && words.names_work())
        {
            Self::Flag(Flag::Work)
        } else if words.is("paused suspended") {
            Self::Flag(Flag::Rest)
        } else if words.ends_with(TEXTS) {
            Self::Message
        } else if words.ends_with("code") || words.is("mode") {
            Self::Hint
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
        let is_goal = words.is("target")
            || (words.starts_with("desired")
                && words
                    .iter()
                    .all(|word| "desired ready count number".has(word)));
        if is_goal || words.is("size total all") {
            let (of, explicit) = (String::new(), is_goal);
            return Some(Self::Wanted { of, explicit });
        }
        // Disks and devices are `available` while they are free.
        let is_counted = |word| MEMBERS.has(word) || (COUNTED.has(word) && !words.any("available"));
        let is_past = words.any("old previous past last");
        if is_past || words.any(FAILED) || words.negated() || words.any(UNREADY) {
            return None;
        }
        let rest = (words.iter()).filter(|word| {
            !ready.has(word) && !wanted.has(word) && !"count num number of".has(word)
        });
        let rest: Vec<_> = rest.collect();
        let of = rest.join(" ");
        let is_plural = |noun: &str| noun.ends_with('s') && !"status conditions address".has(noun);
        // Any plural will do where the name leaves no doubt, as in `onlineLeaves`.
        let is_plain_count = words.starts_with("ready healthy online desired expected")
            && matches!(rest[..], [noun] if is_plural(noun));
        if !is_plain_count && !rest.last().copied().is_some_and(is_counted) {
            None
        } else if words.any(ready) && !words.any("desired expected") {
            Some(Self::Ready(of))
        } else {
            let explicit = words.any("desired expected");
            Some(Self::Wanted { of, explicit })
        }
    }
}

/// Whether a field of no known role says that something has failed, as in `registration: failed`.
pub fn reports_a_failure(key: &str, text: &str) -> bool {
    let is_word = text.len() <= 30 && text.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    is_word && Words::of(text).is_an_outcome_of_failure() && !Words::of(key).any(&SETTINGS)
}

/// A count of what is ready, beside the count that it should reach.
pub struct Pair<'a> {
    pub ready: (&'a str, i64),
    pub wanted: (&'a str, i64),
}

/// Some operators write their counts as text.
pub fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}

pub fn pairs<'a>(
    fields: &'a Map<String, Value>,
    mut role: impl FnMut(&str) -> Role,
) -> Vec<Pair<'a>> {
    const MOST_COUNTS: usize = 100;
    const READY_COUNTS: &str =
        "ready readyCount available availableCount availableNumber healthyCount";
    const UP_COUNTS: &str = "running runningCount active";
    let counts = (fields.iter()).filter_map(|(key, value)| Some((key.as_str(), number(value)?)));
    let counts: Vec<_> = counts
        .map(|count| (role(count.0), count))
        .filter(|(role, (key, _))| {
            matches!(role, Role::Ready(_) | Role::Wanted { .. })
                || READY_COUNTS.has(key)
                || UP_COUNTS.has(key)
        })
        .take(MOST_COUNTS)
        .collect();
    // What runs says little beside what is ready, idle, or has run to its end.
    let has_better = (counts.iter())
        .any(|(role, (key, _))| matches!(role, Role::Ready(_)) || READY_COUNTS.has(key))
        || fields
            .keys()
            .any(|key| "succeeded completed completionTime idle".has(key));
    let pairs = counts.iter().filter_map(|(role, ready)| {
        let of = match role {
            Role::Ready(of) => of.as_str(),
            Role::Wanted { of, .. } if of == "updated replicas" => "replicas",
            Role::Wanted { .. } => return None,
            _ if has_better && UP_COUNTS.has(ready.0) => return None,
            _ => "",
        };
        let wanted = counts.iter().filter_map(|(role, count)| match role {
            Role::Wanted {
                of: other,
                explicit,
            } if (other == of || (of.is_empty() && other == "replicas"))
                // Beside a size or a total, `available` is what is still free.
                && (*explicit || !of.is_empty() || ready.0.starts_with("ready")) =>
            {
                Some((*explicit, *count))
            }
            _ => None,
        });
        let (ready, (_, wanted)) = (*ready, wanted.max()?);
        Some(Pair { ready, wanted })
    });
    pairs.collect()
}

/// A version that is wanted, beside another that is in place.
pub fn versions_apart(fields: &Map<String, Value>) -> Option<[(&str, &str); 2]> {
    const VERSIONS: [(&str, &str); 2] = [
        ("currentVersion version", "targetVersion desiredVersion"),
        ("currentImage", "targetImage desiredImage"),
    ];
    let first = |keys: &'static str| {
        let mut texts = (keys.split(' ')).filter_map(|key| Some((key, fields.get(key)?.as_str()?)));
        texts.find(|(_, text)| text.contains(|c: char| c.is_ascii_digit()))
    };
    VERSIONS.iter().find_map(|(current, wanted)| {
        let both = [first(current)?, first(wanted)?];
        // `v1.2` is met by `1.2.3`.
        let [a, b] = both.map(|(_, text)| text.trim_start_matches('v'));
        (!a.contains(b) && !b.contains(a)).then_some(both)
    })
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
