//! The HTTP API. Each route is declared once, with the role that it needs, and the OpenAPI
//! document is made from those declarations.

mod access;
mod alerts;
mod audit;
mod authentication;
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
mod login;
mod page;
mod query;
mod ready;
mod recorder;
mod refresh;
mod report;
mod rows;
mod scrape;
mod server;
mod services;
mod silences;
mod status;
mod tokens;
mod verdicts;
mod versions;
mod warnings;
mod write_timeout;

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::DefaultBodyLimit,
    middleware::{from_fn_with_state, map_response},
};
use utoipa_axum::{router::OpenApiRouter, routes};
use vitals_common::{api::Role, limits::REQUEST_BYTES};

use self::guard::Guard;
pub use self::{server::Listener, services::Services};
use crate::rate::Limiter;

/// Never returns.
pub async fn serve(hub: &Arc<Services>, listener: Listener) {
    server::serve(hub, listener, router(hub)).await
}

fn router(hub: &Arc<Services>) -> Router {
    let viewer = Guard {
        hub: hub.clone(),
        limiter: Arc::new(Limiter::new(guard::RATE)),
        role: Role::Viewer,
        needs_store: true,
        reads_body: false,
    };
    let guarded = |routes: OpenApiRouter<Arc<Services>>, adjust: fn(&mut Guard)| {
        let mut guard = viewer.clone();
        adjust(&mut guard);
        status::describe_access(routes, guard.role)
            .route_layer(from_fn_with_state(guard, guard::admit))
    };
    let open = OpenApiRouter::with_openapi(status::outline())
        .routes(routes!(page::page))
        .routes(routes!(page::static_file))
        .routes(routes!(status::alive))
        .routes(routes!(status::ready))
        .routes(routes!(login::offer, login::log_in))
        .routes(routes!(login::begin_on_device))
        .layer(DefaultBodyLimit::max(login::BODY_BYTES));
    let about_the_hub = OpenApiRouter::new()
        .routes(routes!(status::document))
        .routes(routes!(versions::get_version))
        .routes(routes!(scrape::scrape));
    let hooks = OpenApiRouter::new().routes(routes!(ready::ask_ready));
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
        .routes(routes!(versions::list_versions))
        .routes(routes!(report::get_report))
        .routes(routes!(login::log_out))
        .routes(routes!(tokens::whoami));
    let operating = OpenApiRouter::new()
        .routes(routes!(changes::apply))
        .routes(routes!(changes::diff))
        .routes(routes!(changes::label))
        .routes(routes!(changes::delete))
        .routes(routes!(changes::put_addon, changes::delete_addon))
        .routes(routes!(changes::put_silence, changes::delete_silence))
        .routes(routes!(silences::create_silence));
    let administering = OpenApiRouter::new()
        .routes(routes!(changes::put_cluster, changes::delete_cluster))
        .routes(routes!(changes::put_rule, changes::delete_rule))
        .routes(routes!(audit::list_audit))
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
        .merge(guarded(about_the_hub, |guard| guard.needs_store = false))
        .merge(guarded(hooks, |guard| guard.reads_body = true))
        .merge(guarded(viewing, |_| {}))
        .merge(guarded(operating, |guard| guard.role = Role::Operator))
        .merge(guarded(administering, |guard| guard.role = Role::Admin))
        .split_for_parts();
    router
        .layer(from_fn_with_state(
            warnings::Known::of(&document),
            warnings::warn,
        ))
        .layer(Extension(Arc::new(document)))
        .layer(Extension(login::Logins::default()))
        .layer(Extension(ready::Waits::default()))
        .layer(Extension(events::Streams::default()))
        .layer(Extension(history::Readers::default()))
        .layer(Extension(refresh::Refreshes::default()))
        .layer(DefaultBodyLimit::max(REQUEST_BYTES))
        .layer(map_response(error::reshape))
        .with_state(hub.clone())
}
