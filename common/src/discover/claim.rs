//! Which addon an object belongs to.

use std::collections::{BTreeMap, BTreeSet};

use super::Survey;
use crate::{names::to_name, selector::Labels, verdict::ResourceId};

/// What an object's metadata says that it belongs to. The more telling is the lesser.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    source: Source,
    name: String,
    /// Helm lets each namespace have a release of one name. Empty for other sources.
    release_namespace: String,
    /// The name is of what installed it, and not only of an application or a namespace.
    names_a_release: bool,
    /// The workload whose addon it is in, whatever the rest says.
    workload: Option<ResourceId>,
    /// A Flux or Argo CD object lists it, whose probe covers it.
    is_part: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Helm,
    GitOps,
    Labels,
    Namespace,
}

impl Claim {
    pub fn of(namespace: &str, labels: &Labels, annotations: &Labels) -> Self {
        let label = |key: &str| labels.get(key).map(String::as_str);
        let annotation = |key: &str| annotations.get(key).map(String::as_str);
        // `APP:GROUP/KIND:NAMESPACE/NAME`, where APP may be `NAMESPACE_APP`.
        let argo_application = annotation("argocd.argoproj.io/tracking-id")
            .and_then(|id| id.split(':').next()?.rsplit('_').next());
        let by_helm = |key| matches!(label(key), Some("Helm" | "Tiller"));
        let instance = label("app.kubernetes.io/instance");
        let releases = [
            // Flux prefixes the release with its target namespace, so its own name is the better.
            (Source::Helm, label("helm.toolkit.fluxcd.io/name")),
            (Source::Helm, annotation("meta.helm.sh/release-name")),
            (Source::GitOps, argo_application),
            (Source::GitOps, label("argocd.argoproj.io/instance")),
            (Source::GitOps, label("kustomize.toolkit.fluxcd.io/name")),
            (
                Source::Labels,
                label("release").filter(|_| by_helm("heritage")),
            ),
            (Source::Labels, instance),
        ];
        let applications = [
            (Source::Labels, label("app.kubernetes.io/part-of")),
            (Source::Labels, label("app.kubernetes.io/name")),
        ];
        let named = |(source, name): (Source, Option<&str>)| Some((source, to_name(name?)?));
        let release = releases.into_iter().find_map(named);
        let names_a_release = release.is_some();
        let (source, name) = release
            .or_else(|| applications.into_iter().find_map(named))
            .unwrap_or_else(|| (Source::Namespace, namespace.to_owned()));
        let release_namespace = match source {
            Source::Helm => annotation("meta.helm.sh/release-namespace").unwrap_or(namespace),
            _ => "",
        };
        Self {
            source,
            name,
            release_namespace: release_namespace.to_owned(),
            names_a_release,
            workload: None,
            is_part: false,
        }
    }

    /// The claim of a Flux or Argo CD object, which is a release of its own name.
    pub(super) fn of_owner(owner: &ResourceId) -> Option<Self> {
        let is_helm = owner.kind == "HelmRelease";
        Some(Self {
            source: if is_helm {
                Source::Helm
            } else {
                Source::GitOps
            },
            name: to_name(&owner.name)?,
            release_namespace: if is_helm { &owner.namespace } else { "" }.to_owned(),
            names_a_release: true,
            workload: None,
            is_part: false,
        })
    }

    pub(super) fn as_part(&self) -> Self {
        Self {
            is_part: true,
            ..self.clone()
        }
    }

    pub(super) fn is_part(&self) -> bool {
        self.is_part
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn names_a_release(&self) -> bool {
        self.names_a_release
    }

    pub(super) fn workload(&self) -> Option<&ResourceId> {
        self.workload.as_ref()
    }

    pub(super) fn attached_to(&self, workload: &ResourceId) -> Self {
        Self {
            workload: Some(workload.clone()),
            ..self.clone()
        }
    }

    /// Whether both name one addon.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let (here, there) = (&self.release_namespace, &other.release_namespace);
        self.name == other.name && (here == there || here.is_empty() || there.is_empty())
    }
}

/// The addon of each object that is attached to no other, which is the same on every cluster.
pub fn settle<'a>(surveys: &[&'a Survey]) -> BTreeMap<&'a ResourceId, String> {
    let ambiguous: BTreeSet<_> = surveys
        .iter()
        .flat_map(|survey| repeated_releases(survey))
        .collect();
    let mut claims: BTreeMap<&ResourceId, BTreeSet<(Source, String)>> = BTreeMap::new();
    for (id, claim) in surveys.iter().copied().flat_map(unattached) {
        let qualified = (claim.source == Source::Helm && ambiguous.contains(&claim.name))
            .then(|| to_name(&format!("{}-{}", claim.name, claim.release_namespace)));
        let name = qualified.flatten().unwrap_or_else(|| claim.name.clone());
        claims.entry(id).or_default().insert((claim.source, name));
    }

    // An ApplicationSet calls one addon `eu-ingress` here and `us-ingress` there.
    let mut aliases = BTreeMap::new();
    for claims in claims.values_mut() {
        let best = claims.first().map(|(source, _)| *source);
        claims.retain(|(source, _)| Some(*source) == best);
        if claims.len() > 1 {
            let names: Vec<_> = claims.iter().map(|(_, name)| name.as_str()).collect();
            let shared = shared_words(&names);
            for claim in claims.iter() {
                aliases
                    .entry(claim.clone())
                    .or_insert_with(|| shared.clone());
            }
        }
    }
    let settled = claims.into_iter().filter_map(|(id, mut claims)| {
        let claim = claims.pop_first()?;
        Some((id, aliases.get(&claim).cloned().unwrap_or(claim.1)))
    });
    settled.collect()
}

fn unattached(survey: &Survey) -> impl Iterator<Item = (&ResourceId, &Claim)> {
    survey.iter().filter(|(_, claim)| claim.workload.is_none())
}

/// The names that releases in several namespaces of one cluster have.
fn repeated_releases(survey: &Survey) -> impl Iterator<Item = &String> {
    let mut namespaces = BTreeMap::new();
    let releases = unattached(survey).map(|(_, claim)| claim);
    let releases = releases.filter(|claim| claim.source == Source::Helm);
    releases.filter_map(move |claim| {
        let first = *namespaces
            .entry(&claim.name)
            .or_insert(&claim.release_namespace);
        (*first != claim.release_namespace).then_some(&claim.name)
    })
}

/// The words that all of `names` have or, if there are none, the first name.
fn shared_words(names: &[&str]) -> String {
    let first = names.first().copied().unwrap_or_default();
    let in_all = |word: &&str| {
        names
            .iter()
            .all(|name| name.split('-').any(|other| other == *word))
    };
    let words: Vec<_> = first.split('-').filter(in_all).collect();
    to_name(&words.join("-")).unwrap_or_else(|| first.to_owned())
}
