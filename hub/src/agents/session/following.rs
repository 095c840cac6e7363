//! Passes on to the agent what changes in the store: its probes, a refresh, a new CA.

use prost::Message;
use tonic::Status;
use vitals_common::{
    limits::HUB_MESSAGE_BYTES,
    staleness::{heartbeat_interval, millis},
};
use vitals_proto::v1::{Refresh, report_response::Body as Answer};

use super::{Session, TURN, superseded};
use crate::store::enrolment::not_enrolled;

impl Session<'_> {
    /// Acts on what the mirror now says of the cluster and the definitions.
    pub(super) fn follow_the_store(&mut self) -> Result<(), Status> {
        let hub = self.hub;
        let fleet = hub.mirror.read();
        let cluster = fleet.cluster(&self.cluster);
        let enrolled =
            cluster.and_then(|cluster| Some((cluster, cluster.record.identity.as_ref()?)));
        let Some((cluster, identity)) =
            enrolled.filter(|(_, identity)| identity.key_hash == self.key_hash)
        else {
            return Err(Status::permission_denied(not_enrolled(&self.cluster)));
        };
        if cluster.record.epoch != self.epoch {
            return Err(superseded());
        }
        let (first, now) = (self.revision == 0, hub.writer.now());
        let plan = fleet.catalog.plan(cluster.labels, &self.features);
        if first || plan.digest != self.plan.digest || cluster.grace != self.grace {
            (self.plan, self.grace, self.snapshot_begun) = (plan, cluster.grace, false);
            self.revision += 1;
            let interval = heartbeat_interval(self.grace).as_millis() as u32;
            let probes = self.plan.probe_set(self.revision, interval);
            if probes.encoded_len() > HUB_MESSAGE_BYTES {
                let limit = HUB_MESSAGE_BYTES >> 20;
                return Err(Status::resource_exhausted(format!(
                    "its addons' probes come to more than {limit} MiB"
                )));
            }
            self.send(Answer::ProbeSet(probes))?;
            // An answer that is on its way names the old revision, and will be dropped.
            self.refresh_asked = 0;
            // The agent may still be sleeping out a longer interval.
            self.last_message = now;
            if self.live {
                self.waiting_since.get_or_insert(now);
            }
        }
        let wanted = cluster.record.refresh_wanted;
        if wanted > self.refresh_asked.max(cluster.record.refresh_answered) {
            self.refresh_asked = wanted;
            self.send(Answer::Refresh(Refresh {
                counter: wanted.unsigned_abs(),
            }))?;
        }
        let half_life = identity.expires_at - millis(hub.config.certificate_lifetime) / 2;
        // A first certificate that is not the latest means that a renewal's reply was lost.
        let reply_lost = first && self.certificate_expires_at != identity.expires_at;
        if reply_lost || identity.issuer_hash != hub.trust.keyring().signing().hash {
            self.renewal_at = self.renewal_at.min(now);
        } else if first || self.certificate_expires_at != identity.expires_at {
            self.renewal_at = half_life.max(now + TURN);
        }
        self.certificate_expires_at = identity.expires_at;
        Ok(())
    }
}
