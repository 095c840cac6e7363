//! What one caller may see. Every handler reads the fleet, its alerts and its past through this,
//! so a scope is enforced here alone. Writes meet it in `store::edit`.

use std::{collections::HashMap, sync::Arc};

use axum::{extract::FromRequestParts, http::request::Parts};
use vitals_common::{
    Millis,
    api::{Caller, FleetIncident, Notice},
    definition::{CLUSTER_LABEL, Kind},
    selector::{Labels, Selector},
};

use super::{
    error::{ApiError, Result},
    services::Services,
};
use crate::{
    mirror::Fleet,
    store::{Conn, StoreError, incidents::StoredIncident},
};

#[derive(Clone)]
pub struct Access {
    pub caller: Caller,
    hub: Arc<Services>,
}

/// Which names a caller may learn of, those of what has since been deleted included.
pub struct Roster {
    caller: Caller,
    whole: Arc<Fleet>,
    within: Arc<Fleet>,
    /// The last labels of each deleted cluster and addon.
    retired: HashMap<String, Labels>,
    retired_addons: HashMap<String, Labels>,
}

impl<S: Sync> FromRequestParts<S> for Access {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let access = parts.extensions.get().cloned();
        access.ok_or_else(|| ApiError::internal("this route has no guard"))
    }
}

impl Access {
    pub(super) fn new(hub: Arc<Services>, caller: Caller) -> Self {
        Self { caller, hub }
    }

    /// As of the mirror's last update.
    pub fn fleet(&self) -> Arc<Fleet> {
        self.hub.mirror.read().within(&self.caller.scope)
    }

    /// It knows of nothing that was deleted.
    pub fn roster(&self) -> Roster {
        let whole = self.hub.mirror.read();
        Roster {
            caller: self.caller.clone(),
            within: whole.clone().within(&self.caller.scope),
            whole,
            retired: HashMap::new(),
            retired_addons: HashMap::new(),
        }
    }

    /// It knows of what was deleted since `from`, if the scope or `selector` needs its labels.
    pub async fn roster_since(
        &self,
        conn: &mut Conn,
        from: Millis,
        selector: &Selector,
    ) -> Result<Roster> {
        let mut roster = self.roster();
        if !selector.is_empty() || !self.caller.scope.clusters.is_empty() {
            for replaced in conn.replaced_since(Kind::Cluster, from).await? {
                let (name, mut labels) = (
                    replaced.definition.metadata.name,
                    replaced.definition.metadata.labels,
                );
                labels.insert(CLUSTER_LABEL.to_owned(), name.clone());
                roster.retired.insert(name, labels);
            }
        }
        if !self.caller.scope.addons.is_empty() {
            let replaced = conn.replaced_since(Kind::Addon, from).await?.into_iter();
            let metadata = replaced.map(|replaced| replaced.definition.metadata);
            roster.retired_addons = metadata.map(|addon| (addon.name, addon.labels)).collect();
        }
        Ok(roster)
    }

    /// The alerts that fire, in the order of their ids.
    pub async fn firing(&self) -> Result<Arc<[Notice]>> {
        let hub = &self.hub;
        let all = hub
            .firing
            .read(&hub.store, &hub.mirror, &hub.receivers)
            .await?;
        if self.caller.scope.is_whole() {
            return Ok(all);
        }
        let (roster, mut members) = (self.roster(), Arc::default());
        let is_cut = |notice: &Notice| notice.count > notice.clusters.len();
        if !self.caller.scope.clusters.is_empty() && all.iter().any(is_cut) {
            members = hub.firing.members(&hub.store, &hub.mirror).await?;
        }
        let narrow = |notice: &Notice| {
            roster.narrow_notice(notice, members.get(&notice.id).unwrap_or(&notice.clusters))
        };
        Ok(all.iter().filter_map(narrow).collect())
    }
}

impl Roster {
    pub fn is_whole(&self) -> bool {
        self.caller.scope.is_whole()
    }

    /// The fleet within the scope.
    pub fn fleet(&self) -> &Fleet {
        &self.within
    }

    /// Only to be read by what asks this roster about each name.
    pub fn whole_fleet(&self) -> Arc<Fleet> {
        self.whole.clone()
    }

    /// Whether both are there now, within the scope or not.
    pub fn are_present(&self, addon: &str, cluster: &str) -> bool {
        self.whole.catalog.addon(addon).is_some() && self.whole.cluster(cluster).is_some()
    }

    pub fn has_addon(&self, name: &str) -> bool {
        self.caller.scope.has_addon(name, |name| {
            let present = self
                .whole
                .catalog
                .addon(name)
                .map(|addon| &addon.metadata.labels);
            present.or_else(|| self.retired_addons.get(name))
        })
    }

    pub fn has_cluster(&self, name: &str) -> bool {
        self.selects(name, &Selector::default())
    }

    /// Whether the cluster is within the scope, and has the labels of `selector` or was deleted with them.
    pub fn selects(&self, name: &str, selector: &Selector) -> bool {
        let scope = &self.caller.scope.clusters;
        if scope.is_empty() && selector.is_empty() {
            return true;
        }
        match (self.whole.cluster(name), self.retired.get(name)) {
            (Some(cluster), _) => scope.matches(cluster.labels) && cluster.is_selected_by(selector),
            (None, Some(labels)) => scope.matches(labels) && selector.matches(labels),
            (None, None) => false,
        }
    }

    /// Of one that has ended, only the clusters that it names are known.
    pub fn past_notice(&self, notice: &Notice) -> Option<Notice> {
        match self.caller.scope.is_whole() {
            true => Some(notice.clone()),
            false => self.narrow_notice(notice, &notice.clusters),
        }
    }

    pub fn incident(
        &self,
        stored: &StoredIncident,
    ) -> std::result::Result<Option<FleetIncident>, StoreError> {
        if self.caller.scope.is_whole() {
            return stored.summary().map(Some);
        }
        let mut record = stored.record()?;
        record.narrow(
            |addon| self.has_addon(addon),
            |cluster| self.has_cluster(cluster),
        );
        let catalog = &self.within.catalog;
        Ok(record.describe(&catalog.dependencies).map(|mut incident| {
            (incident.silences).retain(|past| {
                catalog
                    .silences
                    .iter()
                    .any(|own| *own.defined.name == past.name)
            });
            incident
        }))
    }

    fn narrow_notice(&self, notice: &Notice, clusters: &[String]) -> Option<Notice> {
        let own = clusters
            .iter()
            .map(String::as_str)
            .filter(|name| self.has_cluster(name));
        let own = (!self.caller.scope.clusters.is_empty()).then(|| own.collect());
        notice.narrowed(own, |addon| self.has_addon(addon))
    }
}
