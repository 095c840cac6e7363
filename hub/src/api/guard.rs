//! What every request passes before its handler: who asks, whether they may, and how often.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::{Duration, Instant},
};

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    middleware::Next,
    response::Response,
};
use tokio::time::timeout;
use vitals_common::api::{Caller, Role};

use super::error::{ApiError, Result};
use super::services::Services;
use crate::{
    digest::sha256_hex,
    kubernetes::{Review, ReviewError},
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
}

/// Also brings the mirror up to date, so that handlers read what was committed before they ran.
pub async fn admit(
    State(guard): State<Guard>,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let hub = &guard.hub;
    hub.counters.requests.fetch_add(1, Relaxed);
    let token =
        bearer(request.headers()).ok_or_else(|| unauthorised("this route needs a bearer token"))?;
    let synced = catch_up(hub).await;
    let caller = match (holder(hub, token).await, synced) {
        (Ok(caller), Ok(())) => (caller, true),
        (Ok(caller), Err(_)) if !guard.needs_store => (caller, false),
        (_, Err(error)) => return Err(error.into()),
        (Err(refusal), Ok(())) => return Err(refusal),
    };
    let (caller, store_answers) = caller;
    if !guard.limiter.admits(caller.name.clone(), Instant::now()) {
        hub.counters.over_limit.fetch_add(1, Relaxed);
        let limit = format!(
            "more than {} requests a second with one token",
            RATE.per_second
        );
        return Err(ApiError(StatusCode::TOO_MANY_REQUESTS, limit));
    }
    if caller.role < guard.role {
        let why = format!("{} is a viewer, and this needs an admin token", caller.name);
        return Err(ApiError(StatusCode::FORBIDDEN, why));
    }
    request.extensions_mut().insert(caller);
    request.extensions_mut().insert(StoreAnswers(store_answers));
    Ok(next.run(request).await)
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

/// Who holds a token: one of the hub's own, or else the management cluster's.
pub async fn holder(hub: &Services, token: &str) -> Result<Caller> {
    if let Some(caller) = own_holder(hub, token) {
        return Ok(caller);
    }
    match hub.kubernetes.review(token).await {
        Ok(Review::Allowed(caller)) => Ok(caller),
        Ok(Review::Stranger) => Err(unauthorised("the token is wrong, or was revoked")),
        Ok(Review::Forbidden(name)) => Err(ApiError(
            StatusCode::FORBIDDEN,
            format!("RBAC lets {name} neither view nor administer fleet.vitals.dev"),
        )),
        Err(error @ ReviewError::Busy) => {
            Err(ApiError(StatusCode::TOO_MANY_REQUESTS, error.to_string()))
        }
        Err(error) => Err(ApiError(StatusCode::SERVICE_UNAVAILABLE, error.to_string())),
    }
}

fn own_holder(hub: &Services, token: &str) -> Option<Caller> {
    let fleet = hub.mirror.read();
    let known = fleet.tokens.get(&sha256_hex(token.as_bytes()))?;
    Some(Caller {
        name: known.name.clone(),
        role: known.role,
    })
}

fn unauthorised(why: &str) -> ApiError {
    ApiError(StatusCode::UNAUTHORIZED, why.to_owned())
}
