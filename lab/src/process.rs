//! Child processes that never outlive this one.

use std::{
    cell::RefCell,
    fs::{self, File},
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::de::DeserializeOwned;

use crate::{PATIENCE, eventually, scratch, scratch::watchdog};

/// Kills what the last line of its input names, once that input closes.
const GUARDIAN: &str =
    r#"while read -r line; do targets=$line; done; [ -z "$targets" ] || kill -KILL $targets"#;
const TAIL_LINES: usize = 25;

thread_local! {
    /// The logs of the processes that this thread, and so this test, started.
    static LOGS: RefCell<Vec<PathBuf>> = const { RefCell::new(Vec::new()) };
}

/// A running program. It is killed, with its process group, when dropped or when this process dies.
pub struct Process {
    name: String,
    /// Standard error, over all its runs.
    log: PathBuf,
    /// Standard output, over all its runs.
    stdout: PathBuf,
    state: Mutex<State>,
}

struct State {
    command: Command,
    child: Child,
    guardian: Child,
    exit: Option<ExitStatus>,
}

/// What a program left when it ended.
#[derive(Clone, Debug)]
pub struct Output {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Process {
    pub fn spawn(name: &str, command: Command) -> Result<Self> {
        let process = Self::spawn_with_input(name, command, b"")?;
        LOGS.with_borrow_mut(|logs| logs.push(process.log.clone()));
        Ok(process)
    }

    fn spawn_with_input(name: &str, mut command: Command, input: &[u8]) -> Result<Self> {
        let directory = scratch(name)?;
        let [stdin, stdout, log] = ["stdin", "stdout", "log"].map(|file| directory.join(file));
        fs::write(&stdin, input)?;
        let append = |path| File::options().create(true).append(true).open(path);
        command
            .process_group(0)
            .stdin(File::open(stdin)?)
            .stdout(append(&stdout)?)
            .stderr(append(&log)?);
        let guardian = watchdog(GUARDIAN).spawn()?;
        let child = command
            .spawn()
            .with_context(|| format!("starting {:?}", command.get_program()))?;
        let mut state = State {
            command,
            child,
            guardian,
            exit: None,
        };
        state.guard(&[])?;
        Ok(Self {
            name: name.into(),
            log,
            stdout,
            state: Mutex::new(state),
        })
    }

    pub fn id(&self) -> u32 {
        self.state().child.id()
    }

    /// Stops it and its children, with their sockets left open.
    pub fn freeze(&self) -> Result<()> {
        self.state().signal_family(Signal::STOP)
    }

    pub fn thaw(&self) -> Result<()> {
        self.state().signal_family(Signal::CONT)
    }

    /// Sends SIGKILL, and returns once it is gone.
    pub fn kill(&self) -> Result<()> {
        let mut state = self.state();
        if state.poll()?.is_none() {
            state.signal_family(Signal::KILL)?;
            state.child.wait()?;
            state.poll()?;
        }
        Ok(())
    }

    /// Sends SIGTERM, and waits for it to end.
    pub async fn terminate(&self) -> Result<Output> {
        self.signal(Signal::TERM)?;
        self.wait().await
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        let mut state = self.state();
        ensure!(state.poll()?.is_none(), "{} has ended", self.name);
        Ok(kill_process(Pid::from_child(&state.child), signal)?)
    }

    /// Kills it if it runs, and starts the same command again.
    pub fn restart(&self) -> Result<()> {
        self.restart_with(|_| {})
    }

    /// As [`Self::restart`], with further arguments or variables.
    pub fn restart_with(&self, change: impl FnOnce(&mut Command)) -> Result<()> {
        self.kill()?;
        let mut state = self.state();
        change(&mut state.command);
        state.child = state.command.spawn()?;
        state.exit = None;
        state.guard(&[])
    }

    pub fn is_running(&self) -> bool {
        matches!(self.state().poll(), Ok(None))
    }

    /// Waits for it to end by itself.
    pub async fn wait(&self) -> Result<Output> {
        let start = Instant::now();
        loop {
            let exit = self.state().poll()?;
            if let Some(exit) = exit {
                return Ok(Output {
                    code: exit.code(),
                    stdout: self.stdout(),
                    stderr: self.log(),
                });
            }
            if start.elapsed() > PATIENCE * 2 {
                bail!("{} did not end\n{}", self.name, tail(&self.log));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Its standard error so far, earlier runs included.
    pub fn log(&self) -> String {
        read(&self.log)
    }

    /// Its standard output so far, earlier runs included.
    pub fn stdout(&self) -> String {
        read(&self.stdout)
    }

    /// Waits for `text` on its standard error or output.
    pub async fn await_log(&self, text: &str) -> Result<()> {
        let what = format!("{} to print {text:?}", self.name);
        let seen = || async { Ok(self.log().contains(text) || self.stdout().contains(text)) };
        eventually(&what, seen, |&seen| seen).await.map(drop)
    }

    /// Waits until `ready` succeeds, and fails at once if the process ends first.
    pub async fn await_ready<T, F: Future<Output = Result<T>>>(
        &self,
        mut ready: impl FnMut() -> F,
    ) -> Result<()> {
        let check = || {
            let answer = ready();
            async move {
                match answer.await {
                    Err(error) if self.is_running() => Err(error),
                    answer => Ok(answer.is_ok()),
                }
            }
        };
        let ready = eventually(&format!("{} to be ready", self.name), check, |_| true).await?;
        ensure!(
            ready,
            "{} ended as it started\n{}",
            self.name,
            tail(&self.log)
        );
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state
            .lock()
            .unwrap_or_else(|poison| poison.into_inner())
    }
}

impl State {
    fn poll(&mut self) -> Result<Option<ExitStatus>> {
        if self.exit.is_none() {
            self.exit = self.child.try_wait()?;
            if self.exit.is_some() {
                // Fails unless it left children behind.
                let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
                self.tell_guardian("")?;
            }
        }
        Ok(self.exit)
    }

    /// PostgreSQL's children leave its process group, so they are signalled one by one.
    fn signal_family(&mut self, signal: Signal) -> Result<()> {
        ensure!(self.poll()?.is_none(), "the process has ended");
        let parent = Pid::from_child(&self.child);
        // A stopped parent neither starts nor reaps a child, so the list stays true.
        kill_process(parent, Signal::STOP)?;
        let children = children_of(self.child.id());
        self.guard(if signal == Signal::STOP {
            &children
        } else {
            &[]
        })?;
        for child in children.into_iter().filter_map(Pid::from_raw) {
            let _ = kill_process(child, signal);
        }
        Ok(kill_process_group(parent, signal)?)
    }

    fn guard(&mut self, stopped_children: &[i32]) -> Result<()> {
        let children = stopped_children.iter().map(i32::to_string);
        let targets: Vec<_> = children.chain([format!("-{}", self.child.id())]).collect();
        self.tell_guardian(&targets.join(" "))
    }

    fn tell_guardian(&mut self, targets: &str) -> Result<()> {
        let pipe = self.guardian.stdin.as_mut().context("no guardian")?;
        Ok(pipe.write_all(format!("{targets}\n").as_bytes())?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // A control plane is started on another thread, and its logs would bury the test's own.
        if std::thread::panicking() && LOGS.with_borrow(|logs| logs.contains(&self.log)) {
            eprintln!("{}", tail(&self.log));
        }
        let _ = self.kill();
        let _ = self.state().guardian.wait();
    }
}

impl Output {
    /// Its standard output, if it exited with 0.
    pub fn success(self) -> Result<String> {
        ensure!(
            self.code == Some(0),
            "exit code {:?}\n{}{}",
            self.code,
            self.stdout,
            self.stderr
        );
        Ok(self.stdout)
    }

    /// Its standard output as JSON, whatever its exit code.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.stdout).with_context(|| format!("reading JSON from {self:?}"))
    }
}

/// Runs a command to its end.
pub async fn run(command: Command) -> Result<Output> {
    run_with_input(command, "").await
}

/// As [`run`], with `input` on standard input.
pub async fn run_with_input(command: Command, input: impl AsRef<[u8]>) -> Result<Output> {
    let process = Process::spawn_with_input("command", command, input.as_ref())?;
    process.wait().await
}

fn children_of(parent: u32) -> Vec<i32> {
    let mut pgrep = Command::new("pgrep");
    let listed = fs::read(format!("/proc/{parent}/task/{parent}/children")).or_else(|_| {
        let output = pgrep.args(["-P", &parent.to_string()]).stdin(Stdio::null());
        output.output().map(|output| output.stdout)
    });
    String::from_utf8_lossy(&listed.unwrap_or_default())
        .split_whitespace()
        .filter_map(|id| id.parse().ok())
        .collect()
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

fn tail(path: &Path) -> String {
    let text = read(path);
    let lines: Vec<_> = text.lines().collect();
    let last = &lines[lines.len().saturating_sub(TAIL_LINES)..];
    format!("--- {}\n{}\n", path.display(), last.join("\n"))
}

pub(crate) fn recent_logs() -> String {
    LOGS.with_borrow(|logs| logs.iter().map(|log| tail(log)).collect())
}
