//! How wide the watches for evidence are.
//!
//! Each watch costs a connection. They are narrow while they are few, and past that they share
//! one on their namespace, or on the whole cluster.

use std::collections::BTreeMap;

use vitals_common::extract::{SERVICE_NAME_LABEL, Scope, Source};

use crate::cluster::Target;

const NARROW_PER_NAMESPACE: usize = 2;
/// Nodes have no namespace to fall back on, and there may be thousands.
const NARROW_NODES: usize = 4;
const WATCHES_PER_SOURCE: usize = 64;

fn wide(source: Source, namespace: &str) -> Scope {
    Scope::new(source, namespace, "")
}

/// The scopes whose watch would serve `scope`, narrowest first.
pub fn covering(scope: &Scope) -> impl Iterator<Item = Scope> + use<> {
    [
        scope.clone(),
        wide(scope.source, &scope.namespace),
        wide(scope.source, ""),
    ]
    .into_iter()
}

/// The entries of `scopes` that a watch on `outer` serves.
pub fn within<'a, T>(
    outer: &'a Scope,
    scopes: &'a BTreeMap<Scope, T>,
) -> impl Iterator<Item = (&'a Scope, &'a T)> {
    let is_covered = move |scope: &Scope| match (&*outer.namespace, &*outer.filter) {
        ("", "") => scope.source == outer.source,
        (namespace, "") => scope.source == outer.source && scope.namespace == namespace,
        _ => scope == outer,
    };
    scopes
        .range(outer..)
        .take_while(move |(scope, _)| is_covered(scope))
}

/// What to watch for `scope`, unless a watch serves it already.
pub fn to_watch<N, W>(
    scope: Scope,
    needed: &BTreeMap<Scope, N>,
    watched: &BTreeMap<Scope, W>,
) -> Option<Scope> {
    if covering(&scope).any(|scope| watched.contains_key(&scope)) {
        return None;
    }
    let (namespace, cluster) = (wide(scope.source, &scope.namespace), wide(scope.source, ""));
    let most_narrow = match scope.source {
        Source::Nodes => NARROW_NODES,
        _ => NARROW_PER_NAMESPACE,
    };
    Some(if within(&cluster, watched).count() >= WATCHES_PER_SOURCE {
        cluster
    } else if within(&namespace, needed).nth(most_narrow).is_some() {
        namespace
    } else {
        scope
    })
}

pub fn target(scope: &Scope) -> Target {
    let (group, _, plural) = scope.source.names();
    let mut target = Target {
        group: group.into(),
        version: "v1".into(),
        plural: plural.into(),
        namespace: scope.namespace.clone(),
        is_evidence: true,
        ..Target::default()
    };
    match (scope.source, scope.filter.as_str()) {
        (Source::Events, _) => target.field_selector = "type=Warning",
        (_, "") => {}
        (Source::Pods | Source::ReplicaSets, selector) => target.label_selector = selector.into(),
        (Source::EndpointSlices, service) => {
            target.label_selector = format!("{SERVICE_NAME_LABEL}={service}");
        }
        (Source::Nodes | Source::Services | Source::ControlPlane, name) => {
            target.name = Some(name.into())
        }
    }
    target
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The watches for workloads that come one after another.
    fn watches(namespaces: usize, workloads_in_each: usize) -> Vec<Scope> {
        let (mut needed, mut watched) = (BTreeMap::new(), BTreeMap::new());
        for n in 0..namespaces * workloads_in_each {
            let scope = Scope::new(
                Source::Pods,
                &format!("ns{}", n % namespaces),
                &format!("app={n}"),
            );
            needed.insert(scope.clone(), ());
            watched.extend(to_watch(scope, &needed, &watched).map(|scope| (scope, ())));
        }
        for scope in needed.keys() {
            let serves = |watch| within(watch, &needed).any(|(served, ())| served == scope);
            assert!(watched.keys().any(serves), "{scope:?}");
        }
        watched.into_keys().collect()
    }

    #[test]
    fn watches_are_narrow_while_few_and_bounded_when_many() {
        assert!(watches(3, 2).iter().all(|scope| !scope.filter.is_empty()));
        assert_eq!(watches(1, 500).len(), NARROW_PER_NAMESPACE + 1);
        assert_eq!(watches(500, 2).len(), WATCHES_PER_SOURCE + 1);
    }
}
