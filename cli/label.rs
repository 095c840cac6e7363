//! `vitals label`

use vitals_common::{
    api::{LabelRequest, Targets},
    definition::LabelEdit,
    selector::Selector,
};

use crate::{
    apply, client,
    collection::Collection,
    error::{Error, Result},
    flags, output, runtime,
};

const EXAMPLES: &str = "\
Examples:
  vitals label cluster store-114 wave=1
  vitals label clusters -l region=eu wave=2 --overwrite
  vitals label addon ingress tier-                        Removes the label tier";

/// Set or remove labels of definitions, and leave their other labels as they are
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Singular or plural
    #[arg(ignore_case = true)]
    kind: Collection,
    /// Names, and then labels to set as KEY=VALUE or to remove as KEY-
    #[arg(required = true, value_name = "NAME|KEY=VALUE|KEY-")]
    words: Vec<String>,
    /// Those with these labels, in place of names
    #[arg(short = 'l', long, value_parser = flags::narrowing)]
    selector: Option<Selector>,
    /// Let a label that is there take another value
    #[arg(long)]
    overwrite: bool,
    /// Say what would change, and change nothing
    #[arg(long, env = "VITALS_DRY_RUN")]
    dry_run: bool,
    #[command(flatten)]
    output: output::Args,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let (mut names, mut set, mut remove) = (Vec::new(), Vec::new(), Vec::new());
    for word in &args.words {
        match word.strip_suffix('-') {
            _ if word.contains('=') => set.push(flags::pair(word).map_err(Error::Usage)?),
            Some(key) => remove.push(key.to_owned()),
            None => names.push(flags::name(word).map_err(Error::Usage)?),
        }
    }
    let labels = LabelEdit {
        set: flags::distinct("label", &set)?,
        remove,
        overwrite: args.overwrite,
    };
    labels.check().map_err(Error::Usage)?;
    let targets = Targets {
        kind: (args.kind.kind())
            .ok_or_else(|| Error::usage("only definitions have labels to change"))?,
        names,
        selector: args.selector.unwrap_or_default().to_string(),
        dry_run: args.dry_run,
    };
    let client = args.hub.client()?;
    let request = client
        .post(&["label"])
        .json(&LabelRequest { targets, labels });
    apply::show(
        &runtime::on_this_thread(request.fetch())?,
        args.dry_run,
        &args.output,
    )
}
