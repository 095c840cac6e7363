//! The two ways to sign on: a browser's code with PKCE, and a device's code.

use reqwest::Url;
use serde_json::Value;
use tokio::time::sleep;
use vitals_common::{
    api::{Caller, DeviceLogin, LoginProof},
    text::plain,
};

use super::{
    Oidc, OidcError,
    provider::{Provider, READ_AT_MOST_EVERY, read_json},
};

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

pub enum Redeemed {
    Pending,
    SlowDown,
    SignedOn(Caller),
}

impl Oidc {
    pub async fn authorization_url(&self) -> Result<Url, OidcError> {
        let provider = self.provider(|_| true).await?;
        let mut url = provider.authorization.clone();
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", &self.config.client_id),
            ("scope", &self.scope(&provider)),
        ]);
        Ok(url)
    }

    pub async fn begin_on_device(&self) -> Result<DeviceLogin, OidcError> {
        let provider = self.provider(|_| true).await?;
        let unusable = |why: &str| OidcError::Provider(why.to_owned());
        let url = (provider.device.as_ref())
            .ok_or_else(|| unusable("it offers no sign-on by device code"))?;
        let answer = self
            .post(url, vec![("scope", &self.scope(&provider))])
            .await?;
        // Google's name for the address is the last.
        let text = |names: &[&str]| {
            let found = names.iter().find_map(|name| answer[name].as_str());
            found
                .map(String::from)
                .ok_or_else(|| unusable(&complaint(&answer)))
        };
        Ok(DeviceLogin {
            device_code: text(&["device_code"])?,
            user_code: text(&["user_code"])?,
            url: text(&[
                "verification_uri_complete",
                "verification_uri",
                "verification_url",
            ])?,
            expires_in: answer["expires_in"].as_u64().unwrap_or(600),
            interval: answer["interval"].as_u64().unwrap_or(5),
        })
    }

    pub async fn redeem(&self, proof: &LoginProof) -> Result<Redeemed, OidcError> {
        let form: Vec<(_, &str)> = match proof {
            LoginProof::Device { device_code } => {
                vec![("grant_type", DEVICE_GRANT), ("device_code", device_code)]
            }
            LoginProof::Code {
                code,
                code_verifier,
                redirect_uri,
            } => vec![
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", code_verifier),
                ("redirect_uri", redirect_uri),
            ],
        };
        let answer = self
            .post(&self.provider(|_| true).await?.token, form)
            .await?;
        let token = match (answer["id_token"].as_str(), answer["error"].as_str()) {
            (Some(token), _) => token,
            (_, Some("authorization_pending")) => return Ok(Redeemed::Pending),
            (_, Some("slow_down")) => return Ok(Redeemed::SlowDown),
            _ => {
                return Err(OidcError::Rejected(format!(
                    "the sign-on failed: {}",
                    complaint(&answer)
                )));
            }
        };
        let mut verified = self.verify(token).await;
        // The code is spent, and the provider may have changed its key a moment ago.
        if matches!(verified, Some(Err(OidcError::Rejected(_)))) {
            sleep(READ_AT_MOST_EVERY).await;
            verified = self.verify(token).await;
        }
        let unreadable = || Err(OidcError::Provider("its ID token cannot be read".into()));
        verified.unwrap_or_else(unreadable).map(Redeemed::SignedOn)
    }

    /// Dex sends groups only if asked, and others refuse a scope that they do not know.
    fn scope(&self, provider: &Provider) -> String {
        let mut scopes = vec!["openid"];
        let given = self.config.scopes.iter().map(String::as_str);
        for scope in given.chain(provider.has_groups_scope.then_some("groups")) {
            scopes.extend((!scopes.contains(&scope)).then_some(scope));
        }
        scopes.join(" ")
    }

    async fn post<'a>(
        &'a self,
        url: &Url,
        mut form: Vec<(&str, &'a str)>,
    ) -> Result<Value, OidcError> {
        form.push(("client_id", &self.config.client_id));
        form.extend(
            self.config
                .client_secret
                .as_deref()
                .map(|secret| ("client_secret", secret)),
        );
        (read_json(self.http.post(url.clone()).form(&form)).await).map_err(OidcError::Provider)
    }
}

fn complaint(answer: &Value) -> String {
    let words = ["error", "error_description"].map(|name| answer[name].as_str());
    match Vec::from_iter(words.into_iter().flatten()).join(": ") {
        words if words.is_empty() => {
            "the provider's answer is not what OpenID Connect asks for".into()
        }
        words => plain(&words, 300),
    }
}
