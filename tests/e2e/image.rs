//! The images of `deploy/image`, as skopeo and umoci read them, and their binaries run with no other files.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
    time::SystemTime,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use vitals_common::verdict::Health;
use vitals_lab::{Port, Process, Spoke, eventually, run, scratch, tool};

use crate::{assert_has, vitals};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/image");
const HUB: &str = env!("CARGO_BIN_EXE_vitals");
const AGENT: &str = env!("CARGO_BIN_EXE_vitals-agent");

struct Image {
    archive: PathBuf,
    digest: String,
}

/// An image's files, and what a runtime would be told to run in them.
struct Unpacked {
    root: PathBuf,
    process: Value,
}

async fn printed(program: &str, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(tool(program)?);
    command.args(arguments);
    run(command).await?.success()
}

impl Image {
    async fn build(mut script: Command, binaries: &[&str]) -> Result<Self> {
        let archive = scratch("image")?.join("image.tar");
        script.arg(&archive).args(binaries);
        let digest = run(script).await?.success()?.trim().to_owned();
        Ok(Self { archive, digest })
    }

    fn source(&self) -> String {
        format!("oci-archive:{}", self.archive.display())
    }

    async fn inspect(&self) -> Result<Value> {
        let description = printed("skopeo", &["inspect", &self.source()]).await?;
        Ok(serde_json::from_str(&description)?)
    }

