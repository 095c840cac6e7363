//! The web page, compiled in from `hub/web`. It holds no data, so it needs no token.

use axum::{Router, http::header, response::IntoResponse, routing::get};

/// Nothing from elsewhere, nothing inline, and no way from a string to markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "index.html",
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

/// `/` and `/static/*`.
pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES
        .iter()
        .fold(Router::new(), |router, &(name, content)| {
            let path = match name {
                "index.html" => "/".to_owned(),
                _ => format!("/static/{name}"),
            };
            router.route(&path, get(move || async move { file(name, content) }))
        })
}

fn file(name: &str, content: &'static str) -> impl IntoResponse + use<> {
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
