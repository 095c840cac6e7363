//! A real CoreDNS on loopback, which stays ready however it answers.

use std::{fs, net::SocketAddr, path::PathBuf, process::Command};

use anyhow::Result;

use crate::{Port, Process, eventually, scratch, tool};

/// How CoreDNS answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DnsAnswer {
    /// Each `NAME.NAMESPACE.svc.cluster.local` is 127.0.0.1, and no other name exists.
    Resolves,
    ServFail,
    NxDomain,
    Silence,
}

pub struct CoreDns {
    pub process: Process,
    corefile: PathBuf,
    port: Port,
    ready_port: Port,
}

impl CoreDns {
    /// It begins by resolving.
    pub async fn start() -> Result<Self> {
        let (port, ready_port) = (Port::reserve()?, Port::reserve()?);
        let corefile = scratch("coredns")?.join("Corefile");
        fs::write(&corefile, config(&port, &ready_port, DnsAnswer::Resolves))?;
        let mut command = Command::new(tool("coredns")?);
        command.arg("-conf").arg(&corefile);
        let dns = Self {
            process: Process::spawn("coredns", command)?,
            corefile,
            port,
            ready_port,
        };
        dns.process.await_log("CoreDNS-").await?;
        Ok(dns)
    }

    /// For a check's `server`, or for `--check-resolver`.
    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// What a kubelet's readiness probe would get.
    pub fn ready_url(&self) -> String {
        format!("http://{}/ready", self.ready_port)
    }

    /// Reloads it, as an edit of its ConfigMap would, and returns once that is done.
    pub async fn answer(&self, answer: DnsAnswer) -> Result<()> {
        let reloads = || self.process.stdout().matches("Reloading complete").count();
        let before = reloads();
        fs::write(&self.corefile, config(&self.port, &self.ready_port, answer))?;
        self.process.signal(rustix::process::Signal::USR1)?;
        let count = || async { Ok(reloads()) };
        eventually("CoreDNS to reload", count, |now| *now > before).await?;
        Ok(())
    }

    /// The names that it has been asked for, each with its final dot.
    pub fn queries(&self) -> Vec<String> {
        let log = self.process.stdout();
        let names = log.lines().filter_map(|line| line.split_once("] query "));
        names.map(|(_, name)| name.to_owned()).collect()
    }
}

fn config(port: &Port, ready_port: &Port, answer: DnsAnswer) -> String {
    let always = |code: &str| format!("template ANY ANY {{\n rcode {code}\n}}");
    let plugins = match answer {
        DnsAnswer::Resolves => format!(
            "template IN A {{\n match ^[^.]+[.][^.]+[.]svc[.]cluster[.]local[.]$\n answer \"{{{{ .Name }}}} 5 IN A 127.0.0.1\"\n fallthrough\n}}\n{}",
            always("NXDOMAIN")
        ),
        DnsAnswer::ServFail => always("SERVFAIL"),
        DnsAnswer::NxDomain => always("NXDOMAIN"),
        DnsAnswer::Silence => "erratic {\n drop 1\n}".into(),
    };
    // `erratic` is not ready until it has had queries, so the endpoint has a zone of its own.
    let number = port.number();
    format!(
        ".:{number} {{\nbind 127.0.0.1\nlog . \"query {{name}}\"\n{plugins}\n}}\nready.invalid:{number} {{\nbind 127.0.0.1\nready {ready_port}\n}}\n"
    )
}
