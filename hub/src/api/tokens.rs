//! Operators' tokens.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
};
use vitals_common::{
    api::{Caller, Page, TokenRequest, TokenView},
    definition::check_name,
};

use super::{
    access::Access,
    error::{ApiError, Result},
    query,
    services::Hub,
};
use crate::digest::{new_secret, sha256_hex};

const LONGEST_TTL: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

/// Who holds the token of this request.
#[utoipa::path(get, path = "/api/v1/whoami", responses((status = OK, body = Caller)))]
pub async fn whoami(access: Access) -> Json<Caller> {
    Json(access.caller)
}

/// Operators' tokens and sign-ons, by name.
#[utoipa::path(get, path = "/api/v1/tokens", responses((status = OK, body = Page<TokenView>)))]
pub async fn list_tokens(State(hub): Hub) -> Result<Json<Page<TokenView>>> {
    hub.recorder.flush(&hub.store).await?;
    let mut tokens: Vec<_> = hub
        .store
        .read()
        .await?
        .tokens()
        .await?
        .into_values()
        .collect();
    tokens.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Json(query::whole(tokens)))
}

/// Makes a token. The answer is the only place where it is ever shown.
#[utoipa::path(post, path = "/api/v1/tokens", responses((status = OK, body = TokenView)))]
pub async fn create_token(
    State(hub): Hub,
    access: Access,
    Json(request): Json<TokenRequest>,
) -> Result<Json<TokenView>> {
    check_name(&request.name).map_err(|why| ApiError::bad_request(format!("name: {why}")))?;
    request
        .scope
        .check(request.role)
        .map_err(ApiError::bad_request)?;
    if request
        .ttl
        .is_some_and(|ttl| ttl.0.is_zero() || ttl.0 > LONGEST_TTL)
    {
        return Err(ApiError::bad_request(
            "ttl: must be above 0, and 10 years at most",
        ));
    }
    let token = new_secret().map_err(ApiError::internal)?;
    let hash = sha256_hex(token.as_bytes());
    let view = hub
        .store
        .create_token(request, &hash, &access.caller.name)
        .await?;
    Ok(Json(TokenView {
        token: Some(token),
        ..view
    }))
}

/// Revokes a token, on every hub at once.
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", responses((status = OK, body = TokenView)))]
pub async fn revoke_token(
    State(hub): Hub,
    access: Access,
    Path(name): Path<String>,
) -> Result<Json<TokenView>> {
    Ok(Json(
        hub.store.revoke_token(&name, &access.caller.name).await?,
    ))
}
