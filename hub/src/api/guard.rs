//! What every request passes before its handler: who asks, whether they may, and how often.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use axum::{
    body::to_bytes,
    extract::{Request, State},
    http::{HeaderMap, Method, StatusCode, header},
    middleware::Next,
    response::Response,
};
use serde_json::Value;
use tokio::time::timeout;
use vitals_common::api::Role;

use super::{
    access::Access,
    authentication::holder,
    error::{ApiError, Result},
    services::Services,
};
use crate::{
    rate::{Limiter, Rate},
    store::StoreError,
};

/// For each token.
pub const RATE: Rate = Rate {
    per_second: 500,
    burst: 1000,
};
/// A store that is slower than this is reported as failing, rather than waited for.
const SYNC_TIMEOUT: Duration = Duration::from_secs(8);
/// Of a body that is read before anyone is known to have sent it.
const HOOK_BYTES: usize = 64 << 10;
const HOOK_TIMEOUT: Duration = Duration::from_secs(10);

/// Whether the mirror could catch up for this request. Only a guard with `needs_store` unset
/// lets a request through without.
#[derive(Clone, Copy)]
pub struct StoreAnswers(pub bool);

#[derive(Clone)]
pub struct Guard {
    pub hub: Arc<Services>,
    pub limiter: Arc<Limiter<String>>,
    pub role: Role,
    pub needs_store: bool,
    /// The token may be the body's `metadata.token`, since Flagger can send no header.
    pub reads_body: bool,
}

/// Also brings the mirror up to date, so that handlers read what was committed before they ran.
pub async fn admit(
    State(guard): State<Guard>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let hub = &guard.hub;
    hub.counters.requests.fetch_add(1, Relaxed);
    let token = match bearer(request.headers()) {
        Some(token) => Some(token.to_owned()),
        None if guard.reads_body => token_in_body(&mut request).await,
        None => None,
    };
    let absent = || {
        ApiError(
            StatusCode::UNAUTHORIZED,
            "this route needs a bearer token".into(),
        )
    };
    let token = token.ok_or_else(absent)?;
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let asked = (method.as_str(), path.as_str());

    let synced = catch_up(hub).await;
    let (caller, store_answers) = match (holder(hub, &token).await, synced) {
        (Ok(caller), Ok(())) => (caller, true),
        (Ok(caller), Err(_)) if !guard.needs_store => (caller, false),
        (_, Err(error)) => return Err(error.into()),
        (Err(unaccepted), Ok(())) => return Err(unaccepted.record(hub, asked)),
    };
    let name = caller.name.clone();
    if !guard.limiter.admits(name.clone(), Instant::now()) {
        hub.counters.over_limit.fetch_add(1, Relaxed);
        let limit = format!(
            "more than {} requests a second with one token",
            RATE.per_second
        );
        return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, limit));
    }
    let record = |why: &str| {
        hub.recorder
            .note_refusal(hub.writer.now(), &name, asked, why)
    };
    if caller.role < guard.role {
        let is = if caller.role == Role::Viewer {
            "a viewer"
        } else {
            "an operator"
        };
        let needs = if guard.role == Role::Admin {
            "an admin"
        } else {
            "an admin or operator"
        };
        let why = format!("{name} is {is}, and this needs {needs} token");
        record(&why);
        return Err(ApiError(StatusCode::FORBIDDEN, why));
    }
    // To a caller with a scope, what is another's is absent.
    let hides_refusal =
        guard.role > Role::Viewer && method != Method::GET && !caller.scope.is_whole();
    request
        .extensions_mut()
        .insert(Access::new(hub.clone(), caller));
    request.extensions_mut().insert(StoreAnswers(store_answers));
    let response = next.run(request).await;
    match response.extensions().get() {
        Some(ApiError(StatusCode::FORBIDDEN, why)) => record(why),
        Some(ApiError(StatusCode::NOT_FOUND, why)) if hides_refusal => record(why),
        _ => {}
    }
    Ok(response)
}

pub async fn catch_up(hub: &Services) -> std::result::Result<(), StoreError> {
    timeout(SYNC_TIMEOUT, hub.mirror.sync())
        .await
        .unwrap_or(Err(StoreError::Timeout))
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

async fn token_in_body(request: &mut Request) -> Option<String> {
    let reading = to_bytes(std::mem::take(request.body_mut()), HOOK_BYTES);
    let body: Value =
        serde_json::from_slice(&timeout(HOOK_TIMEOUT, reading).await.ok()?.ok()?).ok()?;
    Some(body["metadata"]["token"].as_str()?.trim().to_owned())
}
