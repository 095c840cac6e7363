//! Handing out a backup.

use std::io::{BufWriter, Seek};

use axum::{
    body::Body,
    extract::State,
    http::header::{CONTENT_LENGTH, CONTENT_TYPE},
    response::IntoResponse,
};
use tokio_util::io::ReaderStream;

use super::{
    access::Access,
    error::{ApiError, Result},
    services::Hub,
};
use crate::store::backup::BackupError;

/// The whole store at one moment, for `vitals restore`. It holds the CA's key.
#[utoipa::path(get, path = "/api/v1/backup", responses((status = OK, content_type = "application/jsonl", body = String)))]
pub async fn get_backup(
    State(hub): Hub,
    Access { caller: by, .. }: Access,
) -> Result<impl IntoResponse> {
    // Through a file, so that a slow download does not hold a transaction open.
    let copying = async {
        let mut file = tempfile::tempfile_in(&hub.data_dir)?;
        hub.store.backup(&mut BufWriter::new(&mut file)).await?;
        let length = file.stream_position()?;
        file.rewind()?;
        Ok((file, length))
    };
    let (file, length) = copying.await.map_err(|error| match error {
        BackupError::Store(error) => error.into(),
        error => ApiError::internal(format!("cannot make the backup: {error}")),
    })?;
    // A store that can no longer be written is when a backup is needed most.
    if let Err(error) = hub.store.audit(&by.name, "download", "backup").await {
        tracing::warn!(actor = by.name, %error, "a backup was downloaded, and the audit log lacks that");
    }
    let headers = [
        (CONTENT_TYPE, "application/jsonl".to_owned()),
        (CONTENT_LENGTH, length.to_string()),
    ];
    let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), 64 << 10);
    Ok((headers, Body::from_stream(chunks)))
}
