//! Whole verdicts, down to resources and their feedback.

use axum::{
    Json,
    extract::{Path, State},
    http::StatusCode,
};
use vitals_common::{
    api::Page,
    timestamp,
    verdict::{Health, ResourceVerdict, Verdict},
};

use super::{
    Hub,
    error::{ApiError, Result},
    query,
};
use crate::{
    mirror::{Cell, Fleet},
    store::states::{StoredVerdict, unknown_conditions},
};

/// An addon's verdict on a cluster.
#[utoipa::path(get, path = "/api/v1/addons/{addon}/clusters/{cluster}", responses((status = OK, body = Verdict)))]
pub async fn get_verdict(
    State(hub): Hub,
    Path((addon, cluster)): Path<(String, String)>,
) -> Result<Json<Verdict>> {
    let stored = hub.verdicts(&[(&cluster, &addon)]).await?;
    let stored = stored.into_values().next().unwrap_or_default();
    Ok(Json(present(&hub.mirror.read(), &cluster, &addon, stored)?))
}

/// The verdict of each addon on a cluster.
#[utoipa::path(get, path = "/api/v1/clusters/{cluster}/addons", responses((status = OK, body = Page<Verdict>)))]
pub async fn list_cluster_addons(
    State(hub): Hub,
    Path(cluster): Path<String>,
) -> Result<Json<Page<Verdict>>> {
    let addons: Vec<_> = {
        let fleet = hub.mirror.read();
        query::cluster(&fleet, &cluster)?
            .cells()
            .map(|(at, _)| fleet.catalog.addons[at].name.clone())
            .collect()
    };
    let pairs: Vec<_> = addons
        .iter()
        .map(|addon| (cluster.as_str(), &**addon))
        .collect();
    let mut stored = hub.verdicts(&pairs).await?;
    let fleet = hub.mirror.read();
    let verdicts = addons.iter().filter_map(|addon| {
        let stored = stored
            .remove(&(cluster.clone(), addon.to_string()))
            .unwrap_or_default();
        present(&fleet, &cluster, addon, stored).ok()
    });
    Ok(Json(query::whole(verdicts.collect())))
}

/// The stored verdict, as far as it can still be believed.
pub fn present(
    fleet: &Fleet,
    cluster: &str,
    addon: &str,
    stored: StoredVerdict,
) -> Result<Verdict> {
    let StoredVerdict {
        state,
        mut conditions,
        resources,
    } = stored;
    let cell =
        query::cluster(fleet, cluster)?.cell_with(query::addon(fleet, addon)?, state.as_ref());
    let elsewhere = || format!("Addon {addon} does not apply to Cluster {cluster}");
    let cell = cell.ok_or_else(|| ApiError(StatusCode::NOT_FOUND, elsewhere()))?;
    let (reason, message, since) = (
        cell.reason.to_owned(),
        cell.message(),
        Some(timestamp(cell.since)),
    );
    if cell.unseen {
        conditions = unknown_conditions(&reason, &message);
    }
    let mut resources = merged(resources);
    let last_known = cell.last_known();
    for resource in &mut resources {
        resource.stale = cell.stale;
        if cell.unseen || last_known.is_some() {
            (resource.health, resource.since, resource.pod) = (Health::Unknown, since, None);
            (resource.reason, resource.message) = (reason.clone(), message.clone());
            resource.conditions.clone_from(&conditions);
            resource.warnings.clear();
        }
    }
    let (addon, cluster, Cell { health, stale, .. }) = (addon.to_owned(), cluster.to_owned(), cell);
    Ok(Verdict {
        addon,
        cluster,
        health,
        reason,
        message,
        since,
        stale,
        last_known,
        conditions,
        warnings: cell.notes().warnings.clone(),
        resources,
    })
}

/// Sorts resources, and makes one of each that several probes matched.
fn merged(mut resources: Vec<ResourceVerdict>) -> Vec<ResourceVerdict> {
    resources.sort_by(|a, b| (&a.id, a.health, &a.message).cmp(&(&b.id, b.health, &b.message)));
    resources.dedup_by(|later, kept| {
        let same = later.id == kept.id;
        if same {
            later.feedback.append(&mut kept.feedback);
            kept.feedback = std::mem::take(&mut later.feedback);
        }
        same
    });
    resources
}