    /// Both tools verify each digest that they come by.
    async fn unpack(&self) -> Result<Unpacked> {
        let directory = scratch("unpacked")?;
        let [layout, bundle] =
            ["layout:copy", "bundle"].map(|name| format!("{}/{name}", directory.display()));
        let copy = [
            "--insecure-policy",
            "copy",
            "--preserve-digests",
            &self.source(),
            &format!("oci:{layout}"),
        ];
        printed("skopeo", &copy).await?;
        let rootless = format!("--rootless={}", !is_root());
        printed("umoci", &["unpack", &rootless, "--image", &layout, &bundle]).await?;
        let bundle = Path::new(&bundle);
        let mut config: Value = serde_json::from_slice(&fs::read(bundle.join("config.json"))?)?;
        Ok(Unpacked {
            root: bundle.join("rootfs"),
            process: config["process"].take(),
        })
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

impl Unpacked {
    /// The entrypoint, with the image's files as its root directory.
    fn command(&self, arguments: &[&str]) -> Result<Command> {
        let mut command = Command::new(tool("unshare")?);
        command.env_clear().arg("--root").arg(&self.root);
        if is_root() {
            command.arg(format!("--setuid={}", self.process["user"]["uid"]));
            command.arg(format!("--setgid={}", self.process["user"]["gid"]));
        } else {
            // Only root may change its user, and others need a user namespace to change their root directory.
            command.arg("--map-root-user");
        }
        let entrypoint = self.process["args"][0].as_str().context("no entrypoint")?;
        command.arg(entrypoint).args(arguments);
        Ok(command)
    }

    /// Adds a file, as a runtime or a volume would.
    fn provide(&self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        let path = self.root.join(path);
        fs::write(&path, content)?;
        Ok(fs::set_permissions(path, PermissionsExt::from_mode(0o644))?)
    }

    async fn assert_bare(&self, programs: &[&str]) -> Result<()> {
        let root = self.root.display().to_string();
        let files = printed("find", &[&root, "-type", "f", "-printf", "%s %P\n"]).await?;
        let (mut found, mut rest) = (Vec::new(), 0);
        for (size, path) in files.lines().filter_map(|line| line.split_once(' ')) {
            match path.split_once("bin/") {
                Some((_, program)) => found.push(program),
                None => rest += size.parse::<u64>()?,
            }
        }
        found.sort();
        assert_eq!(found, programs);
        assert!(rest < 8 << 20, "{rest} bytes beside the programs:\n{files}");
        assert_eq!(self.process["user"]["uid"], 65532);
        let authorities = fs::read(self.root.join("etc/ssl/certs/ca-certificates.crt"))?;
        assert!(reqwest::Certificate::from_pem_bundle(&authorities)?.len() > 50);
        Ok(())
    }
}

#[tokio::test]
async fn a_hub_and_an_agent_work_with_only_the_files_of_their_images() -> Result<()> {
    let (hub, agent) = tokio::try_join!(
        Image::build(Command::new(SCRIPT), &[HUB, AGENT]),
        Image::build(Command::new(SCRIPT), &[AGENT]),
    )?;
    let (of_hub, of_agent) = (hub.inspect().await?, agent.inspect().await?);
    assert_eq!(of_hub["Digest"], hub.digest);
    assert_eq!(of_agent["Digest"], agent.digest);
    assert_eq!(
        of_hub["Layers"][2], of_agent["Layers"][1],
        "they share the agent"
    );
    let version = &of_hub["Labels"]["org.opencontainers.image.version"];
    assert_eq!(version, env!("CARGO_PKG_VERSION"));
    let (hub, agent) = tokio::try_join!(hub.unpack(), agent.unpack())?;
    hub.assert_bare(&["vitals", "vitals-agent"]).await?;
    agent.assert_bare(&["vitals-agent"]).await?;

    let (agents, api) = (Port::reserve()?, Port::reserve()?);
    let serving = hub.command(&[
        "hub",
        "--data-dir=/var/lib/vitals/hub",
        &format!("--listen={agents}"),
        &format!("--api-listen={api}"),
        // A name, since the C library resolves it with parts that `ldd` may not list.
        &format!("--advertise=hub.test:{}", agents.number()),
    ])?;
    let serving = Process::spawn("hub", serving)?;
    let config = hub.root.join("var/lib/vitals/hub/admin.yaml");
    let cli = async |arguments: &[&str], input: &str| {
        let mut command = vitals().command(arguments);
        command.env("VITALS_CONFIG", &config);
        vitals_lab::run_with_input(command, input).await
    };
    let ready = || async { cli(&["get", "clusters"], "").await?.success() };
    serving.await_ready(ready).await?;

    let spoke = Spoke::shared().await?;
    spoke.deploy("web", "web:1", 1).await?;
    cli(&["apply", "-f", "-"], &spoke.addon("web"))
        .await?
        .success()?;
    let token = cli(&["join-token", "edge"], "").await?.success()?;
    agent.provide("etc/hosts", "127.0.0.1 hub.test\n")?;
    agent.provide("etc/kubeconfig", fs::read(spoke.kubeconfig())?)?;
    let own = [
        "--join",
        token.trim(),
        "--state-dir=/var/lib/vitals/agent",
        "--kubeconfig=/etc/kubeconfig",
    ];
    let _agent = Process::spawn("agent", agent.command(&own)?)?;
    let status = ["status", "web", "--cluster", "edge", "-o", "json"];
    let verdict = || async { cli(&status, "").await?.json::<Value>() };
    eventually("a verdict", verdict, |verdict| {
        verdict["health"] == json!(Health::Healthy)
    })
    .await?;
    serving.terminate().await?.success().map(drop)
}

#[tokio::test]
async fn the_same_binary_gives_the_same_bytes() -> Result<()> {
    // Another name, mode and time, in the hands of someone with other habits.
    let directory = scratch("another place")?;
    let copy = directory.join("renamed");
    // Not `fs::copy`: a child of another test could inherit the open file, which could then not be run.
    printed(
        "install",
        &["--mode=700", AGENT, &copy.display().to_string()],
    )
    .await?;
    File::open(&copy)?.set_modified(SystemTime::UNIX_EPOCH + vitals_lab::PATIENCE)?;
    let mut elsewhere = Command::new("sh");
    elsewhere.args(["-c", r#"umask 077 && exec "$0" "$@""#, SCRIPT]);
    elsewhere.current_dir(&directory).env("TMPDIR", &directory);
    elsewhere.envs([
        ("TZ", "Asia/Tokyo"),
        ("GZIP", "-1"),
        ("TAR_OPTIONS", "--blocking-factor=1"),
    ]);
    let (first, second) = tokio::try_join!(
        Image::build(Command::new(SCRIPT), &[AGENT]),
        Image::build(elsewhere, &["renamed"]),
    )?;
    assert_eq!(first.digest, second.digest);
    assert!(fs::read(first.archive)? == fs::read(second.archive)?);
    Ok(())
}

#[tokio::test]
async fn a_mistake_builds_no_image() -> Result<()> {
    let directory = scratch("mistakes")?;
    fs::write(directory.join("notes"), "kept")?;
    for (arguments, bundle, cause) in [
        (["notes", AGENT], "", "must end in .tar"),
        (["image.tar", "notes"], "", "does not run"),
        (
            ["image.tar", "/bin/true"],
            "",
            "neither vitals nor vitals-agent",
        ),
        (["image.tar", AGENT], "notes", "holds no PEM certificate"),
    ] {
        let mut script = Command::new(SCRIPT);
        script
            .current_dir(&directory)
            .env("CA_BUNDLE", bundle)
            .args(arguments);
        let output = run(script).await?;
        assert_eq!(output.code, Some(1), "{output:?}");
        assert_has(&output.stderr, &[cause]);
    }
    assert_eq!(fs::read_dir(&directory)?.count(), 1);
    assert_eq!(fs::read_to_string(directory.join("notes"))?, "kept");
    Ok(())
}
