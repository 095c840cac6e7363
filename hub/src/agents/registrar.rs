//! Queues requests for certificates, so that those which come together share a transaction.

use tokio::sync::{mpsc, oneshot};

use crate::store::{ChangeError, Store, StoreError, enrolment::CertificateRequest};

const QUEUE_LENGTH: usize = 1024;
const REQUESTS_PER_BATCH: usize = 256;

type Reply = oneshot::Sender<Result<String, ChangeError>>;

pub struct Registrar(mpsc::Sender<(CertificateRequest, Reply)>);

impl Registrar {
    /// It answers for as long as the future runs.
    pub fn new(store: Store) -> (Self, impl Future<Output = ()>) {
        let (sender, mut queue) = mpsc::channel::<(_, Reply)>(QUEUE_LENGTH);
        let answering = async move {
            let mut batch = Vec::new();
            while queue.recv_many(&mut batch, REQUESTS_PER_BATCH).await > 0 {
                let (requests, replies): (Vec<_>, Vec<_>) = batch.drain(..).unzip();
                match store.certify(&requests).await {
                    Ok(answers) => (replies.into_iter().zip(answers))
                        .for_each(|(reply, answer)| drop(reply.send(answer))),
                    Err(error) => tracing::warn!(%error, "cannot record certificates"),
                }
            }
        };
        (Self(sender), answering)
    }

    /// Gives the cluster's name.
    pub async fn certify(&self, request: CertificateRequest) -> Result<String, ChangeError> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send((request, reply)).await;
        answer.await.unwrap_or(Err(StoreError::Timeout.into()))
    }
}
