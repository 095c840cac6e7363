//! What the names and words in a status commonly mean. Extraction and conventions both go by it.

pub mod fields;
pub mod outline;
pub mod words;
