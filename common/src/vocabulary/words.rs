//! What the words of phases, reasons and condition types commonly mean.

use std::{collections::HashSet, sync::OnceLock};

/// Words parted by spaces.
pub struct List(&'static str, OnceLock<HashSet<&'static str>>);

impl List {
    pub const fn new(words: &'static str) -> Self {
        Self(words, OnceLock::new())
    }
}

/// A long [`List`], or a few words parted by spaces.
pub trait Listed: Copy {
    fn has(self, word: &str) -> bool;
}

impl Listed for &List {
    fn has(self, word: &str) -> bool {
        let words = || self.0.split_ascii_whitespace().collect();
        self.1.get_or_init(words).contains(word)
    }
}

impl Listed for &str {
    fn has(self, word: &str) -> bool {
        crate::text::is_listed(self, word)
    }
}

/// These tell of a fault wherever they stand, even in the reason of a condition that is True.
static FAILING: List = List::new(
    "fail failed failing fails failure failures error errors errored erroring err exception \
     invalid degraded unhealthy broken crash crashed crashing crashloop denied rejected refused \
     forbidden unauthorized unauthenticated timedout unreachable noncompliant fatal stalled stuck \
     unschedulable faulted faulty corrupt corrupted misconfigured misconfiguration oomkilled \
     unavailable inaccessible impaired unrecoverable unsuccessful gaveup exhausted abnormal \
     malformed panic unresponsive unusable",
);
/// These tell of a fault in a phase, or in the reason why something does not hold.
static FAULTY: List = List::new(
    "lost timeout exceeded aborted abort red critical missing conflict conflicted conflicting \
     conflicts expired revoked backoff offline disconnected insufficient unsupported unable cannot \
     couldnt canceled cancelled fault bad dead killed evicted blocked retry retrying incompatible \
     orphaned orphan pressure mismatch violation violations violated problem problems terminal \
     recoverable alreadyexists duplicate overlap overlapping unresolved unresolvable unsatisfiable \
     inconsistent damaged outage abandoned declined disallowed illegal nok ko splitbrain overloaded \
     lagging flapping underreplicated outofroom leaderless lagged unbalanced imbalanced \
     diverged errant fenced quarantined throttled attention restricted unstable",
);
/// Faults in a phase. In a condition's type they only inform.
const WARNING: &str = "warn warning warnings down";
/// What was asked for is not there, even where that was done with success.
static UNDONE: List = List::new(
    "rollback rolledback reverted revert delete deleted deletion destroy destroyed removed removal \
     uninstall uninstalled terminated termination deprovisioned decommissioned teardown purged",
);
static RESTING: List = List::new(
    "paused pause suspended suspend stopped hibernated hibernating hibernation halted disabled \
     inactive sleeping asleep poweredoff shutoff shutdown deactivated frozen unmanaged poweroff \
     deallocated",
);
static BUSY: List = List::new(
    "pending progress progressing inprogress reconciling creating provisioning initializing \
     initialising updating upgrading installing deploying deleting terminating issuing waiting \
     awaiting starting restarting stopping scaling resizing rolling migrating restoring recovering \
     unpacking syncing applying processing preparing configuring building promoting remediating \
     bootstrapping rebuilding rebalancing modifying draining finalizing finalising uninstalling \
     repairing recover resyncing rebooting",
);
/// Busy in a phase or a reason, but too weak for a condition's type.
static EARLY: List = List::new(
    "new queued enqueued scheduled submitted requested initial init initiated unready outofsync \
     unsynced unbound yellow partial partially wait setup upgrade switchover dependency \
     dependencies outdated stale incomplete drifted",
);
/// Steps on the way, which do not say that it works.
const STEPS: &str = "created initialized initialised registered launched";
static WELL: List = List::new(
    "ready running healthy active available succeeded succeed success successful successfully \
     complete completed bound established deployed installed provisioned synced synchronized \
     insync ok okay green online stable operational valid compliant applied reconciled done \
     finished connected normal enabled current accepted admitted programmed serving issued passed \
     pass started configured published uptodate exists attached happy good live alive enforced \
     activated satisfied verified steady poweredon inuse listening streaming replicating watching \
     working functional reachable optimal realized imported",
);
/// Words that leave the meaning of a good word beside them as it is.
static NEUTRAL: List = List::new(
    "a all already and are as at been fully has have in is it of the to was with \
     cluster health state status phase condition resource resources object component components \
     pod pods node nodes replica replicas set instance instances member members service services \
     server application app database deployment release chart job task run workflow pipeline \
     operator controller config configuration policy rule secret certificate volume image backend \
     system stack spec minimum latest last new \
     create creation update upgrade install installation deploy sync reconcile reconciliation \
     provision provisioning import apply backup restore snapshot migration build rollout setup \
     validation check checks test tests scan execution operation initialization processing",
);
const NEGATIONS: &str = "not no non never without out un";
/// After a negation these tell of a fault, where the others tell of something not yet done.
static FAULTY_IF_NEGATED: List = List::new(
    "found allowed permitted supported valid compliant healthy authorized accepted admitted ok \
     reachable satisfiable successful working responding functional operational",
);
/// Several words with one meaning.
const PHRASES: &[(&str, &str)] = &[
    (" up to date ", " uptodate "),
    (" up and running ", " running "),
    (" timed out ", " timedout "),
    (" time out ", " timeout "),
    (" out of sync ", " outofsync "),
    (" in sync ", " insync "),
    (" in use ", " inuse "),
    (" back off ", " backoff "),
    (" gave up ", " gaveup "),
    (" given up ", " gaveup "),
    (" rolled back ", " rolledback "),
    (" roll back ", " rollback "),
    (" already exists ", " alreadyexists "),
    (" could not ", " couldnt "),
    (" powered off ", " poweredoff "),
    (" powered on ", " poweredon "),
    (" being created ", " creating "),
    (" out of service ", " outage "),
    (" in service ", " serving "),
    // A Deployment says this for as long as its pods start, and others copy it.
    (" minimum replicas unavailable ", " not ready "),
    (" failed over ", " failover "),
    (" dead letter ", " deadletter "),
    (" split brain ", " splitbrain "),
    (" under replicated ", " underreplicated "),
    (" out of disk ", " outofroom "),
    (" out of memory ", " outofroom "),
    (" out of space ", " outofroom "),
    (" disk full ", " outofroom "),
    (" storage full ", " outofroom "),
    (" volume full ", " outofroom "),
    (" low capacity ", " outofroom "),
    (" no capacity ", " outofroom "),
    (" no space ", " outofroom "),
    (" no leader ", " leaderless "),
    (" no quorum ", " leaderless "),
];

