//! The alerts that fire, read from the store once for each change to them.

use std::{collections::HashMap, sync::Arc};

use tokio::sync::Mutex;
use vitals_common::alerts::Notice;

use super::Receivers;
use crate::{
    mirror::Mirror,
    store::{Store, StoreError},
};

/// All the clusters of each alert, by its id. A notice names only the first.
type Members = HashMap<String, Vec<String>>;

/// Each with the commit that last changed them.
#[derive(Default)]
pub struct Firing {
    notices: Mutex<Option<(i64, Arc<[Notice]>)>>,
    members: Mutex<Option<(i64, Arc<Members>)>>,
}

impl Firing {
    pub async fn read(
        &self,
        store: &Store,
        mirror: &Mirror,
        receivers: &Receivers,
    ) -> Result<Arc<[Notice]>, StoreError> {
        let mut known = self.notices.lock().await;
        let version = mirror.read().moment.head.alerts_seq;
        if let Some((_, notices)) = known.as_ref().filter(|(seen, _)| *seen == version) {
            return Ok(notices.clone());
        }
        let mut notices = store.read().await?.firing_alerts().await?;
        notices.retain(|notice| receivers.lists(notice));
        notices.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(known.insert((version, notices.into())).1.clone())
    }

    pub async fn members(
        &self,
        store: &Store,
        mirror: &Mirror,
    ) -> Result<Arc<Members>, StoreError> {
        let mut known = self.members.lock().await;
        let version = mirror.read().moment.head.alerts_seq;
        if let Some((_, members)) = known.as_ref().filter(|(seen, _)| *seen == version) {
            return Ok(members.clone());
        }
        let ledger = store.read().await?.alert_ledger().await?;
        let members = ledger.values().filter_map(|alert| {
            Some((
                alert.firing.as_ref()?.id.clone(),
                alert.affected().map(String::from).collect(),
            ))
        });
        Ok(known
            .insert((version, Arc::new(members.collect())))
            .1
            .clone())
    }
}
