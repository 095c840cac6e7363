//! The fleet as a caller with a scope sees it: as if there were no other addons or clusters.

use std::sync::Arc;

use vitals_common::{
    access::Scope,
    selector::{Labels, Operator, Selector},
};

use super::{
    catalog::{Addon, Narrowing, Silence},
    fleet::Fleet,
};
use crate::sync::lock;

impl Fleet {
    pub fn within(self: Arc<Self>, scope: &Scope) -> Arc<Self> {
        if scope.is_whole() {
            return self;
        }
        let key = format!("{};{}", scope.addons, scope.clusters);
        let known = lock(&self.catalog.narrowed).get(&key).cloned();
        let known = known.filter(|known| known.records_seq == self.records_seq);
        let narrowing = known.unwrap_or_else(|| Arc::new(self.narrow(scope)));
        lock(&self.catalog.narrowed).insert(key, narrowing.clone());
        Arc::new(Self {
            catalog: narrowing.catalog.clone(),
            narrowing: Some(narrowing),
            ..Arc::unwrap_or_clone(self)
        })
    }

    fn narrow(&self, scope: &Scope) -> Narrowing {
        let addons = self.catalog.addons.iter().enumerate();
        let addons = addons.filter(|(_, addon)| scope.addons.matches(&addon.metadata.labels));
        let (positions, addons): (_, Vec<_>) =
            addons.map(|(at, addon)| (at, addon.clone())).unzip();
        let clusters = self.clusters().map(|cluster| cluster.labels);
        let clusters: Vec<_> = clusters
            .filter(|labels| scope.clusters.matches(labels))
            .collect();
        let silences = self.catalog.silences.iter();
        let silences =
            silences.filter_map(|silence| narrow_silence(silence, scope, &addons, &clusters));
        let silences = silences.collect();
        Narrowing {
            catalog: Arc::new(self.catalog.with(addons, silences)),
            positions,
            clusters: scope.clusters.clone(),
            records_seq: self.records_seq,
        }
    }
}

/// A silence shows where it holds within the scope, without the names of what else it covers.
fn narrow_silence(
    silence: &Silence,
    scope: &Scope,
    addons: &[Addon],
    clusters: &[&Labels],
) -> Option<Silence> {
    let mut defined = silence.defined.clone();
    if let Some(names) = defined
        .spec
        .addons
        .as_mut()
        .filter(|_| !scope.addons.is_empty())
    {
        names.retain(|name| addons.iter().any(|addon| *addon.name == **name));
        names.first()?;
    }
    if let Some(selector) = defined
        .spec
        .clusters
        .as_mut()
        .filter(|_| !scope.clusters.is_empty())
    {
        if clusters.iter().any(|labels| selector.matches(labels)) {
            forget_other_values(selector, clusters);
        } else if !selector.is_within(&scope.clusters) {
            return None;
        }
    }
    Some(Silence::new(defined))
}

/// It matches the same of `clusters` afterwards.
fn forget_other_values(selector: &mut Selector, clusters: &[&Labels]) {
    selector.match_expressions.retain_mut(|requirement| {
        let key = &requirement.key;
        (requirement.values)
            .retain(|value| clusters.iter().any(|labels| labels.get(key) == Some(value)));
        requirement.operator != Operator::NotIn || !requirement.values.is_empty()
    });
}
