//! Rotating the CA.

use axum::{
    Json,
    extract::{Query, State},
};
use serde::Deserialize;
use utoipa::IntoParams;
use vitals_common::{
    api::{AuthorityView, Page},
    timestamp,
};

use super::services::Services;
use super::{
    access::Access,
    error::{ApiError, Result},
    guard::catch_up,
    query,
    services::Hub,
};
use crate::{
    store::{Durability, Tx},
    trust::Authority,
};

type Listed = Result<Json<Page<AuthorityView>>>;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Retiring {
    /// Goes ahead though some clusters will have to join again.
    #[serde(default)]
    force: bool,
}

/// The CAs in force, oldest first.
#[utoipa::path(get, path = "/api/v1/ca", responses((status = OK, body = Page<AuthorityView>)))]
pub async fn list_authorities(State(hub): Hub) -> Listed {
    catch_up(&hub).await?;
    hub.trust
        .follow(&hub.mirror)
        .await
        .map_err(ApiError::internal)?;
    let (keyring, fleet) = (hub.trust.keyring(), hub.mirror.read());
    let identities = || {
        fleet
            .clusters()
            .filter_map(|cluster| cluster.record.identity.as_ref())
    };
    let view = |authority: &Authority| AuthorityView {
        hash: authority.hash.clone(),
        expires: timestamp(authority.expires_at),
        clusters: identities()
            .filter(|identity| identity.issuer_hash == authority.hash)
            .count(),
    };
    Ok(Json(query::whole(
        keyring.authorities.iter().map(view).collect(),
    )))
}

/// Adds a new CA beside the old one. Agents move to it as they are heard.
#[utoipa::path(post, path = "/api/v1/ca/rotate", responses((status = OK, body = Page<AuthorityView>)))]
pub async fn rotate(State(hub): Hub, Access { caller: by, .. }: Access) -> Listed {
    let mut tx = begin(&hub).await?;
    if tx.authorities().await?.len() > 1 {
        return Err(ApiError::conflict(
            "a rotation is under way: end it with `vitals ca retire`",
        ));
    }
    tx.add_authority(&Authority::generate().map_err(ApiError::internal)?)
        .await?;
    tx.audit(&by.name, "rotate", "CA");
    tx.commit().await?;
    list_authorities(State(hub)).await
}

/// Drops the old CA, and with it the join tokens that pin it.
#[utoipa::path(post, path = "/api/v1/ca/retire", params(Retiring), responses((status = OK, body = Page<AuthorityView>)))]
pub async fn retire(
    State(hub): Hub,
    Access { caller: by, .. }: Access,
    retiring: Query<Retiring>,
) -> Listed {
    let authorities = list_authorities(State(hub.clone())).await?.0.items;
    let mut tx = begin(&hub).await?;
    let [old, _] = authorities.as_slice() else {
        return Err(ApiError::conflict(
            "there is one CA: begin with `vitals ca rotate`",
        ));
    };
    if old.clusters > 0 && !retiring.force {
        return Err(ApiError::conflict(format!(
            "{} of the clusters know only the old CA: wait until they have connected, or give --force and join them again",
            old.clusters
        )));
    }
    tx.retire_authorities().await?;
    tx.forget_join_tokens(i64::MAX).await?;
    tx.audit(&by.name, "retire", &format!("CA {}", old.hash));
    tx.commit().await?;
    list_authorities(State(hub)).await
}

async fn begin(hub: &Services) -> Result<Tx> {
    if hub.trust.supplied {
        return Err(ApiError::conflict(
            "the CA is supplied as files: rotate it by giving --ca-cert and --ca-key twice",
        ));
    }
    Ok(hub.store.write(Durability::Synced).await?)
}
