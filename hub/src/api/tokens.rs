//! Operators' tokens.

use axum::{
    Extension, Json,
    extract::{Path, State},
};
use vitals_common::{
    api::{Caller, Page, TokenView},
    definition::check_name,
};

use super::{
    error::{ApiError, Result},
    query,
    services::Hub,
};
use crate::digest::{new_secret, sha256_hex};

/// Who holds the token of this request.
#[utoipa::path(get, path = "/api/v1/whoami", responses((status = OK, body = Caller)))]
pub async fn whoami(Extension(caller): Extension<Caller>) -> Json<Caller> {
    Json(caller)
}

/// Operators' tokens, by name.
#[utoipa::path(get, path = "/api/v1/tokens", responses((status = OK, body = Page<TokenView>)))]
pub async fn list_tokens(State(hub): Hub) -> Json<Page<TokenView>> {
    let mut tokens: Vec<_> = hub.mirror.read().tokens.values().cloned().collect();
    tokens.sort_by(|a, b| a.name.cmp(&b.name));
    Json(query::whole(tokens))
}

/// Makes a token. The answer is the only place where it is ever shown.
#[utoipa::path(post, path = "/api/v1/tokens", responses((status = OK, body = TokenView)))]
pub async fn create_token(
    State(hub): Hub,
    by: Extension<Caller>,
    Json(holder): Json<Caller>,
) -> Result<Json<TokenView>> {
    check_name(&holder.name).map_err(|why| ApiError::bad_request(format!("name: {why}")))?;
    let token = new_secret().map_err(ApiError::internal)?;
    let view = hub
        .store
        .create_token(holder, &sha256_hex(token.as_bytes()))
        .await?;
    crate::audit::record(
        &by.name,
        "create",
        &format!("token {} ({:?})", view.name, view.role),
    );
    Ok(Json(TokenView {
        token: Some(token),
        ..view
    }))
}

/// Revokes a token, on every hub at once.
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", responses((status = OK, body = TokenView)))]
pub async fn revoke_token(
    State(hub): Hub,
    by: Extension<Caller>,
    Path(name): Path<String>,
) -> Result<Json<TokenView>> {
    let view = hub.store.revoke_token(&name).await?;
    crate::audit::record(&by.name, "revoke", &format!("token {name}"));
    Ok(Json(view))
}
