//! Hashes: for secrets, and for telling whether something changed.

use std::fmt::Write;

use aws_lc_rs::{digest, error::Unspecified, rand};

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// 256 random bits.
pub fn new_secret() -> Result<String, Unspecified> {
    let mut bytes = [0; 32];
    rand::fill(&mut bytes)?;
    Ok(hex(&bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// FNV-1a. Hubs of different releases compare these, which rules out the standard hasher.
#[derive(Clone, Copy)]
pub struct Digest(pub u64);

impl Digest {
    pub const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    pub fn with(self, bytes: impl AsRef<[u8]>) -> Self {
        let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
        // The last byte is in no text, so parts cannot run into each other.
        Self(bytes.as_ref().iter().chain(&[0xff]).fold(self.0, mix))
    }
}
