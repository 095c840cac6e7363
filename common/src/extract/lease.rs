//! What is kept of a Lease, so that its renewals can be timed.

use std::time::Duration;

use serde_json::Value;

use super::{
    read::{self, brief},
    redact::written_at,
};
use crate::{Millis, evidence};

pub const CONTROLLER_MANAGER: (&str, &str) = ("kube-system", "kube-controller-manager");
/// The controller manager's next leader takes over within this of the last one's expiry.
const HANDOVER: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LeaseFacts {
    pub namespace: String,
    pub name: String,
    /// How long it may go unrenewed. `None` where it has no duration.
    pub lifetime: Option<Duration>,
    /// By its holder's clock, so that only a change of it means anything to an agent.
    pub renewed_at: Option<Millis>,
    /// By the API server's clock.
    pub written_at: Option<Millis>,
    pub is_control_plane: bool,
    holder: String,
}

impl LeaseFacts {
    pub fn of(lease: &Value) -> Self {
        let (metadata, spec) = (&lease["metadata"], &lease["spec"]);
        let seconds = read::count(spec, "leaseDurationSeconds").ok().flatten();
        Self {
            namespace: brief(&metadata["namespace"]),
            name: brief(&metadata["name"]),
            lifetime: seconds.map(|seconds| Duration::from_secs(seconds.unsigned_abs())),
            renewed_at: read::time(&spec["renewTime"]).or(read::time(&spec["acquireTime"])),
            written_at: written_at(lease),
            is_control_plane: false,
            holder: brief(&spec["holderIdentity"]),
        }
    }

    pub(super) fn of_control_plane(lease: &Value) -> Self {
        let facts = Self::of(lease);
        Self {
            lifetime: facts.lifetime.map(|lifetime| lifetime + HANDOVER),
            is_control_plane: true,
            ..facts
        }
    }

    /// When it expires, if its holder's clock is right.
    pub fn expires_at(&self) -> Option<Millis> {
        let lifetime = crate::staleness::millis(self.lifetime?);
        Some(self.renewed_at?.saturating_add(lifetime))
    }

    pub(super) fn reported(&self, expired: bool) -> evidence::Lease {
        evidence::Lease {
            holder: self.holder.clone(),
            seconds: self.lifetime.unwrap_or_default().as_secs().cast_signed(),
            expired,
        }
    }
}
