//! Hosts, addresses and URLs. Each is parsed once, so what is vetted is what is dialled.

use std::{
    fmt,
    net::{IpAddr, Ipv6Addr},
    str::FromStr,
};

use crate::text;

const URL_BYTES: usize = 2048;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Host {
    /// In lower case. A final dot turns search domains off.
    Name(String),
    Address(IpAddr),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub is_https: bool,
    pub endpoint: Endpoint,
    /// With its query.
    pub path: String,
}

impl FromStr for Host {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let bracketed = written.strip_prefix('[').and_then(|w| w.strip_suffix(']'));
        let address = match bracketed {
            Some(inner) => inner.parse::<Ipv6Addr>().map(IpAddr::from),
            None => written.parse(),
        };
        if let Ok(address) = address {
            return Ok(Self::Address(address.to_canonical()));
        }
        let name = written.strip_suffix('.').unwrap_or(written);
        let is_label = |label: &str| {
            (1..=63).contains(&label.len())
                && (label.bytes()).all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b))
        };
        // Other programs would read `127.1` or `2130706433` as an address.
        let is_numeric = |label: &str| label.bytes().all(|b| b.is_ascii_digit());
        let holds = name.len() <= 253
            && name.split('.').all(is_label)
            && !name.rsplit('.').next().is_some_and(is_numeric);
        match holds {
            true => Ok(Self::Name(written.to_ascii_lowercase())),
            false => Err(format!(
                "`{}` is not a host's name or an IP address",
                text::plain(written, 100)
            )),
        }
    }
}

impl Endpoint {
    /// Reads `HOST:PORT` or, where there is a `usual_port`, `HOST`.
    pub fn parse(written: &str, usual_port: Option<u16>) -> Result<Self, String> {
        if let (Ok(host), Some(port)) = (written.parse(), usual_port) {
            return Ok(Self { host, port });
        }
        let shown = text::plain(written, 100);
        let malformed = || format!("`{shown}` is not HOST:PORT, such as api.web.svc:443");
        let (host, port) = written.rsplit_once(':').ok_or_else(malformed)?;
        let port = port.parse().ok().filter(|port| *port != 0);
        let port = port.ok_or_else(malformed)?;
        if host.contains(':') && !host.starts_with('[') {
            return Err(malformed());
        }
        let host = host.parse()?;
        Ok(Self { host, port })
    }
}

impl Url {
    /// As the `Host` header has it.
    pub fn authority(&self) -> String {
        let whole = self.endpoint.to_string();
        let usual = if self.is_https { ":443" } else { ":80" };
        whole.strip_suffix(usual).unwrap_or(&whole).to_owned()
    }
}

impl FromStr for Url {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        if written.len() > URL_BYTES {
            return Err(format!("a URL is at most {URL_BYTES} bytes"));
        }
        let (scheme, rest) = written.split_once("://").unwrap_or_default();
        let is_https = match scheme.to_ascii_lowercase().as_str() {
            "http" => false,
            "https" => true,
            _ => return Err("begin the URL with http:// or https://".into()),
        };
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        if authority.contains('@') {
            return Err("a check sends no credentials: take them out of the URL".into());
        }
        let is_fit = |b: u8| b.is_ascii_graphic() && !b"\"<>\\`".contains(&b);
        if !path.bytes().all(is_fit) {
            return Err("write spaces, quotes and other such characters of a URL as %XX".into());
        }
        Ok(Self {
            is_https,
            endpoint: Endpoint::parse(authority, Some(if is_https { 443 } else { 80 }))?,
            path: format!("/{}", path.strip_prefix('/').unwrap_or(path)),
        })
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => name.fmt(f),
            Self::Address(address) => address.fmt(f),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Address(IpAddr::V6(address)) => write!(f, "[{address}]:{}", self.port),
            host => write!(f, "{host}:{}", self.port),
        }
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_https { "https" } else { "http" };
        write!(f, "{scheme}://{}{}", self.authority(), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_one_reading() {
        for (written, read) in [
            ("HTTP://Web.Svc", "http://web.svc/"),
            ("https://web.svc:443?a=b#c", "https://web.svc/?a=b"),
            ("http://web.svc:8080/a@b/", "http://web.svc:8080/a@b/"),
            ("http://a.svc#@b.example", "http://a.svc/"),
            ("http://[::ffff:10.0.0.1]:81/", "http://10.0.0.1:81/"),
            ("https://[fd00::1]/x", "https://[fd00::1]/x"),
        ] {
            assert_eq!(written.parse::<Url>().unwrap().to_string(), read);
        }
        for written in [
            "web.svc/healthz",
            "ftp://web.svc",
            "http://",
            "http://user:word@web.svc/",
            "http://a.svc\\.b.example/",
            "http://web.svc:0/",
            "http://web.svc:70000/",
            "http://web.svc/a b",
            "http://web.svc/\r\nX: y",
            "http://2130706433/",
            "http://127.1/",
            "http://[fe80::1%25eth0]/",
        ] {
            assert!(written.parse::<Url>().is_err(), "{written}");
        }
    }

    #[test]
    fn an_address_needs_its_port_unless_one_is_usual() {
        let read = |written, port| Endpoint::parse(written, port).map(|e| e.to_string());
        assert_eq!(read("fd00::a", Some(53)).unwrap(), "[fd00::a]:53");
        assert_eq!(read("dns.svc.:5353", Some(53)).unwrap(), "dns.svc.:5353");
        for written in ["db.svc", "fd00::1:80", "tcp://db.svc:1", ":80", "a..b:80"] {
            assert!(read(written, None).is_err(), "{written}");
        }
    }
}
