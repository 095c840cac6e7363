//! The things that go wrong, and how each is mended.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::json;

use super::fleet::{Fleet, PLANES, SITES};
use crate::{ControlPlane, Postgres, Process, Proxy, eventually};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill(Part),
    Freeze(Part),
    Cut(Link),
    HalfOpen(Link),
    /// The agents of a control plane miss changes that its API server then forgets.
    ExpireWatches(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Hub(usize),
    Agent(usize),
    ApiServer(usize),
    Database,
}

/// One of a site's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    ToHub(usize),
    ToApiServer(usize),
}

impl Fault {
    /// Faults that do not get in each other's way, in the order of their injection.
    pub fn choose(random: &mut Rng, fleet: &Fleet, count: usize) -> Vec<Self> {
        let mut chosen = Vec::<Self>::new();
        while chosen.len() < count {
            let (site, plane) = (random.usize(..SITES), random.usize(..PLANES));
            let on_part = [Self::Kill, Self::Freeze][random.usize(..2)];
            let on_link = [Self::Cut, Self::HalfOpen][random.usize(..2)];
            let fault = match random.u8(..20) {
                0..5 => on_part(Part::Hub(random.usize(..fleet.hubs.len()))),
                5..8 => on_part(Part::Agent(site)),
                8..10 => on_part(Part::ApiServer(plane)),
                10..12 if fleet.postgres.is_some() => on_part(Part::Database),
                10..16 => on_link(Link::ToHub(site)),
                16..19 => on_link(Link::ToApiServer(site)),
                _ => Self::ExpireWatches(plane),
            };
            if !chosen
                .iter()
                .any(|other| other.clashes(fault) || fault.clashes(*other))
            {
                chosen.push(fault);
            }
        }
        chosen
    }

    /// Whether some hub can still answer.
    pub fn leave_a_hub(faults: &[Self], fleet: &Fleet) -> bool {
        let spared =
            |part| !faults.contains(&Self::Kill(part)) && !faults.contains(&Self::Freeze(part));
        spared(Part::Database) && (0..fleet.hubs.len()).any(|index| spared(Part::Hub(index)))
    }

    fn clashes(self, other: Self) -> bool {
        use Fault::*;
        match (self, other) {
            (Kill(one) | Freeze(one), Kill(two) | Freeze(two)) => one == two,
            (Cut(one) | HalfOpen(one), Cut(two) | HalfOpen(two)) => one == two,
            (ExpireWatches(plane), Kill(part) | Freeze(part)) => part == Part::ApiServer(plane),
            (
                ExpireWatches(plane),
                Cut(Link::ToApiServer(site)) | HalfOpen(Link::ToApiServer(site)),
            ) => site % PLANES == plane,
            _ => self == other,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Kill(Part::Hub(_)) => "hub killed",
            Self::Kill(Part::Agent(_)) => "agent killed",
            Self::Kill(Part::ApiServer(_)) => "API server killed",
            Self::Kill(Part::Database) => "database killed",
            Self::Freeze(Part::Hub(_)) => "hub frozen",
            Self::Freeze(Part::Agent(_)) => "agent frozen",
            Self::Freeze(Part::ApiServer(_)) => "API server frozen",
            Self::Freeze(Part::Database) => "database frozen",
            Self::Cut(Link::ToHub(_)) => "link to the hub cut",
            Self::Cut(Link::ToApiServer(_)) => "link to the API server cut",
            Self::HalfOpen(Link::ToHub(_)) => "link to the hub half open",
            Self::HalfOpen(Link::ToApiServer(_)) => "link to the API server half open",
            Self::ExpireWatches(_) => "watches expired",
        }
    }

    /// The sites of which no news can reach the store while it lasts.
    pub fn cuts_off(self, fleet: &Fleet) -> Vec<usize> {
        use Fault::*;
        let affected = |&site: &usize| match self {
            Kill(part) | Freeze(part) => match part {
                Part::Hub(_) => false,
                Part::Agent(own) => site == own,
                Part::ApiServer(plane) => fleet.sites[site].plane == plane,
                Part::Database => true,
            },
            Cut(link) | HalfOpen(link) => {
                link == Link::ToHub(site) || link == Link::ToApiServer(site)
            }
            ExpireWatches(plane) => fleet.sites[site].plane == plane,
        };
        (0..SITES).filter(affected).collect()
    }

