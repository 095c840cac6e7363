//! The web page, compiled in from `hub/web`. It holds no data, so it needs no token.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    extract::Path,
    http::{StatusCode, header},
    response::IntoResponse,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use vitals_common::api::ErrorBody;

use super::error::{ApiError, Result};

macro_rules! joined {
    ($($name:literal),* $(,)?) => { concat!($(include_str!(concat!("../../web/", $name))),*) };
}

const ICON: &str = include_str!("../../web/icon.svg");

const STYLES: &str = joined!["base.css", "health.css", "fleet.css", "detail.css"];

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

static STYLE: LazyLock<String> = LazyLock::new(|| with_line_feeds(STYLES.lines()));

/// The modules as one. So they share their top-level names, and an import stays on one line.
static SCRIPT: LazyLock<String> =
    LazyLock::new(|| with_line_feeds(MODULES.lines().filter(|line| !line.starts_with("import "))));

/// It holds all that it needs, so that the browser's second request is already for the fleet.
static PAGE: LazyLock<String> = LazyLock::new(|| {
    include_str!("../../web/index.html")
        .replacen("<svg></svg>", ICON.trim(), 1)
        .replacen("</script>", &format!("{}</script>", *SCRIPT), 1)
        .replacen("</style>", &format!("{}</style>", *STYLE), 1)
});

/// No script or style but its own, nothing from elsewhere, and no way from a string to markup.
static CONTENT_SECURITY_POLICY: LazyLock<String> = LazyLock::new(|| {
    let [script, style] =
        [&*SCRIPT, &*STYLE].map(|text| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())));
    format!(
        "default-src 'none'; script-src 'sha256-{script}'; style-src 'sha256-{style}'; \
        img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
        frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
});

/// As a browser has the text when it takes its hash, however the files were checked out.
fn with_line_feeds<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The web page.
#[utoipa::path(get, path = "/", responses((status = OK, body = str, content_type = "text/html")))]
pub async fn page() -> impl IntoResponse {
    serve("index.html", &PAGE)
}

/// A script, style sheet or image of the web page.
#[utoipa::path(get, path = "/static/{file}", responses((status = OK, body = str), (status = NOT_FOUND, body = ErrorBody)))]
pub async fn static_file(Path(file): Path<String>) -> Result<impl IntoResponse> {
    let content = match file.as_str() {
        "icon.svg" => ICON,
        "page.css" => &STYLE,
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
        (
            header::CONTENT_SECURITY_POLICY,
            CONTENT_SECURITY_POLICY.as_str(),
        ),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        // After an upgrade, no file of the old page may meet one of the new.
        (header::CACHE_CONTROL, "no-cache"),
    ];
    (headers, content)
}
