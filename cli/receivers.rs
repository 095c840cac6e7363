//! The flags that say when a hub raises alerts, and where they go.

use std::path::PathBuf;

use humantime::Duration;
use reqwest::Url;
use vitals_common::selector::check_label;
use vitals_hub::{AlertConfig, Destination, ReceiverConfig};

use crate::{
    error::{Error, Result},
    input,
};

// Receivers are taken as text and read later, since clap would print a secret that it refuses.
#[derive(clap::Args)]
#[command(next_help_heading = "Alerts")]
pub struct Alerts {
    /// An Alertmanager, such as http://alertmanager:9093. Repeat it for each replica
    #[arg(
        long,
        env = "VITALS_ALERTMANAGER_URL",
        value_name = "[OWNER=]URL",
        value_delimiter = ' ',
        hide_env_values = true
    )]
    alertmanager_url: Vec<String>,
    /// Where to POST alerts as JSON. It may be repeated
    #[arg(
        long,
        env = "VITALS_WEBHOOK_URL",
        value_name = "[OWNER=]URL",
        value_delimiter = ' ',
        hide_env_values = true
    )]
    webhook_url: Vec<String>,
    /// A Slack incoming webhook. With OWNER=, it gets that owner's alerts in place of the others
    #[arg(
        long,
        env = "VITALS_SLACK_URL",
        value_name = "[OWNER=]URL",
        value_delimiter = ' ',
        hide_env_values = true
    )]
    slack_url: Vec<String>,
    /// The integration key of a PagerDuty service
    #[arg(
        long,
        env = "VITALS_PAGERDUTY_KEY",
        value_name = "[OWNER=]KEY",
        value_delimiter = ' ',
        hide_env_values = true
    )]
    pagerduty_key: Vec<String>,
    /// A file with one --alertmanager-url on each line, which keeps secrets out of the arguments
    #[arg(long, env = "VITALS_ALERTMANAGER_URL_FILE", value_name = "FILE")]
    alertmanager_url_file: Vec<PathBuf>,
    /// Likewise for --webhook-url
    #[arg(long, env = "VITALS_WEBHOOK_URL_FILE", value_name = "FILE")]
    webhook_url_file: Vec<PathBuf>,
    /// Likewise for --slack-url
    #[arg(long, env = "VITALS_SLACK_URL_FILE", value_name = "FILE")]
    slack_url_file: Vec<PathBuf>,
    /// Likewise for --pagerduty-key
    #[arg(long, env = "VITALS_PAGERDUTY_KEY_FILE", value_name = "FILE")]
    pagerduty_key_file: Vec<PathBuf>,
    /// PagerDuty's Events API. An account in the EU has another
    #[arg(long, env = "VITALS_PAGERDUTY_URL", value_name = "URL", value_parser = web_url)]
    #[arg(default_value = "https://events.pagerduty.com/v2/enqueue")]
    pagerduty_url: Url,
    /// How long a failure, or a recovery, must last to be told
    #[arg(
        long,
        env = "VITALS_ALERT_AFTER",
        value_name = "TIME",
        default_value = "1m"
    )]
    alert_after: Duration,
    /// One alert for each value of this label of clusters. It may be repeated
    #[arg(long, env = "VITALS_ALERT_BY", value_name = "LABEL", value_delimiter = ',', value_parser = label)]
    alert_by: Vec<String>,
    /// So many clusters that are lost together are one alert [default: 5 for Slack and PagerDuty; never for the others]
    #[arg(long, env = "VITALS_GROUP_LOST", value_name = "N", value_parser = clap::value_parser!(u32).range(2..))]
    group_lost: Option<u32>,
    /// Where people open the page. Alerts link to it
    #[arg(long, env = "VITALS_EXTERNAL_URL", value_name = "URL", value_parser = web_url)]
    external_url: Option<Url>,
}

type Reader<'a> = &'a dyn Fn(&str) -> Result<Destination, &'static str>;

