//! One call of `grpc.health.v1.Health/Check`, on a connection that the check owns.

use http::{HeaderMap, Request, header};
use hyper::body::Bytes;
use prost::Message;
use tokio::time::timeout_at;
use tonic::Code;
use tonic_health::pb::{
    HealthCheckRequest, HealthCheckResponse, health_check_response::ServingStatus,
};
use vitals_common::checks::{Endpoint, Run, Trust};

use super::{
    attempt::{Attempt, Step, over},
    tls::{self, Stream},
};

const ANSWER_BYTES: u32 = 16 << 10;
/// A message follows a byte that says whether it is compressed, and its length.
const PREFIX_BYTES: usize = 5;

enum Reply {
    Status(ServingStatus),
    Refused(Code),
    Unreadable,
}

pub async fn check(
    attempt: &mut Attempt<'_>,
    endpoint: &Endpoint,
    trust: Option<&Trust>,
    service: &str,
) -> Step<()> {
    let stream = tls::open(attempt, endpoint, trust, Some("h2")).await?;
    let scheme = if trust.is_some() { "https" } else { "http" };
    let request = Request::post(format!("{scheme}://{endpoint}/grpc.health.v1.Health/Check"))
        .header(header::CONTENT_TYPE, "application/grpc")
        .header(header::TE, "trailers")
        .header(header::USER_AGENT, "vitals-check")
        .body(())
        .map_err(|error| Run::Unsupported(format!("{endpoint} cannot be called: {error}")))?;
    let place = match service {
        "" => endpoint.to_string(),
        service => format!("{endpoint} for {service}"),
    };
    let reply = timeout_at(attempt.deadline, call(stream, request, service)).await;
    Err(match reply {
        Ok(Ok(Reply::Status(ServingStatus::Serving))) => return Ok(()),
        Ok(Ok(Reply::Status(status))) => {
            let word = status.as_str_name();
            Run::failed(
                word,
                format!("{word} from {place}, and SERVING was expected"),
            )
        }
        Ok(Ok(Reply::Refused(code))) => {
            let hint = match code {
                Code::Unimplemented => ": it has no standard health service",
                Code::NotFound => ": it knows no such service",
                _ => "",
            };
            Run::failed(
                format!("{code:?}"),
                format!("the gRPC status {code:?} from {place}{hint}"),
            )
        }
        Ok(Ok(Reply::Unreadable) | Err(_)) => {
            let hint = if trust.is_none() {
                ": it may need `tls: true`"
            } else {
                ""
            };
            Run::failed(
                "not gRPC",
                format!("{endpoint} does not answer in gRPC{hint}"),
            )
        }
        Err(_) => attempt.timed_out("no answer", &format!("no answer from {place}")),
    })
}

async fn call(stream: Stream, request: Request<()>, service: &str) -> Result<Reply, h2::Error> {
    let mut builder = h2::client::Builder::new();
    // The window is never opened again, so no more than this arrives.
    builder
        .initial_window_size(ANSWER_BYTES)
        .max_header_list_size(ANSWER_BYTES)
        .enable_push(false);
    let (sender, connection) = builder.handshake::<_, Bytes>(stream).await?;
    let exchange = async {
        let service = service.into();
        let message = HealthCheckRequest { service }.encode_to_vec();
        let framed = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
        let mut sender = sender.ready().await?;
        let (response, mut outbound) = sender.send_request(request, false)?;
        // A server may refuse the call before it has the message, and its answer says why.
        let _ = outbound.send_data(framed.into(), true);
        let (head, mut body) = response.await?.into_parts();
        let mut answer = Vec::new();
        let mut code = code_in(&head.headers);
        if code.is_none() {
            while let Some(data) = body.data().await {
                answer.extend_from_slice(&data?);
            }
            code = body.trailers().await?.as_ref().and_then(code_in);
        }
        let message = answer.get(PREFIX_BYTES..).map(HealthCheckResponse::decode);
        Ok(match (code, message) {
            (Some(Code::Ok), Some(Ok(response))) => Reply::Status(response.status()),
            (Some(Code::Ok) | None, _) => Reply::Unreadable,
            (Some(code), _) => Reply::Refused(code),
        })
    };
    over(connection, exchange).await
}

fn code_in(headers: &HeaderMap) -> Option<Code> {
    Some(Code::from_bytes(headers.get("grpc-status")?.as_bytes()))
}
