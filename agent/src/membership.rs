//! Joining the fleet, and staying in it.

use std::convert::Infallible;

use tokio::sync::Notify;
use tonic::transport::Channel;
use vitals_common::join_token::JoinToken;

use crate::{
    Config, Error,
    backoff::Backoff,
    cluster::Api,
    identity::{Enrolment, Identity, StoreError},
    link::{self, Credentials, Key, Route},
};

pub struct Membership<'a> {
    config: &'a Config,
    api: Api,
    key: Key,
    /// The hub's address, as the join token had it.
    hub: String,
    credentials: Credentials,
    /// The store has older credentials.
    unsaved: bool,
}

impl<'a> Membership<'a> {
    /// Loads the identity, or joins if there is none.
    pub async fn establish(config: &'a Config, api: Api) -> Result<Self, Error> {
        let (key, enrolment) = match persist(config, || config.identity.load(&api)).await? {
            Some(stored) => (Key::from_pem(&stored.key), stored.enrolment),
            None => (Key::generate(), None),
        };
        let mut membership = Self {
            config,
            api,
            key: key.map_err(|cause| unusable(config, cause))?,
            hub: String::new(),
            credentials: Credentials::default(),
            unsaved: false,
        };
        match (enrolment, &config.join) {
            (Some(enrolment), _) => {
                membership.hub = enrolment.hub;
                membership.credentials = Credentials {
                    cluster: enrolment.cluster,
                    certificate: enrolment.certificate,
                    authorities: enrolment.authorities,
                };
            }
            (None, Some(token)) => {
                persist(config, || membership.save()).await?;
                membership.join(token).await?;
            }
            (None, None) => return Err(Error::NotEnrolled(config.identity.clone())),
        }
        Ok(membership)
    }

    pub fn cluster(&self) -> &str {
        &self.credentials.cluster
    }

    pub async fn connect(&self) -> Result<Channel, link::Error> {
        let route = self.route(&self.hub);
        route.connect(&self.key, &self.credentials).await
    }

    /// Runs beside a stream: renews each time that it is `due`, and saves what was renewed.
    pub async fn renew_on(&mut self, due: &Notify) -> Infallible {
        loop {
            tokio::select! {
                () = due.notified() => {}
                never = self.keep_saved() => match never {},
            }
            // The hub asks again until this has worked, or else ends the stream.
            if let Err(error) = self.renew().await {
                tracing::warn!(cluster = self.cluster(), "cannot renew: {error}");
            }
        }
    }

    /// After the hub would not take the certificate: renews it or, if that is refused, joins again.
    pub async fn recover(&mut self, denied: bool) -> Result<(), Error> {
        match self.renew().await {
            // The key is good, so it is the cluster that has been rebuilt.
            Ok(()) if denied => self.offer_token().await,
            Ok(()) => self.try_save().await,
            Err(link::Error::Untrusted(..)) => self.offer_token().await,
            Err(link::Error::Refused(cause)) => {
                let Some(token) = &self.config.join else {
                    return Err(Error::Removed(cause));
                };
                tracing::warn!(cluster = self.cluster(), "joining again: {cause}");
                // With the same key, so that the hub can tell a token that is older than the removal.
                self.join(token).await.map_err(|error| match error {
                    Error::JoinRefused(why) => Error::RejoinRefused(cause, why),
                    other => other,
                })?;
            }
            Err(error) => tracing::warn!(cluster = self.cluster(), "cannot renew: {error}"),
        }
        Ok(())
    }

    async fn join(&mut self, token: &JoinToken) -> Result<(), Error> {
        let mut backoff = Backoff::for_hub();
        loop {
            match self.enrol(token).await {
                Ok(()) => break,
                Err(error @ (link::Error::Refused(_) | link::Error::WrongHub(_))) => {
                    return Err(Error::JoinRefused(error.to_string()));
                }
                Err(error) => tracing::warn!("cannot join yet: {error}"),
            }
            backoff.wait().await;
        }
        persist(self.config, || self.save()).await?;
        self.unsaved = false;
        Ok(())
    }

    /// One try, for a token that may be newer than the identity. A refusal is not final, since a
    /// kubeconfig or an address that leads to the wrong place looks the same, and can be mended.
    async fn offer_token(&mut self) {
        let Some(token) = &self.config.join else {
            return;
        };
        match self.enrol(token).await {
            Ok(()) => self.try_save().await,
            Err(error) => tracing::warn!(cluster = self.cluster(), "cannot join again: {error}"),
        }
    }

    async fn enrol(&mut self, token: &JoinToken) -> Result<(), link::Error> {
        let name = self.config.cluster_name.as_deref().unwrap_or_default();
        let uid = self.api.cluster_uid().await.unwrap_or_default();
        let route = self.route(&token.hub);
        self.credentials = route.enrol(token, &self.key, name, &uid).await?;
        (self.hub, self.unsaved) = (token.hub.clone(), true);
        tracing::info!(cluster = self.cluster(), hub = self.hub, "joined");
        Ok(())
    }

    async fn renew(&mut self) -> Result<(), link::Error> {
        let route = self.route(&self.hub);
        self.credentials = route.renew(&self.key, &self.credentials).await?;
        self.unsaved = true;
        tracing::info!(cluster = self.cluster(), "renewed the certificate");
        Ok(())
    }

    async fn keep_saved(&mut self) -> Infallible {
        let mut backoff = Backoff::for_hub();
        while self.unsaved {
            self.try_save().await;
            backoff.wait().await;
        }
        std::future::pending().await
    }

    /// A failure does not stop the reporting: the key is stored, and it can renew again.
    async fn try_save(&mut self) {
        match self.save().await {
            Ok(()) => self.unsaved = false,
            Err(error) => tracing::warn!("cannot save to {}: {error}", self.config.identity),
        }
    }

    async fn save(&self) -> Result<(), StoreError> {
        let credentials = self.credentials.clone();
        let identity = Identity {
            key: self.key.to_pem(),
            enrolment: (!self.hub.is_empty()).then(|| Enrolment {
                hub: self.hub.clone(),
                cluster: credentials.cluster,
                certificate: credentials.certificate,
                authorities: credentials.authorities,
            }),
        };
        self.config.identity.save(&self.api, &identity).await
    }

    fn route(&self, hub: &str) -> Route {
        Route::new(hub).via(self.config.hub.as_deref())
    }
}

/// Tries until the API server, which may be starting or not yet have the agent's role, lets it.
async fn persist<T, Attempt>(config: &Config, attempt: impl Fn() -> Attempt) -> Result<T, Error>
where
    Attempt: Future<Output = Result<T, StoreError>>,
{
    let mut backoff = Backoff::for_api_server();
    loop {
        match attempt().await {
            Err(StoreError::Api(error)) if config.kube.is_ok() => {
                tracing::warn!("cannot use {} yet: {error}", config.identity);
            }
            outcome => return outcome.map_err(|cause| unusable(config, cause)),
        }
        backoff.wait().await;
    }
}

fn unusable(config: &Config, cause: impl ToString) -> Error {
    Error::Identity(config.identity.clone(), cause.to_string())
}
