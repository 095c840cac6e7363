//! What a spoke lets its agent touch.

use std::{
    fmt,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
    str::FromStr,
};

use ipnet::IpNet;

use super::Host;
use crate::text;

/// Where clouds serve metadata and credentials, outside the link-local ranges.
const METADATA: [&str; 8] = [
    "100.100.100.200/32",     // Alibaba
    "168.63.129.16/32",       // Azure
    "192.0.0.192/32",         // Oracle
    "fd00:42::42/128",        // Scaleway
    "fd00:c1::a9fe:a9fe/128", // Oracle
    "fd00:ec2::/32",          // AWS
    "fd00:a9fe:a9fe::1/128",  // Akamai
    "fd20:ce::254/128",       // Google
];

/// The value of `--allow-checks`: host patterns and address ranges. An empty one allows nothing.
///
/// A name must fit a pattern, and an address that is written out must lie in a range.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AllowList {
    patterns: Vec<String>,
    ranges: Vec<IpNet>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("checks are off: allow this one with --allow-checks {0}")]
    Off(Host),
    #[error("the agent may not touch {0}: add it to --allow-checks")]
    Unlisted(Host),
    #[error("{0} is a loopback address: add it to --allow-checks")]
    Loopback(IpAddr),
    #[error("{0} is {1}, which no agent touches, whatever --allow-checks says")]
    Never(IpAddr, &'static str),
}

impl AllowList {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty() && self.ranges.is_empty()
    }

    /// Whether `host` may be looked up or, if it is an address, dialled.
    pub fn vet_host(&self, host: &Host) -> Result<(), Refusal> {
        let listed = match host {
            Host::Name(name) => {
                let name = name.trim_end_matches('.');
                let fits = |pattern: &String| text::matches_pattern(pattern, name);
                self.patterns.iter().any(fits)
                    || (name == "localhost" && self.ranges.iter().any(is_loopback))
            }
            Host::Address(address) => {
                let address = address.to_canonical();
                refuse_special(address)?;
                self.ranges.iter().any(|range| range.contains(&address))
            }
        };
        match host {
            _ if self.is_empty() => Err(Refusal::Off(host.clone())),
            _ if !listed => Err(Refusal::Unlisted(host.clone())),
            Host::Address(address) => self.vet_loopback(host, address.to_canonical()),
            Host::Name(_) => Ok(()),
        }
    }

    /// The address to dial, if `host`, which resolved to `address`, may be dialled there.
    pub fn vet(&self, host: &Host, address: IpAddr) -> Result<IpAddr, Refusal> {
        let address = address.to_canonical();
        self.vet_host(host)?;
        refuse_special(address)?;
        self.vet_loopback(host, address)?;
        Ok(address)
    }

    /// Neither `*` nor `0.0.0.0/0` lists loopback: it must be meant.
    fn vet_loopback(&self, host: &Host, address: IpAddr) -> Result<(), Refusal> {
        let by_range = |range: &IpNet| is_loopback(range) && range.contains(&address);
        let by_name = matches!(host, Host::Name(name) if name.trim_end_matches('.') == "localhost")
            && self.patterns.iter().any(|pattern| pattern == "localhost");
        match !address.is_loopback() || by_name || self.ranges.iter().any(by_range) {
            true => Ok(()),
            false => Err(Refusal::Loopback(address)),
        }
    }
}

fn is_loopback(range: &IpNet) -> bool {
    range.network().is_loopback() && range.broadcast().is_loopback()
}

fn refuse_special(address: IpAddr) -> Result<(), Refusal> {
    special(address).map_or(Ok(()), |what| Err(Refusal::Never(address, what)))
}

fn special(address: IpAddr) -> Option<&'static str> {
    const NO_HOST: &str = "not the address of one host";
    let mut metadata = METADATA.iter().flat_map(|range| range.parse::<IpNet>());
    match address {
        _ if metadata.any(|range| range.contains(&address)) => Some("a cloud's metadata address"),
        // To dial the unspecified address is to dial loopback.
        _ if address.is_unspecified() || address.is_multicast() => Some(NO_HOST),
        IpAddr::V4(v4) if v4.octets()[0] == 0 || v4.is_broadcast() => Some(NO_HOST),
        IpAddr::V4(v4) => v4.is_link_local().then_some("a link-local address"),
        IpAddr::V6(v6) if v6.is_unicast_link_local() => Some("a link-local address"),
        IpAddr::V6(v6) if v6.is_loopback() => None,
        IpAddr::V6(v6) => embedded(v6)
            .is_some_and(|v4| v4.is_loopback() || special(v4.into()).is_some())
            .then_some("a refused IPv4 address in an IPv6 form"),
    }
}

/// The IPv4 address to which a gateway or a tunnel would take `address`.
fn embedded(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let of = |high: u16, low: u16| Some(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        // Compatible and translated addresses, NAT64, ISATAP, 6to4 and Teredo.
        [0, 0, 0, 0, 0 | 0xffff, 0, high, low]
        | [0x64, 0xff9b, .., high, low]
        | [.., 0 | 0x200, 0x5efe, high, low]
        | [0x2002, high, low, ..] => of(high, low),
        [0x2001, 0, .., high, low] => of(!high, !low),
        _ => None,
    }
}

impl FromStr for AllowList {
    type Err = String;

