//! `vitals audit`

use vitals_common::{
    api::{AuditEntry, Page},
    verdict::Health,
};

use crate::{
    client, diff,
    error::Result,
    flags,
    output::{self, BOLD, Cell, Table, health_style, paint},
    runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals audit                           The last 7 days
  vitals audit --since 1h --diff         With each definition before and after
  vitals audit --month 2027-01 -o json";

/// Show who changed what, and who was refused
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    times: flags::Times,
    /// Show how each definition changed, line by line
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let (client, times) = (args.hub.client()?, args.times.parameters());
    let mut items: Vec<AuditEntry> = runtime::on_this_thread(client.list(&["audit"], &times))?;
    items.reverse();
    let text = match args.diff {
        true => items.iter().map(in_full).collect::<Result<_>>()?,
        false => table(&items).to_string(),
    };
    args.output.show(
        &Page {
            items,
            r#continue: None,
        },
        |_| text,
    )
}

fn table(entries: &[AuditEntry]) -> Table {
    let mut table = Table::new(["TIME", "WHO", "ACTION", "OBJECT", "DETAIL"]);
    for entry in entries {
        table.row([
            output::moment(entry.at).into(),
            Cell::from(&entry.actor),
            Cell::from(&entry.action),
            Cell::from(&entry.object),
            match &entry.refused {
                Some(why) => {
                    Cell::styled(health_style(Health::Degraded), &format!("refused: {why}"))
                }
                None => entry.changes.join(", ").into(),
            },
        ]);
    }
    table
}

fn in_full(entry: &AuditEntry) -> Result<String> {
    let AuditEntry {
        actor,
        action,
        object,
        ..
    } = entry;
    let mut heading = format!("{}  {actor}: {action} {object}", output::moment(entry.at));
    heading.extend(entry.refused.iter().map(|why| format!(", refused: {why}")));
    let hunks = diff::hunks(entry.before.as_ref(), entry.after.as_ref())?;
    Ok(format!("{}\n{hunks}\n", paint(BOLD, &heading)))
}
