//! A make-believe server with two kinds, and informers of it that each lag by their own amount.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use crate::cache::Cache;
use crate::object::{Key, Object, Path, Resource};
use crate::time::Moment;

pub const API_VERSION: &str = "test/v1";
/// The `for` kind, and the kind that reconcilers read.
pub const WIDGET: &str = "Widget";
pub const ITEM: &str = "Item";
pub const NAMES: u8 = 5;
/// How many values a field takes. There are few, so that changes are often undone.
pub const VALUES: u8 = 3;

/// One state of one object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    pub kind: &'static str,
    pub name: u8,
    pub uid: u32,
    pub version: u32,
    /// The values at [`PATHS`].
    pub fields: [u8; 3],
}

pub const PATHS: [&str; 3] = ["/metadata/labels/tier", "/spec/group", "/spec/size"];

pub fn key(name: u8) -> Key {
    Key::new(Some(namespace(name)), &name.to_string()).unwrap()
}

pub fn namespace(name: u8) -> &'static str {
    ["even", "odd"][usize::from(name % 2)]
}

impl State {
    fn object(self, metadata_only: bool) -> Object {
        let Self { kind, name, uid, version, fields: [tier, group, size] } = self;
        let key = format!(r#""namespace":"{}","name":"{name}""#, namespace(name));
        let metadata = format!(r#"{key},"uid":"{uid}","resourceVersion":"{version}","labels":{{"tier":"{tier}"}}"#);
        let spec = if metadata_only { "" } else { &format!(r#","spec":{{"group":"{group}","size":"{size}"}}"#) };
        Object::parse(format!(r#"{{"apiVersion":"{API_VERSION}","kind":"{kind}","metadata":{{{metadata}}}{spec}}}"#))
            .unwrap()
    }

    /// A field that the object lacks is `u8::MAX`.
    pub fn of(kind: &'static str, object: &Object) -> Self {
        let digit = |json: &str| json.trim_matches('"').parse().unwrap();
        let field = |path| object.field(&Path::parse(path).unwrap()).map_or(u8::MAX, digit);
        Self {
            kind,
            name: object.key().name().parse().unwrap(),
            uid: object.uid().parse().unwrap(),
            version: object.resource_version().parse().unwrap(),
            fields: PATHS.map(field),
        }
    }
}

#[derive(Default)]
pub struct Server {
    pub objects: BTreeMap<(&'static str, u8), State>,
    /// Each write's object, before and after it. The first has version 2.
    log: Vec<(Option<State>, Option<State>)>,
}

impl Server {
    pub fn version(&self) -> u32 {
        self.log.len() as u32 + 1
    }

    /// Creates or deletes an object, or sets one of its fields.
    pub fn write(&mut self, kind: &'static str, name: u8, rng: &mut Rng) -> (Option<State>, Option<State>) {
        let (old, version) = (self.objects.remove(&(kind, name)), self.version() + 1);
        let new = match old {
            None => Some(State { kind, name, uid: version, version, fields: [(); 3].map(|()| rng.u8(..VALUES)) }),
            Some(_) if rng.u8(..5) == 0 => None,
            Some(mut state) => {
                state.fields[rng.usize(..3)] = rng.u8(..VALUES);
                Some(State { version, ..state })
            }
        };
        self.objects.extend(new.map(|state| ((kind, name), state)));
        self.log.push((old, new));
        (old, new)
    }
}

pub struct Informer {
    pub cache: Arc<Cache>,
    /// How many of the server's writes it has seen.
    seen: usize,
}

impl Informer {
    pub fn new(kind: &str, labels: &str, metadata_only: bool) -> Self {
        let resource = Resource { labels: labels.parse().unwrap(), metadata_only, ..Resource::new(API_VERSION, kind) };
        Self { cache: Cache::new(resource, tokio::sync::watch::Sender::new(())), seen: 0 }
    }

    pub fn is_quiet(&self, server: &Server) -> bool {
        self.seen == server.log.len()
    }

    /// Brings the next write. An object that leaves the selector is deleted in its old state, as Kubernetes has it.
    pub fn watch(&mut self, server: &Server, now: Moment) {
        let Some((old, new)) = server.log.get(self.seen) else { return };
        self.seen += 1;
        let old = old.and_then(|old| self.object(State { version: self.seen as u32 + 1, ..old }));
        match (old, new.and_then(|new| self.object(new))) {
            (_, Some(new)) => self.cache.write(now).put(new),
            (Some(old), None) => self.cache.write(now).delete(old),
            (None, None) => {}
        }
    }

    /// Skips to the present, which folds the writes in between.
    pub fn list(&mut self, server: &Server, now: Moment) {
        self.seen = server.log.len();
        let mut writer = self.cache.write(now);
        writer.begin_list(None);
        server.objects.values().filter_map(|state| self.object(*state)).for_each(|object| writer.put(object));
        writer.end_list(None, &server.version().to_string());
        writer.synced();
    }

    /// The object as this informer gets it, if it does.
    pub fn object(&self, state: State) -> Option<Object> {
        let resource = &self.cache.resource;
        let object = (resource.kind == state.kind).then(|| state.object(resource.metadata_only));
        object.filter(|object| resource.selects(object))
    }
}
