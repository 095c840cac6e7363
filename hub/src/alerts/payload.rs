//! What each kind of receiver is sent, and where.

use reqwest::Url;
use serde_json::{Value, json};
use vitals_common::{Millis, alerts::Notice, timestamp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Alertmanager,
    Webhook,
}

const ALERTMANAGER_PATH: &str = "/api/v2/alerts";
/// Alertmanager ends an alert that is not renewed. A hub that is down must not pass for a recovery.
const LIFETIME: Millis = 6 * 3_600_000;

pub(super) fn endpoint(kind: Kind, given: &Url) -> Url {
    let mut url = given.clone();
    if kind == Kind::Alertmanager {
        let base = given
            .path()
            .trim_end_matches('/')
            .trim_end_matches(ALERTMANAGER_PATH);
        url.set_path(&format!("{base}{ALERTMANAGER_PATH}"));
    }
    url
}

/// `page` is where people open the web page.
pub(super) fn body(kind: Kind, notices: &[Notice], page: Option<&Url>, now: Millis) -> Value {
    let linked = notices
        .iter()
        .map(|notice| (notice, page.map(|page| link(notice, page))));
    match kind {
        Kind::Alertmanager => linked
            .map(|(notice, link)| for_alertmanager(notice, link, now))
            .collect(),
        Kind::Webhook => {
            let alerts = linked.map(|(notice, link)| {
                let mut alert = json!(notice);
                alert["link"] = json!(link);
                alert
            });
            json!({"alerts": alerts.collect::<Value>()})
        }
    }
}

fn link(notice: &Notice, page: &Url) -> String {
    let view = match (&notice.addon, &notice.clusters[..]) {
        (Some(addon), _) => format!("/addons/{addon}"),
        (None, [cluster, ..]) => format!("/clusters/{cluster}"),
        (None, []) => "/".to_owned(),
    };
    let mut url = page.clone();
    url.set_path(&format!("{}/", page.path().trim_end_matches('/')));
    url.set_fragment(Some(&view));
    url.into()
}

/// Labels are an alert's identity, so whatever changes while it fires is an annotation.
fn for_alertmanager(notice: &Notice, link: Option<String>, now: Millis) -> Value {
    let mut alert = without_blanks(json!({
        "startsAt": notice.starts_at,
        "endsAt": notice.ends_at.unwrap_or(timestamp(now + LIFETIME)),
        "generatorURL": link,
    }));
    alert["labels"] = without_blanks(json!({
        "alertname": notice.name,
        "severity": notice.severity,
        "addon": notice.addon,
        "cluster": notice.clusters.first().filter(|_| notice.addon.is_none()),
        "health": notice.health,
        "reason": notice.reason,
        "subject": notice.subject,
        "owner": notice.owner,
    }));
    alert["annotations"] = without_blanks(json!({
        "summary": notice.summary,
        "description": notice.message,
        "runbook_url": notice.runbook,
        "count": notice.count.to_string(),
        "clusters": notice.clusters.join(", "),
        "resolution": notice.resolution,
    }));
    alert
}

fn without_blanks(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null() && *value != "");
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn alertmanager_may_be_named_with_or_without_its_path() {
        for given in [
            "http://am/x",
            "http://am/x/",
            "http://am/x/api/v2/alerts",
            "http://am/x/api/v2/alerts/",
        ] {
            let given = given.parse().unwrap();
            assert_eq!(
                endpoint(Kind::Alertmanager, &given).as_str(),
                "http://am/x/api/v2/alerts"
            );
            assert_eq!(endpoint(Kind::Webhook, &given), given);
        }
    }
}
