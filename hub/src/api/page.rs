//! The web page, compiled in from `hub/web`. It holds no data, so it needs no token.

use std::sync::LazyLock;

use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::IntoResponse,
};
use vitals_common::api::ErrorBody;

use super::error::{ApiError, Result};

/// Nothing from elsewhere, nothing inline, and no way from a string to markup.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! joined {
    ($($name:literal),* $(,)?) => { concat!($(include_str!(concat!("../../web/", $name))),*) };
}

const STYLE: &str = joined!["base.css", "health.css", "fleet.css", "detail.css"];

/// Each comes after those that it imports.
const MODULES: &str = joined![
    "dom.js",
    "format.js",
    "route.js",
    "api.js",
    "health.js",
    "warnings.js",
    "causes.js",
    "history.js",
    "overview.js",
    "grid-rows.js",
    "grid.js",
    "live.js",
    "sign-in.js",
    "theme.js",
    "addon.js",
    "cluster.js",
    "fleet.js",
    "main.js",
];

/// The modules as one, since a request for each took a fifth of the first view. So they share
/// their top-level names, and an import stays on one line.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let lines = MODULES.split_inclusive('\n');
    lines.filter(|line| !line.starts_with("import ")).collect()
});

/// The web page.
#[utoipa::path(get, path = "/", responses((status = OK, body = str, content_type = "text/html")))]
pub async fn page() -> impl IntoResponse {
    serve("index.html", include_str!("../../web/index.html"))
}

/// A script, style sheet or image of the web page.
#[utoipa::path(get, path = "/static/{file}", responses((status = OK, body = str), (status = NOT_FOUND, body = ErrorBody)))]
pub async fn static_file(Path(file): Path<String>) -> Result<impl IntoResponse> {
    let content = match file.as_str() {
        "icon.svg" => include_str!("../../web/icon.svg"),
        "page.css" => STYLE,
        "page.js" => &SCRIPT,
        _ => {
            let why = "the page has no such file".to_owned();
            return Err(ApiError(StatusCode::NOT_FOUND, why));
        }
    };
    Ok(serve(&file, content))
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
        // After an upgrade, no file of the old page may meet one of the new.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, content)
}
