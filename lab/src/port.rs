use std::{
    env, fmt,
    fs::{self, File},
    net::{Ipv4Addr, SocketAddr},
    ops::Range,
};

use anyhow::{Result, bail};
use tokio::net::TcpSocket;

/// Below the ports that the kernel gives to outgoing connections.
const PORTS: Range<u16> = 20_000..32_000;

/// A free loopback port, kept from every other lab on the machine until it is dropped.
/// It displays as `127.0.0.1:PORT`.
pub struct Port {
    number: u16,
    _lock: File,
}

impl Port {
    pub fn reserve() -> Result<Self> {
        let user = rustix::process::getuid().as_raw();
        let locks = env::temp_dir().join(format!("vitals-ports-{user}"));
        fs::create_dir_all(&locks)?;
        for number in PORTS {
            let lock = File::create(locks.join(number.to_string()))?;
            if lock.try_lock().is_err() {
                continue;
            }
            let port = Self {
                number,
                _lock: lock,
            };
            // With no SO_REUSEADDR this also passes over a port that was in use a moment ago.
            if TcpSocket::new_v4()?.bind(port.address()).is_ok() {
                return Ok(port);
            }
        }
        bail!("no loopback port in {PORTS:?} is free")
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address().fmt(f)
    }
}
