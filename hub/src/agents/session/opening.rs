//! From a stream's Hello to a session with an epoch of its own.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use tokio::time::timeout;
use tonic::{Status, Streaming};
use vitals_common::{Millis, text::plain};
use vitals_proto::{
    feature,
    v1::{Hello, ReportRequest, report_request::Body as Said},
};

use super::{Outbox, Session, TURN, api_failure, stopping, write};
use crate::{
    Context,
    agents::ledger::Ledger,
    rate::Bucket,
    store::{batch::Op, enrolment::not_enrolled},
    trust::Holder,
    writer::Term,
};

const HELLO_TIMEOUT: Duration = Duration::from_secs(30);
const VERSION_CHARS: usize = 100;

impl<'a> Session<'a> {
    pub(super) async fn open(
        hub: &'a Context,
        holder: Holder,
        inbox: &mut Streaming<ReportRequest>,
        outbox: &'a Outbox,
        term: &Term,
    ) -> Result<Box<Self>, Status> {
        let first = timeout(HELLO_TIMEOUT, inbox.message())
            .await
            .unwrap_or(Ok(None))?;
        let Some(Said::Hello(hello)) = first.and_then(|message| message.body) else {
            return Err(Status::invalid_argument("a stream must begin with a Hello"));
        };
        let turn = hub
            .sessions
            .opening
            .acquire()
            .await
            .map_err(|_| stopping())?;
        if hub.sessions.opening.available_permits() == 0 {
            hub.sessions.crowded_at.store(hub.writer.now(), Relaxed);
        }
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
            lease: term.lease,
        };
        let epoch = write(hub, &cluster, 0, op).await?;
        // From here on, a failure leaves the cluster stale, which is the truth.
        if !hello.api_error.is_empty() || hello.cluster_uid.is_empty() {
            let why = api_failure(&hello.api_error);
            let op = Op::Unheard {
                since: hub.writer.now(),
                why: why.clone(),
                closed: true,
            };
            write(hub, &cluster, epoch, op).await?;
            return Err(Status::unavailable(why));
        }
        let reading = async {
            hub.mirror.sync().await?;
            hub.store.read().await?.resource_clocks(&cluster).await
        };
        let stored = reading
            .await
            .map_err(|_| Status::unavailable("the hub cannot read its database"))?;
        let features: Vec<_> = feature::ALL
            .into_iter()
            .filter(|f| hello.features.iter().any(|has| has == f))
            .collect();
        let plan = {
            let fleet = hub.mirror.read();
            let known = fleet
                .cluster(&cluster)
                .ok_or_else(|| Status::permission_denied(not_enrolled(&cluster)))?;
            fleet.catalog.plan(known.labels, &features)
        };
        let now = hub.writer.now();
        Ok(Box::new(Self {
            hub,
            outbox,
            cluster,
            key_hash: holder.key_hash,
            features,
            epoch,
            grace: Duration::ZERO,
            ledger: Ledger::new(&hub.sessions, plan.clone(), stored),
            plan,
            revision: 0,
            turn: Some((turn, now + TURN)),
            snapshot_begun: false,
            unfinished: false,
            api_failing: false,
            live: false,
            waiting_since: None,
            last_message: now,
            last_heard: now,
            refresh_asked: 0,
            refreshed: 0,
            certificate_expires_at: holder.expires_at,
            renewal_at: Millis::MAX,
            allowance: Bucket::full(std::time::Instant::now()),
        }))
    }
}
