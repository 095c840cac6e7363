//! The audit log: one line for each change.

pub fn record(actor: &str, action: &str, object: &str) {
    tracing::info!(target: "audit", actor, action, object, "changed");
}
