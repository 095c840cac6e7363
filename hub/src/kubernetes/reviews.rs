//! Kubernetes' tokens as operators' tokens: TokenReview says who holds one, and SubjectAccessReview what they may do.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Api, api::PostParams};
use vitals_common::api::{Caller, Role};

use super::GROUP;
use crate::{
    digest::sha256_hex,
    rate::{Limiter, Rate},
    sync::lock,
};

/// RBAC grants verbs on it. No such object exists.
const RESOURCE: &str = "fleet";
/// Verbs of their own, so that a role that reads everything does not come to read the fleet unasked.
const VERBS: [(&str, Role); 2] = [("administer", Role::Admin), ("view", Role::Viewer)];
/// How long an answer is reused, and so how long a revocation may take.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
/// Strangers must not be able to flood the API server through the hub.
const RATE: Rate = Rate {
    per_second: 20,
    burst: 100,
};
const TIMEOUT: Duration = Duration::from_secs(10);

pub struct Reviewer {
    client: kube::Client,
    audiences: Vec<String>,
    /// By the token's hash. The rate bounds its size.
    recent: Mutex<HashMap<String, (Instant, Review)>>,
    limiter: Limiter<()>,
}

#[derive(Clone)]
pub enum Review {
    Allowed(Caller),
    /// A user of the cluster, by name, who has neither role.
    Forbidden(String),
    Stranger,
}

#[derive(Debug, thiserror::Error)]
pub enum ReviewError {
    #[error("too many tokens are being reviewed: try again")]
    Busy,
    #[error("the management cluster could not review the token")]
    Unavailable,
}

impl Reviewer {
    pub fn new(client: kube::Client, audiences: Vec<String>) -> Self {
        Self {
            client,
            audiences,
            recent: Mutex::default(),
            limiter: Limiter::new(RATE),
        }
    }

    pub async fn review(&self, token: &str) -> Result<Review, ReviewError> {
        let (hash, now) = (sha256_hex(token.as_bytes()), Instant::now());
        let known = lock(&self.recent).get(&hash).cloned();
        match known {
            Some((until, review)) if now < until => return Ok(review),
            // A flood of strangers must not lock out those who are at work.
            Some((_, Review::Allowed(_))) => {}
            _ if !self.limiter.admits((), now) => return Err(ReviewError::Busy),
            _ => {}
        }
        let answer = tokio::time::timeout(TIMEOUT, self.ask(token)).await;
        let review = answer
            .map_err(|_| ReviewError::Unavailable)?
            .map_err(|error| {
                tracing::warn!(%error, "cannot review a Kubernetes token");
                ReviewError::Unavailable
            })?;
        let mut recent = lock(&self.recent);
        recent.retain(|_, (until, _)| now < *until + REMEMBERED_FOR * 6);
        recent.insert(hash, (now + REMEMBERED_FOR, review.clone()));
        Ok(review)
    }

    async fn ask(&self, token: &str) -> kube::Result<Review> {
        let spec = TokenReviewSpec {
            token: Some(token.into()),
            audiences: Some(self.audiences.clone()).filter(|all| !all.is_empty()),
        };
        let request = TokenReview {
            spec,
            ..Default::default()
        };
        let answer = Api::all(self.client.clone())
            .create(&PostParams::default(), &request)
            .await?;
        let authenticated = answer
            .status
            .filter(|status| status.authenticated == Some(true));
        // An authenticator that knows nothing of audiences may accept the token and name none.
        let authenticated = authenticated.filter(|status| {
            let mut confirmed = status.audiences.iter().flatten();
            self.audiences.is_empty() || confirmed.any(|one| self.audiences.contains(one))
        });
        let Some(user) = authenticated.and_then(|status| status.user) else {
            return Ok(Review::Stranger);
        };
        // No token of the hub's own can have a colon in its name.
        let name = format!(
            "kubernetes:{}",
            user.username.as_deref().unwrap_or_default()
        );
        for (verb, role) in VERBS {
            if self.allows(user.clone(), verb).await? {
                return Ok(Review::Allowed(Caller::unscoped(&name, role)));
            }
        }
        Ok(Review::Forbidden(name))
    }

    async fn allows(&self, user: UserInfo, verb: &str) -> kube::Result<bool> {
        let spec = SubjectAccessReviewSpec {
            user: user.username,
            uid: user.uid,
            groups: user.groups,
            extra: user.extra,
            resource_attributes: Some(ResourceAttributes {
                group: Some(GROUP.into()),
                resource: Some(RESOURCE.into()),
                verb: Some(verb.into()),
                ..Default::default()
            }),
            non_resource_attributes: None,
        };
        let request = SubjectAccessReview {
            spec,
            ..Default::default()
        };
        let answer = Api::all(self.client.clone())
            .create(&PostParams::default(), &request)
            .await?;
        Ok(answer.status.is_some_and(|status| status.allowed))
    }
}
