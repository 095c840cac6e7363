//! The rules, driven as `vitals check` and a hub drive them.

mod cases;
mod corpus;

use serde_json::Value;
use vitals_common::{check::check, judge::Rules, manifest, verdict::Verdict};

fn check_text(text: &str, rules: &Rules) -> Verdict {
    check(manifest::parse("test", text).unwrap(), rules).unwrap()
}

fn check_json(objects: &Value, rules: &Rules) -> Verdict {
    check_text(&objects.to_string(), rules)
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}
