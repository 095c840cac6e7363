use reqwest::Url;
use serde_json::{Value, json};
use vitals_common::{Millis, alerts::Notice, timestamp};

use super::{blocks, sole_cluster, without_blanks};

const PATH: &str = "/api/v2/alerts";
/// Alertmanager ends an alert that is not renewed. A hub that is down must not pass for a recovery.
const LIFETIME: Millis = 6 * 3_600_000;

pub fn endpoint(given: &Url) -> Url {
    let base = given.path().trim_end_matches('/').trim_end_matches(PATH);
    let mut url = given.clone();
    url.set_path(&format!("{base}{PATH}"));
    url
}

/// Labels are an alert's identity, so whatever changes while it fires is an annotation.
pub fn alert(notice: &Notice, link: Option<String>, now: Millis) -> Value {
    let mut alert = without_blanks(json!({
        "startsAt": notice.starts_at,
        "endsAt": notice.ends_at.unwrap_or(timestamp(now + LIFETIME)),
        "generatorURL": link,
    }));
    let mut labels = json!({
        "alertname": notice.name,
        "severity": notice.severity,
        "addon": notice.addon,
        "cluster": sole_cluster(notice),
        "health": notice.health,
        "reason": notice.reason,
        "subject": notice.subject,
        "owner": notice.owner,
    });
    for (key, value) in &notice.labels {
        let mut name = key.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        while labels.get(&name).is_some() || name.starts_with(|c: char| c.is_ascii_digit()) {
            name.insert_str(0, "cluster_");
        }
        labels[name] = json!(value);
    }
    alert["labels"] = without_blanks(labels);
    alert["annotations"] = without_blanks(json!({
        "summary": notice.summary,
        "description": notice.message,
        "runbook_url": notice.runbook,
        "count": notice.count.to_string(),
        "clusters": notice.clusters.join(", "),
        "blocks": blocks(notice),
        "update": notice.update.map(|update| update.to_string()),
        "resolution": notice.resolution,
    }));
    alert
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_may_be_named_with_or_without_its_path() {
        for path in ["", "/", "/api/v2/alerts", "/api/v2/alerts/"] {
            let given = format!("http://am/x{path}").parse().unwrap();
            assert_eq!(endpoint(&given).as_str(), "http://am/x/api/v2/alerts");
        }
    }

    #[test]
    fn a_clusters_label_gets_a_name_that_is_valid_and_free() {
        let mut notice = Notice::trial(Some("shop".into()), 0);
        let labels = [("example.com/env", "a"), ("owner", "b"), ("5g", "c")];
        notice.labels = labels.map(|(key, value)| (key.into(), value.into())).into();
        let labels = &alert(&notice, None, 0)["labels"];
        let names = ["example_com_env", "cluster_owner", "cluster_5g", "owner"];
        assert_eq!(names.map(|name| &labels[name]), ["a", "b", "c", "shop"]);
    }
}
