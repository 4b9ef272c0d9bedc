//! The syntax of paths: RFC 6901 pointers, in some of which a `*` segment stands for every element or member.

/// Whether a path may hold a `*` segment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stars {
    Allowed,
    Refused,
}

/// Says what is wrong with a path, if anything.
pub(crate) fn check(path: &str, stars: Stars) -> Result<(), String> {
    let problem = if !path.is_empty() && !path.starts_with('/') {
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
