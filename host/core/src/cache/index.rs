//! Inverted indexes: from a string in an object to the slots of the objects that hold it.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Weak};

use hashbrown::{Equivalent, HashMap};
use parking_lot::Mutex;

use super::slots::Slots;
use super::values::UNREADABLE;
use super::{references, selectors};
use crate::object::{Object, Path};

/// The strings of an object that an index holds, which are called its terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Indexed<P = Path> {
    /// Every object has one term, the empty string. This index lists the objects of a namespace.
    Everything,
    /// Each label, both as `key` and as `key=value`.
    Labels,
    Path(P),
    /// The one value that a field selector compares.
    Selectable(P),
}

impl<P> Indexed<P> {
    pub fn path(&self) -> Option<&P> {
        if let Self::Path(path) | Self::Selectable(path) = self { Some(path) } else { None }
    }
}

impl Indexed {
    pub fn borrowed(&self) -> Indexed<&Path> {
        match self {
            Self::Everything => Indexed::Everything,
            Self::Labels => Indexed::Labels,
            Self::Path(path) => Indexed::Path(path),
            Self::Selectable(path) => Indexed::Selectable(path),
        }
    }
}

impl Indexed<&Path> {
    pub fn owned(self) -> Indexed {
        match self {
            Self::Everything => Indexed::Everything,
            Self::Labels => Indexed::Labels,
            Self::Path(path) => Indexed::Path(path.clone()),
            Self::Selectable(path) => Indexed::Selectable(path.clone()),
        }
    }

    pub fn terms(self, object: &Object) -> Vec<Cow<'_, str>> {
        let mut terms = Vec::new();
        match self {
            Self::Everything => terms.push("".into()),
            Self::Labels => {
                terms.extend(object.labels().flat_map(|(key, value)| [format!("{key}={value}").into(), key]))
            }
            Self::Path(path) => object.strings(path, |term| terms.push(term)),
            Self::Selectable(path) => terms.push(object.selectable(path)),
        }
        terms
    }
}

/// What an index holds of each object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content<P = Path> {
    Strings(Indexed<P>),
    /// The label selectors at a path.
    Selectors(P),
    /// The references at a path.
    References(P),
}

impl<P> Content<P> {
    pub fn path(&self) -> Option<&P> {
        match self {
            Self::Strings(strings) => strings.path(),
            Self::Selectors(path) | Self::References(path) => Some(path),
        }
    }
}

impl Content {
    pub fn borrowed(&self) -> Content<&Path> {
        match self {
            Self::Strings(strings) => Content::Strings(strings.borrowed()),
            Self::Selectors(path) => Content::Selectors(path),
            Self::References(path) => Content::References(path),
        }
    }

    fn terms<'a>(&self, object: &'a Object) -> Vec<Cow<'a, str>> {
        match self {
            Self::Strings(strings) => strings.borrowed().terms(object),
            Self::Selectors(path) => selectors::terms(object, path).into_iter().map(Cow::Owned).collect(),
            Self::References(path) => references::terms(object, path).into_iter().map(Cow::Owned).collect(),
        }
    }
}

impl Content<&Path> {
    pub fn owned(self) -> Content {
        match self {
            Self::Strings(strings) => Content::Strings(strings.owned()),
            Self::Selectors(path) => Content::Selectors(path.clone()),
            Self::References(path) => Content::References(path.clone()),
        }
    }
}

/// Whether an index keeps namespaces apart. Where each namespace uses the same few names, a search in one of them then
/// never meets the others' objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    OneNamespace,
    AllNamespaces,
}

impl Reach {
    /// The reach of the index for a search in `namespace`, or with `None` in all.
    pub fn of(namespace: Option<&str>) -> Self {
        if namespace.is_some() { Self::OneNamespace } else { Self::AllNamespaces }
    }
}

/// Keeps the indexes that its holder has searched. A use of a plugin has one, so they go when a reload replaces it.
#[derive(Clone, Default)]
pub struct IndexUser(Arc<()>);

pub struct Index {
    pub what: Content,
    pub reach: Reach,
    /// No set in this map is empty.
    slots: HashMap<IndexKey, Slots>,
    /// The index is dropped once all who have searched it are gone.
    users: Mutex<Vec<Weak<()>>>,
}

impl Index {
    pub fn new(what: Content, reach: Reach) -> Self {
        Self { what, reach, slots: HashMap::new(), users: Mutex::default() }
    }

    pub fn add_user(&self, user: &IndexUser) {
        let mut users = self.users.lock();
        if !users.iter().any(|known| known.as_ptr() == Arc::as_ptr(&user.0)) {
            users.retain(|known| known.strong_count() > 0);
            users.push(Arc::downgrade(&user.0));
        }
    }

    pub fn is_used(&self) -> bool {
        self.users.lock().iter().any(|user| user.strong_count() > 0)
    }

    /// The slots of the objects that have `term`. `namespace` is `Some` for a [`Reach::OneNamespace`] index only.
    pub fn slots(&self, namespace: Option<&str>, term: &str) -> Option<&Slots> {
        self.slots.get(&IndexKeyRef(namespace.unwrap_or_default(), term))
    }

    pub fn update(&mut self, slot: u32, before: Option<&Object>, after: Option<&Object>) {
        let [old, new] = [before, after].map(|object| {
            let namespace = object.filter(|_| self.reach == Reach::OneNamespace).and_then(|it| it.key().namespace());
            let terms = object.map(|object| self.what.terms(object));
            (namespace.unwrap_or_default(), terms.unwrap_or_default())
        });
        if old == new {
            return;
        }
        if let (Content::Selectors(path), Some(object)) = (&self.what, after)
            && new.1 == [UNREADABLE]
        {
            selectors::warn_of_malformed(object, path);
        }
        for key in old.1.iter().map(|term| IndexKeyRef(old.0, term)) {
            if self.slots.get_mut(&key).is_some_and(|slots| slots.remove(slot) && slots.len() == 0) {
                self.slots.remove(&key);
            }
        }
        for key in new.1.iter().map(|term| IndexKeyRef(new.0, term)) {
            match self.slots.get_mut(&key) {
                Some(slots) => slots.insert(slot),
                None => self.slots.entry(IndexKey([key.0, "/", key.1].concat().into())).or_default().insert(slot),
            }
        }
    }
}

/// `namespace/term`. No namespace holds a slash.
#[derive(PartialEq, Eq)]
struct IndexKey(Box<str>);

/// An [`IndexKey`]'s namespace and term, borrowed, so that a lookup allocates nothing.
#[derive(Hash, PartialEq)]
struct IndexKeyRef<'a>(&'a str, &'a str);

impl IndexKey {
    fn parts(&self) -> IndexKeyRef<'_> {
        let (namespace, term) = self.0.split_once('/').unwrap_or_default();
        IndexKeyRef(namespace, term)
    }
}

impl Hash for IndexKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts().hash(state);
    }
}

impl Equivalent<IndexKey> for IndexKeyRef<'_> {
    fn equivalent(&self, key: &IndexKey) -> bool {
        *self == key.parts()
    }
}
