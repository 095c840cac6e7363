//! The time that a look at the past is about, as people write it.

use std::ops::Range;

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

use crate::{Millis, staleness::millis, text::plain};

pub const DAY: Millis = 86_400_000;

/// What a caller may leave out is `None`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period<'a> {
    pub since: Option<&'a str>,
    pub until: Option<&'a str>,
    /// Such as `2027-01`.
    pub month: Option<&'a str>,
}

impl Period<'_> {
    /// With no `since`, it lasts for `usual`. It ends `now` at the latest.
    pub fn range(self, usual: Millis, now: Millis) -> Result<Range<Millis>, String> {
        let read = |name, text| time(text, now).map_err(|why| format!("{name}: {why}"));
        let until = self.until.map(|text| read("until", text)).transpose()?;
        let (start, end) = match (self.since, self.month) {
            (Some(_), Some(_)) => return Err("give either since or month".into()),
            (None, Some(text)) => {
                let month = month(text).ok_or("month: write it as 2027-01")?;
                (month.start, month.end.min(until.unwrap_or(now)))
            }
            (Some(text), None) => (read("since", text)?, until.unwrap_or(now)),
            (None, None) => {
                let end = until.unwrap_or(now).min(now);
                (end.saturating_sub(usual), end)
            }
        };
        match end.min(now) {
            _ if start > now => Err("the period lies in the future".into()),
            end if start > end => Err("until: it comes before the period begins".into()),
            end => Ok(start.max(0)..end.max(0)),
        }
    }
}

/// A length of time before `now`, a date, or a time. One with no zone is in UTC.
pub fn time(text: &str, now: Millis) -> Result<Millis, String> {
    let text = text.trim();
    let ago = humantime::parse_duration(text).ok();
    // An unescaped `+` in a URL arrives as a space.
    let with_plus = text
        .rsplit_once(' ')
        .map(|(time, zone)| format!("{time}+{zone}"));
    let zoned = [Some(text), with_plus.as_deref()].into_iter().flatten();
    (ago.map(|ago| now.saturating_sub(millis(ago))))
        .or_else(|| zoned.filter_map(|text| text.parse().ok()).map(Timestamp::as_millisecond).next())
        .or_else(|| in_utc(text.parse().ok()?))
        .ok_or_else(|| {
            format!(
                "`{}` is not a length of time such as 7d, a date such as 2027-01-05, or a time such as 2027-01-05T22:00Z",
                plain(text, 100)
            )
        })
}

fn month(text: &str) -> Option<Range<Millis>> {
    let (year, month) = text
        .trim()
        .split_once('-')
        .filter(|(year, _)| year.len() == 4)?;
    let first = Date::new(year.parse().ok()?, month.parse().ok()?, 1).ok()?;
    Some(in_utc(first.into())?..in_utc(first.last_of_month().into())? + DAY)
}

fn in_utc(time: DateTime) -> Option<Millis> {
    Some(TimeZone::UTC.to_timestamp(time).ok()?.as_millisecond())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timestamp;

    fn range(since: &str, until: &str, month: &str) -> Result<String, String> {
        let given = |text| Some(text).filter(|text: &&str| !text.is_empty());
        let period = Period {
            since: given(since),
            until: given(until),
            month: given(month),
        };
        let range = period.range(7 * DAY, time("2028-03-10T12:00Z", 0)?)?;
        let [start, end] = [range.start, range.end].map(|at| timestamp(at).to_string());
        Ok(format!("{} {}", &start[5..13], &end[5..13]))
    }

    #[test]
    fn lengths_dates_times_and_months_are_read() {
        for (since, until, month, expected) in [
            ("", "", "", "03-03T12 03-10T12"),
            ("2d", "1d", "", "03-08T12 03-09T12"),
            ("", "2028-03-08", "", "03-01T00 03-08T00"),
            ("2028-03-01 10:00", "2029-01-01", "", "03-01T10 03-10T12"),
            (
                "2028-03-01T10:00+02:00",
                "2028-03-02T10:00 02:00",
                "",
                "03-01T08 03-02T08",
            ),
            ("", "", "2028-02", "02-01T00 03-01T00"),
            ("", "", "2028-3", "03-01T00 03-10T12"),
            ("", "2028-02-15", "2028-02", "02-01T00 02-15T00"),
        ] {
            assert_eq!(range(since, until, month).unwrap(), expected);
        }
    }

    #[test]
    fn what_is_ambiguous_or_backwards_is_refused() {
        for (since, until, month) in [
            ("7", "", ""),
            ("01/02/2028", "", ""),
            ("2028-02-30", "", ""),
            ("1d", "2d", ""),
            ("1d", "", "2028-02"),
            ("", "", "2028-13"),
            ("", "", "28-02"),
            ("", "", "2028-04"),
        ] {
            assert!(
                range(since, until, month).is_err(),
                "{since} {until} {month}"
            );
        }
    }
}
