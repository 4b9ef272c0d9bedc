//! Finds etcd, kube-apiserver and kubectl, or installs pinned versions of them in the user's cache folder.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};

use crate::process::output;

const KUBERNETES: &str = "1.34.3";
const ETCD: &str = "3.4.16";
/// setup-envtest does not offer every patch release.
const ENVTEST: &str = "1.34.1";
const PROGRAMS: [&str; 3] = ["etcd", "kube-apiserver", "kubectl"];

const ADVICE: &str = "Install micromamba, mamba, conda or setup-envtest and try again, or put etcd, kube-apiserver and \
                      kubectl on PATH or in a folder that KUBEBUILDER_ASSETS names.";

/// The programs of a control plane.
#[derive(Clone, Debug)]
pub struct Binaries {
    pub(crate) etcd: PathBuf,
    pub(crate) api_server: PathBuf,
    pub(crate) kubectl: PathBuf,
}

impl Binaries {
    /// Looks in `KUBEBUILDER_ASSETS`, on `PATH` and in the cache folder, and installs there if all that fails.
    pub fn get() -> Result<Self> {
        if let Some(assets) = variable("KUBEBUILDER_ASSETS") {
            return Self::in_folder(&assets).with_context(|| {
                format!("KUBEBUILDER_ASSETS names {}, which lacks one of {}", assets.display(), PROGRAMS.join(", "))
            });
        }
        match Self::locate(on_path) {
            Some(binaries) => Ok(binaries),
            None => Self::cached().map_err(|error| anyhow!("no control plane is installed: {error:#}\n{ADVICE}")),
        }
    }

    /// Where kubectl is.
    pub fn kubectl(&self) -> &Path {
        &self.kubectl
    }

    fn locate(find: impl Fn(&str) -> Option<PathBuf>) -> Option<Self> {
        let [etcd, api_server, kubectl] = PROGRAMS.map(find);
        Some(Self { etcd: etcd?, api_server: api_server?, kubectl: kubectl? })
    }

    fn in_folder(folder: &Path) -> Option<Self> {
        Self::locate(|name| Some(folder.join(name)).filter(|path| path.is_file()))
    }

    fn cached() -> Result<Self> {
        let cache = cache_folder()?;
        let prefix = cache.join(format!("kube-{KUBERNETES}"));
        if let Some(binaries) = Self::in_folder(&prefix.join("bin")) {
            return Ok(binaries);
        }

        fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
        let lock = File::create(cache.join("kube.lock"))?;
        lock.lock()?;
        // Whoever held the lock may have done the work.
        if Self::in_folder(&prefix.join("bin")).is_none() {
            // The folder gets its name last, so an install that was cut short is never found.
            let staging = cache.join("kube.partial");
            install(&staging)?;
            remove(&prefix)?;
            fs::rename(&staging, &prefix).with_context(|| format!("cannot make {}", prefix.display()))?;
        }
        Self::in_folder(&prefix.join("bin")).with_context(|| format!("{} lacks a program", prefix.display()))
    }
}

/// Tries each installer on `PATH` until one fills `prefix/bin`.
fn install(prefix: &Path) -> Result<()> {
    type Installer = fn(&Path, &Path) -> Result<()>;
    let installers: [(&str, Installer); 4] =
        [("micromamba", by_conda), ("mamba", by_conda), ("conda", by_conda), ("setup-envtest", by_envtest)];
    let mut failures = Vec::new();
    for (name, installer) in installers {
        let Some(program) = on_path(name) else { continue };
        eprintln!("Installing etcd, kube-apiserver and kubectl with {name}. This is done once.");
        remove(prefix)?;
        match installer(&program, prefix) {
            Ok(()) => return Ok(()),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    if failures.is_empty() {
        bail!("no installer is on PATH.");
    }
    bail!("{}", failures.join("\n"))
}

fn by_conda(program: &Path, prefix: &Path) -> Result<()> {
    let mut create = Command::new(program);
    create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    create.arg(prefix).arg(format!("etcd={ETCD}"));
    create.args(["server", "client"].map(|part| format!("kubernetes-{part}={KUBERNETES}")));
    output(&mut create).map(drop)
}

fn by_envtest(program: &Path, prefix: &Path) -> Result<()> {
    let assets = output(Command::new(program).args(["use", ENVTEST, "--print", "path"]))?;
    let bin = prefix.join("bin");
    fs::create_dir_all(&bin)?;
    for name in PROGRAMS {
        let source = Path::new(assets.trim()).join(name);
        fs::copy(&source, bin.join(name)).with_context(|| format!("cannot copy {}", source.display()))?;
    }
    Ok(())
}

pub(crate) fn cache_folder() -> Result<PathBuf> {
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(cache.context("neither XDG_CACHE_HOME nor HOME is set")?.join("rewire"))
}

pub(crate) fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).with_context(|| format!("cannot remove {}", folder.display()))?;
    }
    Ok(())
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub(crate) fn on_path(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}
