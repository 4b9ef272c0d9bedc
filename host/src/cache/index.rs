//! Inverted indexes: from a string in an object to the slots of the objects that hold it.

use std::borrow::Cow;

use hashbrown::{HashMap, HashSet};

use crate::object::{Object, Path};

/// What an index is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indexed<P = Path> {
    Namespace,
    /// Each label, both as `key` and as `key=value`.
    Labels,
    Path(P),
}

impl Indexed {
    pub fn borrowed(&self) -> Indexed<&Path> {
        match self {
            Self::Namespace => Indexed::Namespace,
            Self::Labels => Indexed::Labels,
            Self::Path(path) => Indexed::Path(path),
        }
    }
}

impl Indexed<&Path> {
    pub fn owned(self) -> Indexed {
        match self {
            Self::Namespace => Indexed::Namespace,
            Self::Labels => Indexed::Labels,
            Self::Path(path) => Indexed::Path(path.clone()),
        }
    }

    pub fn terms(self, object: &Object) -> Vec<Cow<'_, str>> {
        let mut terms = Vec::new();
        match self {
            Self::Namespace => terms.extend(object.key().namespace().map(Cow::from)),
            Self::Labels => {
                terms.extend(object.labels().flat_map(|(key, value)| [format!("{key}={value}").into(), key]))
            }
            Self::Path(path) => object.strings(path, |term| terms.push(term)),
        }
        terms
    }
}

pub struct Index {
    pub what: Indexed,
    /// No set is empty.
    slots: HashMap<Box<str>, HashSet<u32>>,
}

impl Index {
    pub fn new(what: Indexed) -> Self {
        Self { what, slots: HashMap::new() }
    }

    pub fn slots(&self, term: &str) -> Option<&HashSet<u32>> {
        self.slots.get(term)
    }

    pub fn update(&mut self, slot: u32, old: Option<&Object>, new: Option<&Object>) {
        let [old, new] =
            [old, new].map(|object| object.map(|object| self.what.borrowed().terms(object)).unwrap_or_default());
        if old == new {
            return;
        }
        for term in old {
            if self.slots.get_mut(&*term).is_some_and(|slots| slots.remove(&slot) && slots.is_empty()) {
                self.slots.remove(&*term);
            }
        }
        for term in new {
            self.slots.entry_ref(&*term).or_default().insert(slot);
        }
    }
}
