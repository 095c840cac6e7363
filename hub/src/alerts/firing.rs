//! The alerts that fire, read from the store once for each change to them.

use std::sync::Arc;

use tokio::sync::Mutex;
use vitals_common::alerts::Notice;

use super::Receivers;
use crate::{
    mirror::Mirror,
    store::{Store, StoreError},
};

/// With the commit that last changed them.
#[derive(Default)]
pub struct Firing(Mutex<Option<(i64, Arc<[Notice]>)>>);

impl Firing {
    pub async fn read(
        &self,
        store: &Store,
        mirror: &Mirror,
        receivers: &Receivers,
    ) -> Result<Arc<[Notice]>, StoreError> {
        let mut known = self.0.lock().await;
        let version = mirror.read().moment.head.alerts_seq;
        if let Some((_, notices)) = known.as_ref().filter(|(seen, _)| *seen == version) {
            return Ok(notices.clone());
        }
        let mut notices = store.read().await?.firing_alerts().await?;
        notices.retain(|notice| receivers.lists(notice));
        notices.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(known.insert((version, notices.into())).1.clone())
    }
}
