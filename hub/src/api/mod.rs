//! The HTTP API. Each route is declared once, with the role that it needs, and the OpenAPI
//! document is made from those declarations.

mod authorities;
mod backup;
mod changes;
mod definitions;
pub mod error;
mod events;
mod fleet;
mod gate;
pub mod guard;
mod history;
mod join_tokens;
mod patience;
mod query;
mod server;
mod status;
mod tokens;
mod verdicts;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, State},
    middleware::{from_fn_with_state, map_response},
};
pub use server::{Listener, serve};
use utoipa_axum::{router::OpenApiRouter, routes};
use vitals_common::{api::Role, limits::REQUEST_BYTES};

use crate::{Context, rate::Limiter};

/// What each handler is given.
pub type Hub = State<Arc<Context>>;

fn router(hub: &Arc<Context>) -> Router {
    let limiter = Arc::new(Limiter::new(guard::RATE));
    let guarded = |routes: OpenApiRouter<Arc<Context>>, role, needs_store| {
        let guard = guard::Guard {
            hub: hub.clone(),
            limiter: limiter.clone(),
            role,
            needs_store,
        };
        status::describe_access(routes, role).route_layer(from_fn_with_state(guard, guard::admit))
    };
    let open = OpenApiRouter::with_openapi(status::outline())
        .routes(routes!(crate::web::page))
        .routes(routes!(crate::web::static_file))
        .routes(routes!(status::alive))
        .routes(routes!(status::ready));
    let about_the_hub = OpenApiRouter::new()
        .routes(routes!(status::document))
        .routes(routes!(crate::metrics::scrape));
    let viewing = OpenApiRouter::new()
        .routes(routes!(definitions::list_addons))
        .routes(routes!(definitions::get_addon))
        .routes(routes!(definitions::list_clusters))
        .routes(routes!(definitions::get_cluster))
        .routes(routes!(definitions::list_rules))
        .routes(routes!(definitions::get_rule))
        .routes(routes!(definitions::list_probes))
        .routes(routes!(fleet::get_fleet))
        .routes(routes!(fleet::list_addon_clusters))
        .routes(routes!(fleet::explain_addon))
        .routes(routes!(verdicts::get_verdict))
        .routes(routes!(verdicts::list_cluster_addons))
        .routes(routes!(history::get_history))
        .routes(routes!(events::stream_events))
        .routes(routes!(gate::ask_refresh))
        .routes(routes!(gate::query_gate))
        .routes(routes!(tokens::whoami));
    let administering = OpenApiRouter::new()
        .routes(routes!(changes::apply))
        .routes(routes!(changes::put_addon, changes::delete_addon))
        .routes(routes!(changes::put_cluster, changes::delete_cluster))
        .routes(routes!(changes::put_rule, changes::delete_rule))
        .routes(routes!(
            join_tokens::list_join_tokens,
            join_tokens::create_join_token
        ))
        .routes(routes!(join_tokens::revoke_join_token))
        .routes(routes!(tokens::list_tokens, tokens::create_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(authorities::list_authorities))
        .routes(routes!(authorities::rotate))
        .routes(routes!(authorities::retire))
        .routes(routes!(backup::get_backup));
    let (router, document) = open
        .merge(guarded(about_the_hub, Role::Viewer, false))
        .merge(guarded(viewing, Role::Viewer, true))
        .merge(guarded(administering, Role::Admin, true))
        .split_for_parts();
    router
        .layer(Extension(Arc::new(document)))
        .layer(Extension(events::Places::default()))
        .layer(DefaultBodyLimit::max(REQUEST_BYTES))
        .layer(map_response(error::reshape))
        .with_state(hub.clone())
}
