//! Lists the paths at which two states of an object differ, to show to a person.

use std::collections::BTreeSet;

use super::json::{self, Children};
use super::{Object, path};

/// A change below this depth is reported at its ancestor's path.
const MAX_DEPTH: usize = 12;

/// Up to `limit` paths whose values differ, less the resourceVersion, which always does.
pub fn changed_paths(old: &Object, new: &Object, limit: usize) -> Vec<String> {
    let mut found = Vec::new();
    compare(old.text(), new.text(), "", MAX_DEPTH, &mut |path| {
        found.extend((path != "/metadata/resourceVersion" && found.len() < limit).then(|| path.to_owned()));
        found.len() < limit
    });
    found
}

/// Calls `found` with each path under `prefix` that differs. Stops and returns false once `found` returns false.
fn compare(old: &str, new: &str, prefix: &str, depth: usize, found: &mut dyn FnMut(&str) -> bool) -> bool {
    if old == new {
        return true;
    } else if let Some(pairs) = in_step(old, new).filter(|_| depth > 0) {
        let mut differing = pairs.into_iter();
        return differing.all(|(name, old, new)| compare(old, new, &format!("{prefix}/{name}"), depth - 1, found));
    } else if json::equal(old, new) {
        return true;
    }
    let children: Vec<(String, &str, &str)> = match (old.as_bytes().first(), new.as_bytes().first()) {
        _ if depth == 0 => return found(prefix),
        // An added or removed map is reported by its members, so an object's first label shows under its own path.
        (Some(b'{') | None, Some(b'{') | None) => {
            let [old, new] = [old, new].map(json::members);
            let names: BTreeSet<_> = old.keys().chain(new.keys()).collect();
            let pair = |name: &std::borrow::Cow<'_, str>| {
                (path::escape(name), *old.get(&**name).unwrap_or(&""), *new.get(&**name).unwrap_or(&""))
            };
            names.into_iter().map(pair).collect()
        }
        _ => Vec::new(),
    };
    if children.is_empty() {
        return found(prefix);
    }
    children.into_iter().all(|(segment, old, new)| compare(old, new, &format!("{prefix}/{segment}"), depth - 1, found))
}

/// The children whose text differs, if both are arrays of one length, or objects with the same names in one order.
fn in_step<'a>(old: &'a str, new: &'a str) -> Option<Vec<(String, &'a str, &'a str)>> {
    let open = old.bytes().next().filter(|open| b"[{".contains(open) && new.as_bytes().first() == Some(open))?;
    let (mut left, mut right) = (Children::of(old, 0), Children::of(new, 0));
    let mut pairs = Vec::new();
    for index in 0_usize.. {
        match (left.next_whole(), right.next_whole()) {
            (None, None) => break,
            (Some((a, old)), Some((b, new))) if a.name == b.name => {
                let segment = || a.name.map_or_else(|| index.to_string(), |name| path::escape(&name));
                pairs.extend((old != new).then(|| (segment(), old, new)));
            }
            _ => return None,
        }
    }
    if open == b'{' {
        pairs.sort_unstable();
    }
    Some(pairs)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_deepest_paths_that_differ_are_named() {
        let object = |metadata, spec| {
            Object::parse(json!({"apiVersion": "v1", "kind": "K", "metadata": metadata, "spec": spec}).to_string())
                .unwrap()
        };
        let old = object(
            json!({"name": "a", "resourceVersion": "1"}),
            json!({"list": [1, 2], "grown": [1], "gone": 1, "same": {}}),
        );
        let new = object(
            json!({"name": "a", "resourceVersion": "2", "labels": {"a/b": "c"}}),
            json!({"list": [1, 3], "grown": [1, 2], "same": {}}),
        );
        assert_eq!(
            changed_paths(&old, &new, 9),
            ["/metadata/labels/a~1b", "/spec/gone", "/spec/grown", "/spec/list/1"]
        );
        assert_eq!(changed_paths(&old, &new, 2).len(), 2);
        assert_eq!(changed_paths(&old, &old, 2), [""; 0]);
    }
}
