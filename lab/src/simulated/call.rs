//! The gRPC call `Report`, straight on HTTP/2. It takes messages that are already encoded, and needs
//! no task of its own, where tonic's client has three.

use std::{fmt, future::poll_fn};

use anyhow::{Context, Result, bail};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use h2::{RecvStream, SendStream, client::SendRequest};
use http::{HeaderMap, Request, Uri};
use prost::Message;
use tonic::{Code, Status};
use vitals_proto::v1::{
    Hello, ReportRequest, ReportResponse, report_request::Body as Said,
    report_response::Body as Answer,
};

/// A flag for compression, and a length.
const PREFIX_BYTES: usize = 5;

pub struct Sender(SendStream<Bytes>);

pub struct Receiver {
    stream: RecvStream,
    unread: BytesMut,
}

pub enum Received {
    EncodedProbeSet(Bytes),
    Other(Option<Answer>),
}

/// An ending after which a real agent renews its certificate.
#[derive(Debug)]
pub struct CertificateInDoubt;

/// `ReportRequest`, with its feedback left encoded.
#[derive(Message)]
struct EncodedRequest {
    #[prost(bytes = "vec", optional, tag = "2")]
    feedback: Option<Vec<u8>>,
}

/// `ReportResponse`, with its probe set left encoded.
#[derive(Message)]
struct EncodedResponse {
    #[prost(bytes = "bytes", optional, tag = "1")]
    probe_set: Option<Bytes>,
}

pub async fn open(
    client: SendRequest<Bytes>,
    hub: &Uri,
    hello: Hello,
) -> Result<(Sender, Receiver)> {
    let request = Request::post(format!("{hub}vitals.v1.FeedbackService/Report"))
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(())?;
    let (response, stream) = client.ready().await?.send_request(request, false)?;
    let mut sender = Sender(stream);
    sender.say(Said::Hello(hello))?;
    let response = response.await.context(CertificateInDoubt)?;
    check_status(response.headers())?;
    let receiver = Receiver {
        stream: response.into_body(),
        unread: BytesMut::new(),
    };
    Ok((sender, receiver))
}

impl Sender {
    pub fn say(&mut self, said: Said) -> Result<()> {
        self.send(&ReportRequest { body: Some(said) })
    }

    pub fn send_feedback(&mut self, chunks: impl IntoIterator<Item = Vec<u8>>) -> Result<()> {
        (chunks.into_iter()).try_for_each(|chunk| {
            self.send(&EncodedRequest {
                feedback: Some(chunk),
            })
        })
    }

    /// Whether the hub's window is open beyond all that was sent.
    pub fn has_room(&mut self) -> bool {
        self.0.reserve_capacity(1);
        self.0.capacity() > 0
    }

    /// Waits until there may be room.
    pub async fn window_update(&mut self) -> Result<()> {
        let update = poll_fn(|context| self.0.poll_capacity(context)).await;
        update.context("the stream has ended")??;
        Ok(())
    }

    fn send(&mut self, message: &impl Message) -> Result<()> {
        let length = message.encoded_len();
        let mut frame = Vec::with_capacity(PREFIX_BYTES + length);
        frame.put_u8(0);
        frame.put_u32(length.try_into()?);
        message.encode(&mut frame)?;
        Ok(self.0.send_data(frame.into(), false)?)
    }
}

impl Receiver {
    /// Safe to cancel.
    pub async fn receive(&mut self) -> Result<Received> {
        loop {
            if let Some(message) = self.take_message() {
                return Ok(match EncodedResponse::decode(message.clone())?.probe_set {
                    Some(set) => Received::EncodedProbeSet(set),
                    None => Received::Other(ReportResponse::decode(message)?.body),
                });
            }
            let Some(data) = self.stream.data().await.transpose()? else {
                check_status(&self.stream.trailers().await?.unwrap_or_default())?;
                bail!("the hub closed the stream");
            };
            self.stream.flow_control().release_capacity(data.len())?;
            self.unread.extend_from_slice(&data);
        }
    }

    fn take_message(&mut self) -> Option<Bytes> {
        let end = PREFIX_BYTES + self.unread.get(1..PREFIX_BYTES)?.get_u32() as usize;
        (end <= self.unread.len()).then(|| self.unread.split_to(end).freeze().slice(PREFIX_BYTES..))
    }
}

fn check_status(headers: &HeaderMap) -> Result<()> {
    match Status::from_header_map(headers) {
        None => Ok(()),
        Some(status)
            if matches!(
                status.code(),
                Code::Unauthenticated | Code::PermissionDenied
            ) =>
        {
            Err(status).context(CertificateInDoubt)
        }
        Some(status) => Err(status.into()),
    }
}

impl fmt::Display for CertificateInDoubt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the hub may have refused the certificate")
    }
}
