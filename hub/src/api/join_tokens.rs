//! Making, listing and revoking join tokens.

use std::time::Duration;

use axum::{
    Json,
    extract::{Path, State},
};
use vitals_common::{
    api::{JoinTokenRequest, JoinTokenView, Page},
    definition::{CLUSTER_LABEL, check_name},
    join_token::JoinToken,
    selector::check_label,
    staleness::millis,
    timestamp,
};

use super::{
    access::Access,
    error::{ApiError, Result},
    query,
    services::Hub,
};
use crate::{
    digest::{new_secret, sha256_hex},
    store::{Durability, join_tokens::JoinTokenRecord},
};

const DEFAULT_TTL: Duration = Duration::from_secs(24 * 3600);
const MAX_TTL: Duration = Duration::from_secs(10 * 366 * 24 * 3600);

/// Join tokens that can still be used.
#[utoipa::path(get, path = "/api/v1/join-tokens", responses((status = OK, body = Page<JoinTokenView>)))]
pub async fn list_join_tokens(State(hub): Hub) -> Result<Json<Page<JoinTokenView>>> {
    let mut tokens = hub.store.read().await?.join_tokens().await?;
    let now = hub.mirror.read().moment.now;
    tokens.retain(|token| token.uses_left > 0 && token.expires_at > now);
    tokens.sort_by_key(|token| token.created_seq);
    Ok(Json(query::whole(tokens.into_iter().map(view).collect())))
}

/// Makes a join token. The answer is the only place where it is ever shown.
#[utoipa::path(post, path = "/api/v1/join-tokens", responses((status = OK, body = JoinTokenView)))]
pub async fn create_join_token(
    State(hub): Hub,
    Access { caller: by, .. }: Access,
    Json(asked): Json<JoinTokenRequest>,
) -> Result<Json<JoinTokenView>> {
    check(&asked).map_err(ApiError::bad_request)?;
    let secret = new_secret().map_err(ApiError::internal)?;
    let mut tx = hub.store.write(Durability::Synced).await?;
    let record = JoinTokenRecord {
        hash: sha256_hex(secret.as_bytes()),
        cluster: asked.cluster,
        labels: asked.labels,
        expires_at: tx.now + millis(asked.ttl.map_or(DEFAULT_TTL, |ttl| ttl.0)),
        uses_left: asked.uses.unwrap_or(1),
        replace: asked.replace,
        created_seq: tx.seq,
    };
    tx.save_join_tokens(std::slice::from_ref(&record)).await?;
    tx.audit(
        &by.name,
        "create",
        &format!("join token {} for {}", record.id(), record.cluster),
    );
    tx.commit().await?;
    let token = JoinToken {
        hub: hub.advertised.clone(),
        ca: hub.trust.keyring().serving().hash.clone(),
        secret,
    };
    Ok(Json(JoinTokenView {
        token: Some(token.encode()),
        ..view(record)
    }))
}

/// Revokes a join token. Clusters that joined by it stay.
#[utoipa::path(delete, path = "/api/v1/join-tokens/{id}", responses((status = OK, body = JoinTokenView)))]
pub async fn revoke_join_token(
    State(hub): Hub,
    Access { caller: by, .. }: Access,
    Path(id): Path<String>,
) -> Result<Json<JoinTokenView>> {
    let record = hub.store.revoke_join_token(&id, &by.name).await?;
    Ok(Json(view(record)))
}

fn check(asked: &JoinTokenRequest) -> std::result::Result<(), String> {
    let is_pattern = asked.cluster.contains('*');
    check_name(&asked.cluster.replace('*', "x")).map_err(|why| format!("cluster: {why}"))?;
    for (key, value) in &asked.labels {
        check_label(key, value).map_err(|why| format!("labels: {why}"))?;
    }
    let fault = match asked.uses {
        _ if asked.labels.contains_key(CLUSTER_LABEL) => {
            "labels: the hub sets vitals.dev/cluster itself"
        }
        _ if asked
            .ttl
            .is_some_and(|ttl| ttl.0.is_zero() || ttl.0 > MAX_TTL) =>
        {
            "ttl: must be above 0, and 10 years at most"
        }
        _ if is_pattern && asked.replace => {
            "replace: a pattern can never take a name in use, so name the cluster"
        }
        Some(0) => "uses: must be 1 or more",
        Some(2..) if !is_pattern => {
            "uses: a token for one name is used once, so give a pattern such as store-*"
        }
        _ => return Ok(()),
    };
    Err(fault.to_owned())
}

fn view(record: JoinTokenRecord) -> JoinTokenView {
    JoinTokenView {
        id: record.id().to_owned(),
        cluster: record.cluster,
        labels: record.labels,
        expires: timestamp(record.expires_at),
        uses_left: record.uses_left,
        replace: record.replace,
        token: None,
    }
}
