//! Logs, which go to standard error.

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Logging")]
pub struct Args {
    /// How logs are written to standard error
    #[arg(long, global = true, env = "VITALS_LOG_FORMAT", value_name = "FORMAT")]
    #[arg(default_value = "text", ignore_case = true)]
    pub log_format: Format,
    /// The least severe level to log [default: info; error for `up`]
    #[arg(long, global = true, env = "VITALS_LOG_LEVEL", value_name = "LEVEL")]
    #[arg(ignore_case = true)]
    pub log_level: Option<Level>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Level {
    Error,
    Warn,
    Info,
    Debug,
    Trace,
}

/// With `audited`, no level hides the audit log.
pub fn start(args: &Args, usual_level: Level, audited: bool) {
    // Libraries log each retry as an error, where Vitals says it once and with the cause.
    let (own, libraries) = match args.log_level.unwrap_or(usual_level) {
        Level::Error => (LevelFilter::ERROR, LevelFilter::OFF),
        Level::Warn => (LevelFilter::WARN, LevelFilter::OFF),
        Level::Info => (LevelFilter::INFO, LevelFilter::OFF),
        Level::Debug => (LevelFilter::DEBUG, LevelFilter::WARN),
        Level::Trace => (LevelFilter::TRACE, LevelFilter::DEBUG),
    };
    let filter = Targets::new()
        .with_default(libraries)
        .with_target("vitals", own)
        .with_target("audit", if audited { LevelFilter::INFO } else { own });
    let registry = tracing_subscriber::registry().with(filter);
    // Reporting a failed write would panic, since it goes to the same closed stream.
    let layer = fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    match args.log_format {
        Format::Json => registry.with(layer.json().flatten_event(true)).init(),
        Format::Text => {
            let colour = anstream::AutoStream::choice(&std::io::stderr());
            let layer = layer.with_ansi(colour != anstream::ColorChoice::Never);
            registry.with(layer.with_target(false)).init();
        }
    }
}
