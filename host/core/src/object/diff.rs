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
    if json::equal(old, new) {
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
        (Some(b'['), Some(b'[')) => match (elements(old), elements(new)) {
            (old, new) if old.len() == new.len() => (0..old.len()).map(|i| (i.to_string(), old[i], new[i])).collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    };
    if children.is_empty() {
        return found(prefix);
    }
    children.into_iter().all(|(segment, old, new)| compare(old, new, &format!("{prefix}/{segment}"), depth - 1, found))
}

fn elements(array: &str) -> Vec<&str> {
    let mut children = Children::of(array, 0);
    std::iter::from_fn(|| children.next_whole()).map(|(_, value)| value).collect()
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
