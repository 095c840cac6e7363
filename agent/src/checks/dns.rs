//! Name lookups. Nothing is cached, no thread blocks, and a failure says which server gave it.

use std::{
    env, fs, io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
};

use simple_dns::{CLASS, Name, Packet, PacketFlag, Question, RCODE, TYPE, rdata::RData};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpStream, UdpSocket},
    time::timeout_at,
};
use vitals_common::checks::{Endpoint, Host, Run};

use super::{
    CheckSettings,
    attempt::{Attempt, Step, unreachable},
};

/// A query that does not ask for more gets at most 512 bytes.
const DATAGRAM_BYTES: usize = 1500;
const NAME_BYTES: usize = 253;

pub struct Resolver {
    servers: Vec<SocketAddr>,
    search: Vec<String>,
    ndots: usize,
}

struct Answer {
    code: RCODE,
    addresses: Vec<IpAddr>,
    is_truncated: bool,
}

/// What is touched is the server that the check names or, through the agent's resolver, the name.
pub async fn check(attempt: &Attempt<'_>, name: &str, server: Option<&Endpoint>) -> Step<()> {
    let mut resolver = Resolver::of(attempt.settings);
    match server {
        Some(server) => resolver.servers = attempt.vetted(server).await?,
        None => attempt.settings.allow.vet_host(&Host::Name(name.into()))?,
    }
    resolver.resolve(name, attempt).await.map(drop)
}

impl Resolver {
    /// As the C library has it, from `/etc/resolv.conf` and `LOCALDOMAIN`.
    pub fn of(settings: &CheckSettings) -> Self {
        let mut resolver = Self::read(&fs::read("/etc/resolv.conf").unwrap_or_default());
        if let Ok(domains) = env::var("LOCALDOMAIN") {
            resolver.search = domains.split_whitespace().map(String::from).collect();
        }
        if let Some(server) = settings.resolver {
            resolver.servers = vec![server];
        }
        resolver
    }

    fn read(file: &[u8]) -> Self {
        let (config, _) = resolv_conf::Config::parse_with_errors(file);
        let servers = config.get_nameservers_or_local().into_iter().take(3);
        Self {
            servers: servers.map(|ip| (IpAddr::from(ip), 53).into()).collect(),
            search: config.get_last_search_or_domain().cloned().collect(),
            ndots: config.ndots as usize,
        }
    }

    /// `/etc/hosts` comes first, since it has a pod's `hostAliases`.
    pub async fn find_host(&self, name: &str, attempt: &Attempt<'_>) -> Step<Vec<IpAddr>> {
        let hosts = fs::read_to_string("/etc/hosts").unwrap_or_default();
        match in_hosts(&hosts, name.trim_end_matches('.')) {
            listed if listed.is_empty() => self.resolve(name, attempt).await,
            listed => Ok(listed),
        }
    }

    fn candidates(&self, name: &str) -> Vec<String> {
        if let Some(absolute) = name.strip_suffix('.') {
            return vec![absolute.into()];
        }
        let domains = self.search.iter().map(|domain| domain.trim_matches('.'));
        let mut all: Vec<_> = (domains.filter(|domain| !domain.is_empty()))
            .map(|domain| format!("{name}.{domain}"))
            .filter(|candidate| candidate.len() <= NAME_BYTES)
            .collect();
        let is_first = name.matches('.').count() >= self.ndots;
        all.insert(if is_first { 0 } else { all.len() }, name.into());
        all
    }

    /// A server that fails gives way to the next. One that says there is no such name does not.
    async fn resolve(&self, name: &str, attempt: &Attempt<'_>) -> Step<Vec<IpAddr>> {
        let mut first_failure = None;
        for (tried, server) in self.servers.iter().enumerate() {
            let deadline = attempt.share(self.servers.len() - tried);
            let failure = match timeout_at(deadline, self.search_at(*server, name)).await {
                Ok(Ok(answer)) if !answer.addresses.is_empty() => return Ok(answer.addresses),
                Ok(Ok(Answer { code, .. })) => {
                    let word = word_for(code);
                    let failure = Run::failed(word, format!("{word} from {server} for {name}"));
                    if is_final(code) {
                        return Err(failure);
                    }
                    failure
                }
                Ok(Err(error)) => {
                    unreachable(&format!("the name server {server} for {name}"), &error)
                }
                Err(_) => {
                    attempt.timed_out("no DNS", &format!("no answer from {server} for {name}"))
                }
            };
            first_failure.get_or_insert(failure);
        }
        Err(first_failure.unwrap_or_else(|| Run::Inconclusive("there is no name server".into())))
    }

