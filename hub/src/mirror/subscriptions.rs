//! Tells a session when its cluster, or a definition, has changed.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::sync::Notify;

use crate::sync::lock;

/// By cluster. One has two only while a new stream takes over from an old one.
#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<Arc<str>, Vec<Arc<Notify>>>>);

pub struct Subscription<'a> {
    all: &'a Subscriptions,
    cluster: Arc<str>,
    pub changed: Arc<Notify>,
}

impl Subscriptions {
    pub fn subscribe(&self, cluster: &Arc<str>) -> Subscription<'_> {
        let changed = Arc::new(Notify::new());
        let mut all = lock(&self.0);
        (all.entry(cluster.clone()).or_default()).push(changed.clone());
        Subscription {
            all: self,
            cluster: cluster.clone(),
            changed,
        }
    }

    /// Clusters with a stream to this hub.
    pub fn count(&self) -> usize {
        lock(&self.0).len()
    }

    pub fn notify(&self, cluster: &str) {
        let all = lock(&self.0);
        (all.get(cluster).into_iter().flatten()).for_each(|changed| changed.notify_one());
    }

    pub fn notify_all(&self) {
        (lock(&self.0).values().flatten()).for_each(|changed| changed.notify_one());
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        let mut all = lock(&self.all.0);
        if let Some(others) = all.get_mut(&self.cluster) {
            others.retain(|other| !Arc::ptr_eq(other, &self.changed));
            if others.is_empty() {
                all.remove(&self.cluster);
            }
        }
    }
}
