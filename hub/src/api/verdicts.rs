//! Whole verdicts, down to resources and their feedback.

use axum::{Json, extract::Path, http::StatusCode};
use vitals_common::{
    api::Page,
    timestamp,
    verdict::{Condition, ConditionType, Health, ResourceVerdict, Status, Verdict},
};

use super::{
    access::Access,
    error::{ApiError, Result},
    query,
};
use crate::mirror::{Cell, ClusterNow};

/// An addon's verdict on a cluster.
#[utoipa::path(get, path = "/api/v1/addons/{addon}/clusters/{cluster}", responses((status = OK, body = Verdict)))]
pub async fn get_verdict(
    access: Access,
    Path((addon, cluster)): Path<(String, String)>,
) -> Result<Json<Verdict>> {
    let fleet = access.fleet();
    let found = query::cluster(&fleet, &cluster)?;
    let elsewhere = || format!("Addon {addon} does not apply to Cluster {cluster}");
    let position = query::addon(&fleet, &addon)?;
    let cell =
        (found.cell(position)).ok_or_else(|| ApiError(StatusCode::NOT_FOUND, elsewhere()))?;
    Ok(Json(Verdict {
        muting: found.muting(position, cell.health, &fleet.silences()),
        ..present(&addon, found, cell)
    }))
}

/// The verdict of each addon on a cluster.
#[utoipa::path(get, path = "/api/v1/clusters/{cluster}/addons", responses((status = OK, body = Page<Verdict>)))]
pub async fn list_cluster_addons(
    access: Access,
    Path(cluster): Path<String>,
) -> Result<Json<Page<Verdict>>> {
    let fleet = access.fleet();
    let cluster = query::cluster(&fleet, &cluster)?;
    let silences = fleet.silences();
    let verdicts = cluster.cells().map(|(addon, cell)| Verdict {
        muting: cluster.muting(addon, cell.health, &silences),
        ..present(&fleet.catalog.addons[addon].name, cluster, cell)
    });
    Ok(Json(query::whole(verdicts.collect())))
}

/// The stored verdict, as far as it can still be believed.
pub fn present(addon: &str, cluster: ClusterNow<'_>, cell: Cell<'_>) -> Verdict {
    let (reason, message, since) = (
        cell.reason.to_owned(),
        cell.message(),
        Some(timestamp(cell.since)),
    );
    let last_known = cell.last_known();
    let believed = (cell.verdict).filter(|_| !cell.unseen && last_known.is_none());
    let unknown = |r#type| Condition {
        r#type,
        status: Status::Unknown,
        reason: reason.clone(),
        message: message.clone(),
    };
    let conditions = Vec::from(match believed {
        Some(verdict) => verdict.conditions(),
        None => ConditionType::ALL.map(unknown),
    });
    let stored = cell.verdict.iter().flat_map(|verdict| &verdict.resources);
    let mut resources = merged(stored.map(|resource| resource.to_verdict()).collect());
    for resource in &mut resources {
        resource.stale = cell.stale;
        if believed.is_none() {
            (resource.health, resource.since, resource.pod) = (Health::Unknown, since, None);
            (resource.reason, resource.message) = (reason.clone(), message.clone());
            resource.conditions.clone_from(&conditions);
            resource.warnings.clear();
        }
    }
    Verdict {
        addon: addon.to_owned(),
        cluster: cluster.record.name.clone(),
        health: cell.health,
        reason,
        message,
        since,
        stale: cell.stale,
        last_known,
        muting: Default::default(),
        conditions,
        warnings: cell.notes().warnings.clone(),
        resources,
    }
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
