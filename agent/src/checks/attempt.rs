//! One run of a check: its deadline, and the only way by which it reaches a host.

use std::{io, net::SocketAddr, time::Duration};

use tokio::{
    net::TcpStream,
    time::{Instant, timeout_at},
};
use vitals_common::checks::{Endpoint, Host, Run, Validity};

use super::{CheckSettings, dns::Resolver};
use crate::cluster::Api;

/// Of a name's addresses, so many are tried.
const ADDRESSES_TRIED: usize = 3;

/// A step that fails ends the run, with what was seen.
pub type Step<T> = Result<T, Run>;

pub struct Attempt<'a> {
    pub settings: &'a CheckSettings,
    pub api: &'a Api,
    pub timeout: Duration,
    pub deadline: Instant,
    /// The dates of the server's certificate, where they count.
    pub certificate: Option<Validity>,
}

impl<'a> Attempt<'a> {
    pub fn new(settings: &'a CheckSettings, api: &'a Api, timeout: Duration) -> Self {
        Self {
            settings,
            api,
            timeout,
            deadline: Instant::now() + timeout,
            certificate: None,
        }
    }

    /// The deadline of the first of `tries` that share the time that is left.
    pub fn share(&self, tries: usize) -> Instant {
        let now = Instant::now();
        now + self.deadline.saturating_duration_since(now) / tries.max(1) as u32
    }

    /// `what` reads like `no answer from web.svc:80`.
    pub fn timed_out(&self, cause: &'static str, what: &str) -> Run {
        Run::failed(cause, format!("{what} within {:?}", self.timeout))
    }

    /// The addresses at which the spoke lets `endpoint` be dialled. There is one at least.
    pub async fn vetted(&self, endpoint: &Endpoint) -> Step<Vec<SocketAddr>> {
        let (allow, host) = (&self.settings.allow, &endpoint.host);
        allow.vet_host(host)?;
        let found = match host {
            Host::Address(address) => vec![*address],
            Host::Name(name) => Resolver::of(self.settings).find_host(name, self).await?,
        };
        let vetted = || found.iter().map(|address| allow.vet(host, *address));
        let allowed = vetted().flatten().take(ADDRESSES_TRIED);
        let allowed: Vec<_> = allowed.map(|ip| (ip, endpoint.port).into()).collect();
        match vetted().find_map(Result::err) {
            Some(refusal) if allowed.is_empty() => Err(refusal.into()),
            _ => Ok(allowed),
        }
    }

    pub async fn connect(&self, endpoint: &Endpoint) -> Step<TcpStream> {
        let addresses = self.vetted(endpoint).await?;
        let mut first_failure = None;
        for (tried, address) in addresses.iter().enumerate() {
            let place = match endpoint.host {
                Host::Name(_) => format!("{endpoint} at {}", address.ip()),
                Host::Address(_) => endpoint.to_string(),
            };
            let deadline = self.share(addresses.len() - tried);
            let failure = match timeout_at(deadline, TcpStream::connect(address)).await {
                Ok(Ok(stream)) => {
                    let _ = stream.set_nodelay(true);
                    return Ok(stream);
                }
                Ok(Err(error)) => unreachable(&place, &error),
                Err(_) => self.timed_out("unconnected", &format!("no connection to {place}")),
            };
            first_failure.get_or_insert(failure);
        }
        Err(first_failure
            .unwrap_or_else(|| unreachable(&endpoint.to_string(), &io::ErrorKind::NotFound.into())))
    }
}

pub fn unreachable(place: &str, error: &io::Error) -> Run {
    let why = error.to_string().to_lowercase();
    let why = why.split(" (os error").next().unwrap_or_default();
    Run::failed(why.to_owned(), format!("cannot reach {place}: {why}"))
}

/// Does `work` while `connection`, which carries it, is driven. Dropping this closes both.
pub async fn over<T>(connection: impl Future, work: impl Future<Output = T>) -> T {
    let drive = async {
        connection.await;
        std::future::pending().await
    };
    tokio::select! {
        done = work => done,
        never = drive => never,
    }
}
