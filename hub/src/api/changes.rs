//! Storing and deleting definitions.

use axum::{
    Json,
    extract::{Path, Query, State},
};
use serde::Deserialize;
use serde_json::json;
use utoipa::IntoParams;
use vitals_common::{
    api::{
        AddonView, Applied, ClusterView, Difference, LabelRequest, Page, RuleView, SilenceView,
        Source, Targets,
    },
    definition::{self, Definition, Kind},
};

use super::{
    access::Access,
    definitions,
    error::{ApiError, Result},
    guard::catch_up,
    query,
    services::{Hub, Services},
    silences,
};
use crate::{
    definitions::{ApplyOptions, Which},
    store::edit::Changed,
};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Applying {
    /// Says what would change, and changes nothing.
    #[serde(default)]
    dry_run: bool,
    /// Deletes the Addons and HealthRules that came through the API, that the caller may write, and that are not in the body.
    #[serde(default)]
    prune: bool,
    /// Only definitions with these labels are stored or pruned.
    selector: Option<String>,
}

/// Stores definitions, all or none.
#[utoipa::path(
    post, path = "/api/v1/apply", params(Applying),
    request_body(content = String, content_type = "application/yaml", description = "Definitions, in YAML or JSON"),
    responses((status = OK, body = Page<Applied>))
)]
pub async fn apply(
    State(hub): Hub,
    access: Access,
    applying: Query<Applying>,
    body: String,
) -> Result<Json<Page<Applied>>> {
    let (options, by) = (applying.options()?, (&access.caller, Source::Api));
    Ok(applied(
        hub.definitions
            .apply(parse(body).await?, by, &options)
            .await?,
    ))
}

/// Each definition as it is stored, and as `apply` would leave it. It changes nothing.
#[utoipa::path(
    post, path = "/api/v1/diff", params(Applying),
    request_body(content = String, content_type = "application/yaml", description = "Definitions, in YAML or JSON"),
    responses((status = OK, body = Page<Difference>))
)]
pub async fn diff(
    State(hub): Hub,
    access: Access,
    applying: Query<Applying>,
    body: String,
) -> Result<Json<Page<Difference>>> {
    let (mut options, by) = (applying.options()?, (&access.caller, Source::Api));
    options.dry_run = true;
    let changed = hub
        .definitions
        .apply(parse(body).await?, by, &options)
        .await?;
    let difference = |changed: &Changed| Difference {
        applied: changed.applied(),
        before: changed.before.as_ref().map(|before| json!(before)),
        after: changed.after.as_ref().map(|after| json!(after)),
    };
    Ok(Json(query::whole(changed.iter().map(difference).collect())))
}

/// Sets and removes labels, and leaves the others as they are. It changes all the definitions or none.
#[utoipa::path(post, path = "/api/v1/label", responses((status = OK, body = Page<Applied>)))]
pub async fn label(
    State(hub): Hub,
    access: Access,
    Json(asked): Json<LabelRequest>,
) -> Result<Json<Page<Applied>>> {
    let LabelRequest { targets, labels } = asked;
    labels.check().map_err(ApiError::bad_request)?;
    let (which, by) = (which(&targets)?, (&access.caller, Source::Api));
    Ok(applied(
        hub.definitions
            .label(&which, &labels, by, targets.dry_run)
            .await?,
    ))
}

/// Deletes definitions, all or none.
#[utoipa::path(post, path = "/api/v1/delete", responses((status = OK, body = Page<Applied>)))]
pub async fn delete(
    State(hub): Hub,
    access: Access,
    Json(targets): Json<Targets>,
) -> Result<Json<Page<Applied>>> {
    let (which, by) = (which(&targets)?, (&access.caller, Source::Api));
    Ok(applied(
        hub.definitions.delete(&which, by, targets.dry_run).await?,
    ))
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
        pub async fn $put(State(hub): Hub, access: Access, Path($name): Path<String>, body: String) -> Result<Json<$view>> {
            put(&hub, &access, $kind, &$name, body).await?;
            $get(access, Path($name)).await
        }

        /// Deletes one definition. Deleting a Cluster also ends its stream and voids its key.
        #[utoipa::path(delete, path = $path, responses((status = OK, body = Applied)))]
        pub async fn $delete(State(hub): Hub, access: Access, Path($name): Path<String>) -> Result<Json<Applied>> {
            let (which, by) = (Which::one($kind, &$name), (&access.caller, Source::Api));
            let deleted = hub.definitions.delete(&which, by, false).await?.into_iter().next();
            Ok(Json(deleted.ok_or_else(|| ApiError::absent($kind, &$name))?.applied()))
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

impl Applying {
    fn options(&self) -> Result<ApplyOptions> {
        Ok(ApplyOptions {
            dry_run: self.dry_run,
            prune: self.prune,
            selector: query::selector(self.selector.as_deref().unwrap_or_default())?,
        })
    }
}

/// An empty selector, as from a variable that is not set, must not stand for everything.
fn which(targets: &Targets) -> Result<Which> {
    let selector = query::selector(&targets.selector)?;
    selector.refuse_reported().map_err(ApiError::bad_request)?;
    match (targets.names.is_empty(), selector.is_empty()) {
        (false, true) => Ok(Which::Named(targets.kind, targets.names.clone())),
        (true, false) => Ok(Which::Selected(targets.kind, selector)),
        _ => Err(ApiError::bad_request("give either names or a selector")),
    }
}

fn applied(changed: Vec<Changed>) -> Json<Page<Applied>> {
    Json(query::whole(changed.iter().map(Changed::applied).collect()))
}

async fn put(hub: &Services, access: &Access, kind: Kind, name: &str, body: String) -> Result<()> {
    let definitions = parse(body).await?;
    if !matches!(definitions.as_slice(), [only] if only.kind() == kind && only.metadata.name == name)
    {
        return Err(ApiError::bad_request(format!(
            "the body must be the one {} named {name}",
            kind.as_str()
        )));
    }
    let (by, options) = ((&access.caller, Source::Api), ApplyOptions::default());
    hub.definitions.apply(definitions, by, &options).await?;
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
