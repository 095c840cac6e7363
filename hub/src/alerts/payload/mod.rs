//! What each kind of receiver is sent, and where.

mod alertmanager;
mod pagerduty;
mod slack;

use reqwest::Url;
use serde_json::{Value, json};
use vitals_common::{
    Millis,
    alerts::{CLUSTERS_LOST, Notice},
};

use super::Destination;

pub(super) fn endpoint(destination: &Destination) -> Url {
    match destination {
        Destination::Alertmanager(url) => alertmanager::endpoint(url),
        Destination::Webhook(url)
        | Destination::Slack(url)
        | Destination::PagerDuty { url, .. } => url.clone(),
    }
}

/// `page` is where people open the web page. Slack and PagerDuty take one notice at a time.
pub(super) fn body(
    destination: &Destination,
    notices: &[Notice],
    page: Option<&Url>,
    now: Millis,
) -> Value {
    let mut each = notices.iter().map(|notice| {
        let link = page.map(|page| link(notice, page));
        match destination {
            Destination::Alertmanager(_) => alertmanager::alert(notice, link, now),
            Destination::Slack(_) => slack::message(notice, link),
            Destination::PagerDuty { key, .. } => pagerduty::event(notice, link, key),
            Destination::Webhook(_) => {
                let mut alert = json!(notice);
                alert["link"] = json!(link);
                alert
            }
        }
    });
    match destination {
        Destination::Alertmanager(_) => each.collect(),
        Destination::Webhook(_) => json!({"alerts": each.collect::<Value>()}),
        Destination::Slack(_) | Destination::PagerDuty { .. } => each.next().unwrap_or_default(),
    }
}

fn link(notice: &Notice, page: &Url) -> String {
    let view = match (&notice.addon, sole_cluster(notice)) {
        (Some(addon), _) => format!("/addons/{addon}"),
        (None, Some(cluster)) => format!("/clusters/{cluster}"),
        (None, None) => "/".to_owned(),
    };
    let mut url = page.clone();
    url.set_path(&format!("{}/", page.path().trim_end_matches('/')));
    url.set_fragment(Some(&view));
    url.into()
}

/// The cluster of an alert that is about one as a whole.
fn sole_cluster(notice: &Notice) -> Option<&str> {
    let is_of_one = notice.addon.is_none() && notice.name != CLUSTERS_LOST;
    notice
        .clusters
        .first()
        .filter(|_| is_of_one)
        .map(String::as_str)
}

fn blocks(notice: &Notice) -> String {
    Vec::from_iter(notice.blocks.iter().map(|blocked| &*blocked.addon)).join(", ")
}

fn without_blanks(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null() && *value != "");
    }
    object
}
