//! The web page, compiled in from `hub/web`. It holds no data, so it needs no token.

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::IntoResponse,
};
use vitals_common::api::ErrorBody;

use crate::api::error::{ApiError, Result};

/// Nothing from elsewhere, nothing inline, and no way from a string to markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "icon.svg",
    "base.css",
    "detail.css",
    "fleet.css",
    "health.css",
    "addon.js",
    "api.js",
    "causes.js",
    "cluster.js",
    "dom.js",
    "fleet.js",
    "format.js",
    "grid.js",
    "grid-rows.js",
    "health.js",
    "history.js",
    "live.js",
    "main.js",
    "overview.js",
    "route.js",
    "sign-in.js",
    "theme.js",
];

/// The web page.
#[utoipa::path(get, path = "/", responses((status = OK, body = str, content_type = "text/html")))]
pub async fn page() -> impl IntoResponse {
    serve("index.html", include_str!("../web/index.html"))
}

/// A script, style sheet or image of the web page.
#[utoipa::path(get, path = "/static/{file}", responses((status = OK, body = str), (status = NOT_FOUND, body = ErrorBody)))]
pub async fn static_file(Path(file): Path<String>) -> Result<impl IntoResponse> {
    let found = FILES.iter().find(|(name, _)| *name == file);
    let unknown = || {
        ApiError(
            StatusCode::NOT_FOUND,
            "the page has no such file".to_owned(),
        )
    };
    found
        .map(|(name, content)| serve(name, content))
        .ok_or_else(unknown)
}

fn serve(name: &str, content: &'static str) -> impl IntoResponse + use<> {
    let content_type = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // After an upgrade, no module of the old page may meet one of the new.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, content)
}
