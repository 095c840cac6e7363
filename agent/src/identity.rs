//! Where the agent keeps its key and certificate.

use std::{
    fmt,
    fs::{DirBuilder, File},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use kube::core::{
    Request,
    params::{GetParams, Patch, PatchParams, PostParams},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::{Api, ApiError};

/// The file in a directory, and the key in a Secret.
const ENTRY: &str = "identity.json";
const FORMAT: u32 = 1;

#[derive(Clone, Debug)]
pub enum IdentityStore {
    Directory(PathBuf),
    /// With no namespace, the one that the agent runs in.
    Secret {
        namespace: Option<String>,
        name: String,
    },
    /// Lost on exit.
    Memory,
}

#[derive(Serialize, Deserialize)]
pub struct Identity {
    /// In PEM. It is saved before the join, so that a lost reply can be asked for again.
    pub key: String,
    pub enrolment: Option<Enrolment>,
}

/// Certificates are in PEM.
#[derive(Serialize, Deserialize)]
pub struct Enrolment {
    pub hub: String,
    pub cluster: String,
    pub certificate: String,
    pub authorities: String,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The one kind that may pass by itself.
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    File(#[from] io::Error),
    #[error("{ENTRY} is damaged: {0}")]
    Damaged(String),
    #[error("{ENTRY} has format {0}, which needs a newer agent")]
    TooNew(u32),
}

impl IdentityStore {
    pub(crate) async fn load(&self, api: &Api) -> Result<Option<Identity>, StoreError> {
        let bytes = match self {
            Self::Memory => None,
            Self::Directory(directory) => match tokio::fs::read(directory.join(ENTRY)).await {
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                read => Some(read?),
            },
            Self::Secret { namespace, name } => {
                let request = secrets(api, namespace).1.get(name, &GetParams::default());
                let secret = match api.json::<Value>(request).await {
                    Err(error) if error.is_not_found() => Value::Null,
                    secret => secret?,
                };
                let entry = secret["data"][ENTRY].as_str();
                let bytes = entry.map(|text| STANDARD.decode(text)).transpose();
                bytes.map_err(|cause| StoreError::Damaged(cause.to_string()))?
            }
        };
        bytes.as_deref().map(decode).transpose()
    }

    pub(crate) async fn save(&self, api: &Api, identity: &Identity) -> Result<(), StoreError> {
        let versioned = Versioned {
            version: FORMAT,
            content: identity,
        };
        let bytes = serde_json::to_vec_pretty(&versioned).map_err(io::Error::from)?;
        match self {
            Self::Memory => {}
            Self::Directory(directory) => {
                let directory = directory.clone();
                let writing = tokio::task::spawn_blocking(move || write(&directory, &bytes));
                writing.await.map_err(io::Error::from)??;
            }
            Self::Secret { namespace, name } => {
                let (namespace, secrets) = secrets(api, namespace);
                let secret = json!({
                    "apiVersion": "v1",
                    "kind": "Secret",
                    "metadata": {"namespace": namespace, "name": name},
                    "data": {ENTRY: STANDARD.encode(bytes)},
                });
                // RBAC can narrow a patch to one Secret, but not a create.
                let patch = secrets.patch(name, &PatchParams::default(), &Patch::Merge(&secret));
                match api.json::<Value>(patch).await {
                    Err(error) if error.is_not_found() => {
                        let body = secret.to_string().into_bytes();
                        let create = secrets.create(&PostParams::default(), body);
                        api.json(create).await?
                    }
                    patched => patched?,
                };
            }
        }
        Ok(())
    }
}

impl fmt::Display for IdentityStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Directory(directory) => write!(f, "{}", directory.display()),
            Self::Secret { name, .. } => write!(f, "the Secret {name}"),
            Self::Memory => f.write_str("memory"),
        }
    }
}

fn secrets<'a>(api: &'a Api, namespace: &'a Option<String>) -> (&'a str, Request) {
    let namespace = namespace.as_deref().unwrap_or(api.own_namespace());
    let path = format!("/api/v1/namespaces/{namespace}/secrets");
    (namespace, Request::new(path))
}

fn decode(bytes: &[u8]) -> Result<Identity, StoreError> {
    let damaged = |cause: serde_json::Error| StoreError::Damaged(cause.to_string());
    let Versioned::<Value> { version, content } = serde_json::from_slice(bytes).map_err(damaged)?;
    if version > FORMAT {
        return Err(StoreError::TooNew(version));
    }
    serde_json::from_value(content).map_err(damaged)
}

/// Whole or not at all, and for its owner alone, which is a temporary file's mode.
fn write(directory: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700).create(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(directory.join(ENTRY))?;
    File::open(directory)?.sync_all()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[tokio::test]
    async fn a_saved_key_comes_back_and_is_private() {
        let parent = tempfile::tempdir().unwrap();
        let directory = parent.path().join("state");
        let store = IdentityStore::Directory(directory.clone());
        let api = Api::new(Err("no cluster".into()));
        assert!(store.load(&api).await.unwrap().is_none());
        let identity = Identity {
            key: "key".into(),
            enrolment: None,
        };
        store.save(&api, &identity).await.unwrap();
        assert_eq!(store.load(&api).await.unwrap().unwrap().key, "key");
        let mode = directory.join(ENTRY).metadata().unwrap().permissions();
        assert_eq!(mode.mode() & 0o777, 0o600);
    }

    #[test]
    fn a_newer_or_damaged_identity_is_not_taken_for_none() {
        let newer = decode(br#"{"version": 2, "enrolment": 7}"#);
        assert!(matches!(newer, Err(StoreError::TooNew(2))));
        for damaged in ["", "{}", r#"{"version": 1, "enrolment": {}}"#] {
            let decoded = decode(damaged.as_bytes());
            assert!(matches!(decoded, Err(StoreError::Damaged(_))), "{damaged}");
        }
    }
}
