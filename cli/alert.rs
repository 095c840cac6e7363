//! `vitals alert`

use vitals_common::{
    api::{Page, Trial},
    verdict::Health,
};

use crate::{
    client,
    error::{Error, Result},
    output::{self, Cell, Table, health_style},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals alert test     See that each receiver takes what the hub sends
  vitals get alerts     List the alerts that are firing";

/// Try the receivers of alerts
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Have the hub send a trial alert to each receiver, and print their answers
    Test {
        #[command(flatten)]
        output: output::Args,
        #[command(flatten)]
        hub: client::Args,
    },
}

pub fn run(args: Args) -> Result {
    let Action::Test { output, hub } = args.action;
    let client = hub.client()?;
    let trials: Page<Trial> = runtime::on_this_thread(client.post(&["alerts", "test"]).fetch())?;
    if trials.items.is_empty() {
        return Err(Error::failed(
            "the hub has no receiver: give it --slack-url, --pagerduty-key, --alertmanager-url or --webhook-url",
        ));
    }
    output.show(&trials, table)?;
    match trials.items.iter().all(|trial| trial.delivered) {
        true => Ok(()),
        false => Err(Error::DoesNotHold),
    }
}

fn table(trials: &Page<Trial>) -> String {
    let mut table = Table::new(["RECEIVER", "OWNER", "RESULT", "ANSWER"]);
    for trial in &trials.items {
        table.row([
            Cell::from(&trial.receiver),
            trial.owner.as_deref().unwrap_or_default().into(),
            match trial.delivered {
                true => Cell::styled(health_style(Health::Healthy), "delivered"),
                false => Cell::styled(health_style(Health::Degraded), "failed"),
            },
            Cell::from(&trial.answer),
        ]);
    }
    table.to_string()
}
