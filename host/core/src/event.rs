//! What a watch sees, and what its plugins answer.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use crate::object::{Key, Object};
use crate::time::Moment;

/// The priority of initial lists, resyncs and catch-ups.
pub const LOW_PRIORITY: i32 = -100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EventKind {
    Create,
    Update,
    Delete,
    Generic,
}

impl EventKind {
    pub const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Generic];

    pub fn as_str(self) -> &'static str {
        ["create", "update", "delete", "generic"][self as usize]
    }
}

/// What brought an event about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    /// A change on the server, or a trigger.
    Live,
    /// A watch's first list.
    InitialList,
    /// The cache again, as an initial list.
    Sweep,
    Resync,
}

#[derive(Clone, Debug)]
pub struct Event {
    /// The id is unique in the process, and grows in the order in which a watch sees events.
    pub id: u64,
    pub kind: EventKind,
    pub occasion: Occasion,
    /// The new state; for a delete, the last known one.
    pub object: Object,
    /// The previous state, which only an update has.
    pub old: Option<Object>,
    pub at: Moment,
    /// The resourceVersion that a cache must have reached to reflect this event.
    pub version: Version,
}

impl Event {
    /// Reserves `count` consecutive ids, and returns the first.
    pub fn reserve_ids(count: usize) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        NEXT.fetch_add(count as u64, Ordering::Relaxed)
    }

    /// The event that brings a cached object to a watch on `occasion`.
    pub fn from_cache(id: u64, occasion: Occasion, object: Object, era: u32, at: Moment) -> Self {
        let (kind, old) = match occasion {
            Occasion::Live => (EventKind::Generic, None),
            Occasion::InitialList | Occasion::Sweep => (EventKind::Create, None),
            Occasion::Resync => (EventKind::Update, Some(object.clone())),
        };
        let version = Version::new(era, &object.resource_version());
        Self { id, kind, occasion, object, old, at, version }
    }

    /// The bytes that only this event keeps in memory: the state that the cache no longer has.
    pub fn own_size(&self) -> usize {
        let gone = self.old.as_ref().or((self.kind == EventKind::Delete).then_some(&self.object));
        gone.map_or(0, |object| object.text().len())
    }

    /// The resourceVersion of an update's old state, if that is a number.
    pub fn previous_version(&self) -> Option<u64> {
        self.old.as_ref()?.resource_version().parse().ok()
    }

    /// The priority of a request that sets none.
    pub fn priority(&self) -> i32 {
        if self.occasion == Occasion::Live { 0 } else { LOW_PRIORITY }
    }

    /// The memory that holding on to this event may cost.
    pub fn size(&self) -> usize {
        self.object.text().len() + self.old.as_ref().map_or(0, |old| old.text().len())
    }
}

impl Occasion {
    pub fn is_initial_list(self) -> bool {
        matches!(self, Self::InitialList | Self::Sweep)
    }
}

/// A resourceVersion of one kind.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Version {
    /// How often the informer had seen the server go backwards. Versions compare within one era.
    pub era: u32,
    value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
enum Value {
    Number(u64),
    /// Aggregated servers may use any text.
    Opaque(Arc<String>),
}

impl Version {
    pub fn new(era: u32, text: &str) -> Self {
        let number = text.parse().ok().filter(|_| !text.starts_with(['0', '+']));
        Self { era, value: number.map_or_else(|| Value::Opaque(Arc::new(text.to_owned())), Value::Number) }
    }

    /// Whether the object had no resourceVersion.
    pub fn is_empty(&self) -> bool {
        matches!(&self.value, Value::Opaque(text) if text.is_empty())
    }

    pub fn number(&self) -> Option<u64> {
        if let Value::Number(number) = self.value { Some(number) } else { None }
    }

    /// Serialises it as Kubernetes writes it, without its era.
    pub fn serialize_text<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.with_text(|text| serializer.serialize_str(text))
    }

    fn with_text<T>(&self, read: impl FnOnce(&str) -> T) -> T {
        match &self.value {
            Value::Number(number) => read(itoa::Buffer::new().format(*number)),
            Value::Opaque(text) => read(text),
        }
    }

    /// Whether this is known to be older than `other`.
    pub fn precedes(&self, other: &Self) -> bool {
        match (&self.value, &other.value) {
            (Value::Number(mine), Value::Number(theirs)) => (self.era, mine) < (other.era, theirs),
            _ => self.era < other.era,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_text(|text| text.fmt(f))
    }
}

/// A key that a mapper asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyRequest {
    pub key: Key,
    /// The delay, counted from the event's time.
    pub after: Duration,
    pub priority: i32,
}

/// Serialises as `namespace`, `name`, `priority` and `afterMs`.
impl serde::Serialize for KeyRequest {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut request = serializer.serialize_struct("Request", 4)?;
        request.serialize_field("namespace", &self.key.namespace())?;
        request.serialize_field("name", self.key.name())?;
        request.serialize_field("priority", &self.priority)?;
        request.serialize_field("afterMs", &crate::time::millis(self.after))?;
        request.end()
    }
}
