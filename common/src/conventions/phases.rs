//! Words for a state, such as `Running`.

use super::finding::Sign;
use crate::vocabulary::words::{Tone, Words};

/// Last words of kinds that run to an end, for which `Running` is not yet success.
const FINITE_KINDS: &str = "job run workflow experiment backup restore migration task build test \
    scan import export upgrade operation execution promotion";
/// Words of kinds that start such runs again and again.
const RECURRING_KINDS: &str = "cron schedule scheduled recurring scaled";

pub fn recurs(kind: &str) -> bool {
    Words::of(kind).any(RECURRING_KINDS)
}

pub fn is_finite(kind: &str) -> bool {
    Words::of(kind).ends_with(FINITE_KINDS) && !recurs(kind)
}

/// For a word that speaks for the whole object.
pub fn sign(kind: &str, phase: &str) -> Sign {
    let words = Words::of(phase);
    match words.tone() {
        _ if words.is("missing") || words.iter().eq(["not", "found"]) => Sign::Absent,
        Some(Tone::Faulty | Tone::Warned | Tone::Undone) => Sign::Faulty,
        Some(Tone::Resting) => Sign::Resting,
        Some(Tone::Busy | Tone::Early) => Sign::Busy,
        Some(Tone::NotYet) => Sign::Lacking,
        _ if words.any("unknown inconclusive") => Sign::Unsure,
        Some(Tone::Well) if is_under_way(kind, &words) => Sign::Busy,
        Some(Tone::Well) => Sign::Well,
        Some(Tone::Step) => Sign::Begun,
        None => Sign::Unrecognised,
    }
}

/// For a word about a part, which may rest, or be gone, with no harm to the whole.
pub fn sign_of_part(kind: &str, phase: &str, is_health: bool) -> Option<Sign> {
    let words = Words::of(phase);
    Some(match words.tone() {
        Some(Tone::Faulty) => Sign::Faulty,
        Some(Tone::Warned) if is_health || words.any("down") => Sign::Faulty,
        Some(Tone::Warned | Tone::Undone) => Sign::PartAmiss,
        Some(Tone::Resting) => return None,
        Some(Tone::Busy) => Sign::Busy,
        Some(Tone::NotYet) if words.any("ready running available synced connected") => {
            Sign::Lacking
        }
        Some(Tone::Early) if words.any("unready outofsync unsynced yellow") => Sign::Lacking,
        Some(Tone::Early | Tone::NotYet | Tone::Step) => Sign::Begun,
        Some(Tone::Well) if is_under_way(kind, &words) => Sign::Begun,
        Some(Tone::Well) => Sign::PartWell,
        None if is_health && words.is("unknown") => Sign::Unsure,
        None => Sign::PartUnsure,
    })
}

fn is_under_way(kind: &str, phase: &Words) -> bool {
    phase.any("running active started accepted") && is_finite(kind)
}
