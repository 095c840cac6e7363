//! How flags read their `VITALS_*` variables.

use clap::{Arg, ArgAction, Command, builder::BoolishValueParser};

/// Left empty by mistake, these would weaken a gate or change a hub's store without a word.
const NEVER_BLANK: [&str; 3] = ["VITALS_IMAGE", "VITALS_EXPECT", "VITALS_DATABASE_URL"];

/// Reads variables as CI systems and manifests write them: an empty one is not set, and a switch
/// may be `1`, `yes` or `on`.
pub fn read_leniently(command: Command) -> Command {
    command.mut_args(adjust).mut_subcommands(read_leniently)
}

fn adjust(flag: Arg) -> Arg {
    let Some(name) = flag.get_env() else {
        return flag;
    };
    let is_blank = std::env::var_os(name).is_some_and(|value| value.is_empty());
    if is_blank && !NEVER_BLANK.iter().any(|strict| name == *strict) {
        flag.env(None)
    } else if matches!(flag.get_action(), ArgAction::SetTrue) {
        flag.value_parser(BoolishValueParser::new())
    } else {
        flag
    }
}
