//! How a command ends when it does not succeed.

use std::{fmt::Display, process::ExitCode};

use crate::{logging, terminal};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// Exit code 1. The command has already printed why.
    #[error("it does not hold")]
    DoesNotHold,
    /// Exit code 1: a server could not start or go on, or output could not be written.
    #[error("{0}")]
    Failed(String),
    /// Exit code 2: bad usage or input, or a name that the hub does not know.
    #[error("{0}")]
    Usage(String),
    /// Exit code 3. Asking again will not help.
    #[error("{0}")]
    Refused(String),
    /// Exit code 3. Asking again may help.
    #[error("{0}")]
    Unreachable(String),
}

impl Error {
    pub fn usage(cause: impl Display) -> Self {
        Self::Usage(cause.to_string())
    }

    pub fn failed(cause: impl Display) -> Self {
        Self::Failed(cause.to_string())
    }

    /// Tells the user, and gives the exit code.
    pub fn report(&self, format: logging::Format) -> ExitCode {
        match (self, format) {
            (Self::DoesNotHold, _) => {}
            (_, logging::Format::Json) => tracing::error!("{self}"),
            (_, logging::Format::Text) => terminal::complain(&self.to_string()),
        }
        ExitCode::from(match self {
            Self::DoesNotHold | Self::Failed(_) => 1,
            Self::Usage(_) => 2,
            Self::Refused(_) | Self::Unreachable(_) => 3,
        })
    }
}

/// The innermost cause, which is the one that says what went wrong on the wire.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.last().unwrap_or(error).to_string()
}
