//! The lines of a recording. People store these, so every version that was released must stay readable.

use std::io::{self, Write};
use std::sync::Arc;

use kube_rewire_core::cache::Cache;
use kube_rewire_core::cache::Cached;
use kube_rewire_core::event::{Event, EventKind};
use kube_rewire_core::object::{Object, Resource, Scope};
use kube_rewire_core::policy::PolicyInfo;
use kube_rewire_core::time::rfc3339;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// The format that is written.
pub const VERSION: u64 = 1;

/// The informers and the watches of a configuration.
pub struct Wiring {
    pub caches: Vec<Arc<Cache>>,
    pub watches: Vec<WiredWatch>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WiredWatch {
    pub controller: String,
    pub watch: String,
    pub informer: u64,
}

/// What an informer asked the server for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WiredInformer {
    pub informer: u64,
    pub api_version: String,
    pub kind: String,
    pub namespaces: Vec<String>,
    /// The recording holds only the objects in the namespaces that it selects.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub namespace_selector: String,
    pub label_selector: String,
    pub field_selector: String,
    pub metadata_only: bool,
    pub drop: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CacheState {
    /// The `LISTED` objects since the last state are the whole cache.
    Synced,
    Missing,
    /// The server's resourceVersion went backwards.
    Restored,
}

pub enum Record {
    Header,
    Wiring(Vec<WiredInformer>, Vec<WiredWatch>),
    /// A cache's first list.
    List {
        informer: u64,
        objects: Vec<Cached>,
        scope: Option<Scope>,
    },
    State {
        informer: u64,
        state: CacheState,
    },
    Change {
        informer: u64,
        kind: EventKind,
        object: Object,
    },
    /// One watch gets its cache as an initial list: its first, or a sweep.
    Pass {
        to: Arc<PolicyInfo>,
        sweep: bool,
    },
    Resync {
        to: Arc<PolicyInfo>,
        objects: Vec<Cached>,
    },
    Generic {
        to: Arc<PolicyInfo>,
        object: Object,
    },
    /// The host went on, and the recording did not.
    Stopped(String),
}

impl Wiring {
    pub fn new<'a>(
        caches: impl Iterator<Item = &'a Arc<Cache>>,
        watches: impl Iterator<Item = (&'a str, &'a str, &'a Arc<Cache>)>,
    ) -> Self {
        let watches = watches.map(|(controller, watch, cache)| WiredWatch {
            controller: controller.to_owned(),
            watch: watch.to_owned(),
            informer: cache.id,
        });
        Self { caches: caches.cloned().collect(), watches: watches.collect() }
    }

    pub(super) fn record(&self) -> Record {
        let informers = self.caches.iter().map(|cache| WiredInformer::new(cache.id, &cache.resource));
        Record::Wiring(informers.collect(), self.watches.clone())
    }
}

impl WiredInformer {
    pub fn new(informer: u64, resource: &Resource) -> Self {
        Self {
            informer,
            api_version: resource.api_version.clone(),
            kind: resource.kind.clone(),
            namespaces: resource.namespaces.iter().cloned().collect(),
            namespace_selector: resource.namespace_labels.to_string(),
            label_selector: resource.labels.to_string(),
            field_selector: resource.fields.to_string(),
            metadata_only: resource.metadata_only,
            drop: resource.drop.iter().map(ToString::to_string).collect(),
        }
    }
}

impl Record {
    pub(super) fn change(informer: u64, event: &Event) -> Self {
        Self::Change { informer, kind: event.kind, object: event.object.clone() }
    }

    /// The bytes that may stay in memory for this record alone. A list's objects are in the cache anyway.
    pub(super) fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Change { object, .. } | Self::Generic { object, .. } => object.text().len(),
                Self::List { objects, .. } | Self::Resync { objects, .. } => size_of_val(objects.as_slice()),
                _ => 0,
            }
    }

    pub(super) fn write(&self, unix_ms: u64, out: &mut dyn Write) -> io::Result<()> {
        let time = rfc3339(unix_ms);
        let mut line = |kind: &str, members: serde_json::Value, object: Option<&str>| {
            let members = members.to_string();
            write!(out, r#"{{"type":"{kind}","time":"{time}",{}"#, &members[1..members.len() - 1])?;
            object.map_or(Ok(()), |object| write!(out, r#","object":{object}"#))?;
            out.write_all(b"}\n")
        };
        let target = |to: &PolicyInfo| json!({"controller": to.controller, "watch": to.watch});
        let name = |object: &Object| {
            json!({"apiVersion": object.api_version(), "kind": object.kind(), "metadata": object.key()}).to_string()
        };
        match self {
            Self::Header => line("RECORDING", json!({"version": VERSION}), None),
            Self::Wiring(informers, watches) => {
                line("WIRING", json!({"informers": informers, "watches": watches}), None)
            }
            Self::List { informer, objects, scope } => {
                objects
                    .iter()
                    .try_for_each(|o| line("LISTED", json!({"informer": informer}), Some(&o.to_object().redacted())))?;
                line("STATE", json!({"informer": informer, "state": CacheState::Synced, "scope": scope}), None)
            }
            Self::State { informer, state } => line("STATE", json!({"informer": informer, "state": state}), None),
            Self::Change { informer, kind, object } => {
                let kind = match kind {
                    EventKind::Create => "ADDED",
                    EventKind::Delete => "DELETED",
                    EventKind::Update | EventKind::Generic => "MODIFIED",
                };
                line(kind, json!({"informer": informer}), Some(&object.redacted()))
            }
            Self::Pass { to, sweep } => line(if *sweep { "SWEEP" } else { "START" }, target(to), None),
            Self::Resync { to, objects } => {
                objects.iter().try_for_each(|o| line("RESYNC", target(to), Some(&name(&o.to_object()))))
            }
            Self::Generic { to, object } => line("GENERIC", target(to), Some(&name(object))),
            Self::Stopped(reason) => line("STOPPED", json!({"reason": reason}), None),
        }
    }
}
