//! One context of `up`: its survey, and its agent.

use std::{convert::Infallible, path::PathBuf, sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use vitals_agent::{CheckSettings, IdentityStore};
use vitals_common::{
    api::{JoinTokenRequest, JoinTokenView},
    discover,
    join_token::JoinToken,
};

use super::catalogue::Catalogue;
use crate::{
    VERSION,
    client::Client,
    contexts::Context,
    error::{Error, Result},
    output,
    survey::{KnownCrds, Surveyor},
};

/// A survey that takes this long is said to be slow, and goes on.
const SLOW: Duration = Duration::from_secs(5);
/// A failed survey is tried again after the first, and then ever more seldom, since each try may
/// run a credential plugin. The second is also how soon a new object is found.
const PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
/// How long the kinds that go with workloads may hold up a survey. The next one goes on with them.
const REST_WITHIN: Duration = Duration::from_secs(20);

pub struct Member {
    pub context: Context,
    pub client: Arc<Client>,
    /// None where a file gives the addons.
    pub catalogue: Option<Arc<Catalogue>>,
    pub state_dir: PathBuf,
    pub checks: CheckSettings,
}

/// Whether the cluster's addons are known yet, or why not.
type Surveyed = Result<(), String>;

/// What one survey leaves for the next.
#[derive(Default)]
struct Kept {
    client: Option<kube::Client>,
    crds: KnownCrds,
    warnings: Vec<String>,
}

impl Member {
    pub async fn run(self) -> Result {
        let request = JoinTokenRequest {
            cluster: self.context.cluster.clone(),
            ..JoinTokenRequest::default()
        };
        let made: JoinTokenView = self
            .client
            .post(&["join-tokens"])
            .json(&request)
            .fetch()
            .await?;
        let token = made
            .token
            .unwrap_or_default()
            .parse()
            .map_err(Error::failed)?;
        let Some(catalogue) = &self.catalogue else {
            self.agent(&token, Ok(())).await;
            return Ok(());
        };
        let (progress, surveyed) = watch::channel(None);
        tokio::select! {
            never = self.keep_surveying(catalogue, &progress) => match never {},
            () = self.keep_reporting(&token, surveyed) => Ok(()),
        }
    }

    /// Until its survey is in, a cluster has every addon, and would be Missing those that it lacks.
    /// So until then its agent reads nothing, and only tells the hub why.
    async fn keep_reporting(
        &self,
        token: &JoinToken,
        mut surveyed: watch::Receiver<Option<Surveyed>>,
    ) {
        let _ = surveyed.changed().await;
        loop {
            let Some(state) = surveyed.borrow_and_update().clone() else {
                return;
            };
            tokio::select! {
                () = self.agent(token, state) => return,
                _ = surveyed.changed() => {}
            }
        }
    }

    async fn agent(&self, token: &JoinToken, surveyed: Surveyed) {
        let kube = surveyed.and_then(|()| self.context.config.clone());
        let mut config =
            vitals_agent::Config::new(kube, IdentityStore::Directory(self.state_dir.clone()));
        config.join = Some(token.clone());
        config.version = VERSION.into();
        config.checks = self.checks.clone();
        if let Err(error) = vitals_agent::run(config, CancellationToken::new()).await {
            output::note(&format!("{}: {error}", self.context.cluster));
        }
    }

    async fn keep_surveying(
        &self,
        catalogue: &Catalogue,
        progress: &watch::Sender<Option<Surveyed>>,
    ) -> Infallible {
        let (mut kept, mut pause) = (Kept::default(), PAUSES[0]);
        loop {
            let mut surveying = Box::pin(self.survey(&mut kept, catalogue));
            let surveyed = match timeout(SLOW, &mut surveying).await {
                Ok(surveyed) => surveyed,
                Err(_) => {
                    if progress.borrow().is_none() {
                        let why = "its API server or its credential plugin has not answered yet";
                        self.announce(progress, Err(why.into()));
                    }
                    surveying.await
                }
            };
            pause = if surveyed.is_ok() {
                PAUSES[1]
            } else {
                (pause * 3 / 2).min(PAUSES[1])
            };
            self.announce(progress, surveyed);
            sleep(pause).await;
        }
    }

    async fn survey(&self, kept: &mut Kept, catalogue: &Catalogue) -> Surveyed {
        // A client that fails is dropped, since its credentials may have expired.
        let client = match kept.client.take() {
            Some(client) => client,
            None => vitals_agent::build_client(self.context.config.clone()).await?,
        };
        let surveyor = Surveyor {
            client: &client,
            namespace: None,
        };
        let mut findings = surveyor.workloads().await?;
        let deadline = Instant::now() + REST_WITHIN;
        (surveyor.add_rest(&mut findings, &mut kept.crds, deadline)).await;
        kept.client = Some(client);
        let warnings = findings.warnings(&self.context.cluster);
        if warnings != kept.warnings {
            warnings.iter().for_each(|warning| output::note(warning));
            kept.warnings = warnings;
        }
        let survey = discover::survey(&findings.found, None);
        let stored = catalogue
            .add(&self.client, &self.context.cluster, survey)
            .await;
        stored.map_err(|error| format!("its addons cannot be stored: {error}"))
    }

    /// After the first success the agent itself tells how the cluster is.
    fn announce(&self, progress: &watch::Sender<Option<Surveyed>>, now: Surveyed) {
        let before = progress.borrow().clone();
        if before == Some(Ok(())) || before.as_ref() == Some(&now) {
            return;
        }
        let cluster = &self.context.cluster;
        match &now {
            Err(why) => output::note(&format!("{cluster} is Unknown: {why}")),
            Ok(()) if before.is_some() => output::note(&format!("{cluster} answers now")),
            Ok(()) => {}
        }
        progress.send_replace(Some(now));
    }
}
