//! Which images run where.

use axum::{
    Json,
    extract::{Query, State},
};
use serde::Deserialize;
use tokio::task::spawn_blocking;
use utoipa::IntoParams;
use vitals_common::{
    api::{HubVersion, Page, VersionView},
    verdict::CLUSTER_UNREACHABLE,
    versions::{Sighting, table},
};

use super::{
    access::Access,
    error::{ApiError, Result},
    query::{self, Selecting, Splitting},
    services::Hub,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OneAddon {
    /// Only this addon.
    addon: Option<String>,
}

/// The images that pods run, by addon and image: where, since when, and how healthy.
#[utoipa::path(
    get, path = "/api/v1/versions", params(OneAddon, Selecting, Splitting),
    responses((status = OK, body = Page<VersionView>))
)]
pub async fn list_versions(
    access: Access,
    one: Query<OneAddon>,
    selecting: Query<Selecting>,
    splitting: Query<Splitting>,
) -> Result<Json<Page<VersionView>>> {
    let (selector, by, fleet) = (
        selecting.parse()?,
        splitting.parse()?.map(String::from),
        access.fleet(),
    );
    let only = query::given(&one.addon)
        .map(|name| query::addon(&fleet, name))
        .transpose()?;
    let listing = spawn_blocking(move || {
        let clusters: Vec<_> = fleet.selected(&selector).collect();
        let addons = fleet.catalog.addons.iter().enumerate();
        let addons = addons.filter(|(at, _)| only.is_none_or(|only| only == *at));
        let rows = addons.flat_map(|(at, addon)| {
            let sightings = clusters.iter().filter_map(|cluster| {
                let cell = cluster.cell(at)?;
                Some(Sighting {
                    cluster: &cluster.record.name,
                    value: by.as_ref().and_then(|key| cluster.label(key)),
                    images: cell.running(),
                    stale: cell.stale,
                    lost: cell.reason == CLUSTER_UNREACHABLE,
                })
            });
            table(&addon.name, sightings)
        });
        Json(query::whole(rows.collect()))
    });
    listing.await.map_err(ApiError::internal)
}

/// The release of the hub that answers.
#[utoipa::path(get, path = "/api/v1/version", responses((status = OK, body = HubVersion)))]
pub async fn get_version(State(hub): Hub) -> Json<HubVersion> {
    let version = hub.version.clone();
    Json(HubVersion { version })
}
