//! Single sign-on. It ends in a token of the hub's own, which outlasts the provider's short ones.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use vitals_common::{
    api::{DeviceLogin, Login, LoginOffer, LoginProof, TokenRequest, TokenView},
    definition::Span,
};

use super::{
    access::Access,
    authentication::Unaccepted,
    error::{ApiError, Result},
    guard::bearer,
    services::{Hub, Services},
};
use crate::{
    digest::{new_secret, sha256_hex},
    oidc::{Oidc, Redeemed},
    rate::{Limiter, Rate},
};

/// Anyone may ask, and must not be able to flood the provider through the hub.
const RATE: Rate = Rate {
    per_second: 20,
    burst: 200,
};
pub const BODY_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub struct Logins(Arc<Limiter<()>>);

/// Whether there is single sign-on, and where a browser begins it.
#[utoipa::path(get, path = "/api/v1/login", responses((status = OK, body = LoginOffer)))]
pub async fn offer(State(hub): Hub) -> Result<Json<LoginOffer>> {
    let authorization_url = match &hub.oidc {
        Some(oidc) => Some(oidc.authorization_url().await?.into()),
        None => None,
    };
    Ok(Json(LoginOffer { authorization_url }))
}

/// Begins a sign-on that is confirmed on another device.
#[utoipa::path(post, path = "/api/v1/login/device", responses((status = OK, body = DeviceLogin)))]
pub async fn begin_on_device(
    State(hub): Hub,
    logins: Extension<Logins>,
) -> Result<Json<DeviceLogin>> {
    Ok(Json(logins.admit(&hub)?.begin_on_device().await?))
}

/// Exchanges what the provider gave for a token, with the role and scope of the user's groups.
#[utoipa::path(post, path = "/api/v1/login", request_body = LoginProof, responses((status = OK, body = Login)))]
pub async fn log_in(
    State(hub): Hub,
    logins: Extension<Logins>,
    Json(proof): Json<LoginProof>,
) -> Result<Json<Login>> {
    let oidc = logins.admit(&hub)?;
    let refuse = |error| Unaccepted::from(error).record(&hub, ("POST", "/api/v1/login"));
    let user = match oidc.redeem(&proof).await.map_err(refuse)? {
        Redeemed::Pending => return Ok(Json(Login::Pending)),
        Redeemed::SlowDown => return Ok(Json(Login::SlowDown)),
        Redeemed::SignedOn(user) => user,
    };
    let token = new_secret().map_err(ApiError::internal)?;
    let hash = sha256_hex(token.as_bytes());
    let request = TokenRequest {
        name: format!("{}/{hash:.8}", user.name),
        role: user.role,
        scope: user.scope,
        ttl: Some(Span(oidc.config.session)),
    };
    let mut session = Box::new(hub.store.create_session(request, &user.name, &hash).await?);
    session.token = Some(token);
    Ok(Json(Login::Done { session }))
}

/// Ends the sign-on that this request is made with.
#[utoipa::path(post, path = "/api/v1/logout", responses((status = OK, body = TokenView)))]
pub async fn log_out(
    State(hub): Hub,
    access: Access,
    headers: HeaderMap,
) -> Result<Json<TokenView>> {
    let (fleet, hash) = (
        access.fleet(),
        sha256_hex(bearer(&headers).unwrap_or_default().as_bytes()),
    );
    let session = fleet.tokens.get(&hash).filter(|token| token.user.is_some());
    let session = session.ok_or_else(|| ApiError::conflict("this token is not from a sign-on"))?;
    Ok(Json(
        hub.store
            .revoke_token(&session.name, &access.caller.name)
            .await?,
    ))
}

impl Default for Logins {
    fn default() -> Self {
        Self(Arc::new(Limiter::new(RATE)))
    }
}

impl Logins {
    fn admit<'a>(&self, hub: &'a Services) -> Result<&'a Oidc> {
        let absent = "this hub has no single sign-on: see its --oidc-issuer";
        let oidc = hub
            .oidc
            .as_ref()
            .ok_or_else(|| ApiError::conflict(absent))?;
        let busy = || {
            ApiError(
                StatusCode::TOO_MANY_REQUESTS,
                "too many are signing on: try again".into(),
            )
        };
        self.0
            .admits((), Instant::now())
            .then_some(oidc)
            .ok_or_else(busy)
    }
}
