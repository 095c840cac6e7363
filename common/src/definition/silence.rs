//! A Silence: a time in which some failures raise no alert.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use utoipa::ToSchema;

use super::{
    Fault, Span,
    validate::{addon_names, label_selector, span},
};
use crate::{
    schedule::{Schedule, find_zone},
    selector::Selector,
    text,
};

const COMMENT_BYTES: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SilenceSpec {
    /// Left out, every addon, and the loss of the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub addons: Option<Vec<String>>,
    /// Left out, every cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Selector>,
    /// When it begins. Left out, when it is made.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "time")]
    #[schema(value_type = Option<String>)]
    pub from: Option<Timestamp>,
    /// When it ends. One with a schedule may go on for ever.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "time")]
    #[schema(value_type = Option<String>)]
    pub until: Option<Timestamp>,
    /// When it begins each time, as a CronJob writes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    /// How long it lasts each time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<Span>,
    /// Of the schedule, such as Europe/Berlin. The default is UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// Why it is there.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub comment: String,
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Timestamp>, D::Error> {
    let written = String::deserialize(deserializer)?;
    written.trim().parse().map(Some).map_err(|_| {
        let written = text::plain(&written, 100);
        Error::custom(format!(
            "`{written}` is not a time with its zone, such as 2027-01-05T22:00:00Z or 2027-01-05 23:00+01:00"
        ))
    })
}

pub(super) fn validate(spec: &SilenceSpec) -> Result<(), Fault> {
    if let Some(addons) = &spec.addons {
        // An empty list from a template must not silence the whole fleet.
        let empty = "name an addon, or leave the field out for every addon";
        Fault::unless(!addons.is_empty(), "addons", empty)?;
        addon_names("addons", addons)?;
    }
    label_selector("clusters", spec.clusters.as_ref())?;
    if let Some(clusters) = &spec.clusters {
        (clusters.refuse_reported()).map_err(|why| Fault::new("clusters", why))?;
    }
    let long = format!("it is at most {COMMENT_BYTES} bytes");
    Fault::unless(spec.comment.len() <= COMMENT_BYTES, "comment", long)?;
    let in_order = (spec.from.zip(spec.until)).is_none_or(|(from, until)| from < until);
    Fault::unless(in_order, "until", "it must come after `from`")?;
    match &spec.schedule {
        Some(schedule) => recurring(spec, schedule),
        None => {
            let unscheduled = "it goes with `schedule`: one time ends at `until`";
            Fault::unless(spec.duration.is_none(), "duration", unscheduled)?;
            Fault::unless(spec.time_zone.is_none(), "timeZone", unscheduled)?;
            let endless = "a silence needs `until`, or `schedule` and `duration`";
            Fault::unless(spec.until.is_some(), "until", endless)
        }
    }
}

fn recurring(spec: &SilenceSpec, written: &str) -> Result<(), Fault> {
    if let Some(zone) = &spec.time_zone {
        find_zone(zone).map_err(|why| Fault::new("timeZone", why))?;
    }
    let schedule = Schedule::parse(written, None).map_err(|why| Fault::new("schedule", why))?;
    let floating = "give times on the clock, such as `0 22 * * *`";
    Fault::unless(!schedule.is_interval(), "schedule", floating)?;
    let comes = schedule.next(0, &jiff::tz::TimeZone::UTC).is_some();
    Fault::unless(comes, "schedule", "that day never comes")?;
    let needed = "a schedule needs it, such as 8h";
    Fault::unless(spec.duration.is_some(), "duration", needed)?;
    span("duration", spec.duration, 1)
}
