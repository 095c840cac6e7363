//! Words for a state, such as `Running`.

use super::finding::Sign;
use crate::vocabulary::{
    fields::MEMBERS,
    words::{Listed, Tone, Words},
};

/// Last words of kinds that run to an end, for which `Running` is not yet success.
const FINITE_KINDS: &str = "job run workflow experiment backup restore migration task build test \
    scan import export upgrade operation execution promotion";
/// Words of kinds that start such runs again and again.
const RECURRING_KINDS: &str = "cron schedule scheduled recurring scaled";
/// Early words that tell of something amiss, and not only of something young.
const SHORTFALLS: &str =
    "unready outofsync unsynced yellow partial partially outdated stale incomplete drifted";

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
pub fn sign_of_part(kind: &str, path: &str, phase: &str) -> Option<Sign> {
    let words = Words::of(phase);
    let is_health = path.to_ascii_lowercase().contains("health");
    Some(match words.tone() {
        _ if is_bgp_down(kind, path, &words) => Sign::Lacking,
        Some(Tone::Resting) if is_of_whole(kind, path) => Sign::Resting,
        Some(Tone::Warned | Tone::Undone) if is_of_whole(kind, path) => Sign::Faulty,
        Some(Tone::Faulty) => Sign::Faulty,
        Some(Tone::Warned) if is_health || words.any("down") => Sign::Faulty,
        Some(Tone::Warned | Tone::Undone) => Sign::PartAmiss,
        Some(Tone::Resting) if words.is("stopped shutoff") && is_of_member(path) => Sign::Lacking,
        Some(Tone::Resting) => return None,
        Some(Tone::Busy) => Sign::Busy,
        Some(Tone::NotYet) if words.any("ready running available synced connected") => {
            Sign::Lacking
        }
        Some(Tone::Early) if words.any(SHORTFALLS) => Sign::Lacking,
        Some(Tone::Early | Tone::NotYet | Tone::Step) => Sign::Begun,
        Some(Tone::Well) if is_under_way(kind, &words) => Sign::Begun,
        Some(Tone::Well) => Sign::PartWell,
        None if is_health && words.is("unknown") => Sign::Unsure,
        None => Sign::PartUnsure,
    })
}

/// Such as `dbInstanceStatus` of a DBInstance, `powerState`, and the state that a cloud reports.
pub fn is_of_whole(kind: &str, path: &str) -> bool {
    let path = path
        .trim_start_matches("status.")
        .trim_start_matches("atProvider.")
        .trim_start_matches("resource.");
    let (kind, words) = (Words::of(kind), Words::of(path));
    let is_own = |word| word == "power" || kind.iter().any(|own| own == word);
    words.ends_with("state status phase")
        && words
            .iter()
            .all(|word| is_own(word) || "state status phase".has(word))
}

/// Such as `status.coreNodes[a].state`.
fn is_of_member(path: &str) -> bool {
    (path.split_once('[')).is_some_and(|(list, _)| Words::of(list).ends_with(MEMBERS))
}

/// In BGP, `Active` is a session that is still trying to connect.
fn is_bgp_down(kind: &str, path: &str, phase: &Words) -> bool {
    let place = Words::of(path);
    let is_down = phase.is("idle active connect opensent openconfirm")
        || (phase.starts_with("open") && phase.ends_with("sent confirm"));
    is_down
        && (place.any("bgp")
            || (Words::of(kind).any("bgp") && place.any("peer peers peering session")))
}

fn is_under_way(kind: &str, phase: &Words) -> bool {
    phase.any("running active started accepted") && is_finite(kind)
}
