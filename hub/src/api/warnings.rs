//! Names each parameter that a route does not know in a `Warning` header, as Kubernetes does.
//! Refusing it would break a program that has always sent it.

use std::{collections::HashMap, sync::Arc};

use axum::{
    extract::{MatchedPath, Query, Request, State},
    http::{HeaderValue, Method, header::WARNING},
    middleware::Next,
    response::Response,
};
use utoipa::openapi::OpenApi;

const WARNINGS_AT_MOST: usize = 10;
const NAME_CHARS: usize = 64;

/// The names in the query of each route of the API, as its description has them.
#[derive(Clone)]
pub struct Known(Arc<HashMap<(Method, String), Vec<String>>>);

impl Known {
    pub fn of(document: &OpenApi) -> Self {
        let mut known = HashMap::new();
        let paths = serde_json::json!(document.paths);
        let paths = paths.as_object().into_iter().flatten();
        for (path, operations) in paths.filter(|(path, _)| path.starts_with("/api/")) {
            for (method, operation) in operations.as_object().into_iter().flatten() {
                let parameters = operation["parameters"].as_array().into_iter().flatten();
                let in_query = parameters.filter(|parameter| parameter["in"] == "query");
                let names =
                    in_query.filter_map(|parameter| Some(parameter["name"].as_str()?.to_owned()));
                if let Ok(method) = method.to_uppercase().parse() {
                    known.insert((method, path.clone()), names.collect());
                }
            }
        }
        Self(Arc::new(known))
    }

    fn unknown_in(&self, request: &Request) -> Option<Vec<HeaderValue>> {
        let Query(pairs) = Query::<Vec<(String, String)>>::try_from_uri(request.uri()).ok()?;
        let path = request
            .extensions()
            .get::<MatchedPath>()?
            .as_str()
            .to_owned();
        let names = self.0.get(&(request.method().clone(), path))?;
        let is_known = |name: &str| {
            let name = if name == "labelSelector" {
                "selector"
            } else {
                name
            };
            names.iter().any(|known| known == name)
        };
        let unknown = pairs.iter().filter(|(name, _)| !is_known(name));
        Some(
            unknown
                .take(WARNINGS_AT_MOST)
                .filter_map(|(name, _)| warning(name))
                .collect(),
        )
    }
}

pub async fn warn(State(known): State<Known>, request: Request, next: Next) -> Response {
    let warnings = known.unknown_in(&request).unwrap_or_default();
    let mut response = next.run(request).await;
    for warning in warnings {
        response.headers_mut().append(WARNING, warning);
    }
    response
}

fn warning(name: &str) -> Option<HeaderValue> {
    let harmless = |c: char| {
        if c.is_ascii_alphanumeric() || "-_.[]".contains(c) {
            c
        } else {
            '?'
        }
    };
    let name: String = name.chars().take(NAME_CHARS).map(harmless).collect();
    format!(r#"299 - "unknown parameter: {name}""#).parse().ok()
}
