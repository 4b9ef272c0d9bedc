//! What one version of a watch's logic consists of, and what it has done.
//!
//! An outline holds no code and no object, so the journal and the queue can keep it long after a swap.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64};

use opentelemetry::trace::SpanContext;

use crate::config::Limits;
use crate::event::{Event, EventKind, Occasion, Version};
use crate::object::Key;

/// Two threads count their references to it for each event. The alignment keeps those counts off its fields' cache line.
#[derive(Debug)]
#[repr(align(64))]
pub struct Outline {
    pub controller: String,
    pub watch: String,
    pub api_version: String,
    pub kind: String,
    /// The present era of the watch's cache.
    pub era: Arc<AtomicU32>,
    /// The controller's, then the watch's own.
    pub predicates: Vec<Predicate>,
    /// Every use of a plugin. The last is the mapper.
    pub plugins: Vec<Use>,
}

/// A top-level predicate.
#[derive(Debug)]
pub struct Predicate {
    pub test: Test,
    /// Whether it is one of the controller's.
    pub controller_wide: bool,
    pub dropped: AtomicU64,
}

#[derive(Debug, PartialEq)]
pub enum Test {
    /// An index into the outline's plugins.
    Plugin(usize),
    All(Vec<Test>),
    Any(Vec<Test>),
    Not(Box<Test>),
}

/// One use of a plugin.
#[derive(Debug)]
pub struct Use {
    pub identity: Identity,
    pub calls: AtomicU64,
    pub nanos: AtomicU64,
    /// By the kind of fault.
    pub failures: [AtomicU64; 5],
}

/// All that sets one use of a plugin apart from another.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub name: String,
    /// `sha256:` and the hash of the component.
    pub digest: String,
    pub settings: serde_json::Value,
    pub limits: Limits,
    pub fresh_instance: bool,
}

impl From<Identity> for Use {
    fn from(identity: Identity) -> Self {
        Self { identity, calls: AtomicU64::new(0), nanos: AtomicU64::new(0), failures: Default::default() }
    }
}

impl Outline {
    /// A plugin's name, or `any`, `all` or `not`.
    pub fn predicate_name(&self, index: usize) -> &str {
        self.name_of(&self.predicates[index].test)
    }

    /// The whole of a test, as in `any(generation-changed, not(namespace))`.
    pub fn spell(&self, test: &Test) -> String {
        let inner = match test {
            Test::Plugin(_) => return self.name_of(test).to_owned(),
            Test::All(tests) | Test::Any(tests) => tests.iter().map(|test| self.spell(test)).collect(),
            Test::Not(test) => vec![self.spell(test)],
        };
        format!("{}({})", self.name_of(test), inner.join(", "))
    }

    pub fn mapper(&self) -> &Use {
        &self.plugins[self.plugins.len() - 1]
    }

    /// Of the plugin at `index`.
    pub fn role(&self, index: usize) -> &'static str {
        if index + 1 == self.plugins.len() { "mapper" } else { "predicate" }
    }

    /// Whether both decide alike, given the same reads.
    pub fn same_logic(&self, other: &Self) -> bool {
        self.predicates.iter().map(|p| &p.test).eq(other.predicates.iter().map(|p| &p.test))
            && self.plugins.iter().map(|p| &p.identity).eq(other.plugins.iter().map(|p| &p.identity))
    }

    fn name_of(&self, test: &Test) -> &str {
        match test {
            Test::Plugin(index) => &self.plugins[*index].identity.name,
            Test::All(_) => "all",
            Test::Any(_) => "any",
            Test::Not(_) => "not",
        }
    }
}

/// An event without its objects, and the version of the watch that saw it.
#[derive(Clone, Debug)]
pub struct Origin {
    pub outline: Arc<Outline>,
    pub id: u64,
    pub kind: EventKind,
    pub occasion: Occasion,
    pub object: Key,
    pub version: Version,
    pub unix_ms: u64,
    /// Only as the cause of a run, and only with traces on.
    pub span: Option<Arc<SpanContext>>,
}

impl Origin {
    pub fn of(event: &Event, outline: &Arc<Outline>) -> Self {
        Self {
            outline: outline.clone(),
            id: event.id,
            kind: event.kind,
            occasion: event.occasion,
            object: event.object.key().clone(),
            version: event.version.clone(),
            unix_ms: event.at.unix_ms,
            span: None,
        }
    }
}
