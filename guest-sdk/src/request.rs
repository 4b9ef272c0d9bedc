//! What a mapper returns: keys to reconcile.

use std::fmt;
use std::time::Duration;

/// A key to reconcile. The object that it names need not exist.
///
/// An empty name, or a `/` in it, fails the call: [`Object::siblings`](crate::Object::siblings) skips those.
///
/// ```
/// # use kube_rewire_sdk::Request;
/// # use std::time::Duration;
/// let request = Request::namespaced("team-a", "shop").after(Duration::from_secs(30)).priority(10);
/// assert_eq!(request.to_string(), "team-a/shop");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Request {
    /// None for a cluster-scoped object.
    pub namespace: Option<String>,
    /// The object's name.
    pub name: String,
    /// How long to wait, from the event's time.
    pub after: Duration,
    /// Higher runs first. None takes the event's own: -100 for the initial list and resyncs, else 0.
    pub priority: Option<i32>,
}

impl Request {
    pub(crate) fn new(namespace: Option<String>, name: String) -> Self {
        Self { namespace, name, after: Duration::ZERO, priority: None }
    }

    /// The key of an object in a namespace.
    pub fn namespaced(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self::new(Some(namespace.into()), name.into())
    }

    /// The key of a cluster-scoped object.
    pub fn cluster(name: impl Into<String>) -> Self {
        Self::new(None, name.into())
    }

    /// Waits this long first, rounded up to a millisecond and a year at most.
    #[must_use]
    pub fn after(self, after: Duration) -> Self {
        Self { after, ..self }
    }

    /// Runs at this priority, in place of the event's own.
    #[must_use]
    pub fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    /// Rounded up, so that a timer never fires early.
    pub(crate) fn after_millis(&self) -> u64 {
        self.after.as_secs().saturating_mul(1000).saturating_add(self.after.subsec_nanos().div_ceil(1_000_000).into())
    }
}

/// `namespace/name`, or the name alone.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

pub(crate) fn is_key(name: &str) -> bool {
    !name.is_empty() && !name.contains('/')
}
