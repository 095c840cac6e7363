//! Asks agents to read an addon anew. Callers that wait together share one refresh.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
};
use futures::future::try_join_all;
use tokio::{sync::Mutex, time::sleep};
use vitals_common::{api::RefreshAsked, selector::Selector};

use super::{
    access::Access,
    error::{ApiError, Result},
    query::{self, Selecting},
    services::{Hub, Services},
};
use crate::{
    cluster::{Change, Op},
    rate::{Bucket, Rate},
};

/// Clusters that all callers together get asked. Beyond it they wait, and so share more.
const RATE: Rate = Rate {
    per_second: 10_000,
    burst: 100_000,
};
/// So that the writer's queue always has room for verdicts.
const CLUSTERS_AT_ONCE: usize = 2_000;

#[derive(Clone)]
pub struct Refreshes(Arc<Mutex<Bucket>>);

impl Default for Refreshes {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Bucket::full(Instant::now()))))
    }
}

/// Asks the agents of an addon's clusters to read its resources from their API servers anew.
#[utoipa::path(post, path = "/api/v1/addons/{addon}/refresh", params(Selecting), responses((status = OK, body = RefreshAsked)))]
pub async fn ask_refresh(
    State(hub): Hub,
    access: Access,
    Extension(refreshes): Extension<Refreshes>,
    Path(addon): Path<String>,
    selecting: Query<Selecting>,
) -> Result<Json<RefreshAsked>> {
    let refresh = next_refresh(&hub);
    refreshes
        .ask(&hub, &access, &addon, &selecting.parse()?, refresh)
        .await?;
    Ok(Json(RefreshAsked { refresh }))
}

/// The first commit that this request has not seen. Any refresh from there on serves it.
pub fn next_refresh(hub: &Services) -> i64 {
    hub.mirror.read().moment.seq + 1
}

impl Refreshes {
    /// Asks the selected clusters that have not been asked since the commit `refresh`.
    pub async fn ask(
        &self,
        hub: &Services,
        access: &Access,
        addon: &str,
        selector: &Selector,
        refresh: i64,
    ) -> Result<()> {
        let mut bucket = self.0.lock().await;
        let changes: Vec<_> = {
            let fleet = access.fleet();
            let position = query::addon(&fleet, addon)?;
            let addon = &fleet.catalog.addons[position].name;
            let cells = fleet.column(position, selector);
            let unasked = cells.filter(|(_, cell)| cell.refresh().wanted < refresh);
            let change = |name: &str| Change {
                cluster: name.into(),
                epoch: None,
                op: Op::AskRefresh {
                    addon: addon.clone(),
                },
            };
            unasked
                .map(|(cluster, _)| change(&cluster.record.name))
                .collect()
        };
        for changes in changes.chunks(CLUSTERS_AT_ONCE) {
            sleep(bucket.take(changes.len(), RATE, Instant::now())).await;
            let writes = changes
                .iter()
                .map(|change| hub.writer.write(change.clone()));
            let failed = |error| ApiError(StatusCode::SERVICE_UNAVAILABLE, format!("{error}"));
            try_join_all(writes).await.map_err(failed)?;
        }
        Ok(())
    }
}
