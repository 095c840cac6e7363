//! Finds the programs that the lab runs, and installs those that are missing.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};

#[derive(Clone, Copy)]
enum Package {
    Conda(&'static str),
    Debian(&'static str),
    /// Only unpacked, since installing it would start a server on every interface.
    DebianServer(&'static str),
}

/// Installed together, since solving costs more than fetching.
const CONTROL_PLANE: &str = "kubernetes-server kubernetes-client etcd";

fn package_of(name: &str) -> Option<Package> {
    Some(match name {
        "etcd" | "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" | "kubectl" => {
            Package::Conda(CONTROL_PLANE)
        }
        "helm" => Package::Conda("kubernetes-helm"),
        "postgres" | "initdb" | "psql" => Package::Conda("postgresql"),
        "prometheus" => Package::Conda("prometheus"),
        "coredns" => Package::Conda("coredns"),
        "node" | "npm" => Package::Conda("nodejs"),
        "buf" => Package::Conda("buf"),
        "grpcurl" => Package::Conda("grpcurl"),
        "chromium" | "chromedriver" => Package::Debian("chromium chromium-driver"),
        "prometheus-alertmanager" => Package::DebianServer("prometheus-alertmanager"),
        "promtool" => Package::DebianServer("prometheus"),
        "haproxy" => Package::DebianServer("haproxy"),
        "pgbouncer" => Package::DebianServer("pgbouncer"),
        "microsocks" => Package::DebianServer("microsocks"),
        "tinyproxy" => Package::Debian("tinyproxy-bin"),
        "script" => Package::Debian("bsdutils"),
        "faketime" => Package::Debian("faketime"),
        "skopeo" => Package::Debian("skopeo"),
        "umoci" => Package::Debian("umoci"),
        "ip" => Package::Debian("iproute2"),
        "unshare" | "nsenter" => Package::Debian("util-linux"),
        "curl" => Package::Debian("curl"),
        _ => return None,
    })
}

/// The path of a program: from `KUBEBUILDER_ASSETS`, the lab's cache or `PATH`, or else newly installed.
pub fn tool(name: &str) -> Result<PathBuf> {
    let cache = cache_directory()?;
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join("install.lock"))?;
    // Shared, so that a program whose libraries are still being unpacked is not found.
    lock.lock_shared()?;
    if let Some(path) = find(name, &cache) {
        return Ok(path);
    }
    lock.unlock()?;
    lock.lock()?;
    if find(name, &cache).is_none() {
        match package_of(name) {
            Some(Package::Conda(packages)) => install_conda(name, packages, &cache.join("env"))?,
            Some(Package::Debian(packages)) => install_debian(name, packages)?,
            Some(Package::DebianServer(package)) => unpack_debian(name, package, &cache)?,
            None => bail!("{name} is not on PATH: install it"),
        }
    }
    find(name, &cache).with_context(|| format!("{name} is not in the package that should have it"))
}

/// Where `package`, such as `name@1.2.3`, is installed with all that it needs.
pub(crate) fn node_modules(package: &str) -> Result<PathBuf> {
    let (npm, directory) = (tool("npm")?, cache_directory()?.join(package));
    fs::create_dir_all(&directory)?;
    let lock = File::create(directory.join("install.lock"))?;
    lock.lock()?;
    if !directory.join("package-lock.json").exists() {
        eprintln!("Installing {package} into {}", directory.display());
        // npm finds Node.js by PATH, and it may be in the lab's cache.
        let others = env::var_os("PATH").unwrap_or_default();
        let own = npm.parent().map(Path::to_owned);
        let path = env::join_paths(own.into_iter().chain(env::split_paths(&others)))?;
        let mut install = Command::new(npm);
        install.env("PATH", path).current_dir(&directory);
        succeed(install.args([
            "install",
            "--no-audit",
            "--no-fund",
            "--ignore-scripts",
            "--prefix",
            ".",
            package,
        ]))?;
    }
    Ok(directory.join("node_modules"))
}

pub(crate) fn cache_directory() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("neither XDG_CACHE_HOME nor HOME is set")?;
    Ok(base.join("vitals-lab"))
}

fn find(name: &str, cache: &Path) -> Option<PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let own = ["env/bin", "debian/usr/bin", "debian/usr/sbin"].map(|path| cache.join(path));
    (assets.into_iter().chain(own))
        .map(|directory| directory.join(name))
        .find(|path| path.is_file())
        .or_else(|| on_path(name))
}

fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?)
        .map(|directory| directory.join(name))
        .find(|path| path.is_file())
}

fn install_conda(name: &str, packages: &str, prefix: &Path) -> Result<()> {
    let Some(manager) = ["micromamba", "mamba", "conda"]
        .into_iter()
        .find_map(on_path)
    else {
        bail!(
            "{name} is missing: put it on PATH, or install micromamba so that the lab can fetch {packages} from conda-forge"
        );
    };
    eprintln!("Installing {packages} into {}", prefix.display());
    let exists = prefix.join("conda-meta").is_dir();
    succeed(
        Command::new(manager)
            .arg(if exists { "install" } else { "create" })
            .args(["--yes", "--override-channels", "--channel", "conda-forge"])
            .arg("--prefix")
            .arg(prefix)
            .args(packages.split(' ')),
    )
}

fn install_debian(name: &str, packages: &str) -> Result<()> {
    ensure!(
        rustix::process::geteuid().is_root() && on_path("apt-get").is_some(),
        "{name} is missing: put it on PATH, for example by `sudo apt-get install {packages}`"
    );
    eprintln!("Installing {packages} with apt-get");
    succeed(Command::new("apt-get").arg("update"))?;
    succeed(
        Command::new("apt-get")
            .env("DEBIAN_FRONTEND", "noninteractive")
            .args(["install", "--yes", "--no-install-recommends"])
            .args(["--option", "DPkg::Lock::Timeout=300"])
            .args(packages.split(' ')),
    )
}

fn unpack_debian(name: &str, package: &str, cache: &Path) -> Result<()> {
    ensure!(
        on_path("apt-get").is_some(),
        "{name} is missing: put it on PATH"
    );
    eprintln!("Unpacking Debian's {package} into {}", cache.display());
    if rustix::process::geteuid().is_root() {
        succeed(Command::new("apt-get").arg("update"))?;
    }
    let download = tempfile::tempdir()?;
    succeed(
        Command::new("apt-get")
            .args(["download", package])
            .current_dir(&download),
    )?;
    for archive in fs::read_dir(&download)? {
        let archive = archive?.path();
        // First, so that a failure does not leave a program that is found and cannot start.
        let libraries = missing_libraries(&archive)?;
        if !libraries.is_empty() {
            install_debian(name, &libraries.join(" "))?;
        }
        succeed(
            Command::new("dpkg-deb")
                .arg("--extract")
                .args([archive, cache.join("debian")]),
        )?;
    }
    Ok(())
}

/// The packages of shared libraries that a `.deb` needs and this machine lacks. Their names differ by release.
fn missing_libraries(archive: &Path) -> Result<Vec<String>> {
    let mut field = Command::new("dpkg-deb");
    let needs = stdout_of(field.arg("--field").arg(archive).arg("Depends"))?;
    let libraries: Vec<_> = (needs.split(',').map(str::trim))
        .filter(|need| need.starts_with("lib") && !need.starts_with("libjs-"))
        .collect();
    if libraries.is_empty() {
        return Ok(Vec::new());
    }
    let plan = stdout_of(
        Command::new("apt-get")
            .args(["satisfy", "--simulate", "--no-install-recommends"])
            .args(libraries),
    )?;
    let names = plan
        .lines()
        .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next());
    Ok(names.map(String::from).collect())
}

pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    stdout_of(command).map(drop)
}

fn stdout_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(
        output.status.success(),
        "{command:?} failed: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
