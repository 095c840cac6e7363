//! The TCP connection to a hub, through `HTTPS_PROXY` unless `NO_PROXY` exempts it.

use std::env;

use http::{Uri, uri::Scheme};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::Matcher,
};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tower::ServiceExt;

use crate::root_cause;

/// Reads `HOST:PORT`, into its URI and the name that a certificate would have for it.
pub fn parse_address(address: &str) -> Result<(Uri, ServerName<'static>), String> {
    let parse = || {
        let uri: Uri = format!("https://{address}").parse().ok()?;
        let host = uri.host()?;
        let whole = format!("{host}:{}", uri.port_u16()?) == address;
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).ok()?;
        whole.then_some((uri, name))
    };
    parse().ok_or_else(|| format!("{address:?} is not HOST:PORT"))
}

pub async fn dial(hub: &Uri) -> Result<TcpStream, String> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    // Shared among a name's addresses, so that a dead one does not hide the next.
    connector.set_connect_timeout(Some(super::STEP_TIMEOUT));
    let no_proxy = env::var("NO_PROXY").or_else(|_| env::var("no_proxy"));
    let proxy = Matcher::from_env().intercept(hub);
    let connected = match proxy.filter(|_| !exempts(&no_proxy.unwrap_or_default(), hub)) {
        None => (connector.oneshot(hub.clone()).await).map_err(|cause| root_cause(&cause)),
        Some(proxy) => {
            let address = proxy.uri();
            if address.scheme() != Some(&Scheme::HTTP) {
                return Err(format!("the proxy {address} is not an http:// proxy"));
            }
            let mut tunnel = Tunnel::new(address.clone(), connector);
            if let Some(authorization) = proxy.basic_auth() {
                tunnel = tunnel.with_auth(authorization.clone());
            }
            (tunnel.oneshot(hub.clone()).await)
                .map_err(|cause| format!("through the proxy {address}: {}", root_cause(&cause)))
        }
    };
    Ok(connected?.into_inner())
}

/// Two forms that Go's programs take and the matcher does not: `HOST:PORT`, and `*` for an address.
fn exempts(no_proxy: &str, hub: &Uri) -> bool {
    let mut entries = no_proxy.split(',').map(str::trim);
    entries.any(|entry| entry == "*" || hub.authority().is_some_and(|address| address == entry))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_or_the_whole_address_exempts_a_hub() {
        let hub = Uri::from_static("https://10.0.0.1:7443");
        assert!(exempts("*", &hub) && exempts("a.example, 10.0.0.1:7443", &hub));
        assert!(!exempts("", &hub) && !exempts("10.0.0.1:443", &hub));
    }

    #[test]
    fn an_address_is_a_host_and_a_port_and_nothing_else() {
        for good in ["hub.example.com:7443", "10.0.0.1:443", "[::1]:7443"] {
            assert!(parse_address(good).is_ok(), "{good}");
        }
        for bad in ["", "hub", "https://hub:1", "hub:1/x", "me@hub:1", "hub:1e3"] {
            assert!(parse_address(bad).is_err(), "{bad}");
        }
    }
}
