//! Who holds a token: one of the hub's own, the sign-on provider's, or the management cluster's.

use axum::http::StatusCode;
use vitals_common::api::Caller;

use super::{error::ApiError, recorder::STRANGER, services::Services};
use crate::{
    digest::sha256_hex,
    kubernetes::{Review, ReviewError},
    oidc::OidcError,
};

/// A token that opens nothing.
pub struct Unaccepted {
    pub actor: String,
    pub error: ApiError,
}

pub async fn holder(hub: &Services, token: &str) -> Result<Caller, Unaccepted> {
    if let Some(own) = own_holder(hub, token) {
        return own;
    }
    let signed = match &hub.oidc {
        Some(oidc) => oidc.verify(token).await,
        None => None,
    };
    let otherwise = match signed {
        Some(Ok(caller)) => return Ok(caller),
        Some(Err(error)) => error.into(),
        None => refuse(
            STRANGER,
            StatusCode::UNAUTHORIZED,
            "the token is wrong, or was revoked",
        ),
    };
    Err(match hub.kubernetes.review(token).await {
        Ok(Review::Allowed(caller)) => return Ok(caller),
        Ok(Review::Stranger) => otherwise,
        Ok(Review::Forbidden(name)) => {
            let why = format!("RBAC lets {name} neither view nor administer fleet.vitals.dev");
            refuse(&name, StatusCode::FORBIDDEN, why)
        }
        Err(error @ ReviewError::Busy) => refuse(STRANGER, StatusCode::TOO_MANY_REQUESTS, error),
        Err(error) => refuse(STRANGER, StatusCode::SERVICE_UNAVAILABLE, error),
    })
}

fn own_holder(hub: &Services, token: &str) -> Option<Result<Caller, Unaccepted>> {
    let (fleet, hash, now) = (
        hub.mirror.read(),
        sha256_hex(token.as_bytes()),
        hub.writer.now(),
    );
    let known = fleet.tokens.get(&hash)?;
    let caller = known.holder();
    if let Some(end) = known.expires.filter(|end| end.as_millisecond() <= now) {
        let why = match known.user {
            Some(_) => format!("the sign-on ended at {end:.0}: sign on again"),
            None => format!("the token expired at {end:.0}"),
        };
        return Some(Err(refuse(&caller.name, StatusCode::UNAUTHORIZED, why)));
    }
    hub.recorder.note_use(&hash, now);
    Some(Ok(caller))
}

impl Unaccepted {
    /// Records it, unless the fault is the hub's. `request` is a method and a path.
    pub fn record(self, hub: &Services, request: (&str, &str)) -> ApiError {
        let ApiError(status, why) = &self.error;
        if [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(status) {
            (hub.recorder).note_refusal(hub.writer.now(), &self.actor, request, why);
        }
        self.error
    }
}

impl From<OidcError> for Unaccepted {
    fn from(error: OidcError) -> Self {
        let actor = match &error {
            OidcError::NoRole { user, .. } => user.clone(),
            _ => STRANGER.to_owned(),
        };
        let error = error.into();
        Self { actor, error }
    }
}

fn refuse(actor: &str, status: StatusCode, why: impl ToString) -> Unaccepted {
    Unaccepted {
        actor: actor.to_owned(),
        error: ApiError(status, why.to_string()),
    }
}