impl Alerts {
    pub fn into_config(self) -> Result<AlertConfig> {
        let pagerduty = |key: &str| {
            let is_key = !key.is_empty()
                && key
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
            let (url, key) = (self.pagerduty_url.clone(), key.to_owned());
            (is_key.then_some(Destination::PagerDuty { url, key }))
                .ok_or("it must be an integration key, of letters and digits")
        };
        let kinds: [(_, _, _, Reader); 4] = [
            (
                "--alertmanager-url",
                &self.alertmanager_url,
                &self.alertmanager_url_file,
                &|url| web_url(url).map(Destination::Alertmanager),
            ),
            (
                "--webhook-url",
                &self.webhook_url,
                &self.webhook_url_file,
                &|url| web_url(url).map(Destination::Webhook),
            ),
            (
                "--slack-url",
                &self.slack_url,
                &self.slack_url_file,
                &|url| web_url(url).map(Destination::Slack),
            ),
            (
                "--pagerduty-key",
                &self.pagerduty_key,
                &self.pagerduty_key_file,
                &pagerduty,
            ),
        ];
        let mut receivers = Vec::new();
        for (flag, values, files, read) in kinds {
            let mut entries: Vec<_> = values
                .iter()
                .map(|value| (flag.to_owned(), value.clone()))
                .collect();
            for file in files {
                entries.extend(lines(&input::read(file)?)?);
            }
            for (place, entry) in entries {
                let found = receiver(entry.trim(), read);
                receivers.push(found.map_err(|why| Error::Usage(format!("{place}: {why}")))?);
            }
        }
        Ok(AlertConfig {
            receivers,
            after: self.alert_after.into(),
            split_by: self.alert_by,
            group_lost: self.group_lost.map(|count| count as usize),
            external_url: self.external_url,
            ..AlertConfig::default()
        })
    }
}

/// Each entry, with its place. A file with none is more likely a mistake than a wish for no alerts.
fn lines(source: &input::Source) -> Result<Vec<(String, String)>> {
    let lines = source.text.trim_start_matches('\u{feff}').lines();
    let lines = lines.flat_map(|line| line.split('\r'));
    let entries = (1..).zip(lines).filter_map(|(number, line)| {
        let entry = format!(" {}", line.replace('\t', " "));
        let entry = entry.split(" #").next()?.trim();
        (!entry.is_empty()).then(|| (format!("{}:{number}", source.name), entry.to_owned()))
    });
    match Vec::from_iter(entries) {
        entries if entries.is_empty() => Err(Error::Usage(format!(
            "{}: it names no receiver",
            source.name
        ))),
        entries => Ok(entries),
    }
}

fn receiver(entry: &str, read: Reader) -> Result<ReceiverConfig, &'static str> {
    // A URL's query may hold an `=` too.
    let (owner, value) = match entry.split_once('=') {
        Some((owner, value)) if !owner.contains("://") => (Some(owner.trim()), value.trim()),
        _ => (None, entry),
    };
    if owner == Some("") {
        return Err("the owner before `=` is empty");
    }
    Ok(ReceiverConfig {
        owner: owner.map(String::from),
        destination: read(value)?,
    })
}

fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = text.parse::<Url>().ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("it must be a URL that begins with http:// or https://")
}

fn label(key: &str) -> Result<String, String> {
    check_label(key, "").map(|()| key.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_as_people_save_it() {
        let source = input::Source {
            name: "slack".into(),
            text: "\u{feff}# Ours\rhttps://a/?k=v#x  # all\r\n\r\n net team = https://b/\r\n"
                .into(),
        };
        let read = |(place, entry): (String, String)| {
            let found = receiver(&entry, &|url| web_url(url).map(Destination::Slack)).unwrap();
            let Destination::Slack(url) = found.destination else {
                unreachable!()
            };
            format!("{place} {:?} {url}", found.owner)
        };
        assert_eq!(
            Vec::from_iter(lines(&source).unwrap().into_iter().map(read)),
            [
                "slack:2 None https://a/?k=v#x",
                "slack:4 Some(\"net team\") https://b/"
            ]
        );
    }
}
