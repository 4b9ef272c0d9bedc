//! Prints the admin API's answers as text.

mod audit;
mod explain;
mod queue;
mod shadows;
mod status;

use std::time::Duration;

pub use audit::audit;
pub use explain::{key, object};
use kube_rewire_core::time::go_duration;
pub use queue::{failing, queue};
pub use shadows::shadows;
pub use status::status;

/// As in `1 key` and `2 keys`.
pub fn count(number: impl std::fmt::Display, noun: &str) -> String {
    let number = number.to_string();
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// Formats a duration as Go does. From a minute up, it is cut to whole seconds.
pub fn duration(ms: u64) -> String {
    go_duration(Duration::from_millis(if ms < 60_000 { ms } else { ms - ms % 1000 }))
}

/// `namespace/name`, or the name alone.
pub fn key_text(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}/{name}"))
}

/// An enum's case as the JSON spells it.
fn word(value: impl serde::Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|value| value.as_str().map(str::to_owned)).unwrap_or_default()
}
