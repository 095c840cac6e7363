//! What the words of phases, reasons and condition types commonly mean.

use crate::text::is_listed;

const FAULTY: &str = "fail failed failing failure failures error errors errored erroring err \
    exception invalid degraded unhealthy broken crash crashed crashing denied rejected refused \
    forbidden unauthorized lost timeout timedout exceeded aborted unreachable noncompliant red \
    critical fatal stalled stuck missing conflict conflicted conflicting expired revoked backoff \
    offline disconnected unschedulable insufficient unsupported unable cannot canceled cancelled \
    faulted faulty corrupt corrupted misconfigured bad dead killed oomkilled evicted blocked \
    retry retrying unavailable inaccessible incompatible impaired orphaned pressure mismatch \
    violation violations unrecoverable unsuccessful problem terminal recoverable orphan already";
/// Faults in a phase. In a condition's type they only inform.
const WARNING: &str = "warn warning down";
const RESTING: &str = "paused pause suspended stopped hibernated hibernating hibernation halted \
    disabled inactive sleeping";
const BUSY: &str = "pending progress progressing inprogress reconciling creating provisioning \
    initializing initialising updating upgrading installing deploying deleting terminating issuing \
    waiting awaiting starting restarting stopping scaling resizing rolling migrating restoring \
    recovering unpacking syncing applying processing preparing configuring building promoting \
    remediating";
/// Busy in a phase or a reason, but too weak for a condition's type.
const EARLY: &str = "new queued scheduled submitted requested initial init unready outofsync \
    unbound yellow partial partially wait setup upgrade switchover dependency dependencies";
const WELL: &str = "ready running healthy active available succeeded success successful \
    successfully complete completed bound established deployed installed provisioned synced \
    synchronized ok green online stable operational valid compliant created applied reconciled \
    done finished connected up normal enabled current initialized accepted admitted programmed \
    serving issued passed started configured published uptodate exists";
const NEGATIONS: &str = "not no non never without out";
/// After a negation these tell of a fault, where the others tell of something not yet done.
const FAULTY_IF_NEGATED: &str = "found allowed permitted supported valid compliant healthy \
    authorized accepted admitted";

/// Ordered by which counts where a text has words of several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Faulty,
    Resting,
    Busy,
    /// Such as `NotReady`, which does not say whether that will pass.
    NotYet,
    Well,
}

/// A text as lower-case words, however it parts them.
pub struct Words(Vec<String>);

impl Words {
    pub fn of(text: &str) -> Self {
        const MOST_CHARS: usize = 200;
        let chars: Vec<char> = text.chars().take(MOST_CHARS).collect();
        let mut spaced = String::new();
        for (index, c) in chars.iter().enumerate() {
            let after_lower = index > 0 && !chars[index - 1].is_uppercase();
            let before_lower = chars.get(index + 1).is_some_and(|next| next.is_lowercase());
            if c.is_uppercase() && (after_lower || before_lower) {
                spaced.push(' ');
            }
            spaced.push(if c.is_alphanumeric() {
                c.to_ascii_lowercase()
            } else {
                ' '
            });
        }
        let spaced = spaced.split_whitespace().collect::<Vec<_>>().join(" ");
        let spaced = spaced
            .replace("up to date", "uptodate")
            .replace("timed out", "timedout");
        let spaced = spaced
            .replace("out of sync", "outofsync")
            .replace("back off", "backoff");
        Self(spaced.split_whitespace().map(str::to_owned).collect())
    }

    pub fn any(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_listed(list, word))
    }

    pub fn ends_with(&self, list: &str) -> bool {
        self.0.last().is_some_and(|word| is_listed(list, word))
    }

    pub fn negated(&self) -> bool {
        self.any(NEGATIONS)
    }

    pub fn names_a_fault(&self) -> bool {
        self.any(FAULTY)
    }

    pub fn names_a_rest(&self) -> bool {
        self.ends_with("paused suspended stopped hibernated hibernating hibernation halted")
    }

    pub fn names_work(&self) -> bool {
        let is_scaling = matches!(self.0.as_slice(), [first, way] if first == "scaling" && is_listed("up down", way));
        self.ends_with(BUSY) || is_scaling || self.0.first().is_some_and(|word| word == "rolling")
    }

    pub fn tone(&self) -> Option<Tone> {
        let negated = self.negated();
        // In `NoErrors` and `NotPaused` the word right after the negation does not hold.
        let holds = |list| {
            let before = [""].into_iter().chain(self.0.iter().map(String::as_str));
            (before.zip(&self.0))
                .any(|(before, word)| is_listed(list, word) && !is_listed(NEGATIONS, before))
        };
        let scaling = self.any("scale scaled scaling shutting");
        let ongoing =
            |word: &String| word.len() > 5 && word.ends_with("ing") && !is_listed(WELL, word);
        if holds(FAULTY) || (holds(WARNING) && !scaling) || (negated && self.any(FAULTY_IF_NEGATED))
        {
            Some(Tone::Faulty)
        } else if holds(RESTING) {
            Some(Tone::Resting)
        } else if holds(BUSY) {
            Some(Tone::Busy)
        } else if self.ends_with(WELL)
            && !negated
            && !self.any("partial partially")
            && !self.0.first().is_some_and(ongoing)
        {
            Some(Tone::Well)
        } else if holds(EARLY) || self.0.first().is_some_and(ongoing) {
            Some(Tone::Busy)
        } else if self.any(WELL) {
            Some(if negated { Tone::NotYet } else { Tone::Well })
        } else {
            None
        }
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
                "Ready,RUNNING,HEALTH_OK,Cluster in healthy state,UpToDate,NewReplicaSetAvailable",
            ),
            (
                Some(Tone::Faulty),
                "PartiallyFailed,HEALTH_ERR,TLSError,NonCompliant,SecretNotFound,Down,timed-out",
            ),
            (
                Some(Tone::Busy),
                "ScalingDown,InProgress,Setting up primary,OutOfSync,WaitingForReady,PartiallyReady,Cloning",
            ),
            (Some(Tone::NotYet), "NotReady,not-running"),
            (Some(Tone::Resting), "Paused,ReconcilePaused"),
            (None, ",m1,NoErrors,Unknown,Failover,Unbounded"),
        ] {
            for text in texts.split(',') {
                assert_eq!(Words::of(text).tone(), tone, "{text}");
            }
        }
    }
}
