//! The flags that say where a hub's alerts go.

use humantime::Duration;
use reqwest::Url;
use vitals_hub::AlertConfig;

#[derive(clap::Args)]
#[command(next_help_heading = "Alerts")]
pub struct Alerts {
    /// An Alertmanager, such as http://alertmanager:9093. Repeat it for each replica
    #[arg(long, env = "VITALS_ALERTMANAGER_URL", value_name = "URL", value_delimiter = ' ', value_parser = web_url, hide_env_values = true)]
    alertmanager_url: Vec<Url>,
    /// Where to POST alerts as JSON. It may be repeated
    #[arg(long, env = "VITALS_WEBHOOK_URL", value_name = "URL", value_delimiter = ' ', value_parser = web_url, hide_env_values = true)]
    webhook_url: Vec<Url>,
    /// How long a failure, or a recovery, must last to be told
    #[arg(
        long,
        env = "VITALS_ALERT_AFTER",
        value_name = "TIME",
        default_value = "1m"
    )]
    alert_after: Duration,
    /// Where people open the page. Alerts link to it
    #[arg(long, env = "VITALS_EXTERNAL_URL", value_name = "URL", value_parser = web_url)]
    external_url: Option<Url>,
}

impl From<Alerts> for AlertConfig {
    fn from(flags: Alerts) -> Self {
        Self {
            alertmanagers: flags.alertmanager_url,
            webhooks: flags.webhook_url,
            after: flags.alert_after.into(),
            external_url: flags.external_url,
        }
    }
}

fn web_url(text: &str) -> Result<Url, &'static str> {
    let url = text.parse::<Url>().ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("it must be a URL that begins with http:// or https://")
}
