//! How flags read their `VITALS_*` variables.

use clap::{Arg, ArgAction, Command, Parser, builder::BoolishValueParser};

/// Left empty by mistake, these would weaken a gate or change a hub's store without a word.
const NEVER_BLANK: [&str; 3] = ["VITALS_IMAGE", "VITALS_EXPECT", "VITALS_DATABASE_URL"];

/// Reads the arguments and variables, or exits with a complaint or the help.
pub fn parse<T: Parser>() -> T {
    let matches = read_leniently(T::command()).get_matches();
    T::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// Reads variables as CI systems and manifests write them: an empty one is not set, and a switch
/// may be `1`, `yes` or `on`.
fn read_leniently(command: Command) -> Command {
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
