use serde_json::{Value, json};
use vitals_common::alerts::{Notice, State};

use super::{blocks, sole_cluster, without_blanks};
use crate::digest::sha256_hex;

const KEY_BYTES: usize = 255;
const SUMMARY_BYTES: usize = 1024;

pub fn event(notice: &Notice, link: Option<String>, routing_key: &str) -> Value {
    let dedup_key = match notice.id.len() {
        ..=KEY_BYTES => notice.id.clone(),
        _ => sha256_hex(notice.id.as_bytes()),
    };
    if notice.status == State::Resolved {
        return json!({"routing_key": routing_key, "event_action": "resolve", "dedup_key": dedup_key});
    }
    let links = [("Vitals", &link), ("Runbook", &notice.runbook)];
    let links = links.into_iter().filter_map(|(text, href)| {
        let is_url = |href: &&String| href.starts_with("https://") || href.starts_with("http://");
        Some(json!({"href": href.as_ref().filter(is_url)?, "text": text}))
    });
    let summary = &notice.summary;
    json!({
        "routing_key": routing_key,
        "event_action": "trigger",
        "dedup_key": dedup_key,
        "payload": {
            "summary": summary[..summary.floor_char_boundary(SUMMARY_BYTES)],
            "source": notice.addon.as_deref().or(sole_cluster(notice)).unwrap_or("vitals"),
            "severity": notice.severity,
            "custom_details": without_blanks(json!({
                "alert": notice.name,
                "reason": notice.reason,
                "subject": notice.subject,
                "message": notice.message,
                "count": notice.count,
                "clusters": notice.clusters,
                "labels": notice.labels,
                "blocks": blocks(notice),
                "owner": notice.owner,
                "runbook": notice.runbook,
                "update": notice.update,
            })),
        },
        "links": links.collect::<Value>(),
    })
}

#[cfg(test)]
mod tests {
    use vitals_common::alerts::Resolution;

    use super::*;

    #[test]
    fn a_long_alert_keeps_within_the_limits_and_ends_by_the_same_key() {
        let mut notice = Notice::trial(None, 0);
        (notice.id, notice.summary) = ("é".repeat(200), "世".repeat(1_000));
        notice.runbook = Some("ask the network team".into());
        let began = event(&notice, None, "key");
        assert_eq!(began["payload"]["summary"].as_str().unwrap().len(), 1023);
        assert_eq!(began["dedup_key"].as_str().unwrap().len(), 64);
        assert_eq!(began["links"], json!([]));
        let ended = event(&notice.ended(Resolution::Recovered, 1), None, "key");
        assert_eq!(ended["dedup_key"], began["dedup_key"]);
    }
}
