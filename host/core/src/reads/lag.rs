//! Whether the caches of a kind have caught up with a write, or with an event that one of them brought.

use std::sync::Arc;

use super::sources::version_of;
use crate::cache::{Cache, Phase};
use crate::object::{Key, Object};

#[derive(Clone, Debug)]
pub(super) enum Goal {
    Version(String),
    /// As `Version`, but a cache that lacks the object counts as caught up unless another shows that it belongs there.
    VersionIfHeld(String),
    Deleted {
        uid: Option<String>,
    },
}

/// One change of one object, which a key's next run must see.
pub struct Awaited {
    pub object: Key,
    pub(super) goal: Goal,
    /// The caches that might hold the object.
    pub(super) caches: Vec<Arc<Cache>>,
}

impl Awaited {
    /// The caches that have yet to see the change. A cache that has not synced answers no read, so it is not among them.
    pub fn lagging(&self) -> Vec<Arc<Cache>> {
        let namespace = self.object.namespace();
        // Each version is read before the object, so that no later change can pass for this one.
        let look = |cache: &Arc<Cache>| (cache.progress.version(namespace), cache.get_stored(&self.object));
        let states = Vec::from_iter(self.caches.iter().map(|cache| (cache, look(cache))));
        let mut held = states.iter().filter_map(|(cache, (_, object))| Some((*cache, object.as_ref()?)));
        let known = held.find(|(_, object)| self.is_shown_by(object));
        let lags = |(cache, (progress, object)): &&(&Arc<Cache>, (u64, Option<Object>))| {
            let has_passed = self.number().is_some_and(|wanted| wanted <= *progress);
            !has_passed
                && cache.phase() == Phase::Synced
                && !cache.lacks(namespace)
                && match (object, known) {
                    (Some(object), _) => !self.is_shown_by(object),
                    (None, _) if matches!(self.goal, Goal::Deleted { .. }) => false,
                    (None, Some((holder, object))) => may_select(cache, object, holder),
                    (None, None) => matches!(self.goal, Goal::Version(_)),
                }
        };
        states.iter().filter(lags).map(|(cache, _)| (*cache).clone()).collect()
    }

    /// Stops waiting for `cache` if it has what the server does. `live` is the server's object, within its selectors.
    pub fn compare(&mut self, cache: &Cache, live: Option<&Object>) {
        let cached = cache.get_stored(&self.object);
        if cached.as_ref().map(Object::resource_version) == live.map(Object::resource_version) {
            self.caches.retain(|other| other.id != cache.id);
        }
    }

    fn number(&self) -> Option<u64> {
        if let Goal::Version(text) | Goal::VersionIfHeld(text) = &self.goal { text.parse().ok() } else { None }
    }

    fn is_shown_by(&self, object: &Object) -> bool {
        match &self.goal {
            Goal::Deleted { uid } => object.deleting() || uid.as_ref().is_some_and(|uid| *uid != object.uid()),
            Goal::Version(text) | Goal::VersionIfHeld(text) => {
                *text == object.resource_version()
                    || self.number().zip(version_of(object)).is_some_and(|(wanted, has)| wanted <= has)
            }
        }
    }
}

/// Whether `object`, as `holder` keeps it, may belong in `cache`.
fn may_select(cache: &Cache, object: &Object, holder: &Cache) -> bool {
    let resource = &cache.resource;
    let is_visible = resource.fields.paths().all(|path| holder.resource.holds(path));
    resource.labels.matches(|key| object.label(key)) && (!is_visible || resource.fields.matches(object))
}
