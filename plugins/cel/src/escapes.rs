//! How a field's name is escaped: in a pointer, and by Kubernetes after a dot, as in `__namespace__` or `a__dash__b`.

use std::borrow::Cow;

const RESERVED: &str = "as break const continue else false for function if import in let loop namespace null package return true var void while";
const SYMBOLS: [(&str, &str); 4] = [("__underscores__", "__"), ("__dot__", "."), ("__dash__", "-"), ("__slash__", "/")];

/// The field that `identifier` stands for. Underscores that start no escape stand for themselves.
pub fn unescape(identifier: &str) -> String {
    let word = identifier.strip_prefix("__").and_then(|rest| rest.strip_suffix("__"));
    if let Some(word) = word.filter(|word| RESERVED.split(' ').any(|reserved| reserved == *word)) {
        return word.to_owned();
    }
    let mut name = String::new();
    let mut rest = identifier;
    while !rest.is_empty() {
        let first = &rest[..rest.ceil_char_boundary(1)];
        let (written, meant) =
            SYMBOLS.into_iter().find(|(escape, _)| rest.starts_with(escape)).unwrap_or((first, first));
        name.push_str(meant);
        rest = &rest[written.len()..];
    }
    name
}

/// A key as one step of an RFC 6901 pointer, with its slash.
pub fn pointer_segment(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The keys of a pointer.
pub fn pointer_keys(pointer: &str) -> impl Iterator<Item = Cow<'_, str>> {
    let segments = pointer.split('/').skip(1);
    segments.map(|key| if key.contains('~') { key.replace("~1", "/").replace("~0", "~").into() } else { key.into() })
}
