//! Finds other programs that tests and tasks run, or installs them in the user's cache folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::binaries::{cache_folder, on_path, remove};
use crate::process::output;

/// A program, and the package that has it.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    program: &'static str,
    package: Package,
}

#[derive(Clone, Copy, Debug)]
enum Package {
    /// It is unpacked and not installed, which would start its service.
    Debian(&'static str),
    /// It is installed on the machine, with all that it depends on.
    System(&'static str),
    CondaForge(&'static str),
}

impl Tool {
    /// An OCI registry.
    pub const REGISTRY: Self = Self { program: "docker-registry", package: Package::Debian("docker-registry") };
    /// Drives Debian's Chromium, which comes with it.
    pub const CHROMEDRIVER: Self = Self { program: "chromedriver", package: Package::System("chromium-driver") };
    /// Answers the dashboard's queries.
    pub const PROMETHEUS: Self = Self { program: "prometheus", package: Package::Debian("prometheus") };
    /// Checks metrics and alert rules.
    pub const PROMTOOL: Self = Self { program: "promtool", package: Package::Debian("prometheus") };
    /// Builds the Go programs.
    pub const GO: Self = Self { program: "go", package: Package::CondaForge("go-nocgo=1.26") };
    /// Installs the tools for JavaScript. Node comes with it.
    pub const NPM: Self = Self { program: "npm", package: Package::CondaForge("nodejs=22") };
    /// Renders the chart.
    pub const HELM: Self = Self { program: "helm", package: Package::CondaForge("kubernetes-helm=4.2.0") };
    /// Checks GitHub workflows.
    pub const ACTIONLINT: Self = Self { program: "actionlint", package: Package::CondaForge("actionlint=1.7.12") };
    /// Signs plugins with a `.sig` tag.
    pub const COSIGN_2: Self = Self { program: "cosign", package: Package::CondaForge("cosign=2.6.0") };
    /// Signs plugins with a bundle among the referrers.
    pub const COSIGN_3: Self = Self { program: "cosign", package: Package::CondaForge("cosign=3.0.4") };

    /// Looks on `PATH` and in the cache folder, and installs there if both fail.
    pub fn get(self) -> Result<PathBuf> {
        let advice = || format!("{} is missing and cannot be installed; put it on PATH", self.program);
        on_path(self.program).map_or_else(|| self.cached().with_context(advice), Ok)
    }

    /// [`Self::get`] with no look on `PATH`, where another version may be.
    pub fn cached(self) -> Result<PathBuf> {
        let (package, bin) = match self.package {
            Package::Debian(package) => (package, "usr/bin"),
            Package::CondaForge(package) => (package, "bin"),
            Package::System(package) => {
                return install_system(package).and_then(|()| on_path(self.program).context("it is not on PATH"));
            }
        };
        let (cache, name) = (cache_folder()?, package.replace('=', "-"));
        let (prefix, staging) = (cache.join(&name), cache.join(format!("{name}.partial")));
        fs::create_dir_all(&cache).with_context(|| format!("cannot make {}", cache.display()))?;
        let lock = File::create(cache.join(format!("{name}.lock")))?;
        lock.lock()?;
        if !prefix.is_dir() {
            eprintln!("Installing {}. This is done once.", self.program);
            remove(&staging)?;
            match self.package {
                Package::Debian(_) | Package::System(_) => unpack_debian(package, &staging)?,
                Package::CondaForge(_) => install_conda(package, &staging)?,
            }
            // The folder gets its name last, so an install that was cut short is never found.
            fs::rename(&staging, &prefix)?;
        }
        Ok(prefix.join(bin).join(self.program))
    }
}

fn unpack_debian(package: &str, prefix: &Path) -> Result<()> {
    fs::create_dir_all(prefix)?;
    let download = || output(Command::new("apt-get").args(["download", package]).current_dir(prefix));
    // A fresh machine has no package lists, or stale ones.
    download().or_else(|_| output(Command::new("apt-get").arg("update")).and_then(|_| download()))?;
    let archive = fs::read_dir(prefix)?.next().context("apt-get downloaded nothing")??.path();
    output(Command::new("dpkg-deb").arg("--extract").arg(&archive).arg(prefix))?;
    Ok(fs::remove_file(archive)?)
}

fn install_system(package: &str) -> Result<()> {
    eprintln!("Installing {package} with apt-get. This is done once.");
    let apt = |arguments: &[&str]| {
        let sudo = (!rustix::process::geteuid().is_root()).then_some(["sudo", "--non-interactive"]);
        output(
            Command::new("env")
                .args(sudo.into_iter().flatten())
                .args(["env", "DEBIAN_FRONTEND=noninteractive", "apt-get"])
                .args(arguments),
        )
    };
    apt(&["update"])?;
    apt(&["install", "--yes", "--no-install-recommends", package]).map(drop)
}

fn install_conda(package: &str, prefix: &Path) -> Result<()> {
    let installer = ["micromamba", "mamba", "conda"].into_iter().find_map(on_path);
    let mut create = Command::new(installer.context("none of micromamba, mamba and conda is on PATH")?);
    create.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    output(create.arg(prefix).arg(package)).map(drop)
}
