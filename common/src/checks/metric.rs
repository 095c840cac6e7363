//! Tests a page of metrics as it arrives, and holds one line of it at a time.

use std::{
    collections::{BTreeMap, HashMap},
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use serde_json::json;

use super::Run;
use crate::{definition::Fault, rule::predicate::Predicate};

const LINE_BYTES: usize = 16 << 10;
const MAX_SERIES: usize = 10_000;

#[derive(Debug)]
pub struct Expectation {
    pub(super) series: String,
    source: String,
    predicate: Predicate,
}

/// The values of one run, by a hash of their labels.
#[derive(Debug, Default)]
pub struct Samples(HashMap<u64, f64>);

/// What rates are measured from: the run before, of those that are an interval apart. Over the
/// second between two retries a slow counter would stand still, and a burst would be forgotten.
#[derive(Debug, Default)]
pub struct Baselines {
    /// Each with the time of its run.
    older: Option<(Samples, Duration)>,
    newer: Option<(Samples, Duration)>,
}

impl Baselines {
    /// For a run at `now`, with their age.
    pub fn at(&self, now: Duration, every: Duration) -> Option<(&Samples, Duration)> {
        let (samples, time) = match self.is_due(now, every) {
            true => self.newer.as_ref()?,
            false => self.older.as_ref()?,
        };
        Some((samples, now.saturating_sub(*time)))
    }

    pub fn keep(&mut self, samples: Samples, now: Duration, every: Duration) {
        if self.is_due(now, every) {
            self.older = self.newer.replace((samples, now));
        }
    }

    /// Runs come up to a tenth of the interval early.
    fn is_due(&self, now: Duration, every: Duration) -> bool {
        (self.newer.as_ref()).is_none_or(|(_, time)| now >= *time + every.mul_f32(0.9))
    }
}

/// One reading of a page.
pub struct Scan<'a> {
    expectation: &'a Expectation,
    /// What rates are measured from, and how long ago that was.
    earlier: Option<(&'a Samples, Duration)>,
    line: Vec<u8>,
    is_gauge: bool,
    count: usize,
    samples: Samples,
    /// The first, as its cause and what was seen.
    failure: Option<(&'static str, String)>,
}

impl Expectation {
    pub(super) fn read(series: &str, expect: &str) -> Result<Self, Fault> {
        let holds = (1..=253).contains(&series.len())
            && !series.starts_with(|c: char| c.is_ascii_digit())
            && (series.chars()).all(|c| c.is_ascii_alphanumeric() || "_:".contains(c));
        let message = "give the name of a series alone: `expect` can test its `labels`";
        Fault::unless(holds, "series", message)?;
        let predicate = Predicate::compile(expect, &["value", "labels", "rate"]);
        Ok(Self {
            series: series.into(),
            source: expect.trim().into(),
            predicate: predicate.map_err(|why| Fault::new("expect", why))?,
        })
    }

    pub fn reads_rate(&self) -> bool {
        self.predicate.reads("rate")
    }

    pub fn scan<'a>(&'a self, earlier: Option<(&'a Samples, Duration)>) -> Scan<'a> {
        Scan {
            expectation: self,
            earlier,
            line: Vec::new(),
            is_gauge: false,
            count: 0,
            samples: Samples::default(),
            failure: None,
        }
    }
}

impl Scan<'_> {
    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let room = (LINE_BYTES + 1).saturating_sub(self.line.len());
            self.line.extend(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    /// `page` says where it was read.
    pub fn finish(mut self, page: &str) -> (Run, Samples) {
        self.end_line();
        let series = &self.expectation.series;
        let run = match &self.failure {
            Some((cause, seen)) => Run::failed(*cause, format!("{series} at {page} {seen}")),
            None if self.count == 0 => {
                Run::failed("absent", format!("{page} has no series named {series}"))
            }
            None if self.lacks_rate() => Run::NeedsSecondRun,
            None => Run::Passed,
        };
        (run, self.samples)
    }

    fn lacks_rate(&self) -> bool {
        self.earlier.is_none() && self.expectation.reads_rate()
    }

    fn end_line(&mut self) {
        let mut line = std::mem::take(&mut self.line);
        let series = self.expectation.series.as_bytes();
        let is_end = |byte: &u8| *byte == b'{' || byte.is_ascii_whitespace();
        if let Some(declared) = line.strip_prefix(b"# TYPE ") {
            let kind = declared.strip_prefix(series).map(<[u8]>::trim_ascii_end);
            self.is_gauge |= kind == Some(b" gauge");
        } else if let Some(rest) = line.trim_ascii_start().strip_prefix(series)
            && rest.first().is_some_and(is_end)
        {
            let failure = self.test(rest, line.len() > LINE_BYTES).err();
            self.failure = self.failure.take().or(failure);
        }
        line.clear();
        self.line = line;
    }

    /// `rest` follows the name. No failure may quote it, nor an error of CEL, which could.
    fn test(&mut self, rest: &[u8], is_cut: bool) -> Result<(), (&'static str, String)> {
        self.count += 1;
        if self.count > MAX_SERIES {
            return Err(("too many", format!("has more than {MAX_SERIES} series")));
        }
        let Some((labels, value)) = sample(&String::from_utf8_lossy(rest)).filter(|_| !is_cut)
        else {
            return Err(("unreadable", "has a line that cannot be read".into()));
        };
        let rate = self
            .expectation
            .reads_rate()
            .then(|| self.rate(&labels, value));
        if self.lacks_rate() || self.failure.is_some() {
            return Ok(());
        }
        // JSON has no infinity.
        let finite = |number: f64| number.clamp(f64::MIN, f64::MAX);
        let variables = json!({"value": finite(value), "labels": labels, "rate": rate.map(finite)});
        let Expectation {
            source, predicate, ..
        } = self.expectation;
        let seen = match rate {
            Some(rate) => format!("was {value}, at a rate of {rate:.3} a second"),
            None => format!("was {value}"),
        };
        match predicate.holds(&variables) {
            Ok(true) => Ok(()),
            Ok(false) => Err(("unexpected", format!("{seen}, and `{source}` was expected"))),
            Err(_) => Err((
                "no answer",
                format!("{seen}, for which `{source}` gives no answer: a label may be absent"),
            )),
        }
    }

    /// A counter that is new, or has fallen, began again at zero.
    fn rate(&mut self, labels: &BTreeMap<String, String>, value: f64) -> f64 {
        let mut hasher = DefaultHasher::new();
        labels.hash(&mut hasher);
        self.samples.0.insert(hasher.finish(), value);
        let Some((earlier, ago)) = self.earlier else {
            return 0.0;
        };
        let before = match earlier.0.get(&hasher.finish()) {
            Some(before) if self.is_gauge || *before <= value => *before,
            None if self.is_gauge => value,
            _ => 0.0,
        };
        (value - before) / ago.as_secs_f64()
    }
}

/// Reads `{a="b"} 1.5`, and ignores a timestamp or an exemplar after it.
fn sample(line: &str) -> Option<(BTreeMap<String, String>, f64)> {
    let mut labels = BTreeMap::new();
    let mut rest = line.trim_start();
    if let Some(inside) = rest.strip_prefix('{') {
        rest = inside.trim_start();
        while !rest.starts_with('}') {
            let (name, after) = rest.split_once('=')?;
            let (value, after) = quoted(after.trim_start())?;
            labels.insert(name.trim().trim_matches('"').to_owned(), value);
            rest = after.trim_start_matches([' ', '\t', ',']);
        }
        rest = &rest[1..];
    }
    Some((labels, rest.split_whitespace().next()?.parse().ok()?))
}

/// The text in the quotes with which `line` begins, and what follows them.
fn quoted(line: &str) -> Option<(String, &str)> {
    let mut chars = line.strip_prefix('"')?.chars();
    let mut text = String::new();
    loop {
        text.push(match chars.next()? {
            '"' => return Some((text, chars.as_str())),
            '\\' => chars.next().map(|c| if c == 'n' { '\n' } else { c })?,
            other => other,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A byte at a time, since a page may be cut anywhere.
    fn read(expect: &str, page: &str, earlier: Option<&Samples>) -> (Run, Samples) {
        let expectation = Expectation::read("up", expect).unwrap();
        let mut scan = expectation.scan(earlier.map(|it| (it, Duration::from_secs(10))));
        page.as_bytes().chunks(1).for_each(|byte| scan.feed(byte));
        scan.finish("the page")
    }

    #[test]
    fn every_series_of_the_name_must_meet_the_expectation() {
        let page = "# HELP up 0\r\nup_total 0\nup 1\r\nup{a=\"x} 0\\\"\",b=\"PRIVATE\",} 1e0 17\n up {} +Inf";
        assert_eq!(read("value >= 1", page, None).0, Run::Passed);
        let labelled = "!has(labels.a) || labels.a == 'x} 0\"'";
        assert_eq!(read(labelled, page, None).0, Run::Passed);
        let overlong = format!("up{{a=\"{}\"}} 1", "PRIVATE".repeat(LINE_BYTES));
        for (expect, page, seen) in [
            (
                "value == 1",
                "up 1\nup{a=\"PRIVATE\"} 0.5\n",
                "was 0.5, and",
            ),
            ("value == 1", "upper 1\n<html>", "has no series named up"),
            ("value != 0", "up NaN", "gives no answer"),
            (
                "int(labels.a) > 0",
                "up{a=\"PRIVATE\"} 1",
                "gives no answer",
            ),
            ("value == 1", "up{a=\"PRIVATE} 1", "cannot be read"),
            ("value == 1", &overlong, "cannot be read"),
            ("value == 1", &"up 1\n".repeat(MAX_SERIES + 1), "more than"),
        ] {
            let told = format!("{:?}", read(expect, page, None).0);
            assert!(told.contains(seen) && !told.contains("PRIVATE"), "{told}");
        }
    }

    #[test]
    fn a_rate_is_per_second_and_survives_a_restart() {
        let (first, earlier) = read("rate < 1", "up{a=\"1\"} 100\n", None);
        assert_eq!(first, Run::NeedsSecondRun);
        for (page, expect) in [
            ("up{a=\"1\"} 125", "rate == 2.5"),
            ("up{a=\"1\"} 30", "rate == 3"),
            ("up{a=\"2\"} 5", "rate == 0.5"),
            ("# TYPE up gauge\nup{a=\"1\"} 30", "rate == -7"),
        ] {
            assert_eq!(read(expect, page, Some(&earlier)).0, Run::Passed, "{page}");
        }
    }

    #[test]
    fn a_retry_measures_a_rate_over_no_less_than_the_interval() {
        let (mut baselines, every) = (Baselines::default(), Duration::from_secs(30));
        let ages = [0, 2, 30, 32, 34, 58].map(|second| {
            let now = Duration::from_secs(second);
            let age = baselines.at(now, every).map(|(_, age)| age.as_secs());
            baselines.keep(Samples::default(), now, every);
            age
        });
        assert_eq!(ages, [None, None, Some(30), Some(32), Some(34), Some(28)]);
    }

    #[test]
    fn arithmetic_works_whether_or_not_a_value_is_whole() {
        for page in ["up 3", "up 3.5"] {
            for expect in [
                "value * 2.0 >= 6",
                "value / 2 > 1.2",
                "1 + value in [4, 4.5]",
            ] {
                assert_eq!(read(expect, page, None).0, Run::Passed, "{page} {expect}");
            }
        }
    }
}