/// Ordered by which counts where a text has words of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Faulty,
    Warned,
    Resting,
    Busy,
    /// Such as `RollbackComplete` and `Deleted`.
    Undone,
    /// Likely to be on its way, such as `Queued`, or a word that ends in -ing.
    Early,
    /// Such as `NotReady`, which does not say whether that will pass.
    NotYet,
    /// Such as `Created`.
    Step,
    Well,
}

/// A text as lower-case words, however it parts them.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        const MOST_CHARS: usize = 200;
        let chars: Vec<char> = text.chars().take(MOST_CHARS).collect();
        let mut spaced = String::from(" ");
        for (index, c) in chars.iter().enumerate() {
            let after_lower = index > 0 && !chars[index - 1].is_uppercase();
            let before_lower = chars.get(index + 1).is_some_and(|next| next.is_lowercase());
            let parts = !c.is_alphanumeric() || (c.is_uppercase() && (after_lower || before_lower));
            if parts && !spaced.ends_with(' ') {
                spaced.push(' ');
            }
            spaced.extend(c.is_alphanumeric().then(|| c.to_ascii_lowercase()));
        }
        spaced.push(' ');
        for (phrase, word) in PHRASES {
            if spaced.contains(phrase) {
                spaced = spaced.replace(phrase, word);
            }
        }
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub fn any(&self, list: impl Listed) -> bool {
        self.iter().any(|word| list.has(word))
    }

    /// Whether it is one word, and that is in `list`.
    pub fn is(&self, list: impl Listed) -> bool {
        self.0.len() == 1 && self.any(list)
    }

    pub fn starts_with(&self, list: impl Listed) -> bool {
        self.0.first().is_some_and(|word| list.has(word))
    }

    pub fn ends_with(&self, list: impl Listed) -> bool {
        self.0.last().is_some_and(|word| list.has(word))
    }

    pub fn negated(&self) -> bool {
        self.any(NEGATIONS)
    }

    /// In `NoErrors` and `NotPaused` the word right after the negation does not hold.
    fn holds(&self, list: impl Listed) -> bool {
        let before = [""].into_iter().chain(self.iter());
        (before.zip(self.iter())).any(|(before, word)| list.has(word) && !NEGATIONS.has(before))
    }

    pub fn names_a_fault(&self) -> bool {
        self.holds(&FAILING) || self.holds(&FAULTY)
    }

    /// Such as `NoDiskPressure`.
    pub fn denies_a_fault(&self) -> bool {
        self.starts_with("no") && (self.ends_with(&FAILING) || self.ends_with(&FAULTY))
    }

    /// Such as `TunnelUp`, and unlike `ScaledUp`.
    pub fn says_it_is_up(&self) -> bool {
        let [.., before, last] = self.0.as_slice() else {
            return self.is("up");
        };
        let is_verb = before.ends_with("ed")
            || before.ends_with("ing")
            || "back clean scale set start warm".has(before);
        last == "up" && !is_verb
    }

    /// Such as `SecretNotFound`. In `NoFallbackFound` what is absent may be a bad thing.
    pub fn names_an_absence(&self) -> bool {
        self.0.ends_with(&["not".into(), "found".into()])
    }

    /// Stricter than [`Self::names_a_fault`]: `NoSyncErrors` and `ErrorsResolved` are none.
    pub fn names_a_failure(&self) -> bool {
        let is_over = self.any("resolved cleared recovered ignored tolerated skipped free")
            || self.ends_with("ready healthy succeeded successful success passed configured");
        let mut before_negation = self.iter().take_while(|word| !NEGATIONS.has(word));
        !is_over && before_negation.any(|word| FAILING.has(word))
    }

    /// Such as `failed to connect: …`. Further on in a sentence, such words may well be harmless.
    pub fn opens_with_a_failure(&self) -> bool {
        let mut opening = self.iter().take(3).take_while(|word| !NEGATIONS.has(word));
        let is_tally = self.iter().take(4).any(|word| word == "0");
        let is_over = self.any("resolved cleared recovered ignored ignoring tolerated skipped");
        // `Error rate is high` may be a text that the object only carries.
        let is_topic =
            (self.iter().nth(1)).is_some_and(|word| "rate rates budget page count".has(word));
        let opens = (self.starts_with("error unable cannot couldnt") && !is_topic)
            || opening.any(|word| word == "failed");
        opens && !is_tally && !is_over
    }

    /// Such as `failed` and `QuiesceFailed`, which hardly name a setting.
    pub fn is_an_outcome_of_failure(&self) -> bool {
        let is_outcome = self.is("err")
            || self.ends_with("failed errored unhealthy degraded crashed faulted unreachable");
        is_outcome && !self.negated() && !self.starts_with("on if when")
    }

    /// Such as `RestartRequired` and `needsReboot`: a change waits for it.
    pub fn names_a_debt(&self) -> bool {
        self.any("required requires needed needs need pending")
            && self.any("restart reboot bounce intervention resync")
            && !self.negated()
    }

    /// Looser than [`Tone::Well`]: its other words need not be understood.
    pub fn ends_well(&self) -> bool {
        self.ends_with(&WELL) && !self.negated()
    }

    pub fn names_a_rest(&self) -> bool {
        self.ends_with("paused suspended stopped hibernated hibernating hibernation halted")
    }

    pub fn names_work(&self) -> bool {
        let is_scaling =
            self.0.len() == 2 && self.starts_with("scaling") && self.ends_with("up down");
        self.ends_with(&BUSY) || is_scaling || self.names_a_debt() || self.starts_with("rolling")
    }

    /// `None` where it is not understood. One good word among strange ones does not make it Well.
    pub fn tone(&self) -> Option<Tone> {
        let negated = self.negated();
        let is_good = self.any(&WELL) && !negated;
        let is_known = |word| WELL.has(word) || NEUTRAL.has(word) || STEPS.has(word);
        let is_well = is_good
            && self
                .iter()
                .all(|word| is_known(word) || word.starts_with("warn"));
        let is_ongoing = |word: &str| word.len() > 5 && word.ends_with("ing") && !WELL.has(word);
        // `ReadyForUpgrade` and `RunningMigration` end with what is yet to be done.
        let ends_well = self.ends_with(&WELL) || self.ends_with("state status warning warnings");
        Some(
            if self.names_a_fault() || (negated && self.any(&FAULTY_IF_NEGATED)) {
                Tone::Faulty
            } else if self.is("up") || (is_well && ends_well && !self.ends_with("warning")) {
                Tone::Well
            } else if self.holds(WARNING) && !self.any("scale scaled scaling shutting") {
                Tone::Warned
            } else if self.holds(&RESTING) {
                Tone::Resting
            } else if self.holds(&BUSY) {
                Tone::Busy
            } else if self.holds(&UNDONE) {
                Tone::Undone
            } else if self.holds(&EARLY) || self.iter().next().is_some_and(is_ongoing) {
                Tone::Early
            } else if negated && (self.any(&WELL) || self.any(STEPS)) {
                Tone::NotYet
            } else if self.ends_with(STEPS) && self.iter().all(is_known) {
                Tone::Step
            } else if is_well && self.any("successful successfully") {
                Tone::Well
            } else {
                return None;
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_read_however_they_are_joined() {
        for (tone, texts) in [
            (
                Some(Tone::Well),
                "Ready,RUNNING,HEALTH_OK,Cluster in healthy state,UpToDate,AlreadyUpToDate,Up,\
                 CREATE_COMPLETE,UpgradeSucceeded,CompletedWithWarnings,in-sync,ProvisioningSucceeded",
            ),
            (
                Some(Tone::Faulty),
                "PartiallyFailed,HEALTH_ERR,TLSError,NonCompliant,SecretNotFound,timed-out,GaveUp,\
                 CompletedWithErrors,AlreadyExists,NOT_OK",
            ),
            (Some(Tone::Warned), "Down,HEALTH_WARN,Warning"),
            (
                Some(Tone::Undone),
                "RollbackComplete,DELETE_COMPLETE,UPDATE_ROLLBACK_COMPLETE,RolledBack,Uninstalled",
            ),
            (
                Some(Tone::Busy),
                "ScalingDown,InProgress,WaitingForReady,DELETE_IN_PROGRESS",
            ),
            (
                Some(Tone::Early),
                "Setting up primary,OutOfSync,PartiallyReady,Cloning,ReadyForUpgrade",
            ),
            (Some(Tone::NotYet), "NotReady,not-running,NotInitialized"),
            (Some(Tone::Step), "Created,ClusterCreated"),
            (Some(Tone::Resting), "Paused,ReconcilePaused,PoweredOff"),
            (
                None,
                ",m1,NoErrors,Unknown,Failover,Unbounded,QuarantineComplete,HalfReady,BackedUp,\
                 RunningMigration,ReadyToDrain",
            ),
        ] {
            for text in texts.split(',') {
                assert_eq!(Words::of(text).tone(), tone, "{text}");
            }
        }
    }
}
