//! The HTTP API. Each route is declared once, with the role that it needs, and the OpenAPI
//! document is made from those declarations.

mod alerts;
mod authorities;
mod backup;
mod changes;
mod definitions;
mod error;
mod event_cache;
mod events;
mod explain;
mod fleet;
mod gate;
mod guard;
mod history;
mod join_tokens;
mod page;
mod query;
mod refresh;
mod rows;
mod scrape;
mod server;
mod services;
mod silences;
mod status;
mod tokens;
mod verdicts;
mod write_timeout;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::DefaultBodyLimit,
    middleware::{from_fn_with_state, map_response},
};
use utoipa_axum::{router::OpenApiRouter, routes};
use vitals_common::{api::Role, limits::REQUEST_BYTES};

pub use self::{server::Listener, services::Services};
use crate::rate::Limiter;

/// Never returns.
pub async fn serve(hub: &Arc<Services>, listener: Listener) {
    server::serve(hub, listener, router(hub)).await
}

fn router(hub: &Arc<Services>) -> Router {
    let limiter = Arc::new(Limiter::new(guard::RATE));
    let guarded = |routes: OpenApiRouter<Arc<Services>>, role, needs_store| {
        let guard = guard::Guard {
            hub: hub.clone(),
            limiter: limiter.clone(),
            role,
            needs_store,
        };
        status::describe_access(routes, role).route_layer(from_fn_with_state(guard, guard::admit))
    };
    let open = OpenApiRouter::with_openapi(status::outline())
        .routes(routes!(page::page))
        .routes(routes!(page::static_file))
        .routes(routes!(status::alive))
        .routes(routes!(status::ready));
    let about_the_hub = OpenApiRouter::new()
        .routes(routes!(status::document))
        .routes(routes!(scrape::scrape));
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
        .routes(routes!(explain::explain_addon))
        .routes(routes!(explain::explain_fleet))
        .routes(routes!(silences::list_silences))
        .routes(routes!(silences::get_silence))
        .routes(routes!(alerts::list_alerts))
        .routes(routes!(history::get_fleet_history))
        .routes(routes!(verdicts::get_verdict))
        .routes(routes!(verdicts::list_cluster_addons))
        .routes(routes!(history::get_history))
        .routes(routes!(events::stream_events))
        .routes(routes!(refresh::ask_refresh))
        .routes(routes!(gate::query_gate))
        .routes(routes!(tokens::whoami));
    let administering = OpenApiRouter::new()
        .routes(routes!(changes::apply))
        .routes(routes!(changes::put_addon, changes::delete_addon))
        .routes(routes!(changes::put_cluster, changes::delete_cluster))
        .routes(routes!(changes::put_rule, changes::delete_rule))
        .routes(routes!(changes::put_silence, changes::delete_silence))
        .routes(routes!(silences::create_silence))
        .routes(routes!(alerts::try_receivers))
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
        .layer(Extension(events::Streams::default()))
        .layer(Extension(history::Readers::default()))
        .layer(Extension(refresh::Refreshes::default()))
        .layer(DefaultBodyLimit::max(REQUEST_BYTES))
        .layer(map_response(error::reshape))
        .with_state(hub.clone())
}
