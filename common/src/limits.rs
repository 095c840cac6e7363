//! Limits that more than one part must agree on. `docs/limits.md` states them for users.

/// One gRPC message from an agent.
pub const AGENT_MESSAGE_BYTES: usize = 256 << 10;
/// One gRPC message from a hub.
pub const HUB_MESSAGE_BYTES: usize = 16 << 20;
/// What an agent fills a chunk to. A stream's buffers keep the size of its largest message.
pub const CHUNK_BYTES: usize = 2 << 10;
/// One feedback value.
pub const VALUE_BYTES: usize = 32 << 10;
/// All values of one resource.
pub const RESOURCE_BYTES: usize = 128 << 10;
/// Resources that one cluster reports.
pub const RESOURCES_PER_CLUSTER: usize = 20_000;
/// All feedback of one cluster.
pub const FEEDBACK_BYTES_PER_CLUSTER: usize = 32 << 20;
/// One definition, as JSON.
pub const DEFINITION_BYTES: usize = 256 << 10;
/// The body of one request to the API.
pub const REQUEST_BYTES: usize = 16 << 20;
/// Probes in one Addon.
pub const PROBES_PER_ADDON: usize = 500;
/// Parts that one agent follows.
pub const PARTS_PER_CLUSTER: usize = 5_000;
/// Checks in one Addon.
pub const CHECKS_PER_ADDON: usize = 100;
/// Checks that one agent runs.
pub const CHECKS_PER_CLUSTER: usize = 500;
/// Clusters that an alert, a cause or an incident names.
pub const CLUSTERS_NAMED: usize = 20;
/// Addons, HealthRules, and Silences, on one hub.
pub const DEFINITIONS_PER_KIND: usize = 1_000;
/// A message in a verdict, in characters.
pub const MESSAGE_CHARS: usize = 1_000;
