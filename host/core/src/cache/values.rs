//! The decoded values at a path, for the indexes whose terms are more than one string of an object.

use kube_rewire_sdk::syntax::path;
use serde_json::Value;

use crate::object::{Object, Path};

/// The term of an object whose values make no sense. Every search finds it, so that no reconcile is lost.
pub const UNREADABLE: &str = "unreadable";

/// Calls `read` with the values at `path`, and decodes only what lies under its first `*`. Gives `None` if that is
/// beyond the decoder, as a list that nests hundreds of levels deep is.
pub fn with_values<T>(object: &Object, path: &Path, read: impl FnOnce(Vec<&Value>) -> T) -> Option<T> {
    let exact = path.segments().take_while(|segment| *segment != "*").map(|segment| 1 + segment.len()).sum();
    let (head, rest) = path.as_str().split_at(exact);
    let value = serde_json::from_str(object.field(&Path::parse(head).ok()?).unwrap_or("null")).ok()?;
    Some(read(path::values(&value, rest)))
}
