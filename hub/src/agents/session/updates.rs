//! Passes on to the agent what changes in the store: its probes, a refresh, a new CA.

use prost::Message;
use tonic::Status;
use vitals_common::{
    limits::HUB_MESSAGE_BYTES,
    staleness::{heartbeat_interval, millis},
};
use vitals_proto::v1::{Refresh, report_response::Body as Answer};

use super::{PERMIT_TIME, Session, superseded};
use crate::cluster::{Refreshed, Verdicts, not_enrolled};

impl Session<'_> {
    /// Acts on what the mirror now says of the cluster and the definitions.
    pub(super) fn follow_mirror(&mut self) -> Result<(), Status> {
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
            if cluster.grace != self.grace {
                // The agent may still be sleeping out a longer interval.
                self.last_message = now;
            }
            (self.plan, self.grace, self.snapshot_begun) = (plan, cluster.grace, false);
            self.revision += 1;
            let interval = heartbeat_interval(self.grace).as_millis() as u32;
            let probes = self
                .plan
                .probe_set(self.revision, interval, fleet.cluster_count());
            if probes.encoded_len() > HUB_MESSAGE_BYTES {
                let limit = HUB_MESSAGE_BYTES >> 20;
                return Err(Status::resource_exhausted(format!(
                    "its addons' probes come to more than {limit} MiB"
                )));
            }
            self.send(Answer::ProbeSet(probes))?;
            // An answer that is on its way names the old revision, and will be dropped.
            self.refreshing = None;
            if self.live {
                self.waiting_since.get_or_insert(now);
            }
        }
        self.ask_refresh(cluster.verdicts())?;
        let half_life = identity.expires_at - millis(hub.certificate_lifetime) / 2;
        // A first certificate that is not the latest means that a renewal's reply was lost.
        let reply_lost = first && self.certificate_expires_at != identity.expires_at;
        if reply_lost || identity.issuer_hash != hub.trust.keyring().signing().hash {
            self.renewal_at = self.renewal_at.min(now);
        } else if first || self.certificate_expires_at != identity.expires_at {
            self.renewal_at = half_life.max(now + PERMIT_TIME);
        }
        self.certificate_expires_at = identity.expires_at;
        Ok(())
    }

    /// One is asked for at a time. Writing its answer notifies the session, which then asks for the next.
    fn ask_refresh(&mut self, verdicts: &Verdicts) -> Result<(), Status> {
        if self.refreshing.is_some() || self.refreshed.is_some() {
            return Ok(());
        }
        let (mut counter, mut names, mut addons) = (0, Vec::new(), Vec::new());
        for (position, addon) in (0..).zip(&self.plan.addons) {
            let last =
                (self.last_refresh.as_ref()).filter(|last| last.addons.contains(&addon.name));
            if let Some(refresh) = verdicts.get(&addon.name).map(|verdict| verdict.refresh)
                && refresh.wanted > refresh.answered.max(last.map_or(0, |last| last.counter))
            {
                counter = counter.max(refresh.wanted);
                names.push(addon.name.clone());
                addons.push(position);
            }
        }
        if addons.is_empty() {
            return Ok(());
        }
        self.refreshing = Some(Refreshed {
            counter,
            addons: names,
        });
        let counter = counter.unsigned_abs();
        self.send(Answer::Refresh(Refresh { counter, addons }))
    }
}
