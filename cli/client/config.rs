//! Which hub to ask, and as whom.

use std::{env, path::PathBuf};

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
    /// A file with the hub's `server` and a `token`, such as the hub's admin.yaml [default: the one that `vitals login` wrote]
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
        let config = self.settings()?;
        if config.token.is_empty() {
            return Err(Error::usage(
                "no token is given: set VITALS_TOKEN, or give --config FILE",
            ));
        }
        Client::new(&config)
    }

    pub fn names_a_hub(&self) -> bool {
        self.config.is_some()
            || given(&self.server).is_some()
            || login_file().is_some_and(|path| path.exists())
    }

    /// The token is empty if none is given.
    pub fn settings(&self) -> Result<ClientConfig> {
        let file = match (&self.config, login_file().filter(|path| path.exists())) {
            (Some(path), _) => ConfigFile::read(path)?,
            // Its token must not go to another server.
            (None, Some(path)) => Some(ConfigFile::read(&path)?)
                .filter(|file| given(&self.server).is_none_or(|server| Some(server) == file.server))
                .unwrap_or_default(),
            (None, None) => ConfigFile::default(),
        };
        let server = given(&self.server).or(file.server).ok_or_else(|| {
            Error::usage(
                "no hub is named: give --config FILE or set VITALS_CONFIG. \
                 A hub writes one as admin.yaml in its data directory",
            )
        })?;
        let token = given(&self.token).or(file.token).unwrap_or_default();
        let ca = match &self.server_ca {
            Some(path) => Some(input::read(path)?.text),
            None => file.ca,
        };
        Ok(ClientConfig { server, token, ca })
    }
}

/// Where `vitals login` keeps its token.
pub fn login_file() -> Option<PathBuf> {
    let base = env::var_os("XDG_CONFIG_HOME").filter(|base| !base.is_empty());
    let base = base
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".config")))?;
    Some(base.join("vitals/config.yaml"))
}

fn given(flag: &Option<String>) -> Option<String> {
    flag.clone().filter(|value| !value.is_empty())
}

impl ConfigFile {
    fn read(path: &std::path::Path) -> Result<Self> {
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
