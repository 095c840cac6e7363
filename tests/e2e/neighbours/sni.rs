//! Agents behind a proxy that routes by the TLS server name.

use std::process::Command;

use anyhow::Result;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use vitals_common::api::Connection;
use vitals_lab::{Port, Process, Spoke, tool};

use super::write_file;
use crate::vitals;

const NAME: &str = "agents.hub.example.com";

#[tokio::test]
async fn haproxy_routes_an_agent_by_the_advertised_name_whatever_it_dials() -> Result<()> {
    let (spoke, port) = (Spoke::shared().await?, Port::reserve()?);
    let advertised = format!("{NAME}:443");
    let hub = vitals()
        .hub()
        .args(&["--advertise", &advertised])
        .start()
        .await?;
    let config = format!(
        "defaults\n mode tcp\n timeout connect 1m\n timeout client 1m\n timeout server 1m\n\
         frontend shared\n bind {port}\n tcp-request inspect-delay 1m\n \
         tcp-request content accept if {{ req.ssl_hello_type 1 }}\n \
         use_backend hub if {{ req.ssl_sni -i {NAME} }}\n\
         backend hub\n server hub {}\n",
        hub.agent_address()
    );
    let mut haproxy = Command::new(tool("haproxy")?);
    haproxy
        .args(["-db", "-n", "100", "-f"])
        .arg(write_file("haproxy.cfg", &config)?);
    let haproxy = Process::spawn("haproxy", haproxy)?;
    let listens = || async { Ok(TcpStream::connect(port.address()).await?) };
    haproxy.await_ready(listens).await?;

    let token = hub.join_token("edge", &[]).await?;
    let _agent = vitals().agent_with(&token, spoke.kubeconfig(), |agent| {
        agent.args(["--hub", &port.to_string()]);
    })?;
    hub.await_connection("edge", Connection::Connected)
        .await
        .map(drop)
}

#[tokio::test]
async fn the_first_client_hello_fits_in_one_packet_and_the_second_is_post_quantum() -> Result<()> {
    /// What is left for TCP's data of the least that IPv6 lets a link carry.
    const SMALLEST_SEGMENT: usize = 1_200;
    let (spoke, listener) = (
        Spoke::shared().await?,
        TcpListener::bind("127.0.0.1:0").await?,
    );
    let advertised = format!("{NAME}:443");
    let hub = vitals()
        .hub()
        .args(&["--advertise", &advertised])
        .start()
        .await?;
    let (token, address) = (hub.join_token("edge", &[]).await?, listener.local_addr()?);
    let _agent = vitals().agent_with(&token, spoke.kubeconfig(), |agent| {
        agent.args(["--hub", &address.to_string()]);
    })?;

    let mut agent = listener.accept().await?.0;
    let hello = handshake_record(&mut agent).await?;
    assert!(hello.len() <= SMALLEST_SEGMENT, "{}", hello.len());
    assert!(memchr::memmem::find(&hello, NAME.as_bytes()).is_some());

    let mut hub = TcpStream::connect(hub.agent_address()).await?;
    hub.write_all(&hello).await?;
    agent.write_all(&handshake_record(&mut hub).await?).await?;
    // The number of the group X25519MLKEM768, and the length of its key share.
    let share = [0x11, 0xec, 0x04, 0xc0];
    assert!(memchr::memmem::find(&handshake_record(&mut agent).await?, &share).is_some());
    Ok(())
}

/// The next TLS record that is part of a handshake, with its header.
async fn handshake_record(stream: &mut TcpStream) -> Result<Vec<u8>> {
    loop {
        let mut record = vec![0; 5];
        stream.read_exact(&mut record).await?;
        record.resize(
            5 + usize::from(u16::from_be_bytes([record[3], record[4]])),
            0,
        );
        stream.read_exact(&mut record[5..]).await?;
        if record[0] == 22 {
            return Ok(record);
        }
    }
}
