//! The token that a hub's first start gives its operator.

use std::fs;

use vitals_common::api::{ClientConfig, Role, TokenRequest};

use crate::{
    config::Config,
    digest::{new_secret, sha256_hex},
    files,
    start_error::{MIN_ADMIN_TOKEN_CHARS, StartError},
    store::{Durability, Store},
};

const FILE: &str = "admin.yaml";
const NAME: &str = "admin";

/// Makes sure that there is an admin token, and that `admin.yaml` has it beside `server`.
pub async fn settle(
    config: &Config,
    store: &Store,
    server: String,
) -> Result<ClientConfig, StartError> {
    let path = config.data_dir.join(FILE);
    let saved = fs::read_to_string(&path)
        .ok()
        .and_then(|text| serde_saphyr::from_str::<ClientConfig>(&text).ok());
    let given = config.admin_token.as_deref().map(str::trim);
    let token = match (given, &saved) {
        (Some(given), _) if given.len() < MIN_ADMIN_TOKEN_CHARS => {
            return Err(StartError::WeakAdminToken);
        }
        (Some(given), _) => given.to_owned(),
        (None, Some(saved)) => saved.token.clone(),
        (None, None) => new_secret().map_err(|_| StartError::NoRandomness)?,
    };
    let hash = sha256_hex(token.as_bytes());

    let mut tx = store.write(Durability::Synced).await?;
    let known = tx.tokens().await?;
    let revoked = given.is_none() && saved.is_some() && !known.is_empty();
    if known.contains_key(&hash) {
        // Nothing to add.
    } else if revoked {
        tracing::warn!(file = %path.display(), "the token in this file was revoked: delete the file to get a new one");
    } else {
        let taken = given.is_none() && known.values().any(|token| token.name == NAME);
        let name = if taken {
            format!("{NAME}-{hash:.6}")
        } else {
            NAME.to_owned()
        };
        tx.audit("hub", "create", &format!("token {name}"));
        let request = TokenRequest {
            name,
            role: Role::Admin,
            scope: Default::default(),
            ttl: None,
        };
        tx.save_token(request, None, &hash).await?;
    }
    tx.commit().await?;

    let admin = ClientConfig {
        server,
        token,
        ca: saved.as_ref().and_then(|saved| saved.ca.clone()),
    };
    if saved.as_ref() != Some(&admin) {
        serde_saphyr::to_string(&admin)
            .map_err(std::io::Error::other)
            .and_then(|text| files::write_private(&config.data_dir, FILE, &text))
            .map_err(|error| StartError::File(path, error))?;
    }
    Ok(admin)
}
