//! What a run says that it wrote.

use std::sync::Arc;

use serde::Deserialize;

use super::read::KindId;
use super::sources::kind_of;
use crate::cache::{Cache, Progress};
use crate::object::{Key, KeyError};

/// The longest apiVersion, kind, resourceVersion or uid.
const MAX_TEXT: usize = 512;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Reported")]
pub struct Write {
    pub(super) kind: KindId,
    pub(super) key: Key,
    pub(super) what: Written,
    /// Whether the host made it, for a reply.
    pub(super) is_by_host: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Written {
    Created {
        version: String,
    },
    /// `previous` is known only if the server was told to insist on it.
    Updated {
        version: String,
        previous: Option<String>,
    },
    Deleted {
        uid: Option<String>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("a write needs {0}")]
    Missing(&'static str),
    #[error("a write's apiVersion, kind, resourceVersion and uid are each at most {MAX_TEXT} bytes long")]
    Long,
    #[error("a write is `created` or `deleted`, and not both")]
    Both,
    #[error("a write names no object: {0}")]
    Key(#[from] KeyError),
}

/// A write as JSON has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Reported {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: String,
    resource_version: Option<String>,
    previous_resource_version: Option<String>,
    created: Option<bool>,
    deleted: Option<bool>,
    uid: Option<String>,
}

impl TryFrom<Reported> for Write {
    type Error = WriteError;

    fn try_from(it: Reported) -> Result<Self, WriteError> {
        let stated = |text: Option<String>| text.filter(|text| !text.is_empty());
        let version = it.resource_version.unwrap_or_default();
        let what = match (it.created.unwrap_or(false), it.deleted.unwrap_or(false)) {
            (true, true) => return Err(WriteError::Both),
            (true, false) => Written::Created { version },
            (false, false) => Written::Updated { version, previous: stated(it.previous_resource_version) },
            (false, true) => Written::Deleted { uid: stated(it.uid) },
        };
        Self::new(&it.api_version, &it.kind, Key::new(it.namespace.as_deref(), &it.name)?, what)
    }
}

impl Write {
    pub fn new(api_version: &str, kind: &str, key: Key, what: Written) -> Result<Self, WriteError> {
        let other = match &what {
            Written::Updated { previous: other, .. } | Written::Deleted { uid: other } => other.as_deref(),
            Written::Created { .. } => None,
        };
        if api_version.is_empty() || kind.is_empty() {
            Err(WriteError::Missing("an apiVersion and a kind"))
        } else if what.version() == Some("") {
            Err(WriteError::Missing("a resourceVersion, unless it is `deleted`"))
        } else if [api_version, kind].into_iter().chain(what.version()).chain(other).any(|it| it.len() > MAX_TEXT) {
            Err(WriteError::Long)
        } else {
            Ok(Self { kind: KindId::of(api_version, kind), key, what, is_by_host: false })
        }
    }

    /// Says that the host made it, for a reply.
    pub fn by_host(self) -> Self {
        Self { is_by_host: true, ..self }
    }
}

impl Written {
    pub(super) fn version(&self) -> Option<&str> {
        if let Self::Created { version } | Self::Updated { version, .. } = self { Some(version) } else { None }
    }
}

/// How far each cache had come when a run began.
pub struct Baseline(pub(super) Vec<(Arc<Cache>, Progress)>);

impl Baseline {
    /// Whether these writes changed the cluster. `None` where that cannot be told.
    pub fn is_changed_by(&self, writes: &[Write]) -> Option<bool> {
        let verdicts = Vec::from_iter(writes.iter().map(|write| self.is_change(write)));
        if verdicts.contains(&Some(true)) { Some(true) } else { (!verdicts.contains(&None)).then_some(false) }
    }

    /// A patch that changes nothing returns the version that the object had already.
    fn is_change(&self, Write { kind, key, what, .. }: &Write) -> Option<bool> {
        let version: u64 = match what {
            Written::Created { .. } | Written::Deleted { .. } => return Some(true),
            Written::Updated { version, previous: Some(previous) } => return Some(version != previous),
            Written::Updated { version, previous: None } => version.parse().ok()?,
        };
        let covers = |cache: &Cache| kind_of(cache) == *kind && cache.resource.covers_namespace(key.namespace());
        let mut caches = self.0.iter().filter(|(cache, _)| covers(cache));
        if caches.clone().any(|(_, progress)| version <= progress.version(key.namespace())) {
            return Some(false);
        }
        caches.any(|(cache, _)| !cache.resource.has_selector() || cache.get(key).is_some()).then_some(true)
    }
}
