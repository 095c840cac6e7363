//! The one string that an agent needs to join.

use std::str::FromStr;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "vitals1.";

/// It has no `Debug` or `Display`, so that the secret cannot reach a log.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct JoinToken {
    /// Where agents reach the hub, as `HOST:PORT`.
    pub hub: String,
    /// The SHA-256, in lower-case hex, of the DER of the CA certificate in the hub's chain.
    pub ca: String,
    pub secret: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "this is not a whole join token: `vitals join-token` prints one, which begins with `{PREFIX}`"
)]
pub struct MalformedToken;

impl JoinToken {
    pub fn encode(&self) -> String {
        let json = serde_json::to_vec(self).unwrap_or_default();
        format!("{PREFIX}{}", URL_SAFE_NO_PAD.encode(json))
    }
}

impl FromStr for JoinToken {
    type Err = MalformedToken;

    fn from_str(text: &str) -> Result<Self, MalformedToken> {
        let encoded = text.trim().strip_prefix(PREFIX).ok_or(MalformedToken)?;
        let json = URL_SAFE_NO_PAD
            .decode(encoded)
            .map_err(|_| MalformedToken)?;
        serde_json::from_slice(&json).map_err(|_| MalformedToken)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_survives_a_trailing_newline_and_not_a_cut() {
        let token = JoinToken {
            hub: "hub:7443".into(),
            ca: "ab".into(),
            secret: "s".into(),
        };
        let text = token.encode();
        assert!(format!("{text}\r\n").parse() == Ok(token));
        assert!(text[..text.len() - 4].parse::<JoinToken>() == Err(MalformedToken));
    }
}
