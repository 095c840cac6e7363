//! Reading the audit log.

use axum::{
    Json,
    extract::{Query, State},
};
use vitals_common::{
    api::{AuditEntry, Page},
    period::DAY,
};

use super::{
    error::{ApiError, Result},
    query::{Paging, Times},
    services::Hub,
};

/// Who changed what and who was refused, latest first. It looks 7 days back unless told.
#[utoipa::path(get, path = "/api/v1/audit", params(Times, Paging), responses((status = OK, body = Page<AuditEntry>)))]
pub async fn list_audit(
    State(hub): Hub,
    times: Query<Times>,
    paging: Query<Paging>,
) -> Result<Json<Page<AuditEntry>>> {
    hub.recorder.flush(&hub.store).await?;
    let range = times.open_range(7 * DAY, hub.writer.now())?;
    let before = paging.after().map_or(Ok(i64::MAX), str::parse);
    let before =
        before.map_err(|_| ApiError::bad_request("continue: take it from the page before"))?;
    let (limit, mut conn) = (paging.limit(), hub.store.read_slowly().await?);
    let mut found = conn.audit_entries(&range, before, limit + 1).await?;
    let is_cut = found.drain(limit.min(found.len())..).count() > 0;
    Ok(Json(Page {
        r#continue: found
            .last()
            .filter(|_| is_cut)
            .map(|(id, _)| id.to_string()),
        items: found.into_iter().map(|(_, entry)| entry).collect(),
    }))
}
