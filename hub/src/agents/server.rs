//! Accepts agents' connections: TLS, then gRPC.

use std::{
    net::SocketAddr,
    pin::Pin,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::{Stream, StreamExt};
use hyper::{body::Incoming, server::conn::http2};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Handle,
    sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc},
    time::{sleep, timeout},
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status, Streaming, service::Routes};
use tower::ServiceExt;
use vitals_common::limits::AGENT_MESSAGE_BYTES;
use vitals_proto::v1::{
    ReportRequest, ReportResponse,
    enrolment_service_server::EnrolmentServiceServer,
    feedback_service_server::{FeedbackService, FeedbackServiceServer},
};

use super::{enrolment::Enrolment, peer::Peer, registrar::Registrar, services::Services, session};
use crate::{listener::accept, store::Store, trust::Holder};

const HANDSHAKES_AT_ONCE: usize = 512;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Connections with no certificate, which can only enrol or ask for health.
const STRANGERS_AT_ONCE: usize = 2048;
/// How long a connection may be held with no stream on it.
const WITHOUT_STREAM: Duration = Duration::from_secs(60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);
const ENROLMENT_MESSAGE_BYTES: usize = 16 << 10;
/// What an agent may send ahead of the hub's reading.
const WINDOW_BYTES: u32 = 64 << 10;
const OUTBOX_LENGTH: usize = 8;

struct Feedback(Arc<Services>);

/// Serves agents until the hub stops. Connections go to each of `threads` in turn.
pub async fn serve(
    hub: Arc<Services>,
    store: Store,
    threads: Vec<Handle>,
    listener: TcpListener,
) -> Result<(), tonic_reflection::server::Error> {
    let (registrar, registering) = Registrar::new(store);
    let routes = routes(&hub, registrar).await?;
    tokio::select! {
        () = registering => {}
        () = accept_all(&hub, &threads, &listener, &routes) => {}
    }
    Ok(())
}

async fn accept_all(
    hub: &Arc<Services>,
    threads: &[Handle],
    listener: &TcpListener,
    routes: &Routes,
) {
    let handshakes = Arc::new(Semaphore::new(HANDSHAKES_AT_ONCE));
    let strangers = Arc::new(Semaphore::new(STRANGERS_AT_ONCE));
    for thread in threads.iter().cycle() {
        let Ok(permit) = handshakes.clone().acquire_owned().await else {
            return;
        };
        let (tcp, address) = accept(listener).await;
        // Its own thread is to poll it.
        let Ok(tcp) = tcp.into_std() else { continue };
        let (context, routes, strangers) = (hub.clone(), routes.clone(), strangers.clone());
        let serving = async move {
            // Boxed, so that the task does not keep the handshake's room for its whole life.
            let Some(tls) = Box::pin(handshake(&context, tcp, address, permit)).await else {
                return;
            };
            let leaf = tls.get_ref().1.peer_certificates().and_then(<[_]>::first);
            let holder = leaf.and_then(|der| Holder::of(der));
            let Ok(_place) = holder
                .is_none()
                .then(|| strangers.try_acquire())
                .transpose()
            else {
                context.counters.over_limit.fetch_add(1, Relaxed);
                return;
            };
            let peer = Peer {
                address,
                holder,
                streaming: false.into(),
                stream_ended: Notify::new(),
            };
            serve_connection(&context, tls, Arc::new(peer), routes).await;
        };
        hub.tasks.spawn_on(serving, thread);
    }
}

async fn routes(
    hub: &Arc<Services>,
    registrar: Registrar,
) -> Result<Routes, tonic_reflection::server::Error> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter
        .set_serving::<FeedbackServiceServer<Feedback>>()
        .await;
    reporter
        .set_serving::<EnrolmentServiceServer<Enrolment>>()
        .await;
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(vitals_proto::DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let feedback = FeedbackServiceServer::new(Feedback(hub.clone()));
    let enrolment = EnrolmentServiceServer::new(Enrolment::new(hub.clone(), registrar));
    Ok(
        Routes::new(feedback.max_decoding_message_size(AGENT_MESSAGE_BYTES))
            .add_service(enrolment.max_decoding_message_size(ENROLMENT_MESSAGE_BYTES))
            .add_service(health)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .prepare(),
    )
}

async fn handshake(
    hub: &Services,
    tcp: std::net::TcpStream,
    address: SocketAddr,
    _permit: OwnedSemaphorePermit,
) -> Option<Box<TlsStream<TcpStream>>> {
    let tcp = TcpStream::from_std(tcp).ok()?;
    let accepting = TlsAcceptor::from(hub.trust.keyring().tls.clone()).accept(tcp);
    let outcome = hub
        .stop
        .run_until_cancelled(timeout(HANDSHAKE_TIMEOUT, accepting))
        .await?
        .ok()?;
    match outcome {
        Ok(tls) => return Some(Box::new(tls)),
        // TLS itself objected. Any other failure is a probe of the port, or a peer that left.
        Err(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            tracing::warn!(%address, %error, "refused a connection");
        }
        Err(error) => tracing::debug!(%address, %error, "a handshake broke off"),
    }
    None
}

async fn serve_connection(
    hub: &Services,
    tls: Box<TlsStream<TcpStream>>,
    peer: Arc<Peer>,
    routes: Routes,
) {
    let known = peer.clone();
    let service = routes.map_request(move |mut request: hyper::Request<Incoming>| {
        request.extensions_mut().insert(known.clone());
        request
    });
    let mut connection = Box::pin(
        http2::Builder::new(TokioExecutor::new())
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES * 2)
            .max_concurrent_streams(8)
            .serve_connection(TokioIo::new(tls), TowerToHyperService::new(service)),
    );
    let unused = async {
        sleep(WITHOUT_STREAM).await;
        if peer.streaming.load(Relaxed) {
            std::future::pending::<()>().await;
        }
    };
    // Polling the hub's own token would take a lock that all connections share.
    let stop = hub.stop.child_token();
    tokio::select! {
        _ = connection.as_mut() => return,
        () = unused => {}
        () = peer.stream_ended.notified() => {}
        () = stop.cancelled() => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = timeout(CLOSE_TIMEOUT, connection).await;
}

#[tonic::async_trait]
impl FeedbackService for Feedback {
    type ReportStream = Pin<Box<dyn Stream<Item = Result<ReportResponse, Status>> + Send>>;

    async fn report(
        &self,
        request: Request<Streaming<ReportRequest>>,
    ) -> Result<Response<Self::ReportStream>, Status> {
        let peer = request.extensions().get::<Arc<Peer>>().cloned();
        let Some((holder, peer)) = peer.and_then(|peer| Some((peer.holder.clone()?, peer))) else {
            return Err(Status::unauthenticated(
                "a stream needs a client certificate from this hub",
            ));
        };
        if peer.streaming.swap(true, Relaxed) {
            return Err(Status::aborted(
                "a connection carries one stream: connect anew",
            ));
        }
        let (outbox, outgoing) = mpsc::channel(OUTBOX_LENGTH);
        let hub = self.0.clone();
        self.0.tasks.spawn(async move {
            let ending = session::run(&hub, holder, Box::new(request.into_inner()), &outbox).await;
            let _ = outbox.try_send(Box::new(Err(ending)));
            peer.stream_ended.notify_one();
        });
        Ok(Response::new(Box::pin(
            ReceiverStream::new(outgoing).map(|message| *message),
        )))
    }
}
