//! A configuration as the host uses it: validated, and with every default filled in.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use crate::object::{Resource, Scope};

#[derive(Clone, Debug)]
pub struct Config {
    /// The entries of `plugins`. A bundled plugin needs none.
    pub plugins: BTreeMap<String, Plugin>,
    pub controllers: Vec<Controller>,
}

/// Where a configuration comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    File(PathBuf),
    ConfigMap(ConfigMapKey),
}

/// `configmap://NAMESPACE/NAME/KEY`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConfigMapKey {
    pub namespace: String,
    pub name: String,
    pub key: String,
}

#[derive(Clone, Debug)]
pub struct Plugin {
    /// Of `source`.
    pub at: Place,
    pub source: Source,
    /// In lower-case hexadecimal.
    pub sha256: Option<String>,
    pub poll_interval: Duration,
    pub limits: Limits,
    pub fresh_instance: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// Already joined to the configuration's folder.
    File(PathBuf),
    Bundled(String),
    ConfigMap(ConfigMapKey),
    /// The reference, without `oci://`.
    Oci(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For each call.
    pub time: Duration,
    /// In bytes, for each instance.
    pub memory: usize,
    /// For each call.
    pub requests: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(1), memory: 128 << 20, requests: 1_000_000 }
    }
}

#[derive(Clone, Debug)]
pub struct Controller {
    pub at: Place,
    pub name: String,
    pub workers: usize,
    pub backoff: Backoff,
    pub reconciler: Reconciler,
    /// For every watch, ahead of its own.
    pub predicates: Vec<Predicate>,
    /// `scope` on `for`, where it is stated.
    pub scope: Option<Scope>,
    /// `for`, then `owns`, then `watches`. Never empty.
    pub watches: Vec<Watch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backoff {
    pub initial: Duration,
    pub max: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        Self { initial: Duration::from_millis(5), max: Duration::from_secs(1000) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reconciler {
    Log,
    Http(Http),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Http {
    /// An `http` or `https` URL.
    pub url: String,
    pub timeout: Duration,
    pub ca_file: Option<PathBuf>,
    pub bearer_token_file: Option<PathBuf>,
    pub include_secret_data: bool,
}

#[derive(Clone, Debug)]
pub struct Watch {
    pub at: Place,
    pub name: String,
    pub role: Role,
    pub resource: Resource,
    pub optional: bool,
    /// `None` is off.
    pub resync: Option<Duration>,
    pub logic: Logic,
    /// With the live parts in place of the omitted ones.
    pub shadow: Option<Logic>,
    pub backlog: usize,
    pub on_swap: OnSwap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    For,
    Owns,
    Watches,
}

/// What to catch up after a watch's plugins change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnSwap {
    /// Queue what the new version requests and the old one does not.
    #[default]
    Diff,
    /// Sweep the controller.
    All,
    /// Catch nothing up.
    None,
}

/// What decides on a watch's events, after the controller's own predicates.
#[derive(Clone, Debug)]
pub struct Logic {
    pub predicates: Vec<Predicate>,
    /// `None` is the default of `owns`: `owner`, whose settings need the scope of the `for` kind.
    pub mapper: Option<PluginUse>,
    /// The grants of the predicates (the controller's too) and of the mapper. They differ only in a shadow, where
    /// a part that it names gets the shadow's `reads`, and an omitted part the shadow's if stated, else the live ones.
    pub predicate_reads: Vec<Read>,
    pub mapper_reads: Vec<Read>,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub at: Place,
    pub resource: Resource,
    pub optional: bool,
}

#[derive(Clone, Debug)]
pub enum Predicate {
    Plugin(PluginUse),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
}

#[derive(Clone, Debug)]
pub struct PluginUse {
    /// Of the plugin's name, or of the watch for a default mapper.
    pub at: Place,
    pub name: String,
    /// A JSON object.
    pub settings: serde_json::Value,
}

/// A position in a configuration. Lines and columns count from 1.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: Arc<str>,
    /// 0 stands for the whole file.
    pub line: usize,
    pub column: usize,
}

/// One thing that is wrong with a configuration: where, what, and what to do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{at}: {message}")]
pub struct Problem {
    pub at: Place,
    pub message: String,
}

/// Everything that is wrong with a configuration, one to a line. Never empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Problems {}

impl std::str::FromStr for ConfigMapKey {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = |part: &&str| {
            !part.trim_matches('.').is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let parts: Vec<&str> = text.strip_prefix("configmap://").unwrap_or_default().split('/').collect();
        match parts[..] {
            [namespace, name, key] if parts.iter().all(plain) => {
                Ok(Self { namespace: namespace.to_owned(), name: name.to_owned(), key: key.to_owned() })
            }
            _ => Err(format!("{text:?} is not of the form configmap://NAMESPACE/NAME/KEY")),
        }
    }
}

impl Origin {
    /// As `--config` takes it.
    pub fn parse(place: PathBuf) -> Result<Self, String> {
        match place.to_str().filter(|text| text.starts_with("configmap://")) {
            Some(text) => text.parse().map(Self::ConfigMap),
            None => Ok(Self::File(place)),
        }
    }
}

impl fmt::Display for ConfigMapKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "configmap://{}/{}/{}", self.namespace, self.name, self.key)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::ConfigMap(key) => key.fmt(f),
        }
    }
}

impl Source {
    /// Whether it can be read with no cluster and no registry.
    pub fn is_local(&self) -> bool {
        matches!(self, Self::File(_) | Self::Bundled(_))
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Bundled(name) => write!(f, "bundled:{name}"),
            Self::ConfigMap(key) => key.fmt(f),
            Self::Oci(reference) => write!(f, "oci://{reference}"),
        }
    }
}
