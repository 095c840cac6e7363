//! Reading definitions, with their counts by health.

use axum::{
    Json,
    extract::{Path, Query},
};
use vitals_common::{
    api::{
        AddonStatus, AddonView, ClusterStatus, ClusterView, Page, ProbeFieldView, RuleStatus,
        RuleView,
    },
    definition::{API_VERSION, HealthRuleSpec, Kind, Metadata},
    selector::Selector,
    timestamp,
};
use vitals_proto::feature;

use super::{
    access::Access,
    error::{ApiError, Result},
    query::{self, Paging, Selecting},
};
use crate::mirror::{Addon, ClusterNow, Defined, Tally};

/// Addons, by name. The selector is over their own labels.
#[utoipa::path(get, path = "/api/v1/addons", params(Selecting, Paging), responses((status = OK, body = Page<AddonView>)))]
pub async fn list_addons(
    access: Access,
    selecting: Query<Selecting>,
    paging: Query<Paging>,
) -> Result<Json<Page<AddonView>>> {
    let (selector, fleet) = (selecting.parse()?, access.fleet());
    let addons = fleet.catalog.addons.iter().zip(fleet.tallies());
    let addons = addons.filter(|(addon, _)| selector.matches(&addon.metadata.labels));
    Ok(Json(paging.page(
        addons,
        |(addon, _)| &addon.name,
        |(addon, tally)| addon_view(addon, tally),
    )))
}

/// An addon, with its clusters by health.
#[utoipa::path(get, path = "/api/v1/addons/{addon}", responses((status = OK, body = AddonView)))]
pub async fn get_addon(access: Access, Path(addon): Path<String>) -> Result<Json<AddonView>> {
    let fleet = access.fleet();
    let addon = query::addon(&fleet, &addon)?;
    let mut tally = Tally::default();
    for (_, cell) in fleet.column(addon, &Selector::default()) {
        tally.add(&cell);
    }
    Ok(Json(addon_view(&fleet.catalog.addons[addon], tally)))
}

/// Clusters, by name.
#[utoipa::path(get, path = "/api/v1/clusters", params(Selecting, Paging), responses((status = OK, body = Page<ClusterView>)))]
pub async fn list_clusters(
    access: Access,
    selecting: Query<Selecting>,
    paging: Query<Paging>,
) -> Result<Json<Page<ClusterView>>> {
    let (selector, fleet) = (selecting.parse()?, access.fleet());
    Ok(Json(paging.page(
        fleet.selected(&selector),
        |cluster| &cluster.record.name,
        cluster_view,
    )))
}

/// A cluster, with its connection and its addons by health.
#[utoipa::path(get, path = "/api/v1/clusters/{cluster}", responses((status = OK, body = ClusterView)))]
pub async fn get_cluster(access: Access, Path(cluster): Path<String>) -> Result<Json<ClusterView>> {
    Ok(Json(cluster_view(query::cluster(
        &access.fleet(),
        &cluster,
    )?)))
}

/// HealthRules, by name.
#[utoipa::path(get, path = "/api/v1/rules", params(Selecting, Paging), responses((status = OK, body = Page<RuleView>)))]
pub async fn list_rules(
    access: Access,
    selecting: Query<Selecting>,
    paging: Query<Paging>,
) -> Result<Json<Page<RuleView>>> {
    let (selector, fleet) = (selecting.parse()?, access.fleet());
    let rules = fleet
        .catalog
        .health_rules
        .iter()
        .filter(|rule| selector.matches(&rule.metadata.labels));
    Ok(Json(paging.page(rules, |rule| &rule.name, rule_view)))
}

/// A HealthRule.
#[utoipa::path(get, path = "/api/v1/rules/{rule}", responses((status = OK, body = RuleView)))]
pub async fn get_rule(access: Access, Path(rule): Path<String>) -> Result<Json<RuleView>> {
    let fleet = access.fleet();
    let found = fleet
        .catalog
        .health_rules
        .iter()
        .find(|known| *known.name == rule);
    Ok(Json(rule_view(found.ok_or_else(|| {
        ApiError::absent(Kind::HealthRule, &rule)
    })?)))
}

/// The probe fields that a cluster's agent is given.
#[utoipa::path(get, path = "/api/v1/clusters/{cluster}/probes", responses((status = OK, body = Page<ProbeFieldView>)))]
pub async fn list_probes(
    access: Access,
    Path(cluster): Path<String>,
) -> Result<Json<Page<ProbeFieldView>>> {
    let fleet = access.fleet();
    let plan = fleet
        .catalog
        .plan(query::cluster(&fleet, &cluster)?.labels, &feature::ALL);
    let views = plan.fields.iter().map(|planned| {
        let id = planned.field.identifier.clone();
        ProbeFieldView {
            addon: plan.addons[planned.addon].name.to_string(),
            group: id.group,
            resource: id.resource,
            kind: id.kind,
            namespace: id.namespace,
            name: id.name,
            label_selector: id.label_selector,
        }
    });
    Ok(Json(query::whole(views.collect())))
}

fn addon_view(addon: &Addon, tally: Tally) -> AddonView {
    AddonView {
        api_version: API_VERSION.to_owned(),
        kind: Kind::Addon,
        metadata: addon.metadata.clone(),
        spec: addon.spec.clone(),
        status: AddonStatus {
            source: addon.source,
            counts: tally.counts,
            stale: tally.stale.total(),
            stale_counts: tally.stale,
        },
    }
}

fn cluster_view(cluster: ClusterNow<'_>) -> ClusterView {
    let (record, Tally { counts, stale }) = (cluster.record, cluster.tally());
    ClusterView {
        api_version: API_VERSION.to_owned(),
        kind: Kind::Cluster,
        metadata: Metadata {
            name: record.name.clone(),
            labels: cluster.labels.clone(),
        },
        spec: record.spec.clone(),
        status: ClusterStatus {
            source: record.source,
            origin: record.origin().cloned(),
            connection: cluster.connection,
            since: timestamp(cluster.since),
            message: cluster.message(),
            health: cluster.health(counts),
            counts,
            stale_counts: stale,
            agent_version: record.agent_version.clone(),
            kubernetes_version: record.kubernetes_version.clone(),
            certificate_expires: record
                .identity
                .as_ref()
                .map(|identity| timestamp(identity.expires_at)),
        },
    }
}

fn rule_view(rule: &Defined<HealthRuleSpec>) -> RuleView {
    RuleView {
        api_version: API_VERSION.to_owned(),
        kind: Kind::HealthRule,
        metadata: rule.metadata.clone(),
        spec: rule.spec.clone(),
        status: RuleStatus {
            source: rule.source,
        },
    }
}
