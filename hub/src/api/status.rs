//! Routes about the hub itself.

use std::sync::Arc;

use axum::{Extension, Json, extract::State, http::StatusCode};
use utoipa::{
    OpenApi as _,
    openapi::{
        Content, OpenApi, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};
use utoipa_axum::router::OpenApiRouter;
use vitals_common::api::{ErrorBody, ImageChange, Role, Transition};

use super::services::Services;
use super::{
    error::{ApiError, Result},
    guard::catch_up,
    services::Hub,
};

const SCHEME: &str = "bearer";

#[derive(utoipa::OpenApi)]
#[openapi(
    info(
        title = "Vitals",
        description = "Whether each addon works on each cluster and, if not, why."
    ),
    components(schemas(ErrorBody, ImageChange, Transition))
)]
struct Outline;

pub fn outline() -> OpenApi {
    let mut outline = Outline::openapi();
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    outline
        .components
        .get_or_insert_default()
        .add_security_scheme(SCHEME, bearer);
    outline
}

/// Notes on each operation the role that it needs, and the shape of its errors.
pub fn describe_access(
    mut routes: OpenApiRouter<Arc<Services>>,
    role: Role,
) -> OpenApiRouter<Arc<Services>> {
    let role = role.as_str();
    let error = Content::new(Some(Ref::from_schema_name("ErrorBody")));
    let error = ResponseBuilder::new()
        .description("An error")
        .content("application/json", error)
        .build();
    for path in routes.get_openapi_mut().paths.paths.values_mut() {
        for operation in [
            &mut path.get,
            &mut path.put,
            &mut path.post,
            &mut path.delete,
        ]
        .into_iter()
        .flatten()
        {
            operation.security = Some(vec![SecurityRequirement::new(SCHEME, [role])]);
            operation
                .responses
                .responses
                .insert("default".to_owned(), error.clone().into());
        }
    }
    routes
}

/// Whether the process runs.
#[utoipa::path(get, path = "/healthz", responses((status = OK, body = str)))]
pub async fn alive() -> &'static str {
    "ok\n"
}

/// Whether the hub can read and write its store.
#[utoipa::path(get, path = "/readyz", responses((status = OK, body = str), (status = SERVICE_UNAVAILABLE, body = ErrorBody)))]
pub async fn ready(State(hub): Hub) -> Result<&'static str> {
    // Anyone may ask, so the answer gives no detail of the database.
    if hub.writer.lease().given_up.is_cancelled() || catch_up(&hub).await.is_err() {
        return Err(ApiError(
            StatusCode::SERVICE_UNAVAILABLE,
            "the hub cannot use its database".to_owned(),
        ));
    }
    Ok("ok\n")
}

/// This document.
#[utoipa::path(get, path = "/openapi.json", responses((status = OK, body = Object)))]
pub async fn document(Extension(document): Extension<Arc<OpenApi>>) -> Json<Arc<OpenApi>> {
    Json(document)
}
