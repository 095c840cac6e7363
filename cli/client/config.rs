//! Which hub to ask, and as whom.

use std::path::PathBuf;

use serde::Deserialize;
use vitals_common::api::ClientConfig;

use super::Client;
use crate::{
    error::{Error, Result},
    input,
};

/// Flatten it last into a command's `Args`, since its heading covers the flags that follow.
#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Reaching the hub")]
pub struct Args {
    /// A file with the hub's `server` and a `token`, such as the hub's admin.yaml
    #[arg(long, env = "VITALS_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// The URL of the hub's API, in place of the file's
    #[arg(long, env = "VITALS_SERVER", value_name = "URL")]
    server: Option<String>,
    /// A bearer token, in place of the file's
    #[arg(long, env = "VITALS_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// PEM certificates to trust for the hub's API, beside the system's
    #[arg(long, env = "VITALS_SERVER_CA", value_name = "FILE")]
    server_ca: Option<PathBuf>,
}

/// A `ClientConfig` of which flags may give any part.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    server: Option<String>,
    token: Option<String>,
    ca: Option<String>,
}

impl Args {
    pub fn client(&self) -> Result<Client> {
        let file = self.config_file()?;
        let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
        let server = given(&self.server).or(file.server).ok_or_else(|| {
            Error::usage(
                "no hub is named: give --config FILE or set VITALS_CONFIG. \
                 A hub writes one as admin.yaml in its data directory",
            )
        })?;
        let token = given(&self.token).or(file.token).ok_or_else(|| {
            Error::usage("no token is given: set VITALS_TOKEN, or give --config FILE")
        })?;
        let ca = match &self.server_ca {
            Some(path) => Some(input::read(path)?.text),
            None => file.ca,
        };
        Client::new(&ClientConfig { server, token, ca })
    }

    fn config_file(&self) -> Result<ConfigFile> {
        let Some(path) = &self.config else {
            return Ok(ConfigFile::default());
        };
        let source = input::read(path)?;
        // The parser's own message quotes the file, and the file holds a token.
        serde_saphyr::from_str(&source.text).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            Error::Usage(format!(
                "{}:{line}: a config is YAML with the fields `server`, `token` and, if needed, `ca`",
                source.name
            ))
        })
    }
}
