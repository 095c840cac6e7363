//! The counts of replicas that kinds copy from a Deployment.

use serde_json::Value;

use super::{
    finding::{Finding, Sign, Source},
    reported::{READY, SIZES, UPDATED, WANTED, values},
};
use crate::{verdict::Feedback, vocabulary::fields::Role, well_known::Values};

pub fn counts(feedback: &Feedback, paths: &'static str) -> impl Iterator<Item = i64> {
    values(feedback, paths).filter_map(|(_, count)| count.as_i64())
}

/// `vouched` is whether a condition or a phase says that it is well.
pub fn finding(feedback: &Feedback, vouched: bool) -> Option<Finding> {
    let found = |sign, reason, message| Some(Finding::new(sign, Source::Count, reason, message));
    let wanted = counts(feedback, WANTED).next()?;
    let existing = feedback.number(".status.replicas");
    let ready = match counts(feedback, READY).min() {
        Some(ready) => ready,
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
    if counts(feedback, WANTED).next().is_some() {
        return None;
    }
    let size = counts(feedback, SIZES).next()?;
    let fields = status.as_object()?.iter();
    let ready = fields.filter(|(key, _)| matches!(Role::of(key), Role::Ready(_)));
    let (ready, key) = ready
        .filter_map(|(key, count)| Some((count.as_i64()?, key)))
        .max()?;
    let message = format!("status.{key} is {ready} of {size}");
    (ready < size)
        .then(|| Finding::new(Sign::Lacking, Source::Count, "WaitingForReplicas", message))
}
