use std::{
    fs,
    net::SocketAddr,
    os::unix::fs::chown,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::{Port, Process, random_word, run, scratch, tool};

const NOBODY: u32 = 65534;

/// A real PostgreSQL server.
pub struct Postgres {
    pub process: Process,
    port: Port,
    password: String,
}

impl Postgres {
    /// The server that tests share. Each takes a [`Self::database`] of its own, and none stops it.
    pub async fn shared() -> Result<&'static Self> {
        static SHARED: OnceCell<Postgres> = OnceCell::const_new();
        SHARED.get_or_try_init(Self::start).await
    }

    /// A server of its own, to freeze or kill.
    pub async fn start() -> Result<Self> {
        let directory = data_directory()?;
        let (data, password_file) = (directory.join("data"), directory.join("password"));
        let password = random_word(24);
        fs::write(&password_file, &password)?;

        let mut initdb = unprivileged("initdb")?;
        initdb
            .args(["--username=vitals", "--auth=password", "--no-sync"])
            .args(["--encoding=UTF8", "--locale=C", "--pwfile"])
            .args([&password_file, &data]);
        run(initdb).await?.success()?;
        Self::serve(&data, password).await
    }

    /// A server that streams this one's changes, until `SELECT pg_promote()`.
    pub async fn standby(&self) -> Result<Self> {
        let data = data_directory()?.join("data");
        let mut copy = unprivileged("pg_basebackup")?;
        copy.args(["--write-recovery-conf", "--checkpoint=fast", "--no-sync"])
            .args(["--dbname", &self.url("postgres"), "--pgdata"])
            .arg(&data);
        run(copy).await?.success()?;
        Self::serve(&data, self.password.clone()).await
    }

    /// PgBouncer before this server, as it comes, and `url` by way of it.
    pub async fn bouncer(&self, url: &str) -> Result<((Process, Port), String)> {
        let (directory, port) = (data_directory()?, Port::reserve()?);
        let (users, settings) = (directory.join("users"), directory.join("pgbouncer.ini"));
        fs::write(&users, format!("\"vitals\" \"{}\"\n", self.password))?;
        let text = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n\
             listen_port = {}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = {}\n",
            self.port.number(),
            port.number(),
            users.display()
        );
        fs::write(&settings, text)?;
        let mut command = unprivileged("pgbouncer")?;
        command.arg(settings);
        let process = Process::spawn("pgbouncer", command)?;
        let url = url.replace(&self.port.to_string(), &port.to_string());
        process.await_ready(|| Self::sql(&url, "SELECT 1")).await?;
        Ok(((process, port), url))
    }

    async fn serve(data: &Path, password: String) -> Result<Self> {
        let port = Port::reserve()?;
        let mut server = unprivileged("postgres")?;
        server
            .arg("-D")
            .arg(data)
            .args(["-h", "127.0.0.1", "-p", &port.number().to_string()])
            .args(["--unix_socket_directories=", "--max_connections=200"])
            // The other kinds of shared memory would be left behind by a kill.
            .arg("--dynamic_shared_memory_type=mmap");
        let postgres = Self {
            process: Process::spawn("postgres", server)?,
            port,
            password,
        };
        postgres.await_ready().await?;
        Ok(postgres)
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Makes an empty database, and gives its URL.
    pub async fn database(&self) -> Result<String> {
        let name = format!("vitals_{}", random_word(8));
        let create = format!("CREATE DATABASE {name}");
        Self::sql(&self.url("postgres"), &create).await?;
        Ok(self.url(&name))
    }

    /// Runs a statement in the database at `url`, and gives its rows, one to a line.
    pub async fn sql(url: &str, statement: &str) -> Result<String> {
        let mut psql = Command::new(tool("psql")?);
        psql.args(["--no-psqlrc", "--no-align", "--tuples-only"])
            .args(["--command", statement, url]);
        run(psql).await?.success()
    }

    /// Kills it if it runs, and starts it again on the same data and port.
    pub async fn restart(&self) -> Result<()> {
        self.process.kill()?;
        // It refuses to start while a child of the one before is still on its way out.
        let start = || async {
            self.process.restart()?;
            self.await_ready().await
        };
        crate::eventually("PostgreSQL to restart", start, |()| true).await
    }

    async fn await_ready(&self) -> Result<()> {
        let url = self.url("postgres");
        self.process
            .await_ready(|| Self::sql(&url, "SELECT 1"))
            .await
    }

    fn url(&self, database: &str) -> String {
        format!(
            "postgres://vitals:{}@{}/{database}",
            self.password, self.port
        )
    }
}

fn data_directory() -> Result<PathBuf> {
    let directory = scratch("postgres-data")?;
    if is_root() {
        chown(&directory, Some(NOBODY), Some(NOBODY))?;
    }
    Ok(directory)
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

/// PostgreSQL does not run as root. `nobody` keeps the right to read, since the programs are in root's home.
fn unprivileged(program: &str) -> Result<Command> {
    if !is_root() {
        return Ok(Command::new(tool(program)?));
    }
    let mut command = Command::new(tool("setpriv")?);
    command
        .args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")])
        .args(["--clear-groups", "--securebits=+no_setuid_fixup"])
        .args([
            "--inh-caps=+dac_read_search",
            "--ambient-caps=+dac_read_search",
        ])
        .arg(tool(program)?)
        .current_dir("/");
    Ok(command)
}
