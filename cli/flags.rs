//! Values that several commands take, checked before any request is made.

use std::{collections::BTreeMap, time::Duration};

use vitals_common::{definition, period, selector::Selector, verdict::Health};

use crate::error::{Error, Result};

/// The `-l` flag.
#[derive(clap::Args)]
#[group(skip)]
pub struct Clusters {
    /// Only clusters with these labels, such as 'env=prod,region in (eu,us)'
    #[arg(short = 'l', long, env = "VITALS_SELECTOR")]
    selector: Option<Selector>,
}

impl Clusters {
    /// Empty for every cluster.
    pub fn selector(&self) -> String {
        let selector = self.selector.as_ref();
        selector.map(Selector::to_string).unwrap_or_default()
    }
}

/// The flags that say which time a look at the past is about. The hub reads them by its own clock.
#[derive(clap::Args)]
#[group(skip)]
pub struct Times {
    /// From when: a length of time such as 36h, a date such as 2027-01-05, or a time. Dates are in UTC
    #[arg(long, env = "VITALS_SINCE", value_name = "TIME", value_parser = time)]
    since: Option<String>,
    /// Until when, written likewise. A date stands for its first moment [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<String>,
    /// A month, such as 2027-01, in place of --since
    #[arg(long, value_name = "YYYY-MM")]
    month: Option<String>,
}

impl Times {
    pub fn parameters(&self) -> [(&str, &str); 3] {
        let all = [
            ("since", &self.since),
            ("until", &self.until),
            ("month", &self.month),
        ];
        all.map(|(name, value)| (name, value.as_deref().unwrap_or_default()))
    }
}

fn time(text: &str) -> Result<String, String> {
    period::time(text, 0).map(|_| text.to_owned())
}

/// For where an empty one, as from a variable that is not set, would stand for everything.
pub fn narrowing(text: &str) -> Result<Selector, String> {
    let selector = Some(text.parse::<Selector>()?).filter(|selector| !selector.is_empty());
    selector.ok_or_else(|| "it is empty".into())
}

/// The name of a definition. No name has capitals, so they can mean only one thing.
pub fn name(text: &str) -> Result<String, String> {
    let name = text.to_ascii_lowercase();
    definition::check_name(&name).map(|()| name)
}

pub fn duration(text: &str) -> Result<Duration, String> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);
    match humantime::parse_duration(text) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("it is longer than 100 years".into()),
        Err(_) => Err("write a length of time with its unit, such as 90s, 5m or 7d".into()),
    }
}

pub fn pair(text: &str) -> Result<(String, String), String> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.to_owned(), value.to_owned())),
        _ => Err("write it as NAME=VALUE".into()),
    }
}

pub fn health(text: &str) -> Result<Health, String> {
    let named = |health: &Health| health.to_string().eq_ignore_ascii_case(text.trim());
    let all = || Health::ALL.map(|health| health.to_string()).join(", ");
    let found = Health::ALL.into_iter().find(named);
    found.ok_or_else(|| format!("use one of {}", all()))
}

/// Pairs as a map. Two values for one name are a mistake that must not pass in silence.
pub fn distinct(flag: &str, pairs: &[(String, String)]) -> Result<BTreeMap<String, String>> {
    let mut map = BTreeMap::new();
    for (name, value) in pairs {
        if map
            .insert(name.clone(), value.clone())
            .is_some_and(|other| other != *value)
        {
            return Err(Error::Usage(format!("{flag} gives {name} two values")));
        }
    }
    Ok(map)
}
