//! Resolves the words of probes to what the API server serves, one group at a time, so that a
//! broken group spoils no other.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    time::Duration,
};

use serde::Deserialize;
use tokio::{
    sync::Notify,
    time::{sleep, timeout},
};
use vitals_common::extract::KindFacts;
use vitals_proto::v1::{Outcome, ResourceIdentifier};

pub use super::crd::{changes as crd_changes, may_define};
use super::{Api, ApiError, Fault, Target, crd, is_path_segment};

/// Discovery lags behind a change of a CRD, so it is asked again after each of these pauses.
const ECHOES_MS: [u64; 3] = [300, 1_000, 3_000];
/// A failure must outlast this. While a CRD goes, its version is listed but answers 404.
const SECOND_TRY_AFTER: Duration = Duration::from_millis(500);

/// How a probe names a kind, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Word {
    Resource(String),
    Kind(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Served {
    /// Every object of the kind.
    pub collection: Target,
    pub kind: String,
    pub namespaced: bool,
    pub facts: KindFacts,
}

pub type Resolutions = BTreeMap<Word, Result<Served, Fault>>;

pub enum Finding {
    Resolved(Resolutions),
    /// It is the whole API server that fails.
    ApiLost(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Group {
    preferred_version: Version,
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
}

#[derive(Deserialize)]
struct ResourceList {
    resources: Option<Vec<Resource>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    name: String,
    singular_name: String,
    short_names: Vec<String>,
    kind: String,
    namespaced: bool,
}

impl Word {
    pub fn of(identifier: &ResourceIdentifier) -> Self {
        match identifier.resource.as_str() {
            "" => Self::Kind(identifier.kind.to_ascii_lowercase()),
            resource => Self::Resource(resource.to_ascii_lowercase()),
        }
    }

    fn text(&self) -> &str {
        let (Self::Resource(text) | Self::Kind(text)) = self;
        text
    }

    /// A full name wins over another kind's short name.
    fn find<'a>(&self, resources: &'a [Resource]) -> Option<&'a Resource> {
        let is = |name: &String| name.eq_ignore_ascii_case(self.text());
        let kinds = || resources.iter().filter(|r| is_path_segment(&r.name));
        let by_kind = || kinds().find(|r| is(&r.kind));
        match self {
            Self::Kind(_) => by_kind(),
            Self::Resource(_) => (kinds().find(|r| is(&r.name) || is(&r.singular_name)))
                .or_else(by_kind)
                .or_else(|| kinds().find(|r| r.short_names.iter().any(is))),
        }
    }
}

/// Resolves `words` now, when `poked`, and from time to time while one is not served: an
/// aggregated API comes with no CRD to announce it.
pub async fn follow<Told: Future<Output = ()>>(
    api: &Api,
    group: &str,
    words: &BTreeSet<Word>,
    poked: &Notify,
    tell: impl Fn(Finding) -> Told,
) -> Infallible {
    let mut echoes = [].iter();
    loop {
        let mut resolutions = resolve(api, group, words).await;
        if has_failure(&resolutions) {
            sleep(SECOND_TRY_AFTER).await;
            resolutions = resolve(api, group, words).await;
        }
        let failed = has_failure(&resolutions);
        let pause = match echoes.next() {
            Some(millis) => Duration::from_millis(*millis),
            None if failed => api.interval(),
            None if resolutions.values().any(Result::is_err) => api.interval() * 8,
            None => Duration::MAX,
        };
        let lost = match failed {
            true => api.cluster_uid().await.err(),
            false => None,
        };
        tell(lost.map_or(Finding::Resolved(resolutions), |cause| {
            Finding::ApiLost(cause.to_string())
        }))
        .await;
        if timeout(pause, poked.notified()).await.is_ok() {
            echoes = ECHOES_MS.iter();
        }
    }
}

fn has_failure(resolutions: &Resolutions) -> bool {
    let mut faults = resolutions.values().filter_map(|r| r.as_ref().err());
    faults.any(|fault| fault.outcome != Outcome::NotServed)
}

async fn resolve(api: &Api, group: &str, words: &BTreeSet<Word>) -> Resolutions {
    let mut found = Resolutions::new();
    let (versions, mut failure) = match versions(api, group).await {
        Ok(versions) => (versions, None),
        Err(fault) => (Vec::new(), Some(fault)),
    };
    for version in versions {
        if found.len() == words.len() {
            break;
        }
        let path = path_of(group, &version);
        let resources = match api.get::<ResourceList>(&path).await {
            Ok(list) => list.resources.unwrap_or_default(),
            Err(error) => {
                failure.get_or_insert(Fault::of(&format!("get {path}"), &error));
                continue;
            }
        };
        for word in words {
            if let Some(resource) = word.find(&resources).filter(|_| !found.contains_key(word)) {
                let served = describe(api, group, &version, resource, &resources).await;
                found.insert(word.clone(), served);
            }
        }
    }
    for word in words {
        let absent = || failure.clone().unwrap_or_else(|| not_served(group, word));
        found.entry(word.clone()).or_insert_with(|| Err(absent()));
    }
    found
}

fn path_of(group: &str, version: &str) -> String {
    match group {
        "" => format!("/api/{version}"),
        _ => format!("/apis/{group}/{version}"),
    }
}

/// The collection of `kind` in one version, if that is served, and whether it has namespaces.
pub async fn find_kind(
    api: &Api,
    group: &str,
    version: &str,
    kind: &str,
) -> Result<Option<(Target, bool)>, ApiError> {
    let resources = match api.get::<ResourceList>(&path_of(group, version)).await {
        Err(error) if error.is_not_found() => return Ok(None),
        list => list?.resources.unwrap_or_default(),
    };
    Ok(Word::Kind(kind.into()).find(&resources).map(|resource| {
        let collection = Target {
            group: group.into(),
            version: version.into(),
            plural: resource.name.clone(),
            ..Target::default()
        };
        (collection, resource.namespaced)
    }))
}

/// The preferred version first. A group that is not served has none.
async fn versions(api: &Api, group: &str) -> Result<Vec<String>, Fault> {
    if group.is_empty() {
        return Ok(vec!["v1".into()]);
    }
    if !is_path_segment(group) {
        return Ok(Vec::new());
    }
    let path = format!("/apis/{group}");
    let found: Group = match api.get(&path).await {
        Ok(found) => found,
        Err(error) if error.is_not_found() => Group::default(),
        Err(error) => return Err(Fault::of(&format!("get {path}"), &error)),
    };
    let mut versions: Vec<_> = found.versions.into_iter().map(|v| v.version).collect();
    versions.retain(|version| is_path_segment(version));
    versions.sort_by_key(|version| *version != found.preferred_version.version);
    Ok(versions)
}

async fn describe(
    api: &Api,
    group: &str,
    version: &str,
    resource: &Resource,
    beside: &[Resource],
) -> Result<Served, Fault> {
    let collection = Target {
        group: group.into(),
        version: version.into(),
        plural: resource.name.clone(),
        ..Target::default()
    };
    let status = format!("{}/status", resource.name);
    let subresource = beside.iter().any(|other| other.name == status);
    Ok(Served {
        facts: crd::facts(api, &collection, subresource).await?,
        collection,
        kind: resource.kind.clone(),
        namespaced: resource.namespaced,
    })
}

fn not_served(group: &str, word: &Word) -> Fault {
    let group = if group.is_empty() { "core" } else { group };
    let message = format!("the cluster serves no {} in the group {group}", word.text());
    Fault::new(Outcome::NotServed, message)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_word_finds_its_resource_however_it_is_spelled() {
        let resources: Vec<Resource> = serde_json::from_value(json!([
            {"name": "widgets/status", "kind": "Widget"},
            {"name": "gadgets", "kind": "Gadget", "shortNames": ["widget"]},
            {"name": "widgets", "singularName": "widget", "kind": "Widget", "shortNames": ["wd"]},
        ]))
        .unwrap();
        let find = |resource: &str, kind: &str| {
            let identifier = ResourceIdentifier {
                resource: resource.into(),
                kind: kind.into(),
                ..ResourceIdentifier::default()
            };
            let found = Word::of(&identifier).find(&resources);
            found.map(|resource| resource.name.as_str())
        };
        for resource in ["widgets", "Widget", "WD"] {
            assert_eq!(find(resource, ""), Some("widgets"), "{resource}");
        }
        assert_eq!(find("", "wIDGET"), Some("widgets"));
        assert_eq!(find("", "wd"), None);
        assert_eq!(find("widgets/status", ""), None);
        assert_eq!(find("", ""), None);
    }
}
