//! RFC 6901 pointers into raw JSON, where a `*` segment stands for every element or member.

use std::borrow::Cow;
use std::fmt;

use super::header::Header;
use super::json::{self, Children};

/// The longest path, in bytes.
const MAX_LENGTH: usize = 1024;

/// A path that is known to be well formed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Path(Box<str>);

/// Why a text is not a path.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    #[error("the path {0:?} must be empty or start with a slash, as /spec/replicas does")]
    Relative(String),
    #[error("in the path {0:?}, a ~ must be followed by 0 (for ~) or 1 (for /)")]
    Escape(String),
    #[error("the path {0:?} must name one value, so it cannot hold a *")]
    Wildcard(String),
    #[error("a path is at most {MAX_LENGTH} bytes long")]
    Long,
}

impl Path {
    /// Parses a path that may hold `*`.
    pub fn parse(text: impl Into<String>) -> Result<Self, PathError> {
        let text = text.into();
        if text.len() > MAX_LENGTH {
            Err(PathError::Long)
        } else if !text.is_empty() && !text.starts_with('/') {
            Err(PathError::Relative(text))
        } else if text.as_bytes().contains(&b'~') && text.split('~').skip(1).any(|rest| !rest.starts_with(['0', '1'])) {
            Err(PathError::Escape(text))
        } else {
            Ok(Self(text.into()))
        }
    }

    /// Parses a path to one value.
    pub fn parse_exact(text: impl Into<String>) -> Result<Self, PathError> {
        let path = Self::parse(text)?;
        if path.0.as_bytes().contains(&b'*') && path.segments().any(|segment| segment == "*") {
            Err(PathError::Wildcard(path.0.into()))
        } else {
            Ok(path)
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The segments, still escaped.
    pub fn segments(&self) -> impl Iterator<Item = &str> {
        self.0.split('/').skip(1)
    }

    /// Whether whatever `other` names lies at or under this path.
    pub fn covers(&self, other: &Path) -> bool {
        let mut inner = other.segments();
        self.segments().all(|segment| inner.next().is_some_and(|inner| segment == "*" || segment == inner))
    }

    /// Whether one of the two paths may name a part of what the other does.
    pub fn overlaps(&self, other: &str) -> bool {
        self.segments().zip(other.split('/').skip(1)).all(|(a, b)| a == b || a == "*" || b == "*")
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The first segment of a path, and the path that is left.
pub(super) fn split_first(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_prefix('/')?;
    Some(path.split_at(path.bytes().position(|byte| byte == b'/').unwrap_or(path.len())))
}

/// Escapes a member's name for use as a path segment.
pub fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// What one segment selects among a container's children.
struct Step<'a> {
    name: Cow<'a, str>,
    index: Option<usize>,
}

impl<'a> Step<'a> {
    fn new(segment: &'a str) -> Self {
        let escapes = segment.bytes().any(|byte| byte == b'~');
        let name = if escapes { segment.replace("~1", "/").replace("~0", "~").into() } else { segment.into() };
        let plain = segment == "0" || !segment.starts_with(['0', '+']);
        Self { name, index: segment.parse().ok().filter(|_| plain) }
    }

    fn is_wildcard(&self) -> bool {
        self.name == "*"
    }

    fn selects(&self, index: usize, child: &json::Child<'_>) -> bool {
        self.is_wildcard() || child.name.as_ref().map_or(self.index == Some(index), |name| *name == self.name)
    }
}

/// Calls `found` with each value at `path` under the value at `at` in an object's text, in document order.
pub(super) fn visit<'a>(text: &'a str, header: &Header, at: usize, path: &str, found: &mut dyn FnMut(&'a str)) {
    let Some((segment, rest)) = split_first(path) else { return };
    let step = Step::new(segment);
    let mut children = Children::of(text, at);
    let mut index = 0;
    while let Some(child) = children.next() {
        if let Some(end) = header.end_of(child.value) {
            children.resume(end);
        }
        if step.selects(index, &child) {
            if rest.is_empty() {
                children.value_end().and_then(|end| text.get(child.value..end)).into_iter().for_each(&mut *found);
            } else {
                visit(text, header, child.value, rest, found);
            }
            if !step.is_wildcard() {
                return;
            }
        }
        index += 1;
    }
}

/// Appends `value` to `out`, less whatever is at any of `paths`.
pub(super) fn copy_without(value: &str, paths: &[&str], out: &mut String) {
    let steps: Vec<_> =
        paths.iter().filter_map(|path| split_first(path)).map(|(s, rest)| (Step::new(s), rest)).collect();
    let (open, close) = match value.as_bytes().first() {
        Some(b'{') if !steps.is_empty() => ('{', '}'),
        Some(b'[') if !steps.is_empty() => ('[', ']'),
        _ => return out.push_str(value),
    };
    out.push(open);
    let opened = out.len();
    let mut children = Children::of(value, 0);
    for (index, (child, inner)) in std::iter::from_fn(|| children.next_whole()).enumerate() {
        let below: Vec<&str> = steps.iter().filter(|(step, _)| step.selects(index, &child)).map(|s| s.1).collect();
        if !below.contains(&"") {
            out.push_str(if out.len() > opened { "," } else { "" });
            out.push_str(&value[child.start..child.value]);
            copy_without(inner, &below, out);
        }
    }
    out.push(close);
}

/// Appends what `value` has at any of `paths`, and returns whether that is anything. A null counts as nothing.
///
/// An element keeps its index, so those before it become null.
pub(super) fn copy_only(value: &str, paths: &[&str], out: &mut String) -> bool {
    let (open, close) = match value.as_bytes().first() {
        Some(b'n') => return false,
        _ if paths.contains(&"") => {
            out.push_str(value);
            return true;
        }
        Some(b'{') => ('{', '}'),
        Some(b'[') => ('[', ']'),
        _ => return false,
    };
    let steps: Vec<_> =
        paths.iter().filter_map(|path| split_first(path)).map(|(s, rest)| (Step::new(s), rest)).collect();
    let mut kept = out.len();
    out.push(open);
    let opened = out.len();
    let mut children = Children::of(value, 0);
    for (index, (child, inner)) in std::iter::from_fn(|| children.next_whole()).enumerate() {
        let below: Vec<&str> = steps.iter().filter(|(step, _)| step.selects(index, &child)).map(|s| s.1).collect();
        let before = out.len();
        out.push_str(if before > opened { "," } else { "" });
        out.push_str(&value[child.start..child.value]);
        if !below.is_empty() && copy_only(inner, &below, out) {
            kept = out.len();
        } else if open == '[' {
            out.push_str("null");
        } else {
            out.truncate(before);
        }
    }
    out.truncate(kept);
    out.extend((kept >= opened).then_some(close));
    kept >= opened
}
