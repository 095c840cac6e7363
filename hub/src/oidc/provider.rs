//! The provider's endpoints and keys, read when they are needed and not too often.

use std::{
    error::Error,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use jsonwebtoken::jwk::Jwk;
use reqwest::{RequestBuilder, Url};
use serde::de::DeserializeOwned;
use serde_json::Value;
use vitals_common::text::plain;

use super::{Oidc, OidcError, is_private};
use crate::sync::lock;

/// So a key that the provider withdraws works for this long at most, while the provider answers.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// So that tokens with made-up keys cannot flood the provider.
pub(super) const READ_AT_MOST_EVERY: Duration = Duration::from_secs(2);
const ANSWER_BYTES: usize = 1 << 20;

pub(super) struct Provider {
    pub authorization: Url,
    pub token: Url,
    pub device: Option<Url>,
    pub keys: Vec<Jwk>,
    pub has_groups_scope: bool,
}

#[derive(Default)]
pub(super) struct Cache {
    known: Mutex<Option<Arc<Provider>>>,
    /// Held through a read: when the last one ended, and why it failed.
    last_read: tokio::sync::Mutex<Option<(Instant, String)>>,
}

impl Oidc {
    /// Reads it anew unless what is known is recent and `will_do`.
    pub(super) async fn provider(
        &self,
        will_do: impl Fn(&Provider) -> bool,
    ) -> Result<Arc<Provider>, OidcError> {
        let known = || lock(&self.cache.known).clone();
        if let Some(known) = known().filter(|known| will_do(known)) {
            // A provider that hangs holds up one request now and then, and not all of them.
            let last_read = self.cache.last_read.try_lock();
            let is_due = last_read
                .is_ok_and(|last| last.as_ref().is_none_or(|(at, _)| at.elapsed() >= KEPT_FOR));
            if !is_due {
                return Ok(known);
            }
        }
        let mut last_read = self.cache.last_read.lock().await;
        if last_read
            .as_ref()
            .is_none_or(|(at, _)| at.elapsed() >= READ_AT_MOST_EVERY)
        {
            let read = self.read_provider().await;
            let failure = read
                .map(|read| *lock(&self.cache.known) = Some(Arc::new(read)))
                .err();
            if let Some(error) = &failure {
                tracing::warn!(%error, "cannot read the sign-on provider");
            }
            *last_read = Some((Instant::now(), failure.unwrap_or_default()));
        }
        let failure = last_read.as_ref().map(|(_, why)| why.clone());
        known().ok_or_else(|| OidcError::Provider(failure.unwrap_or_default()))
    }

    async fn read_provider(&self) -> Result<Provider, String> {
        let issuer = &self.config.issuer;
        let url = format!(
            "{}/.well-known/openid-configuration",
            issuer.trim_end_matches('/')
        );
        let about: Value = read_json(self.http.get(url)).await?;
        if about["issuer"] != **issuer {
            let own = plain(&about["issuer"].to_string(), 200);
            return Err(format!(
                "it calls itself {own}, and --oidc-issuer must match that exactly"
            ));
        }
        let endpoint = |name: &str| {
            let url = about[name].as_str().and_then(|url| Url::parse(url).ok());
            url.filter(is_private)
                .ok_or_else(|| format!("it has no https URL as its {name}"))
        };
        let mut set: Value = read_json(self.http.get(endpoint("jwks_uri")?)).await?;
        let keys = set
            .get_mut("keys")
            .and_then(Value::as_array_mut)
            .ok_or("it lists no keys")?;
        let scopes = about["scopes_supported"].as_array();
        Ok(Provider {
            authorization: endpoint("authorization_endpoint")?,
            token: endpoint("token_endpoint")?,
            device: endpoint("device_authorization_endpoint").ok(),
            // One of a type that is not known here must not spoil the rest.
            keys: keys
                .drain(..)
                .filter_map(|key| serde_json::from_value(key).ok())
                .collect(),
            has_groups_scope: scopes.is_some_and(|scopes| scopes.contains(&"groups".into())),
        })
    }
}

/// Whatever its status, since OAuth tells its errors in JSON.
pub(super) async fn read_json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let cause = |error: reqwest::Error| {
        let causes = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source());
        causes.last().map(ToString::to_string).unwrap_or_default()
    };
    let (mut response, mut body) = (request.send().await.map_err(cause)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        body.extend_from_slice(&chunk);
        if body.len() > ANSWER_BYTES {
            return Err("its answer is larger than 1 MiB".into());
        }
    }
    serde_json::from_slice(&body)
        .map_err(|_| format!("it answers {}, and not in JSON", response.status()))
}
