//! The web page, compiled in from `hub/web`. It holds no data, so it needs no token.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use axum::{
    extract::{Path, RawQuery},
    http::{StatusCode, header},
    response::IntoResponse,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, json};
use vitals_common::api::ErrorBody;

use super::error::{ApiError, Result};
use crate::digest::sha256_hex;

macro_rules! joined {
    ($($name:literal),* $(,)?) => { concat!($(include_str!(concat!("../../web/", $name))),*) };
}

macro_rules! named {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../../web/", $name)))),*] };
}

const ICON: &str = include_str!("../../web/icon.svg");

const STYLES: &str = joined!["base.css", "health.css", "fleet.css", "detail.css"];

const MODULES: &[(&str, &str)] = named![
    "addon.js",
    "alerts.js",
    "api.js",
    "causes.js",
    "cluster.js",
    "dom.js",
    "filters.js",
    "fleet.js",
    "format.js",
    "grid-rows.js",
    "grid.js",
    "health.js",
    "history.js",
    "incidents.js",
    "live.js",
    "on-call.js",
    "overview.js",
    "page.js",
    "panel.js",
    "places.js",
    "pointer.js",
    "post-mortem.js",
    "problems.js",
    "query-form.js",
    "report.js",
    "route.js",
    "sign-in.js",
    "sign-on.js",
    "silence-form.js",
    "silences.js",
    "status.js",
    "theme.js",
    "token.js",
    "versions.js",
    "warnings.js",
];

/// After an upgrade, no file of the old page may meet one of the new.
const REVALIDATED: &str = "no-cache";
const KEPT: &str = "max-age=31536000, immutable";

static STYLE: LazyLock<String> = LazyLock::new(|| with_line_feeds(STYLES.lines()));

/// The query of each module's address. It changes with any module, so a browser may keep them.
static VERSION: LazyLock<String> = LazyLock::new(|| {
    let all: String = MODULES.iter().map(|(_, text)| *text).collect();
    format!("v={}", &sha256_hex(all.as_bytes())[..16])
});

/// Sends each import to the address that has the version.
static IMPORT_MAP: LazyLock<String> = LazyLock::new(|| {
    let imports: Map<_, _> = (MODULES.iter())
        .map(|(name, _)| (format!("./static/{name}"), address(name).into()))
        .collect();
    json!({"imports": imports}).to_string()
});

/// It names every module, so that the browser fetches them all at once.
static PAGE: LazyLock<String> = LazyLock::new(|| {
    let preload = |name| format!(r#"<link rel="modulepreload" href="{}">"#, address(name));
    let preloads: String = MODULES.iter().map(|(name, _)| preload(name)).collect();
    let modules = format!(
        r#"<script type="importmap">{}</script>{preloads}<script type="module" src="{}"></script>"#,
        *IMPORT_MAP,
        address("page.js")
    );
    include_str!("../../web/index.html")
        .replacen("<svg></svg>", ICON.trim(), 1)
        .replacen("<!-- modules -->", &modules, 1)
        .replacen("</style>", &format!("{}</style>", *STYLE), 1)
});

/// No script or style but its own, nothing from elsewhere, and no way from a string to markup.
static CONTENT_SECURITY_POLICY: LazyLock<String> = LazyLock::new(|| {
    let [import_map, style] = [&*IMPORT_MAP, &*STYLE]
        .map(|text| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())));
    format!(
        "default-src 'none'; script-src 'self' 'sha256-{import_map}'; style-src 'sha256-{style}'; \
        img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
        frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    )
});

fn address(module: &str) -> String {
    format!("./static/{module}?{}", *VERSION)
}

/// As a browser has the text when it takes its hash, however the files were checked out.
fn with_line_feeds<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The web page.
#[utoipa::path(get, path = "/", responses((status = OK, body = str, content_type = "text/html")))]
pub async fn page() -> impl IntoResponse {
    serve("index.html", &PAGE, REVALIDATED)
}

/// A script, style sheet or image of the web page.
#[utoipa::path(get, path = "/static/{file}", responses((status = OK, body = str), (status = NOT_FOUND, body = ErrorBody)))]
pub async fn static_file(
    Path(file): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<impl IntoResponse> {
    let module = MODULES.iter().find(|(name, _)| *name == file);
    let (content, caching) = match (file.as_str(), module) {
        ("icon.svg", _) => (ICON, REVALIDATED),
        ("page.css", _) => (STYLE.as_str(), REVALIDATED),
        (_, Some((_, text))) if query.as_ref() == Some(&*VERSION) => (*text, KEPT),
        (_, Some((_, text))) => (*text, REVALIDATED),
        (_, None) => {
            let why = "the page has no such file".to_owned();
            return Err(ApiError(StatusCode::NOT_FOUND, why));
        }
    };
    Ok(serve(&file, content, caching))
}

fn serve(name: &str, content: &'static str, caching: &'static str) -> impl IntoResponse + use<> {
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
        (header::CACHE_CONTROL, caching),
    ];
    (headers, content)
}
