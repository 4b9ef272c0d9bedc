//! What a plugin declares about itself, for `rewire check`.

use std::ops::Deref;

use crate::{EventKind, Selector};

/// The declarations that [`#[describe(…)]`](crate::Describe) takes: each of its items calls one method.
///
/// They never change what the plugin does. `rewire check` trusts them, and warns where a configuration works against
/// them. Only `looks_at`, `reads` and `reads_each` may be repeated, and `passes_only`, `drops_only_resyncs` and
/// `compares` exclude each other.
pub struct Description {
    /// The elements of `paths`, as JSON.
    paths: String,
    /// The other members, as JSON with a comma ahead of each.
    members: String,
}

impl Description {
    /// The plugin looks at this path of the watched object. The path may hold `*`.
    pub fn looks_at(&mut self, path: &str) {
        self.start_path(path);
        self.paths.push('}');
    }

    /// The plugin looks at this path of a kind that it reads from the cache.
    pub fn reads(&mut self, api_version: &str, kind: &str, path: &str) {
        self.start_path(path);
        push_member(&mut self.paths, r#","of":{"apiVersion":"#, api_version);
        push_member(&mut self.paths, r#","kind":"#, kind);
        self.paths.push_str("}}");
    }

    /// As [`reads`](Self::reads), for each path of a list or an option.
    pub fn reads_each<'a, P>(&mut self, api_version: &str, kind: &str, paths: impl IntoIterator<Item = &'a P>)
    where
        P: Deref<Target = str> + 'a,
    {
        paths.into_iter().for_each(|path| self.reads(api_version, kind, path));
    }

    /// The predicate passes every event of these kinds, and no other.
    pub fn passes_only(&mut self, kinds: &[EventKind]) {
        let [create, update, delete, generic] =
            [EventKind::Create, EventKind::Update, EventKind::Delete, EventKind::Generic].map(|it| kinds.contains(&it));
        self.members += &format!(
            r#","passes":{{"create":{create},"update":{update},"delete":{delete},"generic":{generic},"resync":{update}}}"#
        );
    }

    /// The predicate passes every event but resyncs.
    pub fn drops_only_resyncs(&mut self) {
        self.members += r#","passes":{"create":true,"update":true,"delete":true,"generic":true,"resync":false}"#;
    }

    /// The predicate compares an update's two states, and passes every other kind of event. It passes resyncs too,
    /// unless its setting `strict` is on.
    pub fn compares(&mut self, strict: bool) {
        self.members += r#","passes":{"create":true,"delete":true,"generic":true,"resync":"#;
        self.members += if strict { r#"false},"strict":true"# } else { "true}" };
    }

    /// The predicate drops the updates that leave `metadata.generation` as it is.
    pub fn compares_generation(&mut self) {
        self.looks_at("/metadata/generation");
        self.members += r#","comparesGeneration":true"#;
    }

    /// The predicate passes only objects whose labels match `selector`.
    pub fn selects_labels(&mut self, selector: &Selector) {
        push_member(&mut self.members, r#","labelSelector":"#, &selector.to_string());
    }

    /// The predicate passes only objects whose namespace matches the regex `include`, and not `exclude`.
    pub fn selects_namespaces(&mut self, include: Option<&str>, exclude: Option<&str>) {
        for (start, regex) in [(r#","namespaces":{"include":"#, include), (r#","exclude":"#, exclude)] {
            match regex {
                Some(regex) => push_member(&mut self.members, start, regex),
                None => self.members.extend([start, "null"]),
            }
        }
        self.members.push('}');
    }

    /// The mapper requests an object's owners of this kind. If `cluster_scoped`, its keys have no namespace.
    pub fn requests_owners(&mut self, api_version: &str, kind: &str, cluster_scoped: bool) {
        push_member(&mut self.members, r#","owner":{"apiVersion":"#, api_version);
        push_member(&mut self.members, r#","kind":"#, kind);
        self.members += if cluster_scoped { r#","scope":"Cluster"}"# } else { r#","scope":"Namespaced"}"# };
    }

    /// The mapper requests objects of this kind, which should be the controller's `for` kind.
    pub fn requests(&mut self, api_version: &str, kind: &str) {
        push_member(&mut self.members, r#","requests":{"apiVersion":"#, api_version);
        push_member(&mut self.members, r#","kind":"#, kind);
        self.members.push('}');
    }

    /// The mapper puts its requests off until they are due, so that a start runs few keys.
    pub fn delays(&mut self) {
        self.members += r#","delays":true"#;
    }

    fn start_path(&mut self, path: &str) {
        let start = if self.paths.is_empty() { r#"{"path":"# } else { r#",{"path":"# };
        push_member(&mut self.paths, start, path);
    }

    /// The answer of the contract's `describe`.
    pub(crate) fn render(purpose: &str, schema: fn(&mut String), declare: impl FnOnce(&mut Self)) -> String {
        let mut description = Self { paths: String::new(), members: String::new() };
        declare(&mut description);
        if !purpose.is_empty() {
            push_member(&mut description.members, r#","purpose":"#, purpose);
        }
        let mut json = String::from(r#"{"settings":{"#);
        schema(&mut json);
        for part in [r#"},"paths":["#, &description.paths, "]", &description.members, "}"] {
            json.push_str(part);
        }
        json
    }
}

/// Appends `start`, and then `text` as a JSON string. serde_json's serializer would add kilobytes to each component.
#[inline(never)]
fn push_member(json: &mut String, start: &str, text: &str) {
    const HEX: &[u8; 16] = b"0123456789abcdef";
    json.push_str(start);
    json.push('"');
    for c in text.chars() {
        if matches!(c, '"' | '\\' | ..' ') {
            json.push_str("\\u00");
            json.push(HEX[c as usize >> 4].into());
            json.push(HEX[c as usize & 15].into());
        } else {
            json.push(c);
        }
    }
    json.push('"');
}
