//! Checks an ID token, and finds the role of whom it names.

use jsonwebtoken::{
    AlgorithmFamily, DecodingKey, Validation, dangerous::insecure_decode, decode,
    errors::ErrorKind, jwk::Jwk,
};
use serde_json::Value;
use vitals_common::{access::grant_for, api::Caller, text::plain};

use super::{Oidc, OidcError};

/// How far the provider's clock may be from the hub's, in seconds.
const LEEWAY: u64 = 30;
const NAME_CHARS: usize = 200;

impl Oidc {
    /// `None` if `token` is no JSON Web Token.
    pub async fn verify(&self, token: &str) -> Option<Result<Caller, OidcError>> {
        let unchecked = insecure_decode::<Value>(token).ok()?;
        let claims = self
            .checked_claims(token, &unchecked.header, &unchecked.claims)
            .await;
        Some(claims.and_then(|claims| self.caller(&claims)))
    }

    async fn checked_claims(
        &self,
        token: &str,
        header: &jsonwebtoken::Header,
        unchecked: &Value,
    ) -> Result<Value, OidcError> {
        let (issuer, client_id) = (&self.config.issuer, &self.config.client_id);
        let reject = |why: &str| OidcError::Rejected(format!("the ID token {why}"));
        if unchecked["iss"] != **issuer {
            return Err(reject(&format!("is not from the issuer {issuer}")));
        }
        let is_named = |key: &Jwk| header.kid.is_none() || key.common.key_id == header.kid;
        let provider = self
            .provider(|known| known.keys.iter().any(is_named))
            .await?;
        let mut validation = Validation::new(header.alg);
        validation.leeway = LEEWAY;
        validation.validate_nbf = true;
        validation.set_audience(&[client_id]);
        validation.set_required_spec_claims(&["exp", "aud", "sub"]);

        let keys = provider.keys.iter().filter(|key| is_named(key));
        let keys = keys.filter_map(|key| DecodingKey::from_jwk(key).ok());
        // A published secret would be anyone's.
        for key in keys.filter(|key| key.family() != AlgorithmFamily::Hmac) {
            let error = match decode::<Value>(token, &key, &validation) {
                Ok(checked) => return Ok(checked.claims),
                Err(error) => error,
            };
            return Err(match error.kind() {
                ErrorKind::ExpiredSignature => reject("has expired"),
                ErrorKind::ImmatureSignature => reject("is not valid yet"),
                ErrorKind::InvalidAudience => {
                    reject(&format!("is not for the audience {client_id}"))
                }
                ErrorKind::MissingRequiredClaim(claim) => {
                    reject(&format!("lacks the claim {claim}"))
                }
                _ => continue,
            });
        }
        Err(reject("is not signed by any key that its issuer has now"))
    }

    fn caller(&self, claims: &Value) -> Result<Caller, OidcError> {
        // An address that is not verified may be anyone's. Where it decides the role, it must say so.
        let is_verified = match &claims["email_verified"] {
            Value::Null => self.config.groups_claim != "email",
            said => *said == true || *said == "true",
        };
        let claim = |name: &str| match name {
            "email" if !is_verified => &Value::Null,
            _ => &claims[name],
        };
        let name = claim(&self.config.username_claim)
            .as_str()
            .or(claims["sub"].as_str());
        // No token of the hub's own can have a colon in its name.
        let user = format!("oidc:{}", plain(name.unwrap_or_default(), NAME_CHARS));
        let groups_claim = &self.config.groups_claim;
        let groups: Vec<_> = match claim(groups_claim) {
            Value::Array(all) => all.iter().filter_map(Value::as_str).collect(),
            one => one.as_str().into_iter().collect(),
        };
        let Some(grant) = grant_for(&self.config.grants, &groups) else {
            let hint = match (
                groups.is_empty(),
                claims["_claim_names"][groups_claim].is_null(),
            ) {
                (false, _) => String::new(),
                (true, true) => format!(": the ID token has no claim {groups_claim}"),
                (true, false) => {
                    ": the provider left the groups out, since there are too many".into()
                }
            };
            return Err(OidcError::NoRole { user, hint });
        };
        Ok(Caller {
            name: user,
            role: grant.role,
            scope: grant.scope.clone(),
        })
    }
}
