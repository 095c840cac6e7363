//! Reading silences, and making one that begins now.

use axum::{
    Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use vitals_common::{
    Millis,
    api::{Page, SilenceRequest, SilenceState, SilenceStatus, SilenceView, Source},
    definition::{self, API_VERSION, CLUSTER_LABEL, Definition, Kind, Metadata, SilenceSpec, Spec},
    selector::Selector,
    staleness::millis,
    timestamp,
};

use super::{
    access::Access,
    error::{ApiError, Result},
    guard::catch_up,
    query::{self, Paging, Selecting},
    services::Hub,
};
use crate::mirror::{Fleet, Silence};

const LONGEST: Millis = 366 * 24 * 3_600_000;

/// Silences, by name. The selector is over their own labels.
#[utoipa::path(get, path = "/api/v1/silences", params(Selecting, Paging), responses((status = OK, body = Page<SilenceView>)))]
pub async fn list_silences(
    access: Access,
    selecting: Query<Selecting>,
    paging: Query<Paging>,
) -> Result<Json<Page<SilenceView>>> {
    let (selector, fleet) = (selecting.parse()?, access.fleet());
    let silences = fleet.catalog.silences.iter();
    let selected = silences.filter(|silence| selector.matches(&silence.defined.metadata.labels));
    let view = |silence| view(silence, fleet.moment.now);
    Ok(Json(paging.page(
        selected,
        |silence| &silence.defined.name,
        view,
    )))
}

/// A Silence, with who made it and when it holds.
#[utoipa::path(get, path = "/api/v1/silences/{silence}", responses((status = OK, body = SilenceView)))]
pub async fn get_silence(access: Access, Path(silence): Path<String>) -> Result<Json<SilenceView>> {
    let fleet = access.fleet();
    let found = find(&fleet, &silence).ok_or_else(|| ApiError::absent(Kind::Silence, &silence))?;
    Ok(Json(view(found, fleet.moment.now)))
}

/// Makes a Silence that begins now. The addons and the cluster that it names must exist.
#[utoipa::path(post, path = "/api/v1/silences", request_body = SilenceRequest, responses((status = OK, body = SilenceView)))]
pub async fn create_silence(
    State(hub): Hub,
    access: Access,
    Json(request): Json<SilenceRequest>,
) -> Result<Json<SilenceView>> {
    let definition = define(&access.fleet(), &access.caller.scope.clusters, request)?;
    let name = definition.metadata.name.clone();
    let by = (&access.caller, Source::Api);
    (hub.definitions
        .apply(vec![definition], by, &Default::default()))
    .await?;
    catch_up(&hub).await?;
    get_silence(access, Path(name)).await
}

/// It keeps to `scope`, whatever the request selects.
fn define(fleet: &Fleet, scope: &Selector, request: SilenceRequest) -> Result<Definition> {
    for addon in &request.addons {
        query::addon(fleet, addon)?;
    }
    let mut clusters = query::selector(&request.selector)?;
    if let Some(cluster) = &request.cluster {
        query::cluster(fleet, cluster)?;
        clusters
            .match_labels
            .insert(CLUSTER_LABEL.into(), cluster.clone());
    }
    if !scope.is_empty() && fleet.selected(&clusters).next().is_none() {
        let why = format!("the selector matches no cluster in your scope, {scope}");
        return Err(ApiError(StatusCode::FORBIDDEN, why));
    }
    let clusters = clusters.and(scope);
    let lasts = millis(request.r#for.0);
    if !(1000..=LONGEST).contains(&lasts) {
        return Err(ApiError::bad_request(
            "for: it must be between 1s and a year",
        ));
    }
    let name = request
        .name
        .clone()
        .unwrap_or_else(|| make_up_name(&request));
    if find(fleet, &name).is_some() {
        return Err(ApiError::conflict(format!(
            "there is a Silence {name} already"
        )));
    }
    let definition = Definition {
        metadata: Metadata {
            name,
            ..Metadata::default()
        },
        spec: Spec::Silence(SilenceSpec {
            addons: Some(request.addons).filter(|addons| !addons.is_empty()),
            clusters: Some(clusters).filter(|clusters| *clusters != Selector::default()),
            until: Some(timestamp(fleet.moment.now + lasts)),
            comment: request.comment,
            ..SilenceSpec::default()
        }),
    };
    definition::check(&definition).map_err(ApiError::bad_request)?;
    Ok(definition)
}

/// Such as `ingress-k3x9q2`.
fn make_up_name(request: &SilenceRequest) -> String {
    let subject = request.addons.first().or(request.cluster.as_ref());
    let subject: String = subject
        .map_or("silence", String::as_str)
        .chars()
        .take(50)
        .collect();
    let ending: String = (0..6).map(|_| fastrand::digit(36)).collect();
    format!("{}-{ending}", subject.trim_end_matches(['-', '.']))
}

fn find<'a>(fleet: &'a Fleet, name: &str) -> Option<&'a Silence> {
    (fleet.catalog.silences.iter()).find(|silence| *silence.defined.name == *name)
}

fn view(Silence { defined, timetable }: &Silence, now: Millis) -> SilenceView {
    let window = timetable.window(now);
    SilenceView {
        api_version: API_VERSION.to_owned(),
        kind: Kind::Silence,
        metadata: defined.metadata.clone(),
        spec: defined.spec.clone(),
        status: SilenceStatus {
            source: defined.source,
            created_by: defined.created_by.clone(),
            created_at: timestamp(defined.created_at),
            state: match &window {
                Some(window) if window.contains(&now) => SilenceState::Active,
                Some(_) => SilenceState::Pending,
                None => SilenceState::Expired,
            },
            starts_at: window.as_ref().map(|window| timestamp(window.start)),
            ends_at: window.map(|window| timestamp(window.end)),
        },
    }
}
