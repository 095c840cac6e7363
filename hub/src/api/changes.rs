//! Storing and deleting definitions.

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{
    api::{AddonView, Applied, Caller, ClusterView, Page, RuleView, SilenceView, Source},
    definition::{self, Definition, Kind},
};

use super::services::Services;
use super::{
    definitions,
    error::{ApiError, Result},
    guard::catch_up,
    query,
    services::Hub,
    silences,
};
use crate::store::definitions::ApplyOptions;

type By = Extension<Caller>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Applying {
    /// Says what would change, and changes nothing.
    #[serde(default)]
    dry_run: bool,
    /// Deletes the Addons and HealthRules that came through the API and are not in the body.
    #[serde(default)]
    prune: bool,
}

/// Stores definitions, all or none.
#[utoipa::path(
    post, path = "/api/v1/apply", params(Applying),
    request_body(content = String, content_type = "application/yaml", description = "Definitions, in YAML or JSON"),
    responses((status = OK, body = Page<Applied>))
)]
pub async fn apply(
    State(hub): Hub,
    by: By,
    applying: Query<Applying>,
    body: String,
) -> Result<Json<Page<Applied>>> {
    let options = ApplyOptions {
        dry_run: applying.dry_run,
        prune: applying.prune,
    };
    let (definitions, by) = (parse(body).await?, (by.name.as_str(), Source::Api));
    let applied = hub.definitions.apply(&definitions, by, options).await?;
    Ok(Json(query::whole(applied)))
}

/// All kinds are stored and deleted alike.
macro_rules! handlers {
    ($kind:expr, $view:ident, $path:literal, $name:ident, $put:ident, $delete:ident, $get:path) => {
        /// Stores one definition.
        #[utoipa::path(
            put, path = $path,
            request_body(content = String, content_type = "application/yaml", description = "The definition, in YAML or JSON"),
            responses((status = OK, body = $view))
        )]
        pub async fn $put(State(hub): Hub, by: By, Path($name): Path<String>, body: String) -> Result<Json<$view>> {
            put(&hub, &by, $kind, &$name, body).await?;
            $get(State(hub), Path($name)).await
        }

        /// Deletes one definition. Deleting a Cluster also ends its stream and voids its key.
        #[utoipa::path(delete, path = $path, responses((status = OK, body = Applied)))]
        pub async fn $delete(State(hub): Hub, by: By, Path($name): Path<String>) -> Result<Json<Applied>> {
            Ok(Json(hub.definitions.delete($kind, &$name, (&by.name, Source::Api)).await?))
        }
    };
}
handlers!(
    Kind::Addon,
    AddonView,
    "/api/v1/addons/{addon}",
    addon,
    put_addon,
    delete_addon,
    definitions::get_addon
);
handlers!(
    Kind::Cluster,
    ClusterView,
    "/api/v1/clusters/{cluster}",
    cluster,
    put_cluster,
    delete_cluster,
    definitions::get_cluster
);
handlers!(
    Kind::HealthRule,
    RuleView,
    "/api/v1/rules/{rule}",
    rule,
    put_rule,
    delete_rule,
    definitions::get_rule
);
handlers!(
    Kind::Silence,
    SilenceView,
    "/api/v1/silences/{silence}",
    silence,
    put_silence,
    delete_silence,
    silences::get_silence
);

async fn put(hub: &Services, by: &Caller, kind: Kind, name: &str, body: String) -> Result<()> {
    let definitions = parse(body).await?;
    if !matches!(definitions.as_slice(), [only] if only.kind() == kind && only.metadata.name == name)
    {
        return Err(ApiError::bad_request(format!(
            "the body must be the one {} named {name}",
            kind.as_str()
        )));
    }
    let (by, options) = ((by.name.as_str(), Source::Api), ApplyOptions::default());
    hub.definitions.apply(&definitions, by, options).await?;
    Ok(catch_up(hub).await?)
}

/// On a thread of its own, since a large body takes long enough to hold up agents.
async fn parse(body: String) -> Result<Vec<Definition>> {
    let parsed = tokio::task::spawn_blocking(move || definition::parse("body", &body)).await;
    match parsed
        .map_err(ApiError::internal)?
        .map_err(ApiError::bad_request)?
    {
        definitions if definitions.is_empty() => {
            Err(ApiError::bad_request("the body has no definitions"))
        }
        definitions => Ok(definitions),
    }
}
