//! The protocol between agents and hubs. The `.proto` files are its documentation.

mod codec;

pub mod v1 {
    tonic::include_proto!("vitals.v1");
}

/// The encoded `FileDescriptorSet`, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// The words of `Hello.features`.
pub mod feature {
    /// Resolves `ResourceIdentifier.kind`.
    pub const KIND: &str = "kind";
    /// Evaluates `JsonPath` rules and `KindFields`.
    pub const JSON_PATH: &str = "json-path";
    /// Adds evidence beyond status to the well-known values, under names that begin `Evidence/`.
    pub const EVIDENCE: &str = "evidence";
    /// Runs a `ProbeField.check`, as far as the spoke allows.
    pub const CHECKS: &str = "checks";
    /// Follows the `Parts` rule.
    pub const PARTS: &str = "parts";
    /// Every feature of this release.
    pub const ALL: [&str; 5] = [KIND, JSON_PATH, EVIDENCE, CHECKS, PARTS];
}