    pub fn inject(self, fleet: &Fleet) -> Result<()> {
        match self {
            Self::Kill(part) => {
                let process = part.process(fleet)?;
                ensure!(
                    process.is_running(),
                    "{part:?} had ended by itself\n{}",
                    process.log()
                );
                process.kill()?;
            }
            Self::Freeze(part) => part.process(fleet)?.freeze()?,
            Self::Cut(link) => link.proxy(fleet).cut(),
            Self::HalfOpen(link) => link.proxy(fleet).half_open(),
            Self::ExpireWatches(plane) => api_links(fleet, plane).for_each(Proxy::cut),
        }
        Ok(())
    }

    pub async fn mend(self, fleet: &Fleet) -> Result<()> {
        match self {
            Self::Kill(Part::Hub(index)) => {
                // A hub that starts while its database is down may exit, for its supervisor to start it again.
                eventually(
                    "a hub to restart",
                    || fleet.hubs[index].restart(),
                    |()| true,
                )
                .await?;
            }
            Self::Kill(Part::Agent(site)) => fleet.sites[site].agent.process.restart()?,
            Self::Kill(Part::ApiServer(index)) => plane(fleet, index).restart_api_server().await?,
            Self::Kill(Part::Database) => database(fleet)?.restart().await?,
            Self::Freeze(part) => part.process(fleet)?.thaw()?,
            Self::Cut(link) | Self::HalfOpen(link) => link.proxy(fleet).restore(),
            Self::ExpireWatches(index) => {
                forget_changes(fleet, index).await?;
                api_links(fleet, index).for_each(Proxy::restore);
            }
        }
        Ok(())
    }
}

impl Part {
    fn process(self, fleet: &Fleet) -> Result<&Process> {
        Ok(match self {
            Self::Hub(index) => &fleet.hubs[index].process,
            Self::Agent(site) => &fleet.sites[site].agent.process,
            Self::ApiServer(index) => &plane(fleet, index).api_server,
            Self::Database => &database(fleet)?.process,
        })
    }
}

impl Link {
    fn proxy(self, fleet: &Fleet) -> &Proxy {
        match self {
            Self::ToHub(site) => &fleet.sites[site].hub_link,
            Self::ToApiServer(site) => &fleet.sites[site].api_link,
        }
    }
}

fn plane(fleet: &Fleet, index: usize) -> &ControlPlane {
    &fleet.sites[index].spoke.plane
}

fn database(fleet: &Fleet) -> Result<&Postgres> {
    fleet.postgres.as_ref().context("there is no PostgreSQL")
}

fn api_links(fleet: &Fleet, plane: usize) -> impl Iterator<Item = &Proxy> {
    let sites = fleet.sites.iter().filter(move |site| site.plane == plane);
    sites.map(|site| &site.api_link)
}

/// Restarts the API server after a write, and makes sure that it then refuses a watch from before that write.
async fn forget_changes(fleet: &Fleet, index: usize) -> Result<()> {
    let spoke = &fleet.sites[index].spoke;
    let deployments = spoke.path("apps/v1", "deployments", "");
    let before = spoke.get(&deployments).await?;
    let version = before["metadata"]["resourceVersion"]
        .as_str()
        .unwrap_or_default();
    let marker = json!({"metadata": {"generateName": "marker-"}});
    spoke
        .post(&spoke.path("v1", "configmaps", ""), &marker)
        .await?;
    spoke.plane.restart_api_server().await?;
    let watch = format!("{deployments}?watch=true&timeoutSeconds=2&resourceVersion={version}");
    eventually(
        "a watch to expire",
        || spoke.get(&watch),
        |event| event["object"]["code"] == 410,
    )
    .await?;
    Ok(())
}
