//! `vitals login`

use std::{
    fs::DirBuilder,
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::NamedTempFile;
use tokio::time::{sleep, timeout};
use vitals_common::api::{DeviceLogin, Login, LoginProof, TokenView};

use crate::{
    client::{self, Client},
    error::{Error, Result},
    output, runtime,
};

/// What a provider means by `slow_down`.
const SLOWER_BY: Duration = Duration::from_secs(5);

const EXAMPLES: &str = "\
Examples:
  vitals login --server https://vitals.example.com
  vitals login                                       Again, once the sign-on has run out

Later commands use the file that it writes, unless they are given --config or another --server.";

/// Sign on to a hub with your organisation's account
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to write the server and the token [default: ~/.config/vitals/config.yaml]
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    hub: client::Args,
}

pub fn run(args: Args) -> Result {
    let path = args.save.or_else(client::login_file);
    let path = path.ok_or_else(|| Error::usage("there is no home directory: give --save FILE"))?;
    let mut config = args.hub.settings()?;
    let client = Client::new(&config)?;
    let session = runtime::on_this_thread(async {
        let device: DeviceLogin = client.post(&["login", "device"]).fetch().await?;
        output::note(&format!(
            "Open {} and confirm the code {}",
            device.url, device.user_code
        ));
        let patience = Duration::from_secs(device.expires_in.min(3600));
        let confirmed = timeout(patience, confirmation(&client, device)).await;
        confirmed.map_err(|_| Error::Refused("the code was not confirmed in time".into()))?
    })?;
    config.token = session.token.clone().unwrap_or_default();
    save(&path, &output::yaml(&config)?)
        .map_err(|error| Error::Failed(format!("cannot write {}: {error}", path.display())))?;
    let (user, until) = (
        session.holder(),
        session.expires.map(output::moment).unwrap_or_default(),
    );
    let done = format!(
        "Signed on as {} ({}) until {until}. The token is in {}",
        user.name,
        user.role.as_str(),
        path.display()
    );
    output::print(&(output::plain(&done) + "\n"))
}

async fn confirmation(client: &Client, device: DeviceLogin) -> Result<TokenView> {
    let mut pause = Duration::from_secs(device.interval.clamp(1, 60));
    let proof = LoginProof::Device {
        device_code: device.device_code,
    };
    loop {
        sleep(pause).await;
        match client.post(&["login"]).json(&proof).fetch().await {
            Ok(Login::Done { session }) => return Ok(*session),
            Ok(Login::Pending) => {}
            Ok(Login::SlowDown) | Err(Error::Unreachable(_)) => pause += SLOWER_BY,
            Err(error) => return Err(error),
        }
    }
}

/// Whole or not at all, and for its owner alone.
fn save(path: &Path, text: &str) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(directory)?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(text.as_bytes())?;
    Ok(file.persist(&path).map(drop)?)
}
