//! What one version of a watch's logic consists of, and what it has done.
//!
//! A [`PolicyInfo`] holds no code and no object, so the journal and the queue can keep it long after a swap.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use opentelemetry::trace::SpanContext;

use crate::event::{Event, EventKind, Occasion, Version};
use crate::object::Key;

/// Two threads change its `Arc`'s count for each event. The alignment keeps that count off the fields' cache line.
#[derive(Debug, Default)]
#[repr(align(64))]
pub struct PolicyInfo {
    pub controller: String,
    pub watch: String,
    pub api_version: String,
    pub kind: String,
    /// The present era of the watch's cache.
    pub era: Arc<AtomicU32>,
    /// The controller's predicates, then the watch's own.
    pub predicates: Vec<Predicate>,
    /// Every use of a plugin: those of the predicates, and from `first_mapper` on the mappers.
    pub plugins: Vec<PluginInfo>,
    pub first_mapper: usize,
    /// Whether a mapper asks the host for an event's readers.
    pub wakes_readers: bool,
}

/// A top-level predicate.
#[derive(Debug)]
pub struct Predicate {
    pub test: Condition,
    /// Whether the controller sets this predicate for all its watches.
    pub controller_wide: bool,
    pub dropped: AtomicU64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    /// An index into [`PolicyInfo::plugins`].
    Plugin(usize),
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
}

/// One use of a plugin.
#[derive(Debug)]
pub struct PluginInfo {
    pub config: PluginConfig,
    pub calls: AtomicU64,
    pub nanos: AtomicU64,
    /// The failed calls, indexed by [`FaultKind`](super::FaultKind).
    pub failures: [AtomicU64; 5],
}

/// All that sets one use of a plugin apart from another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PluginConfig {
    pub name: String,
    /// `sha256:` and the hash of the component.
    pub digest: String,
    pub settings: serde_json::Value,
    pub limits: Limits,
    pub fresh_instance: bool,
}

/// What a plugin may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The time for one call.
    pub time: Duration,
    /// The memory of one instance, in bytes.
    pub memory: usize,
    /// The number of requests from one call.
    pub requests: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(1), memory: 128 << 20, requests: 1_000_000 }
    }
}

impl From<PluginConfig> for PluginInfo {
    fn from(config: PluginConfig) -> Self {
        Self { config, calls: AtomicU64::new(0), nanos: AtomicU64::new(0), failures: Default::default() }
    }
}

impl PolicyInfo {
    /// A plugin's name, or `any`, `all` or `not`.
    pub fn predicate_name(&self, index: usize) -> &str {
        self.name_of(&self.predicates[index].test)
    }

    /// Writes a condition out in full, as in `any(generation-changed, not(namespace))`.
    pub fn spell(&self, test: &Condition) -> String {
        let inner = match test {
            Condition::Plugin(_) => return self.name_of(test).to_owned(),
            Condition::All(tests) | Condition::Any(tests) => tests.iter().map(|test| self.spell(test)).collect(),
            Condition::Not(test) => vec![self.spell(test)],
        };
        format!("{}({})", self.name_of(test), inner.join(", "))
    }

    /// There is at least one.
    pub fn mappers(&self) -> &[PluginInfo] {
        &self.plugins[self.first_mapper..]
    }

    /// The mappers' names, as in `owner + cel`.
    pub fn mapper_names(&self) -> String {
        Vec::from_iter(self.mappers().iter().map(|mapper| mapper.config.name.as_str())).join(" + ")
    }

    /// Whether the plugin at `index` is a predicate or a mapper.
    pub fn role(&self, index: usize) -> &'static str {
        if index >= self.first_mapper { "mapper" } else { "predicate" }
    }

    /// Whether both policies decide alike, given the same reads.
    pub fn same_logic(&self, other: &Self) -> bool {
        self.predicates.iter().map(|p| &p.test).eq(other.predicates.iter().map(|p| &p.test))
            && self.plugins.iter().map(|p| &p.config).eq(other.plugins.iter().map(|p| &p.config))
    }

    fn name_of(&self, test: &Condition) -> &str {
        match test {
            Condition::Plugin(index) => &self.plugins[*index].config.name,
            Condition::All(_) => "all",
            Condition::Any(_) => "any",
            Condition::Not(_) => "not",
        }
    }
}

/// An event without its objects, and the version of the watch that saw it.
#[derive(Clone, Debug)]
pub struct EventSummary {
    pub info: Arc<PolicyInfo>,
    pub id: u64,
    pub kind: EventKind,
    pub occasion: Occasion,
    pub object: Key,
    pub version: Version,
    /// The resourceVersion before an update. The journal does not keep it.
    pub previous: Option<u64>,
    pub unix_ms: u64,
    /// The event's span. It is set only in the cause of a run, and only while tracing is on.
    pub span: Option<Arc<SpanContext>>,
}

impl EventSummary {
    pub fn of(event: &Event, info: &Arc<PolicyInfo>) -> Self {
        Self {
            info: info.clone(),
            id: event.id,
            kind: event.kind,
            occasion: event.occasion,
            object: event.object.key().clone(),
            version: event.version.clone(),
            previous: event.previous_version().filter(|_| event.occasion == Occasion::Live),
            unix_ms: event.at.unix_ms,
            span: None,
        }
    }
}