    /// Commas or spaces part the entries.
    fn from_str(written: &str) -> Result<Self, String> {
        let mut list = Self::default();
        let entries = written.split(|c: char| c == ',' || c.is_whitespace());
        for entry in entries.filter(|entry| !entry.is_empty()) {
            match (entry.parse(), entry.replace('*', "x").parse()) {
                (Ok(range), _) => list.ranges.push(range),
                (_, Ok(Host::Address(address))) => list.ranges.push(address.into()),
                (_, Ok(Host::Name(_))) if !looks_like_addresses(entry) => {
                    (list.patterns).push(entry.trim_end_matches('.').to_ascii_lowercase());
                }
                _ => {
                    return Err(format!(
                        "`{}` is neither a host pattern such as *.svc nor an address range such as 10.0.0.0/8: give no scheme or port",
                        text::plain(entry, 100)
                    ));
                }
            }
        }
        Ok(list)
    }
}

/// `10.*` would match no address, and every name that begins so.
fn looks_like_addresses(entry: &str) -> bool {
    entry.starts_with(|c: char| c.is_ascii_digit())
        && (entry.chars()).all(|c| c.is_ascii_digit() || ".*".contains(c))
}

impl FromIterator<Self> for AllowList {
    fn from_iter<Lists: IntoIterator<Item = Self>>(lists: Lists) -> Self {
        lists.into_iter().fold(Self::default(), |mut all, list| {
            all.patterns.extend(list.patterns);
            all.ranges.extend(list.ranges);
            all
        })
    }
}

impl fmt::Display for AllowList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ranges = self.ranges.iter().map(IpNet::to_string);
        let entries: Vec<_> = self.patterns.iter().cloned().chain(ranges).collect();
        f.write_str(&entries.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn vet(list: &str, host: &str, address: &str) -> Result<IpAddr, Refusal> {
        let list: AllowList = list.parse().unwrap();
        list.vet(&host.parse().unwrap(), address.parse().unwrap())
    }

    #[test]
    fn a_name_needs_a_pattern_and_an_address_a_range() {
        let list = "*.SVC, *.svc.cluster.local. 10.96.0.0/12,fd12::/16";
        for host in ["a.b.svc", "A.b.svc.cluster.local.", "10.96.0.10", "fd12::1"] {
            assert!(vet(list, host, "10.100.0.1").is_ok(), "{host}");
        }
        for host in ["svc", "a.svc.example.com", "asvc", "10.0.0.1", "localhost"] {
            let refusal = vet(list, host, "10.100.0.1");
            assert!(matches!(refusal, Err(Refusal::Unlisted(_))), "{host}");
        }
        assert!(vet("*", "10.0.0.1", "10.0.0.1").is_err());
        assert_eq!(
            vet("", "a.svc", "10.0.0.1").unwrap_err().to_string(),
            "checks are off: allow this one with --allow-checks a.svc"
        );
    }

    #[test]
    fn no_list_and_no_spelling_reaches_link_local_or_metadata_addresses() {
        let mut addresses = vec![
            "169.254.169.254",
            "169.254.170.2",
            "fe80::1",
            "febf::1",
            "fd00:ec2::254",
            "0.0.0.0",
            "0.1.2.3",
            "::",
            "224.0.0.251",
            "ff02::1",
            "255.255.255.255",
            "::ffff:169.254.169.254",
            "::ffff:100.100.100.200",
            "::ffff:0.0.0.0",
            "::169.254.169.254",
            "::ffff:0:169.254.169.254",
            "64:ff9b::169.254.169.254",
            "64:ff9b:1::168.63.129.16",
            "64:ff9b::127.0.0.1",
            "2001:db8::5efe:169.254.169.254",
            "2002:a9fe:a9fe::1",
            "2001:0:1:1::5601:5601",
        ];
        addresses.extend(METADATA.map(|range| range.split('/').next().unwrap()));
        for address in addresses {
            let list = format!("*,0.0.0.0/0,::/0,127.0.0.0/8,{address}");
            for host in ["a.svc", address] {
                let refusal = vet(&list, host, address);
                assert!(matches!(refusal, Err(Refusal::Never(..))), "{address}");
            }
        }
        assert!(vet("*", "a.svc", "64:ff9b::192.0.2.1").is_ok());
    }

    #[test]
    fn loopback_must_be_listed_as_such() {
        for address in ["127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"] {
            for host in ["a.svc", "localhost", address] {
                let refusal = vet("*,0.0.0.0/0,::/0", host, address);
                assert!(matches!(refusal, Err(Refusal::Loopback(_))), "{address}");
            }
        }
        let dialled = vet("*.svc,127.0.0.1", "a.svc", "::ffff:127.0.0.1");
        assert_eq!(dialled, Ok(Ipv4Addr::LOCALHOST.into()));
        assert!(vet("127.0.0.0/8", "localhost", "127.0.0.1").is_ok());
        assert!(vet("localhost", "localhost", "::1").is_ok());
        assert!(vet("localhost,*.svc", "a.svc", "127.0.0.1").is_err());
        assert!(vet("*.svc,127.0.0.1", "a.svc", "127.0.0.2").is_err());
    }

    #[test]
    fn an_entry_that_could_match_nothing_is_refused() {
        for entry in ["http://a.svc", "a.svc:80", "10.0.0.0/33", "10.0.*", ".svc"] {
            assert!(entry.parse::<AllowList>().is_err(), "{entry}");
        }
    }
}
