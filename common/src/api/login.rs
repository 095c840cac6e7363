use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// How people may sign on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct LoginOffer {
    /// Where a browser begins, once it has added its `redirect_uri`, `state` and PKCE challenge.
    /// `null` if the hub has no single sign-on.
    pub authorization_url: Option<String>,
}

/// A sign-on that someone is to confirm in a browser.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct DeviceLogin {
    pub device_code: String,
    pub user_code: String,
    pub url: String,
    /// In seconds.
    pub expires_in: u64,
    pub interval: u64,
}

/// What the provider gave, to be exchanged for a token of the hub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
pub enum LoginProof {
    #[serde(rename_all = "camelCase")]
    Code {
        code: String,
        code_verifier: String,
        redirect_uri: String,
    },
    #[serde(rename_all = "camelCase")]
    Device { device_code: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "state", rename_all = "camelCase")]
pub enum Login {
    /// Nobody has confirmed the device's code yet.
    Pending,
    /// As `pending`, and ask 5 s less often.
    SlowDown,
    Done {
        session: Box<super::TokenView>,
    },
}
