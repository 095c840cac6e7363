//! The one shape of the API's errors.

use axum::{
    Json,
    body::to_bytes,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use vitals_common::{
    api::{ErrorBody, ErrorDetail},
    definition::Kind,
    limits::REQUEST_BYTES,
};

use crate::{
    oidc::OidcError,
    store::{ChangeError, StoreError},
};

pub type Result<T> = std::result::Result<T, ApiError>;

#[derive(Clone, Debug)]
pub struct ApiError(pub StatusCode, pub String);

impl ApiError {
    pub fn bad_request(why: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, why.to_string())
    }

    pub fn internal(why: impl ToString) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, why.to_string())
    }

    pub fn conflict(why: impl ToString) -> Self {
        Self(StatusCode::CONFLICT, why.to_string())
    }

    pub fn absent(kind: Kind, name: &str) -> Self {
        Self(
            StatusCode::NOT_FOUND,
            format!("there is no {} {name}", kind.as_str()),
        )
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string())
    }
}

impl From<ChangeError> for ApiError {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::NotFound(why) => Self(StatusCode::NOT_FOUND, why),
            ChangeError::Refused(why) | ChangeError::NotYet(why) => Self::conflict(why),
            ChangeError::Forbidden(why) => Self(StatusCode::FORBIDDEN, why),
            ChangeError::Store(error) => error.into(),
        }
    }
}

impl From<OidcError> for ApiError {
    fn from(error: OidcError) -> Self {
        let status = match error {
            OidcError::Rejected(_) => StatusCode::UNAUTHORIZED,
            OidcError::NoRole { .. } => StatusCode::FORBIDDEN,
            OidcError::Provider(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(status, message) = self.clone();
        let reason = status
            .canonical_reason()
            .unwrap_or_default()
            .replace(' ', "");
        let error = ErrorDetail {
            code: status.as_u16(),
            reason,
            message,
        };
        let mut response = (status, Json(ErrorBody { error })).into_response();
        // For the guard, which records refusals.
        response.extensions_mut().insert(self);
        let hint = match status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(hint.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// Gives axum's own refusals, which are plain text, the same shape.
pub async fn reshape(mut response: Response) -> Response {
    let status = response.status();
    let is_json = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|t| t == "application/json");
    if status.as_u16() >= 400 && !is_json {
        let text = to_bytes(response.into_body(), 16 << 10)
            .await
            .unwrap_or_default();
        let message = match (status, String::from_utf8_lossy(&text)) {
            (StatusCode::PAYLOAD_TOO_LARGE, _) => {
                format!("a request may have {} MiB at most", REQUEST_BYTES >> 20)
            }
            (_, text) if text.is_empty() => "no such route: see /openapi.json".to_owned(),
            (_, text) => text.into_owned(),
        };
        response = ApiError(status, message).into_response();
    }
    let headers = response.headers_mut();
    headers.insert(
        header::X_CONTENT_TYPE_OPTIONS,
        HeaderValue::from_static("nosniff"),
    );
    headers
        .entry(header::CACHE_CONTROL)
        .or_insert(HeaderValue::from_static("no-store"));
    response
}
