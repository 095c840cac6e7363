//! From a stream's Hello to a session with an epoch of its own.

use std::{sync::Arc, time::Duration};

use tokio::time::timeout;
use tonic::{Status, Streaming};
use vitals_common::{Millis, text::plain};
use vitals_proto::{
    feature,
    v1::{Hello, ReportRequest, report_request::Body as Said},
};

use super::{Outbox, PERMIT_TIME, Session, api_failure, epoch_after, stopping};
use crate::{
    agents::{judge::Judge, services::Services},
    cluster::{Change, Op, not_enrolled},
    rate::Bucket,
    trust::Holder,
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
const VERSION_CHARS: usize = 100;

impl<'a> Session<'a> {
    pub(super) async fn open(
        hub: &'a Services,
        holder: Holder,
        inbox: &mut Streaming<ReportRequest>,
        outbox: &'a Outbox,
        lease: i64,
    ) -> Result<Box<Self>, Status> {
        let first = timeout(HELLO_TIMEOUT, inbox.message())
            .await
            .unwrap_or(Ok(None))?;
        let Some(Said::Hello(hello)) = first.and_then(|message| message.body) else {
            return Err(Status::invalid_argument("a stream must begin with a Hello"));
        };
        let permit = hub.admission.acquire(|| hub.writer.now()).await;
        let permit = permit.ok_or_else(stopping)?;
        if outbox.is_closed() {
            return Err(Status::cancelled("the agent gave up waiting"));
        }
        let cluster = Arc::<str>::from(holder.name);
        let greeting = Box::new(Hello {
            agent_version: plain(&hello.agent_version, VERSION_CHARS),
            kubernetes_version: plain(&hello.kubernetes_version, VERSION_CHARS),
            cluster_uid: plain(&hello.cluster_uid, VERSION_CHARS),
            ..Hello::default()
        });
        let op = Op::Open {
            key_hash: holder.key_hash.clone(),
            hello: greeting,
            lease,
        };
        let write = async |epoch, op| {
            let cluster = cluster.clone();
            epoch_after(hub.writer.write(Change { cluster, epoch, op }).await)
        };
        let epoch = write(None, op).await?;
        // From here on, a failure leaves the cluster stale, which is the truth.
        if !hello.api_error.is_empty() || hello.cluster_uid.is_empty() {
            let why = api_failure(&hello.api_error);
            let op = Op::Unheard {
                since: hub.writer.now(),
                why: why.clone(),
                closed: true,
            };
            write(Some(epoch), op).await?;
            return Err(Status::unavailable(why));
        }
        let features: Vec<_> = feature::ALL
            .into_iter()
            .filter(|f| hello.features.iter().any(|has| has == f))
            .collect();
        let fleet = hub.mirror.read();
        let known = (fleet.cluster(&cluster))
            .ok_or_else(|| Status::permission_denied(not_enrolled(&cluster)))?;
        let plan = fleet.catalog.plan(known.labels, &features);
        let now = hub.writer.now();
        Ok(Box::new(Self {
            hub,
            outbox,
            cluster,
            key_hash: holder.key_hash,
            features,
            epoch,
            grace: Duration::ZERO,
            judge: Judge::new(plan.clone(), known.verdicts()),
            unwritten: None,
            plan,
            revision: 0,
            permit: Some((permit, now + PERMIT_TIME)),
            snapshot_begun: false,
            parts: None,
            unfinished: false,
            api_failing: false,
            live: false,
            waiting_since: None,
            last_message: now,
            last_heard: now,
            refreshing: None,
            refreshed: None,
            last_refresh: None,
            certificate_expires_at: holder.expires_at,
            renewal_at: Millis::MAX,
            allowance: Bucket::full(std::time::Instant::now()),
        }))
    }
}
