//! The form of the log's rows and of checkpoints: JSON, compressed with LZ4, in Base64.
//! Clusters repeat each other so much that compressing costs less than writing it all.

use base64::{Engine, prelude::BASE64_STANDARD};
use lz4_flex::block;
use serde::{
    Serialize,
    de::{DeserializeOwned, Error},
};

pub struct Packed {
    pub text: String,
    /// The size of the JSON.
    pub bytes: usize,
}

pub fn pack(value: &impl Serialize) -> serde_json::Result<Packed> {
    let json = serde_json::to_vec(value)?;
    Ok(Packed {
        text: pack_bytes(&json),
        bytes: json.len(),
    })
}

pub fn unpack<T: DeserializeOwned>(text: &str) -> serde_json::Result<T> {
    serde_json::from_str(str::from_utf8(&unpack_bytes(text)?).map_err(Error::custom)?)
}

pub fn pack_bytes(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(block::compress_prepend_size(bytes))
}

pub fn unpack_bytes(text: &str) -> serde_json::Result<Vec<u8>> {
    let compressed = BASE64_STANDARD.decode(text).map_err(Error::custom)?;
    block::decompress_size_prepended(&compressed).map_err(Error::custom)
}
