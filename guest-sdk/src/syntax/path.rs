//! The syntax of paths: RFC 6901 pointers, in some of which a `*` segment stands for every element or member.

use serde_json::Value;

/// The longest path that the host takes, in bytes.
const MAX_LENGTH: usize = 1024;

/// Whether a path may hold a `*` segment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stars {
    Allowed,
    Refused,
}

/// Says what is wrong with a path, if anything.
pub(crate) fn check(path: &str, stars: Stars) -> Result<(), String> {
    let problem = if path.len() > MAX_LENGTH {
        "it is longer than 1024 bytes"
    } else if !path.is_empty() && !path.starts_with('/') {
        "it must start with a slash"
    } else if path.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) {
        "write ~ as ~0, and a slash in a key as ~1"
    } else if stars == Stars::Refused && path.split('/').any(|segment| segment == "*") {
        "a * is not allowed here"
    } else {
        return Ok(());
    };
    Err(format!("{path:?} is not a path such as /spec/replicas: {problem}"))
}

/// Every value at a well-formed path under `root`.
pub fn values<'a>(root: &'a Value, path: &str) -> Vec<&'a Value> {
    let descend = |values: Vec<&'a Value>, segment| values.into_iter().flat_map(|it| children(it, segment)).collect();
    path.split('/').skip(1).fold(vec![root], descend)
}

fn children<'a>(value: &'a Value, segment: &str) -> Vec<&'a Value> {
    match (segment, value) {
        ("*", Value::Array(elements)) => elements.iter().collect(),
        ("*", Value::Object(members)) => members.values().collect(),
        _ => value.pointer(&format!("/{segment}")).into_iter().collect(),
    }
}
