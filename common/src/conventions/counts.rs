//! Counts and versions that have a goal to reach.

use serde_json::{Map, Value};

use super::{
    finding::{Finding, Sign, Source},
    reported::{IN_USE, READY, SIZES, UPDATED, WANTED, values},
};
use crate::{
    text::is_listed,
    verdict::Feedback,
    vocabulary::{
        fields::{self, MEMBERS, Role, SPEC_SIZE},
        words::Words,
    },
    well_known::Values,
};

pub fn counts(feedback: &Feedback, paths: &'static str) -> impl Iterator<Item = i64> {
    values(feedback, paths).filter_map(|(_, count)| count.as_i64())
}

/// `vouched` is whether a condition or a phase says that it is well.
pub fn finding(feedback: &Feedback, vouched: bool) -> Option<Finding> {
    let found = |sign, reason, message| Some(Finding::new(sign, Source::Count, reason, message));
    let wanted = counts(feedback, WANTED).next()?;
    let existing = feedback.number(".status.replicas");
    let ready = match counts(feedback, READY).min() {
        Some(ready) => counts(feedback, IN_USE).fold(ready, i64::saturating_add),
        None if vouched || existing.is_none() => return None,
        None if wanted == 0 => 0,
        // A count of 0 is often left out, but so are counts that a kind does not keep.
        None => {
            let message = format!("it wants {wanted} replicas, and does not say that any is ready");
            return found(Sign::Lacking, "WaitingForReplicas", message);
        }
    };
    let all = wanted.max(existing.unwrap_or(0));
    let message = format!("{ready} of {wanted} replicas are ready");
    match counts(feedback, UPDATED).next() {
        _ if ready < wanted => found(Sign::Lacking, "WaitingForReplicas", message),
        Some(updated) if updated < all => found(
            Sign::Lacking,
            "Updating",
            format!("{updated} of {all} replicas are updated"),
        ),
        // With no spec to say so, 0 of 0 may be a status that nobody has filled in.
        _ if wanted == 0 && !feedback.contains_key(".spec.replicas") => None,
        _ => found(Sign::Counted, "Ready", message),
    }
}

/// A size does not say what it counts, so it is short only if every count of what is ready is.
pub fn short_of_size(feedback: &Feedback, status: &Value) -> Option<Finding> {
    if counts(feedback, WANTED).next().is_some() && counts(feedback, READY).next().is_some() {
        return None;
    }
    let sizes = counts(feedback, ".spec.replicas").chain(counts(feedback, SIZES));
    let size = sizes.chain(feedback.number(SPEC_SIZE)).next()?;
    let most = |is_meant: fn(Role) -> bool| {
        let holders = [("", status), ("cluster.", &status["cluster"])].into_iter();
        let counts = holders.flat_map(|(prefix, holder)| {
            let fields = holder.as_object().into_iter().flatten();
            (fields.filter(move |(key, _)| is_meant(Role::of(key))))
                .filter_map(move |(key, count)| Some((count.as_i64()?, format!("{prefix}{key}"))))
        });
        counts.max()
    };
    let (ready, key) = most(counts_ready_members).or_else(|| most(counts_current_members))?;
    let message = format!("status.{key} is {ready} of {size}");
    (ready < size)
        .then(|| Finding::new(Sign::Lacking, Source::Count, "WaitingForReplicas", message))
}

fn counts_ready_members(role: Role) -> bool {
    matches!(role, Role::Ready(of) if Words::of(&of).ends_with(MEMBERS))
}

/// What does not exist is not ready either.
fn counts_current_members(role: Role) -> bool {
    let Role::Wanted { of, .. } = role else {
        return false;
    };
    of.starts_with("current ") && Words::of(&of).ends_with(MEMBERS)
}

/// The counts in the mapping at `path` that have their goal beside them.
pub fn pairs(fields: &Map<String, Value>, path: &str, depth: usize) -> Vec<Finding> {
    let findings = fields::pairs(fields, Role::of)
        .into_iter()
        .filter_map(|pair| {
            let ((key, ready), (other, wanted)) = (pair.ready, pair.wanted);
            // The spec says how many replicas the object itself should have.
            let is_own = depth == 0
                && is_listed("readyReplicas availableReplicas updatedReplicas", key)
                && is_listed("replicas desiredReplicas", other);
            let (sign, reason) = match ready < wanted {
                _ if is_own || wanted == 0 => return None,
                true => (Sign::Lacking, "WaitingForReplicas"),
                false if key == "updatedReplicas" => return None,
                false => (Sign::Counted, "Ready"),
            };
            let message = format!("{path}.{key} is {ready} of {wanted}");
            let found = Finding::new(sign, Source::Count, reason, message);
            Some(Finding { depth, ..found })
        });
    findings.collect()
}

pub fn behind_in_version(status: &Value) -> Option<Finding> {
    let [(key, current), (other, wanted)] = fields::versions_apart(status.as_object()?)?;
    let message = format!("status.{key} is {current}, and status.{other} is {wanted}");
    Some(Finding::new(
        Sign::Lacking,
        Source::Count,
        "Updating",
        message,
    ))
}
