//! When a Silence holds, and what it covers.

use std::ops::Range;

use jiff::tz::TimeZone;

use crate::{
    Millis, definition::SilenceSpec, schedule::Schedule, selector::Labels, staleness::millis,
};

/// The times of one Silence, ready to be asked often.
pub struct Timetable {
    bounds: Range<Millis>,
    recurrence: Option<(Schedule, Millis)>,
}

/// A Silence that holds now.
#[derive(Clone, Copy, Debug)]
pub struct Holding<'a> {
    pub name: &'a str,
    pub spec: &'a SilenceSpec,
    pub created_by: &'a str,
    pub since: Millis,
}

impl Timetable {
    pub fn new(spec: &SilenceSpec, created_at: Millis) -> Self {
        let from = spec.from.map_or(created_at, |time| time.as_millisecond());
        let until = spec.until.map_or(Millis::MAX, |time| time.as_millisecond());
        let Some((schedule, duration)) = spec.schedule.as_ref().zip(spec.duration) else {
            return Self {
                bounds: from..until,
                recurrence: None,
            };
        };
        match Schedule::parse(schedule, spec.time_zone.as_deref()) {
            Ok(schedule) => Self {
                bounds: from..until,
                recurrence: Some((schedule, millis(duration.0))),
            },
            // Its zone has left the database of zones. It is safer to alert.
            Err(_) => Self {
                bounds: 0..0,
                recurrence: None,
            },
        }
    }

    /// The time in which it holds at `now` or, if it does not, the next. `None` once it is over.
    pub fn window(&self, now: Millis) -> Option<Range<Millis>> {
        let mut window = self.bounds.clone();
        if let Some((schedule, duration)) = &self.recurrence {
            let zone = schedule.zone.clone().unwrap_or(TimeZone::UTC);
            let start = schedule.next(now.max(window.start) - duration, &zone)?;
            window = window.start.max(start)..window.end.min(start + duration);
        }
        (!window.is_empty() && now < window.end).then_some(window)
    }

    /// The parts of `range` in which it holds.
    pub fn windows(&self, range: Range<Millis>) -> Vec<Range<Millis>> {
        let (mut found, mut at) = (Vec::new(), range.start);
        while let Some(window) = self
            .window(at)
            .filter(|next| next.start.max(at) < range.end)
        {
            found.push(window.start.max(at)..window.end.min(range.end));
            at = window.end;
        }
        found
    }
}

impl SilenceSpec {
    /// With no `addon`, whether it covers what befalls the cluster as a whole.
    pub fn covers(&self, addon: Option<&str>, labels: &Labels) -> bool {
        let names_it = |addons: &Vec<String>| addons.iter().any(|name| Some(&**name) == addon);
        self.addons.as_ref().is_none_or(names_it)
            && (self.clusters.as_ref()).is_none_or(|clusters| clusters.matches(labels))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{parse_time, timestamp};

    fn window(spec: &Value, now: &str) -> Option<String> {
        let time = |text: &str| parse_time(&format!("2027-{text}:00Z")).unwrap();
        let spec = serde_json::from_value(spec.clone()).unwrap();
        let window = Timetable::new(&spec, time("03-01T23:00")).window(time(now))?;
        let [start, end] = [window.start, window.end].map(|at| timestamp(at).to_string());
        Some(format!("{} {}", &start[5..16], &end[5..16]))
    }

    #[test]
    fn one_time_runs_from_its_making_until_its_end() {
        let once = json!({"until": "2027-03-02 03:00+01:00"});
        assert_eq!(
            window(&once, "03-02T01:59").unwrap(),
            "03-01T23:00 03-02T02:00"
        );
        assert_eq!(window(&once, "03-02T02:00"), None);
    }

    #[test]
    fn a_schedule_follows_its_zone_and_keeps_within_its_bounds() {
        let nightly = json!({
            "schedule": "0 22 * * *", "duration": "8h", "timeZone": "Europe/Berlin",
            "until": "2027-04-01T00:00:00Z",
        });
        for (now, expected) in [
            ("03-01T23:30", "03-01T23:00 03-02T05:00"),
            ("03-02T05:00", "03-02T21:00 03-03T05:00"),
            ("03-02T21:00", "03-02T21:00 03-03T05:00"),
            ("03-29T12:00", "03-29T20:00 03-30T04:00"),
            ("03-31T21:00", "03-31T20:00 04-01T00:00"),
        ] {
            assert_eq!(window(&nightly, now).unwrap(), expected, "{now}");
        }
        assert_eq!(window(&nightly, "04-01T00:00"), None);
    }

    #[test]
    fn only_a_silence_of_every_addon_covers_the_cluster_itself() {
        let spec = |value| serde_json::from_value::<SilenceSpec>(value).unwrap();
        let eu = Labels::from([("region".into(), "eu".into())]);
        let region = spec(json!({"clusters": {"matchLabels": eu}}));
        assert!(region.covers(None, &eu) && region.covers(Some("web"), &eu));
        assert!(!region.covers(Some("web"), &Labels::new()));
        let web = spec(json!({"addons": ["web"]}));
        assert!(web.covers(Some("web"), &eu));
        assert!(!web.covers(None, &eu) && !web.covers(Some("dns"), &eu));
    }
}