    /// The first answer with an address or, failing that, the one that tells most.
    async fn search_at(&self, server: SocketAddr, name: &str) -> io::Result<Answer> {
        let mut telling = Answer {
            code: RCODE::NameError,
            addresses: Vec::new(),
            is_truncated: false,
        };
        for candidate in self.candidates(name) {
            let mut answer = ask(server, &candidate, TYPE::A).await?;
            if answer.code == RCODE::NoError && answer.addresses.is_empty() {
                answer = ask(server, &candidate, TYPE::AAAA).await?;
            }
            if !answer.addresses.is_empty() {
                return Ok(answer);
            }
            if is_final(telling.code) && answer.code != RCODE::NameError {
                telling = answer;
            }
        }
        Ok(telling)
    }
}

fn in_hosts(file: &str, name: &str) -> Vec<IpAddr> {
    let listed = file.lines().filter_map(|line| {
        let mut words = line.split('#').next()?.split_whitespace();
        let address = words.next()?.parse().ok()?;
        words
            .any(|word| word.eq_ignore_ascii_case(name))
            .then_some(address)
    });
    listed.collect()
}

fn is_final(code: RCODE) -> bool {
    matches!(code, RCODE::NoError | RCODE::NameError)
}

fn word_for(code: RCODE) -> &'static str {
    match code {
        RCODE::NoError => "no address",
        RCODE::NameError => "NXDOMAIN",
        RCODE::ServerFailure => "SERVFAIL",
        RCODE::Refused => "REFUSED",
        RCODE::FormatError => "FORMERR",
        RCODE::NotImplemented => "NOTIMP",
        _ => "an error",
    }
}

async fn ask(server: SocketAddr, name: &str, record: TYPE) -> io::Result<Answer> {
    let mut query = Packet::new_query(fastrand::u16(..));
    query.set_flags(PacketFlag::RECURSION_DESIRED);
    let question = Question::new(
        Name::new_unchecked(name),
        record.into(),
        CLASS::IN.into(),
        false,
    );
    query.questions.push(question);
    let bytes = query.build_bytes_vec().map_err(io::Error::other)?;

    let any: IpAddr = match server {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(server).await?;
    socket.send(&bytes).await?;
    let mut reply = vec![0; DATAGRAM_BYTES];
    let length = socket.recv(&mut reply).await?;
    let answer = read_answer(&reply[..length], query.id())?;
    if !answer.is_truncated || !answer.addresses.is_empty() {
        return Ok(answer);
    }

    let mut stream = TcpStream::connect(server).await?;
    let framed = [&(bytes.len() as u16).to_be_bytes()[..], &bytes].concat();
    stream.write_all(&framed).await?;
    reply.resize(stream.read_u16().await?.into(), 0);
    stream.read_exact(&mut reply).await?;
    read_answer(&reply, query.id())
}

fn read_answer(reply: &[u8], id: u16) -> io::Result<Answer> {
    let packet = Packet::parse(reply).ok();
    let packet = packet.filter(|it| it.id() == id && it.has_flags(PacketFlag::RESPONSE));
    let packet = packet.ok_or_else(|| io::Error::other("its answer cannot be read"))?;
    let addresses = packet
        .answers
        .iter()
        .filter_map(|record| match &record.rdata {
            RData::A(a) => Some(Ipv4Addr::from(a.address).into()),
            RData::AAAA(aaaa) => Some(Ipv6Addr::from(aaaa.address).into()),
            _ => None,
        });
    Ok(Answer {
        code: packet.rcode(),
        addresses: (addresses.filter(|_| packet.rcode() == RCODE::NoError)).collect(),
        is_truncated: packet.has_flags(PacketFlag::TRUNCATION),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_searched_for_as_in_a_pod() {
        let file = "search web.svc.cluster.local cluster.local. .\nnameserver 10.96.0.10\noptions ndots:5 novel\n";
        let resolver = Resolver::read(file.as_bytes());
        assert_eq!(resolver.servers[0].to_string(), "10.96.0.10:53");
        assert_eq!(
            resolver.candidates("a.b.svc"),
            [
                "a.b.svc.web.svc.cluster.local",
                "a.b.svc.cluster.local",
                "a.b.svc"
            ]
        );
        assert_eq!(resolver.candidates("a.b.c.d.e.f")[0], "a.b.c.d.e.f");
        assert_eq!(resolver.candidates("a.b.svc."), ["a.b.svc"]);
    }

    #[test]
    fn a_host_is_found_under_any_of_its_names() {
        let file = "# 10.0.0.9 db\n10.0.0.1\tweb DB\n10.0.0.2 cache # db\n";
        assert_eq!(in_hosts(file, "db"), [IpAddr::from([10, 0, 0, 1])]);
    }
}
