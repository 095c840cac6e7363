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
    applicant: Applicant<'a>,
    enrolment: Enrolment,
    /// The store is behind `enrolment`.
    unsaved: bool,
}

/// What an agent has before it is a member.
struct Applicant<'a> {
    config: &'a Config,
    api: Api,
    joining_key: Option<String>,
}

impl<'a> Membership<'a> {
    /// Loads the identity, or joins if there is none.
    pub async fn establish(config: &'a Config, api: Api) -> Result<Self, Error> {
        let identity = persist(config, || config.identity.load(&api)).await?;
        let mut applicant = Applicant {
            config,
            api,
            joining_key: identity.joining_key,
        };
        let enrolment = match (identity.enrolment, &config.join) {
            (Some(enrolment), _) => enrolment,
            (None, Some(token)) => applicant.join(token, None).await?,
            (None, None) => return Err(Error::NotEnrolled(config.identity.clone())),
        };
        Key::from_pem(&enrolment.key).map_err(|cause| unusable(config, cause))?;
        Ok(Self {
            applicant,
            enrolment,
            unsaved: false,
        })
    }

    pub fn cluster(&self) -> &str {
        &self.enrolment.cluster
    }

    pub async fn connect(&self) -> Result<Channel, link::Error> {
        let (route, key, credentials) = self.parts()?;
        route.connect(&key, &credentials).await
    }

    /// Runs beside a stream: renews each time that it is `due`, and saves what was renewed.
    pub async fn renew_on(&mut self, due: &Notify) -> Infallible {
        loop {
            let mut backoff = Backoff::for_hub();
            tokio::select! {
                () = due.notified() => {}
                never = self.keep_saved() => match never {},
            }
            // If the hub refuses, it ends the stream too, which leads to `recover`.
            while let Err(error) = self.renew().await {
                tracing::warn!(cluster = self.cluster(), "cannot renew: {error}");
                backoff.wait().await;
            }
        }
    }

    /// After the hub would not take the certificate: renews it or, if that is refused, joins again.
    pub async fn recover(&mut self) -> Result<(), Error> {
        match self.renew().await {
            Ok(()) => self.try_save().await,
            Err(link::Error::Refused(cause)) => {
                let Some(token) = &self.applicant.config.join else {
                    return Err(Error::Removed(cause));
                };
                tracing::warn!(cluster = self.cluster(), "joining again: {cause}");
                let joined = self.applicant.join(token, Some(&self.enrolment)).await;
                self.enrolment = joined.map_err(|error| match error {
                    Error::JoinRefused(why) => Error::Removed(format!("{cause}, and {why}")),
                    other => other,
                })?;
            }
            Err(error) => tracing::warn!(cluster = self.cluster(), "cannot renew: {error}"),
        }
        Ok(())
    }

    async fn renew(&mut self) -> Result<(), link::Error> {
        let (route, key, old) = self.parts()?;
        let new = route.renew(&key, &old).await?;
        self.enrolment.certificate = new.certificate;
        self.enrolment.authorities = new.authorities;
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
        let Applicant { config, api, .. } = &self.applicant;
        let identity = Identity {
            joining_key: self.applicant.joining_key.clone(),
            enrolment: Some(self.enrolment.clone()),
        };
        match config.identity.save(api, &identity).await {
            Ok(()) => self.unsaved = false,
            Err(error) => tracing::warn!("cannot save to {}: {error}", config.identity),
        }
    }

    fn parts(&self) -> Result<(Route, Key, Credentials), link::Error> {
        let enrolment = &self.enrolment;
        let route = Route::new(&enrolment.hub).via(self.applicant.config.hub.as_deref());
        let credentials = Credentials {
            cluster: enrolment.cluster.clone(),
            certificate: enrolment.certificate.clone(),
            authorities: enrolment.authorities.clone(),
        };
        Ok((route, Key::from_pem(&enrolment.key)?, credentials))
    }
}

impl Applicant<'_> {
    /// Joins with a key that has never been enrolled. `old` stays stored until that has worked.
    async fn join(
        &mut self,
        token: &JoinToken,
        old: Option<&Enrolment>,
    ) -> Result<Enrolment, Error> {
        let config = self.config;
        let key = (self.joining_key.as_deref()).map_or_else(Key::generate, Key::from_pem);
        let key = key.map_err(|cause| unusable(config, cause))?;
        self.joining_key = Some(key.to_pem());
        self.save(old.cloned()).await?;

        let route = Route::new(&token.hub).via(config.hub.as_deref());
        let name = config.cluster_name.as_deref().unwrap_or_default();
        let mut backoff = Backoff::for_hub();
        let credentials = loop {
            let uid = self.api.cluster_uid().await.unwrap_or_default();
            match route.enrol(token, &key, name, &uid).await {
                Ok(credentials) => break credentials,
                Err(error @ (link::Error::Refused(_) | link::Error::WrongHub(_))) => {
                    return Err(Error::JoinRefused(error.to_string()));
                }
                Err(error) => tracing::warn!("cannot join yet: {error}"),
            }
            backoff.wait().await;
        };

        let enrolment = Enrolment {
            hub: token.hub.clone(),
            cluster: credentials.cluster,
            key: key.to_pem(),
            certificate: credentials.certificate,
            authorities: credentials.authorities,
        };
        self.joining_key = None;
        self.save(Some(enrolment.clone())).await?;
        tracing::info!(cluster = enrolment.cluster, hub = token.hub, "joined");
        Ok(enrolment)
    }

    async fn save(&self, enrolment: Option<Enrolment>) -> Result<(), Error> {
        let identity = Identity {
            joining_key: self.joining_key.clone(),
            enrolment,
        };
        let store = &self.config.identity;
        persist(self.config, || store.save(&self.api, &identity)).await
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
