//! A cluster's definition, identity and stream.

use serde::{Deserialize, Serialize};
use vitals_common::{
    Millis,
    api::Source,
    definition::{ClusterSpec, Definition, Kind, Metadata, Spec},
    inventory::{Followed, Membership, Origin},
    selector::Labels,
    staleness::Link,
    timestamp,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterRecord {
    pub name: String,
    /// The commit that made it, which tells it from an earlier cluster of that name.
    pub created_seq: i64,
    pub source: Source,
    /// Where its labels come from, if from an inventory. `source` is then of its spec alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub membership: Option<Box<Membership>>,
    pub labels: Labels,
    pub spec: ClusterSpec,
    pub identity: Option<Identity>,
    /// Only the session with this epoch may write the cluster's verdicts.
    pub epoch: i64,
    /// The lease of the hub that holds that session, or 0.
    pub lease: i64,
    pub link: Link,
    pub link_since: Millis,
    /// Why the link is not live.
    pub link_message: String,
    pub agent_version: String,
    pub kubernetes_version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub key_hash: String,
    /// The join token that it spent.
    pub token_hash: String,
    /// The UID of `kube-system`, or empty until an agent could read it.
    pub uid: String,
    /// The CA and the end of its latest certificate.
    pub issuer_hash: String,
    pub expires_at: Millis,
}

impl ClusterRecord {
    /// A cluster that the commit `seq` makes.
    pub fn new(name: &str, source: Source, seq: i64, now: Millis) -> Self {
        Self {
            name: name.to_owned(),
            created_seq: seq,
            source,
            membership: None,
            labels: Labels::new(),
            spec: ClusterSpec::default(),
            identity: None,
            epoch: seq,
            lease: 0,
            link: Link::Never,
            link_since: now,
            link_message: "no agent has joined".to_owned(),
            agent_version: String::new(),
            kubernetes_version: String::new(),
        }
    }

    pub fn definition(&self) -> Definition {
        Definition {
            metadata: Metadata {
                name: self.name.clone(),
                labels: self.labels.clone(),
            },
            spec: Spec::Cluster(self.spec.clone()),
        }
    }

    /// The object of an inventory that it stands for.
    pub fn origin(&self) -> Option<&Origin> {
        let membership = self.membership.as_ref()?;
        (!membership.has_lapsed).then_some(&membership.origin)
    }

    /// Makes it independent of its inventory, until that lists it again.
    pub fn leave_inventory(&mut self) {
        if let Some(membership) = &mut self.membership {
            membership.has_lapsed = true;
        }
    }

    /// Its origin, if that is in `followed`. Any other is a leftover, which binds nobody.
    pub fn origin_in(&self, followed: Option<&Followed>) -> Option<&Origin> {
        let origin = self.origin()?;
        followed?.covers(origin).then_some(origin)
    }

    /// Notes that the cluster was last heard at `since`. A grace that is running runs on.
    pub fn unheard(&mut self, since: Millis, why: &str) {
        if self.link == Link::Live {
            (self.link, self.link_since) = (Link::Stale, since.max(self.link_since));
        }
        why.clone_into(&mut self.link_message);
    }

    /// Takes the cluster from the session that holds it.
    pub fn supersede(&mut self, epoch: i64) {
        (self.epoch, self.lease) = (epoch, 0);
    }
}

impl Identity {
    /// Checks that `uid` is the cluster that enrolled, or learns it. An empty one says nothing.
    pub fn confirm_uid(&mut self, uid: &str) -> Result<(), String> {
        if self.uid.is_empty() {
            uid.clone_into(&mut self.uid);
        } else if !uid.is_empty() && self.uid != uid {
            return Err(format!(
                "the name belongs to a cluster whose kube-system UID is {}, not {uid}: \
                 if it was rebuilt, join with a token made with --replace",
                self.uid
            ));
        }
        Ok(())
    }
}

pub fn not_enrolled(name: &str) -> String {
    format!("this key is not enrolled for cluster {name}: the cluster was removed or replaced")
}

/// Says why a cluster is not heard. With no word from its session, its hub is the cause.
pub fn unheard_message(since: Millis, why: &str) -> String {
    let why = if why.is_empty() {
        "the hub that it was connected to stopped"
    } else {
        why
    };
    format!("not heard since {:.0}: {why}", timestamp(since))
}

/// A custom resource may take a definition over from the API, and never the other way round.
pub fn check_owner(kind: Kind, name: &str, owner: Source, by: Source) -> Result<(), String> {
    if (owner, by) == (Source::Crd, Source::Api) {
        return Err(format!(
            "{} {name} comes from a custom resource on the management cluster: change it there",
            kind.as_str()
        ));
    }
    Ok(())
}

/// Says why a cluster's labels cannot be changed here, nor the cluster deleted.
pub fn from_inventory(name: &str, origin: &Origin) -> String {
    format!(
        "Cluster {name} and its labels come from {origin} on the management cluster: change it there"
    )
}
